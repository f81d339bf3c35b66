"""The Kalman filter of a second-order autoregressive process."""

import math

import numpy as np
from numpy.typing import ArrayLike

import facecore_ext
from facecore.stats.autoregression import Autoregression

_BATCH = 512


class Kalman:
    """Estimates the pair [s[t], s[t-1]]. It starts at rest at `state`, which is known to within `spread`."""

    def __init__(self, process: Autoregression, state: ArrayLike, spread: float = 0.0) -> None:
        self._size, self._filter = process.size, facecore_ext.contour.Filter(process.table)
        covariance = spread**2 * np.tile(np.eye(process.size, dtype=np.float32), (2, 2))
        self._filter.reset(np.tile(np.asarray(state, np.float32), 2), covariance)

    @property
    def state(self) -> np.ndarray:
        return self._filter.state[: self._size]

    @property
    def covariance(self) -> np.ndarray:
        return self._filter.covariance[: self._size, : self._size]

    def predict(self, steps: float = 1.0) -> None:
        """Move on by any number of the process's steps, whole or not."""
        if not 0 <= steps < math.inf:
            raise ValueError(f"a filter moves on by 0 or more steps, not {steps}")
        self._filter.predict(steps)

    def update(self, design: ArrayLike, values: ArrayLike, precisions: ArrayLike) -> None:
        """Take in independent measurements of `design @ state`. Those that are NaN are missing."""
        design, values = np.asarray(design, np.float32), np.asarray(values, np.float32)
        if values.ndim != 1 or design.shape != (len(values), self._size):
            raise ValueError(f"N values need a design matrix of shape (N, {self._size}), not {design.shape}")
        table = np.c_[design, np.broadcast_to(np.asarray(precisions), values.shape), values][~np.isnan(values)]
        if not np.isfinite(table).all() or (table[:, -2] < 0).any():
            raise ValueError("measurements must be finite, and their precisions 0 or more")
        for start in range(0, len(table), _BATCH):
            batch = table[start : start + _BATCH].T
            batch = np.ascontiguousarray(np.pad(batch, ((0, 0), (0, -batch.shape[1] % 16))), np.float32)
            self._filter.update(batch[:-2], batch[-2], batch[-1] - self.state @ batch[:-2])
