import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import contour as reference

from facecore.stats.autoregression import Autoregression
from facecore.stats.kalman import Kalman


@given(st.integers(0, 999), st.integers(1, 33), st.sampled_from([1, 3, 16, 50, 530]), st.integers(1, 4))
def test_the_filter_matches_the_textbook(seed, size, count, steps):
    rng, unit = np.random.default_rng(seed), np.eye(size)
    a1, a2, b0 = 0.2 * rng.normal(size=(3, size, size)) / size**0.5
    process, start = Autoregression(0.8 * unit + a1, a2, rng.normal(size=size), b0), rng.normal(size=size)
    kalman, mean, covariance = Kalman(process, start, 0.5), np.tile(start, 2), 0.25 * np.tile(unit, (2, 2))
    for _ in range(2):
        kalman.predict(steps)
        for _ in range(steps):
            mean, covariance = reference.kalman_predict(process, mean, covariance)
        design, precisions = rng.normal(size=(count, size)), rng.uniform(0.1, 2, count)
        values = design @ mean[:size] + rng.normal(size=count)
        kalman.update(design, values, precisions)
        mean, covariance = reference.kalman_update(mean, covariance, design, values, precisions)
    np.testing.assert_allclose(kalman.state, mean[:size], atol=5e-3)
    np.testing.assert_allclose(kalman.covariance, covariance[:size, :size], atol=5e-3)


@pytest.mark.parametrize("steps", [0.42, 1, 1.8, 5])
def test_steady_motion_is_learned_at_any_step(steps):
    kalman = Kalman(Autoregression.preset(1, 0.1, momentum=1), [0])
    for frame in range(1, 80):
        kalman.predict(steps)
        predicted = kalman.state[0]
        kalman.update([[1]], [frame * steps], 100)
    assert predicted == pytest.approx(79 * steps, abs=0.01)


def test_missing_measurements_leave_the_prediction():
    kalman = Kalman(Autoregression.preset(2, 1.0), [3, 4])
    kalman.predict()
    kalman.update(np.eye(2), [np.nan, 9], [1, 0])
    np.testing.assert_allclose(kalman.state, [3, 4])
    np.testing.assert_allclose(kalman.covariance, np.eye(2), atol=1e-4)


def test_bad_input_is_refused():
    kalman = Kalman(Autoregression.preset(2, 1.0), [3, 4])
    for call in (
        lambda: kalman.predict(-1),
        lambda: kalman.update(np.eye(3), [1, 2, 3], 1),
        lambda: kalman.update(np.eye(2), [1, 2], -1),
        lambda: Kalman(Autoregression.preset(2, 1.0), [3]),
        lambda: Kalman(Autoregression.preset(49, 1.0), np.zeros(49)),
    ):
        with pytest.raises(ValueError):
            call()
