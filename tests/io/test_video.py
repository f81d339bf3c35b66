import os
import select
import socket
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from facecore.io.images import write_image
from facecore.io.video import VIDEO_SUFFIXES, Video
from facecore.io.video_writer import write_video

FASTSTART = {"movflags": "faststart"}


def picture(index=0, noise=0):
    """96 x 64, with a bright block at the top left, on a grey that tells the frame's number."""
    frame = np.random.default_rng(index).integers(0, noise + 1, (64, 96, 3), np.uint8) + np.uint8(40 + 2 * index)
    frame[:16, :24] = 250
    return frame


def encode(path, count=10, codec="libx264", *, times=None, pixels="yuv420p", turn=0, aspect=None, sound=0, **options):
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(codec, 25, width=96, height=64, pix_fmt=pixels, bit_rate=4_000_000)
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        audio = file.add_stream("aac", 8000, layout="mono") if sound else None
        for index, time in enumerate(times or range(count)):
            frame = av.VideoFrame.from_ndarray(picture(index, 60 if count > 10 else 0), "bgr24")
            frame.pts, frame.time_base = time, Fraction(1, 1000 if times else 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            samples.sample_rate, samples.pts = 8000, 0
            file.mux(audio.encode(samples) + audio.encode())
    return path


def numbers(video):
    return [round((frame[40:, 40:].mean() - 39.5) / 2) for _, frame in video]


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le", "yuv444p"])
def test_frames_come_in_order_each_time(tmp_path, pixels):
    video = Video(encode(tmp_path / "a.mp4", pixels=pixels))
    assert (video.size, video.fps, video.count) == ((96, 64), 25, 10)
    for _ in range(2):
        times, frames = zip(*video, strict=True)
        assert times == pytest.approx(np.arange(10) / 25)
        assert np.abs(np.array(frames, int) - [picture(index) for index in range(10)]).mean() < 3
    assert video.problem is None


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
@pytest.mark.parametrize("stretch", [1, 16])
def test_rotation_and_pixel_shape_are_applied_once(tmp_path, turn, stretch):
    video = Video(encode(tmp_path / "a.mp4", 2, turn=turn, aspect=Fraction(stretch)))
    shown = np.rot90(picture().repeat(stretch, 1), turn // 90)
    frame = next(iter(video))[1]
    assert video.size == shown.shape[1::-1] and frame.shape == shown.shape
    assert np.abs(frame.astype(int) - shown).mean() < 4


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_variable_rate_keeps_the_containers_times(tmp_path, suffix):
    video = Video(encode(tmp_path / f"a{suffix}", times=[0, 33, 66, 200, 233]))
    assert [time for time, _ in video] == pytest.approx([0, 0.033, 0.066, 0.2, 0.233], abs=1e-4)
    assert video.problem is None


def test_times_rise_without_a_clock_and_when_it_starts_again(tmp_path):
    joined = tmp_path / "joined.ts"
    joined.write_bytes(encode(tmp_path / "a.ts").read_bytes() * 2)
    for path, count in ((encode(tmp_path / "a.h264"), 10), (joined, 20)):
        assert np.diff([time for time, _ in Video(path)]) == pytest.approx([0.04] * (count - 1))


@pytest.mark.parametrize("name", ["測試 é/a b.mp4", "100%d.mp4", "-a.mp4", "concat:a.mp4", "caf\udce9.mp4"])
def test_any_name_is_written_and_read(tmp_path, monkeypatch, name):
    if sys.platform != "linux" and (":" in name or "\udce9" in name):
        pytest.skip("not a file name on this system")
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    write_video(name, map(picture, range(3)), 25)
    assert len(list(Video(name))) == 3


def test_urls_and_playlists_open_no_socket(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        with pytest.raises(FileNotFoundError, match="Only local files"):
            Video(url)
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        with pytest.raises(ValueError, match="not a readable video"):
            Video(tmp_path / "a.m3u8")
        assert not select.select([server], [], [], 0)[0]


def test_what_is_not_a_video_is_named(tmp_path):
    whole = encode(tmp_path / "whole.mp4", 40).read_bytes()
    for name, content, cause in [
        ("empty.mp4", b"", "is empty"),
        ("cut.mp4", whole[: len(whole) // 2], "is cut short"),
        ("text.mp4", b"words\n" * 999, "is not a readable video"),
        ("text.txt", b"words\n" * 999, "is not a readable video"),
        ("text.png", b"words\n", "is damaged, or is not an image"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=f"{name} {cause}"):
            Video(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="missing"):
        Video(tmp_path / "missing.mp4")


@pytest.mark.parametrize("harm", ["cut", "zeros", "noise"])
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mp4", "libx264", FASTSTART), ("a.mkv", "mpeg4", {"cluster_time_limit": "200"}), ("a.avi", "mpeg4", {})],
)
def test_a_broken_file_gives_the_frames_before_the_break(tmp_path, name, codec, options, harm):
    path = encode(tmp_path / name, 60, codec, **options)
    whole, data = [frame for _, frame in Video(path)], path.read_bytes()
    keep = len(data) * 6 // 10
    rest = {"cut": b"", "zeros": bytes(len(data) - keep), "noise": np.random.default_rng(0).bytes(len(data) - keep)}
    path.write_bytes(data[:keep] + rest[harm])
    video = Video(path)
    frames = [frame for _, frame in video]
    assert 10 < len(frames) < 60 and np.array_equal(frames[:10], whole[:10])
    assert name in video.problem


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_longer_sound_is_no_problem(tmp_path, name):
    video = Video(encode(tmp_path / name, sound=3))
    assert len(list(video)) == 10 and video.problem is None


def test_a_trimmed_clip_and_trailing_data_are_no_problem(tmp_path):
    path = encode(tmp_path / "a.mp4", times=range(-1200, 400, 40))  # an edit list hides the frames before 0
    path.write_bytes(path.read_bytes() + b"a phone's own notes")
    video = Video(path)
    assert len(list(video)) == 10 and video.problem is None


def test_image_sequences_are_in_natural_order(tmp_path):
    for index in range(12):
        write_image(tmp_path / f"é{index + 3}.png", picture(index))
    (tmp_path / "._é3.png").write_text("macOS")
    (tmp_path / "notes.txt").touch()
    for path in (tmp_path, tmp_path / "é%d.png"):
        video = Video(path, fps=10)
        assert numbers(video) == list(range(12)) and video.problem is None
        assert [time for time, _ in video] == pytest.approx(np.arange(12) / 10)
    (tmp_path / "é5.png").write_text("broken")
    assert numbers(video) == [0, 1, *range(3, 12)] and "é5.png" in video.problem


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi"])
@pytest.mark.parametrize("fps", [30000 / 1001, 200 / 3])
def test_a_written_video_keeps_its_frames_rate_and_odd_edge(tmp_path, suffix, fps):
    assert write_video(tmp_path / f"a{suffix}", (picture(index)[:63, :95] for index in range(5)), fps) == 5
    video = Video(tmp_path / f"a{suffix}")
    assert video.size == (96, 64) and video.fps == pytest.approx(fps, abs=0.01) and len(list(video)) == 5


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.mkv"])
def test_a_full_disk_leaves_the_earlier_video_and_stderr_is_quiet(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    program = """
import resource, sys, numpy as np
from facecore.io.capture import silence_decoders
from facecore.io.video_writer import write_video
silence_decoders()
resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))
try:
    write_video(sys.argv[1], np.random.default_rng(0).integers(0, 255, (30, 64, 64, 3), np.uint8), 25)
except OSError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-B", "-c", program, tmp_path / name], capture_output=True, text=True)
    assert "disk full" in run.stdout and name in run.stdout and not run.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_real_clips_raise_no_false_alarm(data):
    paths = [path for path in sorted(data.glob("video/*/*")) if path.suffix in VIDEO_SUFFIXES]
    smallest = {path.suffix: path for path in sorted(paths, key=lambda path: -path.stat().st_size)}
    assert smallest
    for path in smallest.values():
        video = Video(path)
        assert (np.diff([time for time, _ in video]) > 0).all() and video.problem is None
