import time

import numpy as np
import pytest
from scenes import demo, distances, draw, error, follow, noisy

import facecore
from facecore.clips import offline
from facecore.clips.puppet import backdrop


def test_raw_results_are_the_live_trackers():
    clip = demo()
    (track,) = facecore.track(iter(clip.frames), fps=30, smooth=False).tracks
    assert (track.points == np.array([face.points for face in follow(clip.frames)])).all()


def test_a_hidden_stretch_is_bridged_from_both_ends():
    drawings = [draw()] * 8 + [draw(mouth=m, hand=(160, 165)) for m in np.linspace(0, 1, 20)] + [draw(mouth=1)] * 8
    truth = np.array([drawing.points for drawing in drawings])
    raw, smooth = (facecore.track(noisy(drawings), fps=30, smooth=s).tracks[0].points for s in (False, True))
    assert distances(smooth, truth)[8:28, 55:60].mean() < 0.7 * distances(raw, truth)[8:28, 55:60].mean()


def test_stretches_join_up_across_absences(monkeypatch):
    monkeypatch.setattr(offline, "_STRETCH", 17)
    monkeypatch.setattr(offline, "_RUN_UP", 20)
    clip, calls = demo(), []
    frames = clip.frames[:60] + [backdrop((480, 360))] * 25 + clip.frames[:30]
    recording = facecore.track(frames, fps=clip.fps, progress=lambda *call: calls.append(call))
    first, second = recording.tracks
    np.testing.assert_allclose(recording.timestamps, np.arange(115) / clip.fps)
    assert first.frames.tolist() == list(range(60))
    assert second.frames.tolist() == list(range(second.frames[0], 115))
    assert 85 <= second.frames[0] < 90
    assert error(first.points[:60], clip.points[:60]) < 2.5
    assert calls[-1] == (115, 115)


def test_faceless_frames_get_rows_in_media_time_however_slowly_frames_come(tmp_path):
    frames = demo().frames[:15] + [backdrop((480, 360))] * 5
    facecore.track(frames, fps=25).save(fast := tmp_path / "fast.csv")
    facecore.track(frames, fps=25, progress=lambda *_: time.sleep(0.01)).save(slow := tmp_path / "slow.csv")
    rows = [line.split(",") for line in fast.read_text().splitlines()[1:]]
    assert [float(row[1]) for row in rows] == [t / 25 for t in range(20)]
    assert [row[3] for row in rows[15:]] == ["lost"] * 5
    assert slow.read_bytes() == fast.read_bytes()


def test_a_source_that_reuses_its_buffer_is_safe():
    def refilled(frames):
        buffer = frames[0].copy()
        for frame in frames:
            buffer[:] = frame
            yield buffer

    frames = demo().frames[:30]
    ours, theirs = (facecore.track(source, fps=25).tracks[0].points for source in (refilled(frames), frames))
    assert (ours == theirs).all()


@pytest.mark.parametrize(
    ("source", "options", "kind", "words"),
    [
        ([], {}, ValueError, "no frames"),
        (5, {}, TypeError, "path or an iterable"),
        ([draw().frame], {"fps": 0}, ValueError, "fps"),
        ([draw().frame, draw(size=(300, 200)).frame], {}, ValueError, "frame 1 is 300 x 200"),
        (draw().frame, {}, ValueError, "one frame"),
        ("missing.mp4", {}, FileNotFoundError, "missing.mp4"),
    ],
)
def test_bad_sources_are_named(source, options, kind, words):
    with pytest.raises(kind, match=words):
        facecore.track(source, **options)
