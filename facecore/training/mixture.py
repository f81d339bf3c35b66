"""Fit Gaussian mixtures by expectation and maximisation."""

import numba
import numpy as np

from facecore.stats.mixture import Mixture


@numba.njit(nogil=True)
def _moments(samples: np.ndarray, maps: np.ndarray, constants: np.ndarray, moments: np.ndarray) -> float:
    """Add each sample's outer product, which ends in a 1, to the components in their shares. Gives the likelihood."""
    count, size = maps.shape[:2]
    shares, likelihood = np.empty(count), 0.0
    for x in samples:
        most, total = -np.inf, 0.0
        for c in range(count):
            term = constants[c]
            for i in range(size):
                white = maps[c, i, size]
                for j in range(i + 1):
                    white += maps[c, i, j] * x[j]
                term -= 0.5 * white * white
            shares[c], most = term, max(most, term)
        for c in range(count):
            shares[c] = np.exp(shares[c] - most)
            total += shares[c]
        likelihood += most + np.log(total)
        for c in range(count):
            if shares[c] > 1e-6:
                for i in range(size + 1):
                    weight = shares[c] / total * x[i]
                    for j in range(size + 1):
                        moments[c, i, j] += weight * x[j]
    return likelihood / len(samples)


def fit_mixture(samples: np.ndarray, components: int = 8, seed: int = 0, rounds: int = 40) -> Mixture:
    """A mixture for (M, D) samples. Each component also gets a few imagined samples, so none can collapse."""
    if samples.ndim != 2 or len(samples) < max(components, 2) or not np.isfinite(samples).all():
        raise ValueError(f"{components} components need at least as many finite samples, not {samples.shape}")
    mean, size = samples.mean(0), samples.shape[1]
    extended = np.ascontiguousarray(np.c_[samples - mean, np.ones(len(samples))])
    whole = extended.T @ extended / len(samples)
    whole[:size, :size] += (1e-6 * np.trace(whole[:size, :size]) + 1e-12) * np.eye(size)
    starts = extended[np.random.default_rng(seed).choice(len(samples), components, replace=False), :size]
    mixture = Mixture(np.full(components, 1 / components), starts, np.tile(whole[:size, :size], (components, 1, 1)))
    before = -np.inf
    for _ in range(rounds):
        maps, factors = mixture.whitening()
        moments = np.tile(size * whole, (components, 1, 1))
        likelihood = _moments(extended, maps, np.log(mixture.weights) + factors.sum(1), moments)
        masses = moments[:, size, size]
        means = moments[:, size, :size] / masses[:, None]
        covariances = moments[:, :size, :size] / masses[:, None, None] - means[:, :, None] * means[:, None]
        mixture = Mixture(masses / masses.sum(), means, covariances)
        if abs(likelihood - before) < 1e-4:
            break
        before = likelihood
    return mixture._replace(means=mixture.means + mean)
