import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecore.contour import Predictor, Stages, default_model
from facecore.geometry.similarity import Similarity

FACE = default_model().space.mean * 80 + 200
DYNAMICS = Stages(network=False)


def predictions(faces, stages=None, dt=0.04):
    predictor, predicted = Predictor(stages=stages), []
    for face in faces:
        predictor.observe(face)
        predicted.append(predictor.predict(dt))
    return np.array(predicted)


@pytest.mark.parametrize("times", [np.arange(0, 2, 1 / fps) for fps in (14, 25, 60)] + [np.cumsum([1, 1, 3] * 10) / 25])
def test_dynamics_beat_no_motion_at_any_rate_and_across_dropped_frames(times):
    faces, predictor, errors = FACE + 40 * np.sin(3 * times)[:, None, None], Predictor(), []
    for before, after, dt in zip(faces, faces[1:], np.diff(times), strict=False):
        predictor.observe(before)
        errors.append(predictor.predict(dt) - after)
    assert np.abs(errors).mean() < 0.7 * np.abs(np.diff(faces, axis=0)).mean()


def test_with_every_stage_off_nothing_moves(calm):
    np.testing.assert_allclose(predictions(calm[1], Stages(False, False, False, False)), calm[1], atol=1e-3)


def test_the_network_picks_the_same_for_a_seed(calm):
    first, again, other = (predictions(calm[1], Stages(seed=seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    np.testing.assert_allclose(predictions(calm[1], Stages(proposals=1)), predictions(calm[1], DYNAMICS), atol=1e-3)


def test_the_network_alone_stays_near_the_last_face(calm):
    moves = np.abs(predictions(calm[1], Stages(dynamics=False)) - calm[1])
    assert 0.01 < moves.max() < 3


@given(st.floats(0.3, 9), st.floats(-3, 3))
def test_predictions_turn_with_the_picture(calm, scale, angle):
    move, faces = Similarity(scale * np.exp(1j * angle), 90 + 30j), np.array(calm[1][10:20])
    np.testing.assert_allclose(
        predictions(move.apply(faces), DYNAMICS), move.apply(predictions(faces, DYNAMICS)), atol=0.02
    )


@given(st.floats(0, 100))
def test_coasting_comes_to_rest(dt):
    predictor = Predictor()
    predictor.observe(FACE)
    predictor.predict(0.04)
    predictor.observe(FACE + 5)
    assert max(np.abs(predictor.predict(dt) - FACE).max() for _ in range(200)) < 40


def test_constraints_stop_a_lip_short_of_the_nose():
    faces = np.tile(FACE, (4, 1, 1))
    faces[:, 48:, 1] -= np.array([0, 0, 0.1, 0.95])[:, None] * (FACE[51, 1] - FACE[33, 1])
    free, bound = (predictions(faces, Stages(network=False, constraints=on))[-1] for on in (False, True))
    assert free[51, 1] < free[33, 1]
    assert bound[51, 1] > bound[33, 1]


def test_mean_shift_follows_a_jump_but_not_a_flash(calm):
    frame, points = calm[0][0], calm[1][0]
    for changed, move in ((np.roll(frame, 24, 1), 24), (frame // 4 * 3, 0)):
        predictor = Predictor()
        predictor.observe(points, frame)
        assert np.abs((predictor.predict(0.04, changed) - points).mean(0) - (move, 0)).max() < 12


def test_bad_input_is_refused_and_loses_nothing():
    predictor = Predictor()
    with pytest.raises(ValueError, match="observe"):
        predictor.predict(0.04)
    predictor.observe(FACE)
    for call in (
        lambda: predictor.observe(FACE[1:]),
        lambda: predictor.observe(FACE * np.nan),
        lambda: predictor.observe(FACE * 0),
        lambda: predictor.predict(-1),
        lambda: predictor.predict(np.nan),
        lambda: Stages(search="snake"),
        lambda: Stages(proposals=0),
    ):
        with pytest.raises(ValueError):
            call()
    np.testing.assert_allclose(predictor.predict(0.04), FACE, atol=0.5)
