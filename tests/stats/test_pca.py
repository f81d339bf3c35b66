import numpy as np

from facecore.stats.pca import principal_components


def test_the_fewest_components_that_explain_the_share_are_kept():
    samples = np.random.default_rng(0).normal(size=(4000, 4)) * (1, 10, 0, 3) + 5
    mean, components, deviations = principal_components(samples, 0.95)
    np.testing.assert_allclose(mean, 5, atol=0.4)
    np.testing.assert_allclose(np.abs(components), np.eye(4)[[1, 3]], atol=0.03)
    np.testing.assert_allclose(deviations, (10, 3), rtol=0.05)
    assert len(principal_components(samples)[1]) == 3
    assert len(principal_components(samples, most=1)[1]) == 1


def test_identical_samples_have_no_components():
    assert principal_components(np.ones((3, 5)))[1].shape == (0, 5)
