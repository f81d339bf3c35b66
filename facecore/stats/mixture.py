"""Gaussian mixtures. `facecore.training.mixture` fits them."""

from typing import NamedTuple

import numpy as np


class Mixture(NamedTuple):
    """One mixture of C components in D dimensions, or a stack of them along leading axes."""

    weights: np.ndarray  # (..., C)
    means: np.ndarray  # (..., C, D)
    covariances: np.ndarray  # (..., C, D, D)

    def whitening(self) -> tuple[np.ndarray, np.ndarray]:
        """Triangular affine maps, (..., C, D, D + 1), that make each component standard, and (..., C, D) log factors.

        The first k rows and factors alone describe the marginal of the first k coordinates; the rest, what
        the others are given those.
        """
        inverse = np.tril(np.linalg.inv(np.linalg.cholesky(self.covariances)))
        factors = np.log(np.diagonal(inverse, axis1=-2, axis2=-1) / np.sqrt(2 * np.pi))
        return np.concatenate([inverse, -inverse @ self.means[..., None]], -1), factors

    def log_density(self, samples: np.ndarray) -> np.ndarray:
        """The (..., M) log densities of (M, D) samples."""
        maps, factors = self.whitening()
        white = maps[..., :-1] @ samples.T + maps[..., -1:]
        terms = (np.log(self.weights) + factors.sum(-1))[..., None] - 0.5 * np.square(white).sum(-2)
        return np.logaddexp.reduce(terms, axis=-2)
