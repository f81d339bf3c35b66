"""What every export is written from: the results of one clip as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facecore.analysis import Camera, TrackAnalysis, analyse_track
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
    cues: np.ndarray  # (N, len(BLENDSHAPES)) float32, as `Face.cues`
    cover_frames: np.ndarray  # (K,) int32, rising
    cover_grids: np.ndarray  # (K, COVER_CELLS, COVER_CELLS) uint8
    cover_maps: np.ndarray  # (K, 2, 3) float32
    camera: Camera | None = None

    @cached_property
    def analysis(self) -> TrackAnalysis:
        """Pose, measures and blendshapes for the N rows."""
        return analyse_track(self.points, self.visibility, self.size, self.camera, self.cues)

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

    def lanes(self) -> list[list[Trace]]:
        """The traces in as few groups as hold them one after another in time, for formats with no face ids.

        The longest trace is in the first group. A face that is found again under a new id stays in one group.
        """
        lanes: list[list[Trace]] = []
        busy: list[np.ndarray] = []
        for trace in sorted(self.traces, key=lambda trace: -len(trace.frames)):
            span = slice(trace.frames[0], trace.frames[-1] + 1)
            lane = next((lane for lane, taken in enumerate(busy) if not taken[span].any()), len(lanes))
            if lane == len(lanes):
                lanes.append([])
                busy.append(np.zeros(len(self.timestamps), bool))
            lanes[lane].append(trace)
            busy[lane][span] = True
        return lanes

    @property
    def edges(self) -> np.ndarray:
        """(T + 1,) seconds: frame t is shown from `edges[t]` to `edges[t + 1]`."""
        return np.append(self.timestamps, self.timestamps[-1] + 1 / self.fps if len(self.timestamps) else 0)


def _place(rising: np.ndarray, value: int) -> int | None:
    place = int(rising.searchsorted(np.int32(value)))
    return place if place < len(rising) and rising[place] == value else None
