import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from references import contour as reference

from facecore.stats.mixture import Mixture


@given(st.integers(0, 999), st.integers(1, 8), st.integers(1, 6))
def test_the_density_matches_scipy(seed, count, size):
    rng = np.random.default_rng(seed)
    roots, samples = rng.normal(size=(count, size, size + 3)), 3 * rng.normal(size=(7, size))
    mixture = Mixture(rng.dirichlet(np.ones(count)), rng.normal(size=(count, size)), roots @ roots.swapaxes(1, 2))
    np.testing.assert_allclose(mixture.log_density(samples), reference.mixture_density(*mixture, samples))
