"""Second-order autoregressive processes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

HORIZON = 16  # steps; a longer gap is predicted as this one
LARGEST_ROOT = 0.99


@dataclass(frozen=True, eq=False)
class Autoregression:
    """s[t] = a1 @ s[t-1] + a2 @ s[t-2] + d0 + b0 @ w[t], where w is white noise of unit variance."""

    a1: np.ndarray
    a2: np.ndarray
    d0: np.ndarray
    b0: np.ndarray

    @classmethod
    def preset(
        cls, size: int, noise: float | np.ndarray, momentum: float = 0.0, memory: float = 1.0
    ) -> "Autoregression":
        """Each coordinate keeps the share `momentum` of its velocity and the share `memory` of its place."""
        unit = np.eye(size)
        return cls((memory + momentum) * unit, -memory * momentum * unit, np.zeros(size), noise * unit)

    @classmethod
    def fit(
        cls, triples: np.ndarray, *, free: bool = False, ridge: float = 0.02, unseen: float | np.ndarray = 0.0
    ) -> "Autoregression":
        """The stable least-squares process for (M, 3, size) triples of successive states.

        A `free` process has no resting place: only its velocity decays. `ridge` pulls the fit toward no motion,
        and `unseen` is the deviation of each coordinate's motion that the triples miss, as smoothed estimates do.
        """
        if triples.ndim != 3 or triples.shape[1] != 3 or len(triples) < 2 or not np.isfinite(triples).all():
            raise ValueError(f"dynamics need two or more finite triples, as (M, 3, size), not {triples.shape}")
        earlier, last, now = triples.astype(np.float64).transpose(1, 0, 2)
        size, change = now.shape[1], now - last
        causes = last - earlier if free else np.c_[last - earlier, last, np.ones(len(last))]
        penalty = (ridge * np.square(change).mean() + 1e-18) * len(now) * np.eye(causes.shape[1])
        penalty[:size, :size] += len(now) * np.square(unseen) * np.eye(size)
        gains = np.linalg.solve(causes.T @ causes + penalty, causes.T @ change).T
        momentum, unit = gains[:, :size], np.eye(size)
        if free:
            momentum = momentum * _shrinkage(momentum)
            process = cls(unit + momentum, -momentum, np.zeros(size), unit)
        else:
            process = cls(unit + momentum + gains[:, size:-1], -momentum, gains[:, -1], unit)
            shrink = _shrinkage(process.transition)
            process = replace(process, a1=shrink * process.a1, a2=shrink**2 * process.a2)
            process = replace(process, d0=process.d0 + (now - process.predict(earlier, last)).mean(0))
        errors = now - process.predict(earlier, last)
        return replace(process, b0=np.linalg.cholesky(errors.T @ errors / len(errors) + (unseen**2 + 1e-14) * unit))

    @property
    def size(self) -> int:
        return len(self.d0)

    @property
    def transition(self) -> np.ndarray:
        """The matrix that carries [s[t-1], s[t-2]] to [s[t], s[t-1]]."""
        return np.vstack([np.hstack([self.a1, self.a2]), np.eye(self.size, 2 * self.size)])

    @property
    def radius(self) -> float:
        """The largest root: under 1 the process settles, and over 1 it diverges."""
        return _radius(self.transition)

    def predict(self, earlier: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The expected states one step after these (..., size) pairs."""
        return last @ self.a1.T + earlier @ self.a2.T + self.d0

    @cached_property
    def table(self) -> np.ndarray:
        """For 0 to HORIZON steps: the transposed transition, the noise's covariance and the offset, stacked."""
        size, pair, transition = self.size, 2 * self.size, self.transition
        table = np.zeros((HORIZON + 1, 2 * pair + 1, pair + -pair % 16), np.float32)
        carry, noise, offset = np.eye(pair), np.zeros((pair, pair)), np.zeros(pair)
        for entry in table:
            entry[:pair, :pair], entry[pair:-1, :pair], entry[-1, :pair] = carry.T, noise, offset
            carry, noise, offset = transition @ carry, transition @ noise @ transition.T, transition @ offset
            noise[:size, :size] += self.b0 @ self.b0.T
            offset[:size] += self.d0
        return table


def _radius(matrix: np.ndarray) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def _shrinkage(matrix: np.ndarray) -> float:
    return LARGEST_ROOT / max(_radius(matrix), LARGEST_ROOT)
