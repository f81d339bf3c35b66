import numpy as np
import pytest

import facecore
from facecore.aam.fitter import mean_distance
from facecore.clips.demo import Puppet, demo_clip
from facecore.geometry.scheme import INNER, eye_span
from facecore.tracking import mercier


@pytest.fixture(scope="module")
def clip():
    return demo_clip((320, 240))


@pytest.fixture(scope="module")
def run(clip):
    tracker = facecore.Tracker(method="aam")
    return tracker, [tracker.update(frame) for frame in clip.frames]


def test_it_follows_the_demo_by_its_own_fit_and_sees_the_hand(clip, run):
    tracker, faces = run
    assert all(len(found) == 1 and found[0].id == 0 for found in faces)
    points, visibility = (np.array([getattr(face, name) for (face,) in faces]) for name in ("points", "visibility"))
    assert (mean_distance(points[:, INNER], clip.points[:, INNER]) / eye_span(clip.points)).mean() < 0.05
    assert tracker.stats.fitted > 0.8 * len(faces) and tracker.stats.finder < 0.4 * len(faces)
    assert (visibility[clip.covered] < 0.5).mean() > 0.4 > 0.1 > (visibility[~clip.covered.any(1)] < 0.5).mean()
    hidden = faces[(visibility < 0.5).sum(1).argmax()][0]
    x, y = hidden.points.round().astype(int).T
    assert (hidden.occlusion_mask()[y, x] == (hidden.visibility < 0.5))[INNER].mean() > 0.8


def test_its_views_are_bounded(run):
    assert 3 <= len(run[0].subjects[0].follower._views) <= mercier._MOST_VIEWS


def test_a_profile_gives_a_model_to_a_face_that_is_never_clear(clip, run):
    frames = [Puppet().render(span=54, hand=(170, 165)).frame] * 25
    fitted = []
    for profile in (None, run[0].profile()):
        tracker = facecore.Tracker(profile, method="aam")
        assert all(tracker.update(frame) for frame in frames)
        fitted.append(tracker.stats.fitted)
    assert fitted[0] == 0 and fitted[1] >= 10


def test_a_face_that_goes_is_lost_and_then_known_again(clip):
    tracker = facecore.Tracker(method="aam")
    for frame in clip.frames[:20]:
        tracker.update(frame)
    states = [[face.state for face in tracker.update(np.full_like(frame, 110))] for _ in range(5)]
    assert states == [["coasting"]] * 5
    assert [(face.id, face.state) for face in tracker.update(frame)] == [(0, "tracked")]
