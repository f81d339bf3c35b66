import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecore.analysis import Analyser, Camera
from facecore.clips.demo import Puppet, demo_clip
from facecore.finder.finder import Finder
from facecore.geometry.scheme import INNER, eye_span

PUPPET = Puppet()


@pytest.mark.parametrize("setting", [{}, {"yaw": 30}, {"pitch": -20, "roll": 25}, {"mouth": 1, "eyes": (1, 0)}])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_finder_agrees_with_the_true_points(seed, setting):
    drawing = Puppet(seed).render(span=70, **setting)
    (found,) = Finder()(drawing.frame)
    assert np.linalg.norm(found.points - drawing.points, axis=1)[INNER].mean() < 0.035 * 70


def test_place_size_and_angles_are_as_asked():
    points = PUPPET.render((640, 480), (400, 200), 60).points
    np.testing.assert_allclose([*points.mean(0), eye_span(points)], (400, 200, 60), atol=2)
    points = PUPPET.render((640, 480), (400, 200), 60, 20, -10, 15).points
    found = Analyser().analyse(points, np.ones(68), Camera.from_size((640, 480)))
    np.testing.assert_allclose(found.pose[1:4], (20, -10, 15), atol=1.5)


def test_the_hand_mask_is_where_the_picture_changed():
    plain, handled = PUPPET.render(), PUPPET.render(hand=(165, 170))
    assert (plain.frame != handled.frame).any(2)[handled.hand].mean() > 0.95
    assert handled.covered[48:].mean() > 0.8
    assert not handled.covered[17:27].any()
    assert not plain.covered.any()


def test_two_people_share_a_frame():
    first = PUPPET.render((640, 360), (160, 160)).frame
    kept = first.copy()
    assert len(Finder()(Puppet(1).render(centre=(480, 160), onto=first).frame)) == 2
    assert (first == kept).all()


@given(st.tuples(*[st.floats(-300, 500)] * 2), st.floats(4, 160), st.tuples(*[st.floats(-80, 80)] * 3))
def test_any_place_and_pose_can_be_drawn(centre, span, angles):
    drawing = PUPPET.render((160, 120), centre, span, *angles, hand=centre)
    assert drawing.frame.shape == (120, 160, 3)
    assert np.isfinite(drawing.points).all()


def test_the_clip_turns_and_is_covered():
    clip = demo_clip((240, 180))
    assert len(clip.frames) == len(clip.points) == 4 * clip.fps
    assert np.ptp(clip.angles[:, 0]) > 40
    assert clip.covered[:, 48:].all(1).sum() > 10
    assert not clip.covered[:45].any()
    assert not clip.covered[-1].any()
