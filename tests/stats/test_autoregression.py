import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecore.stats.autoregression import LARGEST_ROOT, Autoregression


def triples_of(states):
    return np.stack([states[:-2], states[1:-1], states[2:]], 1)


def test_a_known_process_is_recovered():
    a1, a2, b0 = np.array([[1.4, 0.1], [0, 0.7]]), np.array([[-0.6, 0], [0.1, -0.2]]), np.array([[0.2, 0], [0.1, 0.3]])
    truth, states = Autoregression(a1, a2, np.array([0.1, -0.2]), b0), [np.zeros(2)] * 2
    for noise in np.random.default_rng(0).normal(size=(8000, 2)):
        states.append(truth.predict(*states[-2:]) + b0 @ noise)
    fitted = Autoregression.fit(triples_of(np.array(states)), ridge=1e-4)
    for name in ("a1", "a2", "d0", "b0"):
        np.testing.assert_allclose(getattr(fitted, name), getattr(truth, name), atol=0.04)


@given(st.integers(0, 999), st.floats(0.5, 1.3), st.booleans())
def test_fits_are_stable_even_when_the_data_explode(seed, growth, free):
    states = np.random.default_rng(seed).normal(size=(30, 3)).cumsum(0) * growth ** np.arange(30)[:, None]
    process = Autoregression.fit(triples_of(states), free=free)
    assert process.radius <= (1 if free else LARGEST_ROOT) + 1e-6
    assert np.isfinite(process.table).all()


def test_a_free_process_rests_anywhere():
    process = Autoregression.fit(triples_of(np.random.default_rng(0).normal(size=(99, 2)).cumsum(0)), free=True)
    place = np.array([300.0, -40])
    np.testing.assert_allclose(process.predict(place, place), place)


@pytest.mark.parametrize("triples", [np.zeros((1, 3, 2)), np.zeros((9, 2)), np.full((9, 3, 2), np.nan)])
def test_bad_triples_are_refused(triples):
    with pytest.raises(ValueError, match="triples"):
        Autoregression.fit(triples)
