"""Quadratic B-splines in the plane: open or closed, with double knots for corners."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import facecore_ext


@dataclass(frozen=True)
class Basis:
    """The basis functions of a curve whose parameter runs from 0 to `spans`.

    `corners` are the whole parameters at which the knot is doubled, so that the curve may bend sharply.
    """

    spans: int
    closed: bool = False
    corners: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.spans < 1 or self.size < 3:
            raise ValueError(f"{self.spans} spans are too few: a quadratic spline has at least 3 control points")
        allowed = range(0 if self.closed else 1, self.spans)
        if len(set(self.corners) & set(allowed)) < len(self.corners):
            raise ValueError(f"corners are distinct whole numbers in {allowed}, not {self.corners}")

    @property
    def size(self) -> int:
        """The number of control points."""
        return self.spans + len(self.corners) + (0 if self.closed else 2)

    @cached_property
    def knots(self) -> np.ndarray:
        breaks = np.sort(np.r_[: self.spans, self.corners])
        if self.closed:
            return np.r_[breaks[-2:] - self.spans, breaks, breaks[:3] + self.spans].astype(np.float32)
        return np.r_[0, 0, breaks, [self.spans] * 3].astype(np.float32)

    def evaluate(self, controls: np.ndarray, at: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Values and derivatives, each (..., D), for (size, D) controls. Closed curves wrap; open ones stop."""
        controls, at = np.ascontiguousarray(controls, np.float32), np.asarray(at, np.float32)
        if controls.ndim != 2 or len(controls) != self.size:
            raise ValueError(f"this spline has {self.size} control points, not an array of shape {controls.shape}")
        if not np.isfinite(at).all():
            raise ValueError("a spline's parameters must be finite")
        values, slopes = np.empty((2, at.size, controls.shape[1]), np.float32)
        facecore_ext.contour.spline(
            self.knots, controls, np.ravel(at % self.spans if self.closed else at), values, slopes
        )
        shape = (*at.shape, controls.shape[1])
        return values.reshape(shape), slopes.reshape(shape)

    def matrices(self, at: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The (..., size) maps from control points to the curve, and to its derivative."""
        return self.evaluate(np.eye(self.size), at)

    def spread(self, count: int) -> np.ndarray:
        """`count` evenly spaced parameters that cover the curve."""
        return np.linspace(0, self.spans, count, endpoint=not self.closed)

    def fitting(self, at: ArrayLike, smoothing: float = 1e-4) -> np.ndarray:
        """The (size, N) map from points at the N parameters `at` to least-squares control points.

        `smoothing` weighs the bending of the control polygon away from its corners, which settles the
        control points that the data leave free.
        """
        design = self.matrices(at)[0].astype(np.float64)
        if design.ndim != 2 or not smoothing >= 0:
            raise ValueError("fitting needs a list of parameters and a smoothing of 0 or more")
        stacked = np.vstack([design, np.sqrt(smoothing) * self._bending()])
        if np.linalg.matrix_rank(stacked) < self.size:
            raise ValueError(f"{len(design)} points at these parameters do not settle {self.size} control points")
        fitting = np.linalg.pinv(stacked)[:, : len(design)]
        return fitting / fitting.sum(1, keepdims=True)

    def _bending(self) -> np.ndarray:
        """Second differences of the control points, each placed midway between its two inner knots."""
        knots = self.knots.astype(np.float64)
        places = (knots[1:-2] + knots[2:-1]) / 2
        slopes = np.diff(np.eye(self.size)[np.arange(len(places)) % self.size], axis=0) / np.diff(places)[:, None]
        return np.diff(slopes, axis=0)[knots[2:-3] != knots[3:-2]]


class Spline(NamedTuple):
    """A curve: a basis and its (basis.size, 2) control points. Call it with parameters to get points."""

    basis: Basis
    controls: np.ndarray

    @classmethod
    def fit(cls, basis: Basis, points: ArrayLike, at: ArrayLike | None = None, smoothing: float = 1e-4) -> "Spline":
        """The curve nearest to (N, 2) `points` at the parameters `at`, evenly spaced unless given."""
        points = np.asarray(points, np.float64)
        if points.ndim != 2 or points.shape[1] != 2 or not np.isfinite(points).all():
            raise ValueError(f"a spline is fitted to finite points of shape (N, 2); these have shape {points.shape}")
        fitting = basis.fitting(basis.spread(len(points)) if at is None else at, smoothing)
        if fitting.shape[1] != len(points):
            raise ValueError(f"there are {len(points)} points but {fitting.shape[1]} parameters")
        return cls(basis, (fitting @ points).astype(np.float32))

    @property
    def closed(self) -> bool:
        return self.basis.closed

    def __call__(self, at: ArrayLike) -> np.ndarray:
        return self.basis.evaluate(self.controls, at)[0]

    def tangents(self, at: ArrayLike) -> np.ndarray:
        """Derivatives by the parameter. At a corner, that of the span which starts there."""
        return self.basis.evaluate(self.controls, at)[1]

    def normals(self, at: ArrayLike) -> np.ndarray:
        """Unit normals: outward on a curve that runs clockwise in the picture, zero where the curve stands still."""
        tangents = self.tangents(at)
        lengths = np.linalg.norm(tangents, axis=-1, keepdims=True)
        return tangents[..., ::-1] * np.array([1, -1], np.float32) / np.maximum(lengths, np.float32(1e-20))

    def sample(self, count: int | None = None) -> np.ndarray:
        """(count, 2) points along the curve, for drawing. The default, four a span, includes every corner."""
        return self(self.basis.spread(4 * self.basis.spans + (not self.closed) if count is None else count))
