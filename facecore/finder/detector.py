"""Propose places where a face may be, tile by tile over an image pyramid."""

import cmath
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facecore.finder import views
from facecore.finder.model import FinderModel
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame
from facecore_ext import network

_TILE = 256  # the most pixels on a tile's side
_OVERLAP = 32
_DIM = 50  # a darker tile is brightened to about this mean
_LEAST_LOGIT = 0.0
_MOST_IN_A_TILE = 6


class Tile(NamedTuple):
    origin: complex
    step: int
    shape: tuple[int, int]


def _spans(length: float) -> tuple[list[float], int]:
    """Where each of the fewest overlapping tiles that cover `length` starts, and their common size."""
    count = max(math.ceil((length - _OVERLAP) / (_TILE - _OVERLAP)), 1)
    size = max(32 * math.ceil(((length - _OVERLAP) / count + _OVERLAP) / 32), 64)
    return ([(length - size) / 2] if count == 1 else np.linspace(0, length - size, count).round().tolist()), size


@lru_cache(maxsize=8)
def tiles(width: int, height: int) -> tuple[Tile, ...]:
    """Tiles for faces from frame-filling down to 40 pixels wide (80 above 1440p, 20 up to 288p), largest first."""
    short = min(width, height)
    step, found = 1 if short <= 288 else 2 if short <= 1440 else 4, list[Tile]()
    while step * views.DETECTOR_UNIT < short:
        (lefts, across), (tops, down) = _spans(width / step), _spans(height / step)
        corners = [complex(left, top) * step + (step - 1) * (0.5 + 0.5j) for top in tops for left in lefts]
        found = [Tile(corner, step, (down, across)) for corner in corners] + found
        step *= 2
    return tuple(found)


class Detector:
    """Owns the scratch memory of the detector network."""

    def __init__(self, model: FinderModel) -> None:
        self._weights = model.networks["detector"]
        self._scratch: dict[tuple[int, int], tuple[network.Runner, np.ndarray]] = {}

    def scan(self, frame: Frame, tile: Tile) -> list[tuple[float, Similarity]]:
        """The logit and place of each likely face in a tile, likeliest first."""
        if tile.shape not in self._scratch:
            if len(self._scratch) > 8:
                self._scratch.clear()
            self._scratch[tile.shape] = network.Runner(self._weights, *tile.shape), np.empty(tile.shape, np.float32)
        runner, grey = self._scratch[tile.shape]
        frame.patch(tile.origin, tile.step, grey)
        if (level := grey[::4, ::4].mean()) < _DIM:
            grey *= _DIM / (level + 4)
        runner.outputs[0][..., 0] = views.detector_input(grey)
        runner.run()
        cells, found = runner.outputs[-1], list[tuple[float, Similarity]]()
        logits = cells[..., 0]
        while len(found) < _MOST_IN_A_TILE:
            row, column = divmod(int(logits.argmax()), logits.shape[1])
            logit, x, y, size, roll = cells[row, column].tolist()
            if not logit > _LEAST_LOGIT:
                break
            logits[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = -np.inf
            centre = complex(column + x + 0.5, row + y + 0.5) * views.DETECTOR_STRIDE - (0.5 + 0.5j)
            turn = cmath.rect(views.DETECTOR_UNIT * tile.step * math.exp(min(max(size / 3, -1), 1)), roll / 2)
            found.append((logit, Similarity(turn, tile.origin + tile.step * centre)))
        return found
