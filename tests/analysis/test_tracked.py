"""Pose, measures and blendshapes from pictures, through the tracker."""

import numpy as np
import pytest

import facecore
from facecore.clips.demo import Puppet, with_noise

SIZE = (480, 360)


def faces(settings, seed=0):
    puppet, tracker, rng = Puppet(seed), facecore.Tracker(), np.random.default_rng(0)
    for t, setting in enumerate(settings):
        (face,) = tracker.update(with_noise(puppet.render(SIZE, span=80, **setting).frame, rng), t / 30)
        yield face


def test_a_hand_crossing_a_still_face_leaves_its_pose():
    crossing = [{"hand": (x, 240)} for x in np.linspace(80, 400, 30)]
    angles = np.array([face.pose[1:4] for face in faces([{}] * 20 + crossing + [{}] * 5)])
    moves = np.abs(angles[20:] - angles[10:20].mean(0))
    assert moves.max() < 1
    assert moves[-3:].max() < 0.5


def test_pressed_lips_are_thinner():
    thickness = [face.measures["lower_lip_thickness"].value for face in faces([{}] * 15 + [{"press": 1}] * 10)]
    assert thickness[-1] < 0.9 * thickness[14]


def test_a_still_face_is_steady_and_a_step_and_a_blink_come_through():
    settings = [{}] * 100 + [{"mouth": 0.7}] * 10 + [{"mouth": 0.7, "eyes": (1, 1)}] * 3 + [{"mouth": 0.7}] * 3
    shapes = [face.blendshapes for face in faces(settings)]
    jaw, blink = (np.array([each[name] for each in shapes]) for name in ("jawOpen", "eyeBlinkLeft"))
    assert np.std([list(each.values()) for each in shapes[30:100]], 0).max() < 0.03
    assert jaw[101] > 0.8 * jaw[109] > 0.25
    assert blink[110:113].max() > 0.85
    assert blink[114] < 0.2


TURN = np.r_[np.zeros(5), 0:60:2, 60:-1:-2, np.zeros(5)]


def cross_talk(seed, side, least_yaw):
    """The change of pitch or roll in each frame of a turn, which must be followed and end where it began."""
    angles = np.array([face.pose[1:4] for face in faces(({"yaw": side * yaw} for yaw in TURN), seed)])
    assert (side * angles[:, 0]).max() > least_yaw
    np.testing.assert_allclose(angles[-1], angles[4], atol=1)
    return np.abs(angles - angles[4])[:, 1:].max(1)


def test_a_turn_of_the_average_face_is_not_pitch_or_roll():
    assert cross_talk(0, 1, least_yaw=50).max() < 3


def test_turns_of_other_faces_keep_to_the_documented_limits():
    moves = np.array([cross_talk(seed, side, least_yaw=45) for seed in range(1, 9) for side in (1, -1)])
    assert moves[:, TURN <= 30].max() < 4
    assert np.median(moves[:, TURN <= 44].max(1)) < 3
    assert moves.max() < 8


@pytest.mark.parametrize(
    ("expression", "full", "still"),
    [
        ({"mouth": 1}, ["jawOpen"], ["browInnerUp", "browOuterUpLeft"]),
        ({"brows": (1, 1)}, ["browInnerUp", "browOuterUpLeft", "browOuterUpRight"], ["jawOpen", "browDownLeft"]),
    ],
)
def test_a_drawn_expression_moves_its_own_channels(expression, full, still):
    shapes = [face.blendshapes for face in faces([{}] * 60 + [expression] * 5)]
    assert max(shapes[59].values()) < 0.1
    assert min(shapes[-1][name] for name in full) > 0.5
    assert max(shapes[-1][name] for name in still) < 0.2


@pytest.mark.parametrize("seed", range(10))
def test_raised_brows_stand_clear_of_resting_ones_at_any_pitch(seed):
    pitches = 25 * np.sin(np.linspace(0, 2 * np.pi, 41))
    found = faces(({"pitch": pitch, "brows": (lift, lift)} for lift in (0, 1) for pitch in pitches), seed)
    heights = [[measure.value for name, measure in face.measures.items() if "brow" in name] for face in found]
    rest, raised = np.reshape(heights, (2, len(pitches), -1))
    assert (raised.min(0) > rest.max(0)).all()


def test_a_nod_hardly_moves_the_brow_blendshapes():
    pitches = np.r_[np.zeros(30), 25 * np.sin(np.linspace(0, 2 * np.pi, 61))]
    shapes = [face.blendshapes for face in faces({"pitch": pitch} for pitch in pitches)]
    assert max(value for each in shapes[30:] for name, value in each.items() if "brow" in name) < 0.25
