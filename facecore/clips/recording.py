"""The result of tracking a clip."""

import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from facecore.analysis import BLENDSHAPES, MEASURES
from facecore.clips.recording_file import read_recording, write_recording
from facecore.export.formats import WRITERS, choose_format, outputs_of
from facecore.export.results import LOST, STATES, Results, Trace
from facecore.io.archive import Source
from facecore.io.atomic import FilePath, refuse_overwriting

_KEPT_EXPANSIONS = 32  # by a recording, so that `track.points[i]` in a loop is cheap and memory stays bounded


class TrackPose(NamedTuple):
    """A face's `Pose` in each of T frames."""

    rotation: np.ndarray  # (T, 3, 3)
    yaw: np.ndarray  # (T,) degrees
    pitch: np.ndarray
    roll: np.ndarray
    translation: np.ndarray  # (T, 3) centimetres


class TrackMeasure(NamedTuple):
    """A face's `Measure` in each of T frames."""

    value: np.ndarray  # (T,) eye spans; inferred where the visibility is under 0.5
    visibility: np.ndarray


class Track:
    """One face through a clip of T frames. Its arrays have T rows and are read-only.

    `trace` holds only the frames that the face is in; the full arrays are made from it when asked for.
    """

    def __init__(self, trace: Trace, length: int, expansions: dict[tuple[Trace, str], np.ndarray]) -> None:
        self.trace, self._length, self._expansions = trace, length, expansions

    def __repr__(self) -> str:
        return f"<Track {self.id}: in {len(self.frames)} of {self._length} frames>"

    def _spread(self, rows: np.ndarray, absent: float) -> np.ndarray:
        if len(rows) == self._length:
            return rows.view()
        full = np.full((self._length, *rows.shape[1:]), absent, rows.dtype)
        full[self.frames] = rows
        return full

    def _expanded(self, name: str, rows: np.ndarray, absent: float = math.nan) -> np.ndarray:
        full = self._expansions.get((self.trace, name))
        if full is None:
            full = np.array(STATES)[self._spread(rows, absent)] if name == "states" else self._spread(rows, absent)
            full.flags.writeable = False
            if len(self._expansions) >= _KEPT_EXPANSIONS:
                self._expansions.clear()
            self._expansions[self.trace, name] = full
        return full

    @property
    def id(self) -> int:
        return self.trace.id

    @property
    def frames(self) -> np.ndarray:
        """The numbers of the frames that the face is in."""
        return self.trace.frames

    @property
    def points(self) -> np.ndarray:
        """(T, 68, 2) float32, NaN where the face is absent."""
        return self._expanded("points", self.trace.points)

    @property
    def visibility(self) -> np.ndarray:
        """(T, 68) in 0..1. Under 0.5 means hidden; 0 where the face is absent."""
        return self._expanded("visibility", self.trace.visibility, 0)

    @property
    def confidence(self) -> np.ndarray:
        """(T,) in 0..1; 0 where the face is absent."""
        return self._expanded("confidence", self.trace.confidence, 0)

    @property
    def states(self) -> np.ndarray:
        """(T,) of "tracked", "occluded", "coasting" and "lost"."""
        return self._expanded("states", self.trace.states, LOST)

    def _analysed(self, name: str) -> np.ndarray:
        rows = getattr(self.trace.analysis, name)
        return self._expanded(name, rows, 0 if name.endswith("visibility") else math.nan)

    @property
    def pose(self) -> TrackPose:
        """NaN where the face is absent. Pose, measures and blendshapes are computed when one is first asked for."""
        yaw, pitch, roll = self._analysed("angles").T
        return TrackPose(self._analysed("rotation"), yaw, pitch, roll, self._analysed("translation"))

    @property
    def measures(self) -> dict[str, TrackMeasure]:
        pairs = map(TrackMeasure, self._analysed("measures").T, self._analysed("measure_visibility").T)
        return dict(zip(MEASURES, pairs, strict=True))

    @property
    def blendshapes(self) -> dict[str, np.ndarray]:
        """(T,) in 0..1 under each supported ARKit name."""
        return dict(zip(BLENDSHAPES, self._analysed("blendshapes").T, strict=True))

    @property
    def blendshape_visibility(self) -> dict[str, np.ndarray]:
        return dict(zip(BLENDSHAPES, self._analysed("blendshape_visibility").T, strict=True))

    def occlusion_mask(self, frame_index: int) -> np.ndarray:
        """The hidden pixels of the face in one frame, as (height, width) bools."""
        if not -self._length <= operator.index(frame_index) < self._length:
            raise IndexError(f"there is no frame {frame_index} in a recording of {self._length}")
        frame = frame_index % self._length
        cover = self.trace.cover(frame)
        if cover is None:
            return np.zeros(self.trace.size[::-1], bool)
        return cover.mask(self.trace.points[self.trace.row(frame)], self.trace.size)


class Recording:
    """Every face of one clip.

    `timestamps` is (T,) seconds, `tracks` has the longest first, `size` is width and height, `source` is the video's
    path or "", and `problem` is a sentence if the video was broken, or None.
    """

    def __init__(
        self,
        timestamps: np.ndarray,
        traces: Iterable[Trace],
        size: tuple[int, int],
        fps: float,
        source: str = "",
        problem: str | None = None,
    ) -> None:
        self.timestamps, self.size, self.fps, self.source, self.problem = timestamps, size, fps, source, problem
        expansions: dict[tuple[Trace, str], np.ndarray] = {}
        ordered = sorted(traces, key=lambda trace: (-len(trace.frames), trace.id))
        self.tracks = [Track(trace, len(timestamps), expansions) for trace in ordered]

    def __repr__(self) -> str:
        return f"<Recording of {len(self.timestamps)} frames with {len(self.tracks)} tracks>"

    @property
    def results(self) -> Results:
        """The plain arrays that the functions of `facecore.export` take."""
        return Results(self.timestamps, [track.trace for track in self.tracks], self.size, self.fps, self.source)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write the format that is named, or else the one that the suffix implies. Only "npz" can be loaded again."""
        format = choose_format(path, format)
        refuse_overwriting(outputs_of(path, format), [self.source] if self.source else [])
        if format == "npz":
            write_recording(path, self.results, self.problem)
        else:
            WRITERS[format](path, self.results)

    @classmethod
    def load(cls, source: Source) -> "Recording":
        """Read an `.npz` that `save` wrote, from a path or from bytes."""
        results, problem = read_recording(source)
        return cls(*results, problem)
