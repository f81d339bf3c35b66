"""Gather a recording frame by frame."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Protocol

import numpy as np

from facecore.analysis import Camera
from facecore.clips.recording import Recording
from facecore.clips.recording_file import FARTHEST, ROWS
from facecore.export.results import STATES, Trace
from facecore.geometry.cover import Cover
from facecore.io.atomic import FilePath


class Seen(Protocol):
    """A face in one frame."""

    @property
    def id(self) -> int: ...
    @property
    def state(self) -> str: ...
    @property
    def confidence(self) -> float: ...
    @property
    def points(self) -> np.ndarray: ...
    @property
    def visibility(self) -> np.ndarray: ...
    @property
    def cues(self) -> np.ndarray: ...
    @property
    def cover(self) -> Cover | None: ...


class RecordingBuilder:
    """Gathers a recording: `add` each frame in turn, faceless ones too, then `finish`."""

    def __init__(self, size: tuple[int, int], fps: float, source: FilePath = "", camera: Camera | None = None) -> None:
        self.camera = camera
        self.size, self.fps, self.source = (int(size[0]), int(size[1])), float(fps), os.fspath(source)
        self._timestamps: list[float] = []
        self._rows: dict[int, dict[str, bytearray]] = defaultdict(lambda: {name: bytearray() for name in ROWS})

    def __len__(self) -> int:
        return len(self._timestamps)

    def add(self, timestamp: float, faces: Iterable[Seen]) -> None:
        """Copy the faces of the next frame. One with NaN points is absent; if one is refused, nothing is added."""
        if not math.isfinite(timestamp):
            raise ValueError(f"the timestamp of frame {len(self)} is {timestamp}")
        rows: dict[int, dict[str, bytes]] = {}
        for face in faces:
            if face.id in rows:
                raise ValueError(f"frame {len(self)} has two faces with the id {face.id}")
            if face.state != "lost" and np.abs(face.points).max() <= FARTHEST:
                rows[int(face.id)] = self._packed(face)
        self._timestamps.append(timestamp)
        for id, row in rows.items():
            for name, data in row.items():
                self._rows[id][name] += data

    def _packed(self, face: Seen) -> dict[str, bytes]:
        if face.state not in STATES:
            raise ValueError(f"a face's state is one of {', '.join(STATES)}, not {face.state!r}")
        values = [len(self), STATES.index(face.state), face.confidence, face.points, face.visibility, face.cues]
        cover = face.cover
        if cover is not None and cover.grid.max() > 127:  # a fainter grid hides no pixel
            values += [len(self), cover.grid, cover.to_frame]
        row = {}
        for (name, (dtype, shape)), value in zip(ROWS.items(), values, strict=False):
            array: np.ndarray = np.asarray(value, dtype)
            if array.shape != shape:
                raise ValueError(f"a face's {name} has the shape {shape}, not {array.shape}")
            row[name] = array.tobytes()
        return row

    def finish(self, problem: str | None = None) -> Recording:
        """The recording so far. It takes over the builder's memory, and the builder starts afresh."""
        timestamps, traces = np.array(self._timestamps, np.float64), []
        for id, rows in self._rows.items():
            arrays: dict[str, np.ndarray] = {
                name: np.frombuffer(rows[name], dtype).reshape(-1, *shape) for name, (dtype, shape) in ROWS.items()
            }
            whole = min(map(len, (arrays[name] for name in ROWS if not name.startswith("cover"))))
            covers = min(map(len, (arrays[name] for name in ROWS if name.startswith("cover"))))
            # An interrupt can leave the last row half added.
            arrays = {name: array[: covers if name.startswith("cover") else whole] for name, array in arrays.items()}
            for name in ("confidence", "visibility"):
                np.fmin(np.fmax(arrays[name], 0, out=arrays[name]), 1, out=arrays[name])
            if whole:
                traces.append(Trace(id, self.size, **arrays, camera=self.camera))
        self._timestamps.clear()
        self._rows.clear()
        return Recording(timestamps, traces, self.size, self.fps, self.source, problem)
