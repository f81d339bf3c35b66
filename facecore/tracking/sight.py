"""Points that no camera could see: those outside the frame, and those behind the turned head itself."""

import math

import numpy as np

from facecore.geometry.scheme import MIRROR, POINT_COUNT
from facecore.geometry.similarity import Similarity
from facecore.tracking.template import default_template

# Angles here are as the points tell them, which is about three quarters of the truth on a far-turned head.
# At a profile, too little of the face shows to place its points: from the first turn if in doubt, else the second.
_DOUBTFUL_PROFILE, _PROFILE = math.sin(math.radians(48)), math.sin(math.radians(60))

# The turn away from the camera, in degrees, that hides each point on the subject's right. The jaw line turns
# with the head, so its far side goes behind the cheek.
_HIDDEN_FROM = {17: 38, 18: 44, 19: 49, 36: 39, 37: 45, 41: 45, 38: 49, 40: 49, 39: 45, 31: 36, 32: 46, 48: 43, 60: 45}
_HIDDEN_FROM |= {0: 36, 1: 36, 2: 36, 3: 36, 4: 36, 5: 40, 6: 44}
_SOFTNESS = 0.015


class Sight:
    """Threads may share it."""

    def __init__(self, placer: np.ndarray) -> None:
        self._weights = np.vstack([placer, default_template().yaw @ (1, -1j)]).astype(np.complex64)
        right = np.full(POINT_COUNT, 2.0, np.float32)
        right[list(_HIDDEN_FROM)] = np.sin(np.radians(list(_HIDDEN_FROM.values())))
        self._limits, self._least = (right, right[MIRROR]), float(right.min()) - 4 * _SOFTNESS

    def locate(self, points: np.ndarray) -> tuple[Similarity, float]:
        """The place of contiguous float32 points, and the sine of the head's turn toward the picture's right."""
        turn, shift, yaw = (self._weights @ points.view(np.complex64)[:, 0]).tolist()
        return Similarity(turn, shift), (yaw / turn).real if turn else 0.0

    @staticmethod
    def plausible(place: Similarity, yaw: float, size: tuple[int, int], confidence: float) -> bool:
        """Whether a frame could show enough of such a face to place its points."""
        margin, x, y = 0.3 * abs(place.turn), place.shift.real, place.shift.imag
        inside = margin > 1 and -margin < x < size[0] + margin and -margin < y < size[1] + margin
        return inside and abs(yaw) < (_PROFILE if confidence > 0.65 else _DOUBTFUL_PROFILE)

    def dim(
        self, visibility: np.ndarray, points: np.ndarray, place: Similarity, yaw: float, size: tuple[int, int]
    ) -> None:
        """Lower `visibility` in place."""
        if abs(yaw) > self._least:
            visibility *= 0.5 + 0.5 * np.tanh((self._limits[yaw > 0] - abs(yaw)) / (2 * _SOFTNESS))
        reach, (width, height) = 1.35 * abs(place.turn), size
        if not (reach < place.shift.real < width - reach and reach < place.shift.imag < height - reach):
            xs, ys = points.T
            visibility[(np.minimum(xs, ys) < -0.5) | (xs > width - 0.5) | (ys > height - 0.5)] = 0
