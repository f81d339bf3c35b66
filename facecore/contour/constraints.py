"""Spatial constraints between features: bounds on differences between the points of an upright face."""

import numpy as np

from facecore.geometry.scheme import POINT_COUNT

_X, _Y = 0, 1
# (point, other point, axis): the first lies beyond the other by at least the least, and at most the most, ever seen.
_GAPS = (
    *[(37, 19, _Y), (44, 24, _Y), (36, 17, _Y), (45, 26, _Y), (39, 21, _Y), (42, 22, _Y)],  # brows over the eyes
    *[(36, 17, _X), (26, 45, _X), (22, 21, _X)],  # brows inside the face, and apart
    *[(41, 37, _Y), (40, 38, _Y), (47, 43, _Y), (46, 44, _Y), (42, 39, _X)],  # lids in order, eyes apart
    *[(31, 39, _Y), (35, 42, _Y)],  # the nose under the eyes
    *[(50, 32, _Y), (51, 33, _Y), (52, 34, _Y), (51, 33, _X)],  # the lips under the nose
    *[(57, 51, _Y), (54, 48, _X)],  # lips and corners in order
)
LIMIT_COUNT = 2 * len(_GAPS)
_RAREST = 2e-4  # the share of faces that may lie beyond a bound: labels have their own faults
_MARGIN = 0.01


def limits() -> np.ndarray:
    """The (136, LIMIT_COUNT) matrix whose product with an upright face must reach the floors."""
    gaps = np.zeros((POINT_COUNT, 2, len(_GAPS)))
    for column, (point, other, axis) in enumerate(_GAPS):
        gaps[[point, other], axis, column] = 1, -1
    return np.concatenate([gaps, -gaps], -1).reshape(-1, LIMIT_COUNT)


def fit_floors(upright: np.ndarray) -> np.ndarray:
    """The floors that (M, 68, 2) upright faces respect."""
    return np.quantile(upright.reshape(len(upright), -1) @ limits(), _RAREST, axis=0) - _MARGIN
