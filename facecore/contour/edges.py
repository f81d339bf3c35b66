"""The search along normals by itself, for joining to another fit of the 68 points."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import facecore_ext
from facecore.contour.features import as_points
from facecore.contour.probes import SPACING, probes, seen_by_probes
from facecore.io.frames import Patch


class Edges(NamedTuple):
    """K measurements of how the points should move: `normals[k] @ (basis[k] @ move)` is `offsets[k]`, in pixels."""

    basis: np.ndarray  # (K, 68), the same in every frame
    normals: np.ndarray  # (K, 2) unit directions
    offsets: np.ndarray  # (K,)
    precisions: np.ndarray  # (K,) inverse variances; 0 where nothing was found

    def design(self) -> np.ndarray:
        """The (K, 136) matrix from a flattened (68, 2) move to the offsets."""
        return (self.basis[:, :, None] * self.normals[:, None]).reshape(len(self.basis), -1)

    def by_point(self) -> tuple[np.ndarray, np.ndarray]:
        """The measurements shared out to their nearest points: (68, 2, 2) precisions P and (68, 2) pulls g.

        A point's move d then costs `d @ P @ d - 2 * g @ d`.
        """
        weighted = self.normals.T * self.precisions
        terms = weighted[:, None] * np.concatenate([self.normals.T, self.offsets[None]])
        summed = (terms.reshape(6, -1) @ probes().shares).T.reshape(-1, 2, 3)
        return summed[..., :2], summed[..., 2]


class EdgeMeasurer:
    """Looks across the contours of a face. One thread uses it at a time.

    It finds the strongest edges until `learn` is called, and from then on the grey profiles seen there.
    `spacing` is the distance between samples in eye spans, best about one pixel of the patch. The search
    reaches four samples each way.
    """

    def __init__(self, spacing: float = SPACING) -> None:
        if not 0 < spacing < 1:
            raise ValueError(f"spacing is a share of the eye span, between 0 and 1, not {spacing}")
        self._spacing, self._probes = spacing, probes()
        self._search = facecore_ext.contour.Search(self._probes.along)
        self._known: np.ndarray | None = None

    def learn(self, patch: Patch, points: ArrayLike, visibility: ArrayLike | None = None) -> None:
        """Remember how the contours through the (68, 2) `points` look."""
        seen = seen_by_probes(visibility)
        self._search.learn(*patch, *self._aim(points))
        self._known = np.ones_like(self._probes.along) if seen is None else seen

    def measure(
        self, patch: Patch, points: ArrayLike, visibility: ArrayLike | None = None, gate: float = math.inf
    ) -> Edges:
        """Search from the contours through `points`, no farther than about `gate` pixels of the frame."""
        count = len(self._probes.along)
        found, seen = np.empty((5, count), np.float32), seen_by_probes(visibility)
        self._search.find(*patch, *self._aim(points), gate, self._known is not None, found)
        for weights in (seen, self._known):
            if weights is not None:
                found[3] *= weights
        return Edges(self._probes.from_points[:count], found[:2].T, found[2], found[3])

    def _aim(self, points: ArrayLike) -> tuple[np.ndarray, float]:
        points = as_points(points)
        span = math.dist(points[36].tolist(), points[45].tolist())
        if not (span > 0 and math.isfinite(points.sum())):
            raise ValueError("the points must be finite, with the outer eye corners apart")
        return self._probes.from_points @ points, self._spacing * span
