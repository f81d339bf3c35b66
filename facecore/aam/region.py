"""The part of an image that a fit looks at, as a pyramid at the model's own scale."""

import math
from typing import Any, NamedTuple

import numpy as np

from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, Patch
from facecore_ext import aam

FARTHEST = 1e6  # pixels from the origin


class Region(NamedTuple):
    patches: list[Patch]  # coarsest first
    size: tuple[int, int]  # of the whole image

    def warp(self, level: int, mesh: aam.Mesh, points: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` with one level's texture under `points`, which are in the image's coordinates."""
        pixels, origin, step = self.patches[level]
        mesh.warp(pixels, ((points - (origin.real, origin.imag)) / step).astype(np.float32), out)


def checked_points(points: Any, count: int, name: str) -> np.ndarray:
    """A float32 copy of (count, 2) points."""
    array = np.asarray(points, np.float64)
    if array.shape != (count, 2):
        raise ValueError(f"{name} has the shape {array.shape}, not ({count}, 2)")
    if not np.abs(array).max() < FARTHEST:
        raise ValueError(f"{name} holds points that are missing or far from any image")
    return array.astype(np.float32, order="C")


class Cutter:
    """Cuts squares that reach `reach` model pixels from a shape's centre. Each region overwrites the last.

    A coarse level looks at a picture of half its own resolution: the extra blur draws a fit in from further off.
    """

    def __init__(self, reach: float, levels: int) -> None:
        halvings = levels if levels > 1 else 0
        self._coarsest = 1 << halvings
        self._side = 2 * self._coarsest * (math.ceil(reach / self._coarsest) + 1)
        self._buffers = [np.empty((self._side >> level,) * 2, np.float32) for level in range(halvings + 1)]

    def __call__(self, frame: Frame, place: Similarity) -> Region:
        """The grid comes in quarter octaves and moves in whole steps, so nearby places share their pixels."""
        step = 2 ** (round(4 * math.log2(min(max(abs(place.turn), 1e-3), 1e4))) / 4)
        corner = (place.shift / step - self._side * (0.5 + 0.5j)) / self._coarsest
        origin = step * self._coarsest * complex(round(corner.real), round(corner.imag))
        patches = [frame.patch(origin, step, self._buffers[0])]
        for buffer in self._buffers[1:]:
            patches.append(patches[-1].halved(buffer))
        return Region([*patches[:1:-1], patches[0]], frame.size)
