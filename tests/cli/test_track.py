import numpy as np
import pandas
import pytest
from support.clips import clip, demo, names

import facecore
from facecore.io.annotations import read_annotations, write_pts
from facecore.io.images import write_image
from facecore.io.video import Video


def test_one_video_gives_results_an_overlay_and_a_plot(run, tmp_path):
    clip(tmp_path / "測試 é.mp4")
    done = run("track", "測試 é.mp4", "-o", "out.csv", "--overlay", "seen.avi", "--plot")
    assert (done.status, done.out, done.lines) == (0, "", ["out.csv: 10 frames, 10 with a face, 1 track"])
    assert names(tmp_path) == ["out.csv", "out.plot.png", "seen.avi", "測試 é.mp4"]
    assert np.abs(pandas.read_csv("out.csv").x_30 - demo().points[:10, 30, 0]).max() < 5
    assert len(list(Video("seen.avi"))) == 10


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--raw", "--max-faces", 2], {"smooth": False, "max_faces": 2}),
        (["--method", "contour"], {"method": "contour"}),
        (["--intrinsics", 900, 900, 100, 100], {"camera": facecore.Camera(900, 900, 100, 100)}),
    ],
)
def test_options_give_what_the_python_call_gives(run, tmp_path, flags, options):
    assert run("track", clip(tmp_path / "a.mp4"), "-o", "a.npz", *flags).status == 0
    saved, expected = facecore.Recording.load("a.npz").tracks[0], facecore.track("a.mp4", **options).tracks[0]
    np.testing.assert_array_equal(saved.points, expected.points)
    np.testing.assert_array_equal(saved.pose.translation, expected.pose.translation)


def test_a_folder_of_images_is_one_sequence(run, tmp_path):
    (tmp_path / "frames").mkdir()
    for index in range(3):
        write_image(f"frames/{index}.png", demo().frames[index])
    for source in ("frames", "frames/%d.png"):
        assert run("track", source, "-o", "out.csv", "--fps", 10, "--format", "openface").status == 0
        assert pandas.read_csv("out.csv", skipinitialspace=True).timestamp.tolist() == [0, 0.1, 0.2]


@pytest.mark.parametrize("command", [["track"], ["enroll"], ["live", "--no-window"]])
@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone\n.mp4", "No such file"), ("empty.mp4", "empty"), ("text.mp4", "not a readable"), ("cut.mp4", "cut short")],
)
def test_a_bad_file_gets_one_line_and_spares_the_output(run, tmp_path, command, name, cause):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video\n" * 99)
    clip(tmp_path / "cut.mp4", kept=0.6)
    (tmp_path / "out.npz").write_text("earlier")
    done = run(*command, name, "-o", "out.npz")
    assert done.status == 1 and len(done.lines) == 1
    assert cause in done.lines[0] and name[:4] in done.lines[0]
    assert (tmp_path / "out.npz").read_text() == "earlier" and len(names(tmp_path)) == 4


def test_a_file_that_breaks_midway_keeps_its_frames_but_replaces_nothing(run, tmp_path):
    clip(tmp_path / "cut.avi", kept=0.7)
    done = run("track", "cut.avi", "-o", "out.csv")
    assert done.status == 1 and len(done.lines) == 1 and "cut short" in done.lines[0]
    assert 3 < len(pandas.read_csv("out.csv")) < 10
    (tmp_path / "out.csv").write_text("earlier")
    done = run("track", "cut.avi", "-o", "out.csv", "--overlay")
    assert done.status == 1 and "out.incomplete.csv" in done.lines[0]
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert names(tmp_path) == ["cut.avi", "out.csv", "out.incomplete.csv", "out.overlay.incomplete.mp4"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o a.mp4 --format csv", "would overwrite the input"),
        ("-o o.csv --overlay ./a.mp4", "would overwrite the input"),
        ("-o o.csv --overlay o.gif", "ends in one of"),
        ("-o o.txt", "end the name in"),
        ("-o nowhere/o.csv", "folder does not exist"),
        ("-o o.csv --profile a.mp4", "a.mp4"),
        ("-o o.csv --finder gone.npz", "gone.npz"),
        ("-o o.csv --intrinsics 0 0 0 0", "focal"),
        ("-o o.csv --still-frames 1", "--stills"),
        ("a.mp4 -o o.csv", "into a folder"),
        ("-o out --overlay a.mp4", "takes no name"),
        ("-o out --stills stills", "one video"),
    ],
)
def test_wrong_options_fail_before_tracking(run, tmp_path, monkeypatch, flags, cause):
    monkeypatch.setattr("facecore.clips.jobs.track", lambda *_, **__: pytest.fail("tracked"))
    before = clip(tmp_path / "a.mp4").read_bytes()
    done = run("track", "a.mp4", *flags.split())
    assert done.status == 1 and len(done.lines) == 1 and cause in done.lines[0]
    assert names(tmp_path) == ["a.mp4"] and (tmp_path / "a.mp4").read_bytes() == before


def test_corrected_stills_teach_a_profile(run, tmp_path):
    clip(tmp_path / "a.mp4")
    assert run("track", "a.mp4", "-o", "before.npz", "--stills", "stills", "--still-frames", 1, 8).status == 0
    for file in (tmp_path / "stills").glob("*.pts"):
        points = read_annotations(file)[0].points.copy()
        points[17:27, 1] -= 4
        write_pts(file, points)
    assert "corrections" in run("track", "a.mp4", "-o", "x.npz", "--stills", "stills", "--still-frames", 1).lines[0]
    assert "would overwrite" in run("enroll", "stills", "-o", file).lines[0]
    done = run("enroll", "stills", "a.mp4", "-o", "anna.npz")
    assert done.status == 0 and "2 from annotations" in done.lines[0]
    assert run("track", "a.mp4", "-o", "after.npz", "--profile", "anna.npz").status == 0
    before, after = (facecore.Recording.load(f"{name}.npz").tracks[0].points for name in ("before", "after"))
    assert (before - after)[:, 17:27, 1].mean() == pytest.approx(4, abs=1)
