"""The 68-point iBUG scheme. Left and right are the subject's."""

import numpy as np

POINT_COUNT = 68
INNER = slice(17, 68)

REGIONS = {
    "jaw": slice(0, 17),
    "right_brow": slice(17, 22),
    "left_brow": slice(22, 27),
    "nose": slice(27, 36),
    "right_eye": slice(36, 42),
    "left_eye": slice(42, 48),
    "mouth": slice(48, 68),
}

# MIRROR[i] is the point that point i becomes in a mirrored picture.
MIRROR = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40, 54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1
]


def eye_span(points: np.ndarray) -> np.ndarray:
    """The distance between the outer eye corners of (..., 68, 2) points."""
    return np.linalg.norm(points[..., 36, :] - points[..., 45, :], axis=-1)
