"""What every export is written from: the results of one clip as plain arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facecore.geometry.cover import Cover

STATES = ("tracked", "occluded", "coasting", "lost")
LOST = STATES.index("lost")


@dataclass(frozen=True, eq=False)
class Trace:
    """One face, with a row for each of the N frames that it is in, and a cover for the K rows that have one."""

    id: int
    size: tuple[int, int]  # of the frames
    frames: np.ndarray  # (N,) int32, rising
    states: np.ndarray  # (N,) uint8 places in STATES
    confidence: np.ndarray  # (N,) float32
    points: np.ndarray  # (N, 68, 2) float32
    visibility: np.ndarray  # (N, 68) float32
    cover_frames: np.ndarray  # (K,) int32, rising
    cover_grids: np.ndarray  # (K, COVER_CELLS, COVER_CELLS) uint8
    cover_maps: np.ndarray  # (K, 2, 3) float32

    def row(self, frame: int) -> int | None:
        return _place(self.frames, frame)

    def cover(self, frame: int) -> Cover | None:
        place = _place(self.cover_frames, frame)
        return None if place is None else Cover(self.cover_grids[place], self.cover_maps[place])


class Results(NamedTuple):
    timestamps: np.ndarray  # (T,) float64 seconds
    traces: list[Trace]
    size: tuple[int, int]
    fps: float
    source: str  # the video's path, or ""


def _place(rising: np.ndarray, value: int) -> int | None:
    place = int(rising.searchsorted(np.int32(value)))
    return place if place < len(rising) and rising[place] == value else None
