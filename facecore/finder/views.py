"""Where each network looks. Lengths are in face units: the mean face's outer eye corners are 1 apart."""

from typing import NamedTuple

import numpy as np

from facecore.geometry.similarity import Similarity


class View(NamedTuple):
    """A square crop that turns with the face, centred on the points that its network gives."""

    pixels: int
    side: float
    points: np.ndarray

    def grid(self, place: Similarity, cells: int) -> Similarity:
        """From a grid of `cells` a side over the crop to the frame, for a crop at `place`."""
        cell = place.turn * self.side / cells
        return Similarity(cell, place.shift - cell * (cells - 1) * (0.5 + 0.5j))


FACE = View(64, 2.2, np.arange(68))
EYE = View(48, 1.05, np.r_[17:22, 36:42])  # the right brow and eye; the left ones are shown mirrored
MOUTH = View(48, 1.2, np.r_[28:36, 48:68])
JAW = View(48, 1.9, np.r_[0:9])  # the right half, likewise
VIEWS = {"face": FACE, "eye": EYE, "mouth": MOUTH, "jaw": JAW}
MATTE = View(80, 2.0, FACE.points)
PORTRAIT = View(40, 1.65, FACE.points)  # what expressions are read from
PORTRAIT_CENTRE = -0.17j  # it is moved up from the points' centre, to show the forehead

OFFSET_UNIT = 0.1  # a network gives each point's offset from the mean face in this unit
SPREAD_UNIT = 0.02  # and the logarithm of its expected error in this one
CONTRAST_FLOOR = 2.0  # grey levels added to a crop's deviation before dividing by it

DETECTOR_STRIDE = 8
DETECTOR_UNIT = 18.0  # pixels in a face unit at the middle of the octave that the detector answers to


def detector_input(grey: np.ndarray) -> np.ndarray:
    """Grey levels in 0..255 as the detector takes them. The root lifts the contrast of dark faces."""
    return np.sqrt(grey) * np.float32(0.3) - np.float32(3)


def matte_input(pairs: np.ndarray) -> np.ndarray:
    """(..., S, S, 2) crops, a view and a clear one, both on the scale that standardises the clear one's middle."""
    rim = pairs.shape[-2] // 4
    middle = pairs[..., rim:-rim, rim:-rim, 1:]
    axes = (-3, -2, -1)
    return (pairs - middle.mean(axes, keepdims=True)) / (middle.std(axes, keepdims=True) + np.float32(CONTRAST_FLOOR))
