import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.recordings import SIZE, face, recording

from facecore.analysis import Camera
from facecore.clips.builder import RecordingBuilder
from facecore.export import openface
from facecore.export.formats import FORMATS, SUFFIXES


def columns(table, axes):
    return np.stack([table[[f"{axis}_{point}" for point in range(68)]].to_numpy() for axis in axes], -1)


def test_the_plain_csv_has_a_row_for_each_frame_and_face(tmp_path):
    made = recording()
    made.save(tmp_path / "out.CSV")
    table, track = pd.read_csv(tmp_path / "out.CSV"), made.tracks[0]
    assert list(table.columns[:8]) == ["frame", "timestamp", "face_id", "state", "x_0", "y_0", "visibility_0", "x_1"]
    assert table.frame.tolist() == [0, 1, 2, 3, 4, 4, 5, 5, 6, 7, 8, 9]
    assert table.face_id.fillna(-1).tolist() == [-1, 7, 7, 7, 2, 7, 2, 7, -1, -1, 7, 7]
    rows = table[table.face_id != 2]
    assert rows.state.tolist() == track.states.tolist() and np.allclose(rows.timestamp, made.timestamps)
    np.testing.assert_allclose(columns(rows, "xy"), track.points, atol=1e-3)
    np.testing.assert_allclose(rows.yaw, track.pose.yaw, atol=1e-3)
    np.testing.assert_allclose(rows.left_eye_opening, track.measures["left_eye_opening"].value, atol=1e-4)
    covered = rows[rows.state == "occluded"]
    assert covered[["mouth_opening", "jawOpen"]].isna().all(axis=None) and covered.left_eye_opening.notna().all()
    assert covered.hidden_mouth.tolist() == [1, 1] and covered.hidden_nose.tolist() == [0, 0]


def test_rounding_keeps_a_hidden_point_hidden(tmp_path):
    builder, seen = RecordingBuilder(SIZE, 25), face()
    seen.visibility[:2] = 0.49999, 0.5
    builder.add(0, [seen])
    builder.finish().save(tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").loc[0, ["visibility_0", "visibility_1"]].tolist() == [0.499, 0.5]


@pytest.mark.parametrize("format", ["csv", "openface"])
def test_long_gaps_keep_their_rows(tmp_path, format):
    builder = RecordingBuilder(SIZE, 25)
    for frame in range(1600):
        builder.add(frame / 25, [face(0)] if frame in (511, 1536) else [])
    builder.finish().save(tmp_path / "out.csv", format)
    table = pd.read_csv(tmp_path / "out.csv", skipinitialspace=True)
    assert len(table) == 1600 and np.flatnonzero(table.x_0 > 0).tolist() == [511, 1536]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("length", [0, 3])
def test_a_clip_with_no_face_is_written_in_every_format(tmp_path, format, length):
    builder = RecordingBuilder(SIZE, 25)
    for frame in range(length):
        builder.add(frame / 25, [])
    builder.finish().save(path := tmp_path / f"out{SUFFIXES[format]}", format)
    assert path.stat().st_size


def test_unknown_formats_are_refused(tmp_path):
    for name, format in (("out.txt", None), ("out.csv", "xlsx")):
        with pytest.raises(ValueError, match="csv"):
            recording().save(tmp_path / name, format)
    assert not list(tmp_path.iterdir())


def test_openface_rows_count_from_1_and_project_onto_the_points(tmp_path):
    made = recording()
    made.save(tmp_path / "out.csv", "openface")
    table = pd.read_csv(tmp_path / "out.csv", skipinitialspace=True)
    assert table.frame.tolist()[:2] == [1, 2] and table.success.tolist()[:2] == [0, 1] and table.notna().all(axis=None)
    rows, camera = table[table.face_id == 7], Camera.from_size(SIZE)
    solid = columns(rows, "XYZ")
    np.testing.assert_allclose(columns(rows, "xy"), made.tracks[0].trace.points, atol=0.051)
    np.testing.assert_allclose(solid[..., :2] / solid[..., 2:] * camera.fx + camera[2:], columns(rows, "xy"), atol=0.2)
    np.testing.assert_allclose(rows[["pose_Tx", "pose_Ty", "pose_Tz"]], solid.mean(1), atol=3)


@given(st.lists(st.floats(-1.2, 1.2), min_size=3, max_size=3))
def test_openface_angles_compose_as_x_y_z(angles):
    flip = np.diag([1, -1, -1])
    rotation = flip @ Rotation.from_euler("XYZ", angles).as_matrix() @ flip
    assert openface.euler_angles(rotation[None])[0] == pytest.approx(angles, abs=1e-6)


def test_openface_pose_agrees_with_openface_on_its_own_points(tmp_path, data):
    theirs = pd.read_csv(data / "samples/openface.csv", skipinitialspace=True)
    solid, flat = columns(theirs, "XYZ")[0], columns(theirs, "xy")
    (fx, cx), (fy, cy) = (np.polyfit(solid[:, axis] / solid[:, 2], flat[0, :, axis], 1) for axis in (0, 1))
    builder = RecordingBuilder((640, 480), 25, camera=Camera(fx, fy, cx, cy))
    for time, points in zip(theirs.timestamp, flat, strict=True):
        builder.add(time, [face(points=points)])
    builder.finish().save(tmp_path / "out.csv", "openface")
    ours = pd.read_csv(tmp_path / "out.csv", skipinitialspace=True)
    assert set(ours.columns) - set(theirs.columns) == {"face_id"}
    for name, within in {"Rx": 0.2, "Ry": 0.05, "Rz": 0.05, "Tx": 5, "Ty": 8, "Tz": 60}.items():
        assert np.abs(ours[f"pose_{name}"] - theirs[f"pose_{name}"]).mean() < within, name
