"""The six features of a face as B-splines, and their relation to the 68 points."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facecore.geometry.bspline import Basis, Spline
from facecore.geometry.scheme import POINT_COUNT


class Feature(NamedTuple):
    """A contour that passes through `anchors @ points` at the parameters `at`."""

    name: str
    basis: Basis
    anchors: np.ndarray  # (N, 68)
    at: np.ndarray  # (N,)

    @property
    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that lie on the contour, and their parameters."""
        alone = np.count_nonzero(self.anchors, axis=1) == 1
        return self.anchors[alone].argmax(1), self.at[alone]


def _through(name: str, basis: Basis, anchors: np.ndarray) -> Feature:
    return Feature(name, basis, anchors, basis.spread(len(anchors)))


_P = np.eye(POINT_COUNT)


def _nose_side(nostril: int) -> list[np.ndarray]:
    """The scheme has no point on the side of the nose: two are placed from a nostril and the bridge."""
    out, up = _P[nostril] - _P[33], _P[27] - _P[33]
    return [_P[nostril] + 0.35 * out + 0.15 * up, _P[nostril] + 0.15 * out + 0.35 * up]


FEATURES = (
    _through("right_brow", Basis(4), _P[17:22]),
    _through("left_brow", Basis(4), _P[22:27]),
    _through("nose", Basis(10), np.vstack([*_nose_side(31)[::-1], _P[31:36], *_nose_side(35)])),
    _through("right_eye", Basis(8, True, (0, 4)), _P[36:42]),
    _through("left_eye", Basis(8, True, (0, 4)), _P[42:48]),
    _through("mouth", Basis(20, True, (0, 10)), _P[48:60]),
)


@cache
def control_maps() -> tuple[np.ndarray, ...]:
    """For each feature, the (controls, 68) map from a face's points to its control points."""
    return tuple(feature.basis.fitting(feature.at) @ feature.anchors for feature in FEATURES)


def as_points(points: ArrayLike) -> np.ndarray:
    """One face's points as contiguous (68, 2) float32."""
    points = np.ascontiguousarray(points, np.float32)
    if points.shape != (POINT_COUNT, 2):
        raise ValueError(f"a face's points have the shape ({POINT_COUNT}, 2), not {points.shape}")
    return points


def contours_of(points: ArrayLike) -> dict[str, Spline]:
    """The brows, nose, eyes and outer lips of a face with these (68, 2) points."""
    points = as_points(points)
    return {
        feature.name: Spline(feature.basis, (to_controls @ points).astype(np.float32))
        for feature, to_controls in zip(FEATURES, control_maps(), strict=True)
    }
