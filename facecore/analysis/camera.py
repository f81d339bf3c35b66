"""The pinhole camera and its axes: x to the picture's right, y up, z toward the viewer."""

import math
from typing import NamedTuple

import cv2
import numpy as np


class Camera(NamedTuple):
    """Focal lengths and principal point in pixels, as OpenCV's calibration gives them."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_size(cls, size: tuple[int, int]) -> "Camera":
        """A usual camera for a (width, height) frame: centred, and 53 degrees across the longer side."""
        width, height = size
        if not (width > 0 and height > 0):
            raise ValueError(f"a frame's width and height must be positive, not {size}")
        focal = float(max(width, height))
        return cls(focal, focal, (width - 1) / 2, (height - 1) / 2)

    def check(self) -> None:
        """Raise unless these intrinsics could be a camera's."""
        if not (all(map(math.isfinite, self)) and min(self[:2]) > 0):
            raise ValueError(f"a camera needs positive focal lengths and a finite centre, not {self}")

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels of (..., 3) points in the camera's frame, where what is in view has a negative z."""
        return points[..., :2] / points[..., 2:] * (-self.fx, self.fy) + (self.cx, self.cy)


def rotation_from_angles(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """The head-to-camera matrix Rz(roll) @ Ry(yaw) @ Rx(-pitch), from degrees."""
    x, y, z = (cv2.Rodrigues(turn)[0] for turn in np.diag(np.radians([-pitch, yaw, roll])))
    return z @ y @ x
