"""Blendshapes that are read from the picture as well as from the points."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scenes import draw

import facecore
from facecore.analysis import BLENDSHAPES, Analyser, Camera, analyse_track
from facecore.analysis.expression import NO_CUES, ExpressionReader

SIZE, SEEN, POINTS = (320, 240), np.ones(68), draw().points
CAMERA, JAW = Camera.from_size(SIZE), BLENDSHAPES.index("jawOpen")
FRAMES = [draw(mouth=mouth).frame for mouth in np.linspace(0, 1, 12)]


def follow(**options):
    tracker = facecore.Tracker(**options)
    return (face for t, frame in enumerate(FRAMES) for face in tracker.update(frame, t / 25))


def test_a_cue_moves_its_own_channel_while_that_is_visible():
    cues, no_mouth = np.where(np.arange(len(BLENDSHAPES)) == JAW, 8, np.nan), np.arange(68) < 48
    plain, cued = (Analyser().analyse(POINTS, SEEN, CAMERA, each).blendshapes for each in (NO_CUES, cues))
    assert cued.pop("jawOpen") > plain.pop("jawOpen") + 0.5
    assert cued == plain
    plain, cued = (Analyser().analyse(POINTS, no_mouth, CAMERA, each).blendshapes for each in (NO_CUES, cues))
    assert cued == plain


@given(arrays(np.float32, len(BLENDSHAPES)))
def test_any_cues_give_values_from_0_to_1(cues):
    assert all(0 <= value <= 1 for value in Analyser().analyse(POINTS, SEEN, CAMERA, cues).blendshapes.values())


def test_cues_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match="31 cues"):
        Analyser().analyse(POINTS, SEEN, CAMERA, np.zeros(5))
    with pytest.raises(ValueError, match=r"cues must be \(1, 31\)"):
        analyse_track(POINTS[None], SEEN[None], SIZE, cues=np.zeros((2, 31)))


def test_the_picture_shows_the_jaw_open_and_says_nothing_of_the_eyes():
    shut, *_, opened = (face.cues for face in follow())
    assert opened[JAW] > shut[JAW] + 2.5
    assert np.isnan(opened).tolist() == [name.startswith("eye") for name in BLENDSHAPES]


def test_asking_later_gives_the_same_as_asking_at_once():
    assert [face.blendshapes for face in list(follow())] == [face.blendshapes for face in follow()]


def test_pose_and_measures_do_not_run_the_network(monkeypatch):
    monkeypatch.delattr(ExpressionReader, "__call__")
    assert all(abs(face.pose.yaw) < 5 and face.measures["mouth_width"].value > 0.4 for face in follow())


def test_a_pickled_face_keeps_its_cues_and_holds_no_picture():
    face = next(follow())
    sent = pickle.dumps(face)
    assert face.portrait[800:816] not in sent
    assert pickle.loads(sent).blendshapes == face.blendshapes


@pytest.mark.parametrize("smooth", [False, True])
def test_a_recording_has_the_live_cues(smooth):
    (track,) = facecore.track(FRAMES, fps=25, smooth=smooth).tracks
    np.testing.assert_array_equal(track.trace.cues, [face.cues for face in follow()])
    alone = analyse_track(track.points, track.visibility, SIZE).blendshapes[:, JAW]
    assert 0.01 < np.abs(track.blendshapes["jawOpen"] - alone).max() < 0.3


def test_the_papers_methods_read_the_points_alone():
    *_, last = follow(method="contour")
    assert np.isnan(last.cues).all()
    assert last.blendshapes["jawOpen"] > 0.3
