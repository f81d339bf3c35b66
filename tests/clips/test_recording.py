import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import SIZE, drawn_face, face, recording

from facecore.analysis import Camera
from facecore.clips.builder import RecordingBuilder
from facecore.clips.recording import Recording
from facecore.export.signals import SIGNALS

VERSION_1, VERSION_2 = (Path(__file__).with_name(f"recording_v{version}.npz") for version in (1, 2))
CUES = np.r_[np.linspace(-3, 3, 29), np.nan, np.nan]


def assert_same(one, other):
    assert (one.size, one.fps, one.source, one.problem) == (other.size, other.fps, other.source, other.problem)
    assert np.array_equal(one.timestamps, other.timestamps)
    for a, b in zip(one.tracks, other.tracks, strict=True):
        assert a.id == b.id and a.states.tolist() == b.states.tolist()
        for name in ("points", "visibility", "confidence"):
            np.testing.assert_allclose(getattr(a, name), getattr(b, name), atol=1e-4)
        np.testing.assert_array_equal(a.trace.cues, b.trace.cues)
        assert all(np.array_equal(a.occlusion_mask(at), b.occlusion_mask(at)) for at in range(len(one.timestamps)))


def test_tracks_span_the_clip_longest_first():
    long, short = recording().tracks
    assert (long.id, short.id) == (7, 2)
    assert long.points.shape == (10, 68, 2) and long.points.dtype == np.float32
    assert np.isnan(long.points[[0, 6, 7]]).all() and np.allclose(long.points[8], drawn_face() + np.array([8, 0]))
    assert long.states[:5].tolist() == ["lost", "tracked", "tracked", "occluded", "occluded"]
    assert short.confidence.tolist() == [0] * 4 + [0.75] * 2 + [0] * 4
    with pytest.raises(ValueError, match="read-only"):
        long.points[0] = 0


def test_masks_are_kept_only_where_something_is_hidden():
    track = recording().tracks[0]
    assert track.trace.cover_frames.tolist() == [3, 4]
    assert [at for at in range(10) if track.occlusion_mask(at).any()] == [3, 4]
    mask = track.occlusion_mask(-7)
    assert mask.shape == SIZE[::-1] and mask[147, 163] and not mask[100, 163]
    with pytest.raises(IndexError):
        track.occlusion_mask(10)


@given(st.lists(st.dictionaries(st.integers(0, 3), st.booleans()), max_size=8))
def test_any_recording_is_stored_whole(tmp_path_factory, frames):
    builder, path = RecordingBuilder(SIZE, 30, "測試 é.mp4"), tmp_path_factory.getbasetemp() / "any.npz"
    for at, faces in enumerate(frames):
        builder.add(at / 30, [face(id, at, covered, cues=CUES + at) for id, covered in faces.items()])
    made = builder.finish("It broke.")
    for track in made.tracks:
        assert (track.states != "lost").tolist() == [track.id in faces for faces in frames]
    made.save(path)
    for other in (Recording.load(path), Recording.load(path.read_bytes()), pickle.loads(pickle.dumps(made))):
        assert_same(made, other)


def test_every_version_loads_and_saves_again(tmp_path):
    for stored, cues in ((VERSION_1, None), (VERSION_2, CUES)):
        Recording.load(stored).save(tmp_path / "again.npz")
        for path in (stored, tmp_path / "again.npz"):
            assert_same(Recording.load(path), recording(cues=cues))


def test_numpy_alone_reads_the_same_numbers_as_the_csv_has(tmp_path):
    for name in ("out.npz", "out.csv"):
        recording(cues=CUES).save(tmp_path / name)
    table = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)
    with np.load(tmp_path / "out.npz") as stored:
        assert stored["ids"].tolist() == [7, 2] and stored["counts"].tolist() == [7, 2]
        rows = np.concatenate([table[table["face_id"] == id] for id in (7, 2)])
        for name in SIGNALS:
            np.testing.assert_allclose(stored[name], rows[name], atol=0.006)
        assert np.isnan(stored["mouth_width"]).tolist() == (stored["hidden_mouth"] == 1).tolist()


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("frames", lambda frames: frames + 1),
        ("frames", lambda frames: frames[::-1]),
        ("cover_frames", lambda frames: frames + 3),
        ("counts", lambda counts: counts + 1),
        ("states", lambda states: states + 3),
        ("points", lambda points: points * np.nan),
        ("points", lambda points: points * 1e20),
        ("visibility", lambda visibility: visibility * 2),
        ("cues", lambda cues: cues + np.inf),
        ("cues", lambda cues: cues[1:]),
        ("ids", lambda ids: ids * 0),
        ("size", lambda size: size * 1000),
        ("fps", lambda fps: fps * 0),
    ],
)
def test_impossible_content_is_refused(key, change):
    with np.load(VERSION_2) as stored:
        np.savez(file := io.BytesIO(), **{**stored, key: change(stored[key])})
    with pytest.raises(ValueError, match="is damaged"):
        Recording.load(file.getvalue())


def test_the_builder_copies_and_survives_a_bad_face():
    builder, seen = RecordingBuilder(SIZE, 25), face()
    builder.add(0, [seen])
    seen.points[:] = np.nan
    builder.add(1, [seen])
    with pytest.raises(ValueError, match="shape"):
        builder.add(2, [face(1), face(2, points=np.zeros((5, 2)))])
    made = builder.finish()
    assert len(made.timestamps) == 2 and [track.frames.tolist() for track in made.tracks] == [[0]]
    assert np.array_equal(made.tracks[0].points[0], drawn_face())


def test_saving_never_overwrites_the_video(tmp_path):
    video = tmp_path / "in.mp4"
    video.write_text("video")
    with pytest.raises(ValueError, match="overwrite"):
        recording(video).save(video, "npz")
    assert video.read_text() == "video"


def test_pose_and_measures_span_the_clip_and_use_the_stored_camera(tmp_path):
    track = recording().tracks[0]
    assert np.isnan(track.pose.yaw).tolist() == (track.states == "lost").tolist()
    assert np.flatnonzero(track.measures["mouth_width"].visibility > 0.5).tolist() == [1, 2, 5, 8, 9]
    assert track.blendshapes["jawOpen"].shape == track.blendshape_visibility["jawOpen"].shape == (10,)
    builder = RecordingBuilder(SIZE, 25, camera=Camera(3200, 3200, 160, 120))
    builder.add(0, [face()])
    builder.finish().save(tmp_path / "far.npz")
    far = Recording.load(tmp_path / "far.npz").tracks[0].pose.translation[0, 2]
    assert far / track.pose.translation[1, 2] == pytest.approx(10, rel=0.2)
