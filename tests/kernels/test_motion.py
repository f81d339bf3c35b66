import numpy as np
import pytest

from facecore_ext import motion


def test_noise_is_averaged_but_a_move_passes_at_once_in_its_own_group():
    rng, steadier = np.random.default_rng(0), motion.Steadier([0, 6, 12])
    noisy = rng.normal(0, 0.1, (60, 12, 2)).astype(np.float32)
    noisy[-1, :6] += 2
    steady = np.array([steadier.update(points, 0.3, 0.003) for points in noisy])
    assert steady[20:-1].std() < 0.03
    np.testing.assert_allclose(steady[-1, :6], noisy[-1, :6], atol=0.01)
    assert np.abs(steady[-1, 6:]).max() < 0.08


def test_it_recovers_from_nan_and_refuses_too_few_points():
    steadier, points = motion.Steadier([0, 3]), np.ones((3, 2), np.float32)
    steadier.update(points * np.nan, 1, 0)
    assert (steadier.update(points, 1, 0) == 1).all()
    with pytest.raises(ValueError, match="at least 3"):
        steadier.update(points[:2], 1, 0)


def test_an_opinion_counts_for_less_where_it_is_unusually_unsure_or_covered():
    arbiter, fitted = motion.Arbiter(3), np.zeros((3, 2), np.float32)
    opinion, clear = np.array([[0, 1.0], [0, 4], [0, 7]]), np.zeros(3, np.float32)
    assert arbiter.weigh(opinion, np.float32([1, 1, 2]), fitted, clear, 50, 0.1, 0) == 2
    np.testing.assert_allclose(arbiter.gains, 1 / 1.1, rtol=1e-4)
    arbiter.weigh(opinion, np.float32([1, 2, 2]), fitted, np.float32([0, 0, 1]), 50, 0.1, 0)
    np.testing.assert_allclose(arbiter.gains, [1 / 1.1, 1 / 2.6, 1 / 11.1], rtol=1e-4)
    with pytest.raises(ValueError, match="3 points"):
        arbiter.weigh(opinion[:2], clear, fitted, clear, 50, 0.1, 0)
