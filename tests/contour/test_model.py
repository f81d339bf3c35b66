from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecore.contour import FEATURES, ContourModel, ContourTracker, contours_of, default_model
from facecore.geometry.scheme import INNER, REGIONS, eye_span
from facecore.geometry.similarity import Similarity

FIXTURE = Path(__file__).with_name("contour_v1.npz")


def test_six_contours_of_66_controls_pass_through_their_landmarks(calm):
    points = calm[1][20]
    contours = contours_of(points)
    assert set(contours) == set(REGIONS) - {"jaw"}
    assert sum(len(curve.controls) for curve in contours.values()) == 66
    for feature in FEATURES:
        landmarks, at = feature.landmarks
        np.testing.assert_allclose(contours[feature.name](at), points[landmarks], atol=0.05)


@given(st.integers(0, 999))
def test_each_space_holds_every_affine_change(seed):
    space, change = default_model().space, np.random.default_rng(seed).normal(size=(3, 2))
    for template, modes in zip(space.templates, space.modes, strict=True):
        moved = np.c_[template, np.ones(len(template))] @ change
        state = np.tensordot(modes, moved) / len(template)
        np.testing.assert_allclose(np.tensordot(state[:6], modes[:6], 1), moved, atol=1e-5)
        np.testing.assert_allclose(state[6:], 0, atol=1e-5)


def test_states_ignore_the_pose_and_give_the_points_back(calm):
    space, faces = default_model().space, np.array(calm[1])
    states = space.states(faces)
    np.testing.assert_allclose(space.states(Similarity(2 + 3j, 50j).apply(faces)), states, atol=1e-5)
    assert np.linalg.norm(space.points(states) - space.upright(faces), axis=-1)[:, INNER].mean() < 0.01


def test_the_shipped_model_is_whole_and_stable():
    model = default_model()
    assert model.network.mixtures.weights.shape == (6, 6, 8)
    assert max(process.radius for process in model.dynamics) < 1


@pytest.mark.parametrize("networked", [True, False])
def test_saving_keeps_the_model(tmp_path, networked):
    model = default_model() if networked else replace(default_model(), network=None)
    model.save(tmp_path / "a.npz")
    loaded = ContourModel.load(tmp_path / "a.npz")
    assert (loaded.network is not None) == networked
    np.testing.assert_array_equal(loaded.space.read, model.space.read)
    np.testing.assert_array_equal(loaded.dynamics[5].table, model.dynamics[5].table)


def test_a_version_1_file_still_tracks(calm):
    frames, points, dt = calm
    tracker = ContourTracker(ContourModel.load(FIXTURE))
    tracker.start(frames[0], points[0])
    tracked = [tracker.step(frame, dt).points for frame in frames[1:25]]
    assert np.linalg.norm(tracked[-1] - points[24], axis=1)[INNER].mean() < 0.04 * eye_span(points[0])


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("mouth_a1", lambda array: 3 * array),
        ("covariances", lambda array: -array),
        ("weights", lambda array: 0 * array),
        ("mean", lambda array: 0 * array),
        ("nose_bends", lambda array: array[1:]),
        ("means", lambda array: array[..., 1:]),
        ("pose_b0", lambda array: array + 1e20),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, key, damage):
    arrays = dict(np.load(FIXTURE))
    np.savez(tmp_path / "bad.npz", **arrays | {key: damage(arrays[key])})
    with pytest.raises(ValueError, match=r"bad\.npz is damaged"):
        ContourModel.load(tmp_path / "bad.npz")
