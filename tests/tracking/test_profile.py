from pathlib import Path

import cv2
import numpy as np
import pytest
from scenes import demo, draw, error, follow

import facecore
from facecore.io.annotations import write_pts
from facecore.io.video_writer import write_video
from facecore.tracking.album import MOST_VIEWS


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "clip.avi"
    write_video(path, demo().frames, demo().fps)
    return path


def straight_brows(points):
    points = points.copy()
    for brow in (slice(17, 22), slice(22, 27)):
        points[brow] = np.linspace(points[brow][0], points[brow][-1], 5)
    return points


def test_a_live_tracker_hands_over_a_profile_that_survives_saving(tmp_path):
    tracker = facecore.Tracker()
    with pytest.raises(ValueError, match="no clear view"):
        tracker.profile()
    for frame in demo().frames:
        tracker.update(frame)
    profile, path = tracker.profile(), tmp_path / "me.npz"
    assert 5 < len(profile.views) <= MOST_VIEWS
    profile.save(path)
    runs = [
        follow(demo().frames[80:100], profile=p)
        for p in (profile, *map(facecore.Profile.load, (path, path.read_bytes())))
    ]
    assert all((faces[-1].points == runs[0][-1].points).all() for faces in runs)
    assert error(runs[0][-1].points, demo().points[99]) < 4


@pytest.mark.parametrize("method", ["fused", "aam", "contour"])
def test_a_few_corrected_frames_override_the_finder(tmp_path, video, method):
    for index, yaw in enumerate((-12, 0, 12)):
        drawing = draw(yaw=yaw)
        cv2.imwrite(str(tmp_path / f"{index}.png"), drawing.frame)
        write_pts(tmp_path / f"{index}.pts", straight_brows(drawing.points))
    drawing = draw(yaw=6, roll=10, span=80)
    wanted = straight_brows(drawing.points)
    plain, taught = (
        follow([drawing.frame] * 3, profile=profile, method=method)[-1].points
        for profile in (None, facecore.enroll([tmp_path, video]))
    )
    assert np.abs(taught - wanted)[17:27].max() < 2 < np.abs(plain - wanted)[17:27].max()


def test_enrolment_names_what_it_cannot_use(tmp_path):
    write_video(tmp_path / "wall.avi", [draw().frame * 0] * 3, 25)
    with pytest.raises(ValueError, match=r"no face was found in .*wall\.avi"):
        facecore.enroll(tmp_path / "wall.avi")
    cv2.imwrite(str(tmp_path / "a.png"), draw().frame)
    write_pts(tmp_path / "a.pts", draw().points[:20])
    for name in ("a.pts", "a.png"):
        with pytest.raises(ValueError, match="20 points"):
            facecore.enroll([tmp_path / name])


def test_a_version_1_profile_opens_whole():
    profile = facecore.Profile.load(Path(__file__).with_name("profile_v1.npz"))
    assert [view.corrected is not None for view in profile.views] == [False, True]
    np.testing.assert_allclose(profile.views[1].corrected - profile.views[1].points, 0.5)
    assert error(follow([draw().frame] * 2, profile=profile)[-1].points, draw().points) < 4


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        ("version", lambda version: version + 1, "version 2"),
        ("points", lambda points: points * 0, "no width"),
        ("points", lambda points: points * 1e6, "far outside"),
        ("pixels", lambda pixels: pixels[:, :9], "pixels"),
    ],
)
def test_a_damaged_or_newer_profile_is_refused(tmp_path, key, change, words):
    arrays = dict(np.load(Path(__file__).with_name("profile_v1.npz")))
    np.savez(tmp_path / "bad.npz", **arrays | {key: change(arrays[key])})
    with pytest.raises(ValueError, match=rf"bad\.npz.*{words}"):
        facecore.Profile.load(tmp_path / "bad.npz")
