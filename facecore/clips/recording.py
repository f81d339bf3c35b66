"""The result of tracking a clip: gathering it frame by frame, reading it, and storing it."""

import math
import operator
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from facecore.analysis import BLENDSHAPES, MEASURES, Camera
from facecore.export.formats import WRITERS, choose_format, outputs_of
from facecore.export.results import LOST, STATES, Results, Trace
from facecore.export.signals import SIGNALS, signals
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.archive import Archive, Source, save_archive
from facecore.io.atomic import FilePath, refuse_overwriting
from facecore.io.frames import LARGEST_SIDE

KIND, VERSION = "recording", 2
FARTHEST = 1e6  # pixels from the origin

# The arrays of a Trace, with the type and shape of one row. A file holds those of all tracks, end to end.
_ROWS: dict[str, tuple[type, tuple[int, ...]]] = {
    "frames": (np.int32, ()),
    "states": (np.uint8, ()),
    "confidence": (np.float32, ()),
    "points": (np.float32, (POINT_COUNT, 2)),
    "visibility": (np.float32, (POINT_COUNT,)),
    "cues": (np.float32, (len(BLENDSHAPES),)),
    "cover_frames": (np.int32, ()),
    "cover_grids": (np.uint8, (COVER_CELLS, COVER_CELLS)),
    "cover_maps": (np.float32, (2, 3)),
}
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
            self._save_archive(path)
        else:
            WRITERS[format](path, self.results)

    def _save_archive(self, path: FilePath) -> None:
        traces = self.results.traces
        arrays = {
            "timestamps": self.timestamps,
            "size": np.array(self.size, np.int32),
            "fps": np.array(self.fps, np.float64),
            "source": np.array(self.source),
            "problem": np.array(self.problem or ""),
            "ids": np.array([trace.id for trace in traces], np.int64),
            "counts": np.array([len(trace.frames) for trace in traces], np.int32),
            "cover_counts": np.array([len(trace.cover_frames) for trace in traces], np.int32),
        }
        if traces and traces[0].camera is not None:
            arrays["camera"] = np.array(traces[0].camera, np.float64)
        for name, (dtype, shape) in _ROWS.items():
            arrays[name] = np.concatenate([np.empty((0, *shape), dtype), *(getattr(trace, name) for trace in traces)])
        # For readers other than facecore, which works these out again.
        table = np.concatenate([np.empty((0, len(SIGNALS)), np.float32), *map(signals, traces)])
        save_archive(path, KIND, VERSION, dict(zip(SIGNALS, table.T, strict=True)) | arrays)

    @classmethod
    def load(cls, source: Source) -> "Recording":
        """Read an `.npz` that `save` wrote, from a path or from bytes."""
        archive = Archive(source, KIND, VERSION)
        timestamps = archive.array("timestamps", np.float64, (None,))
        archive.require((np.abs(timestamps) < 1e12).all(), "a timestamp is out of range")
        width, height = archive.indices("size", (2,), LARGEST_SIDE + 1).tolist()
        fps = float(archive.array("fps", np.float64, ()))
        archive.require(min(width, height) > 0 and 1e-6 < fps < 1e9, "its size or frame rate is out of range")
        traces = _stored_traces(archive, len(timestamps), (width, height))
        return cls(timestamps, traces, (width, height), fps, archive.text("source"), archive.text("problem") or None)


def _stored_traces(archive: Archive, length: int, size: tuple[int, int]) -> list[Trace]:
    ids = archive.array("ids", np.int64, (None,))
    archive.require(len(np.unique(ids)) == len(ids), "two tracks have the same id")
    archive.require(archive.indices("counts", ids.shape, length + 1).all(), "a track has no frames")
    camera = Camera(*archive.array("camera", np.float64, (4,)).tolist()) if "camera" in archive else None
    archive.require(not camera or (min(camera[:2]) > 0 and max(map(abs, camera)) < 1e9), "its camera is out of range")
    parts = {}
    for name, (dtype, shape) in _ROWS.items():
        counts = archive.indices("cover_counts" if name.startswith("cover") else "counts", ids.shape, length + 1)
        shape = (int(counts.sum(dtype=np.int64)), *shape)
        rows: np.ndarray
        if name == "cues" and archive.version == 1:
            rows = np.full(shape, np.nan, dtype)
        else:
            rows = archive.array(name, dtype, shape, nan=name == "cues")
        low, high = {
            "frames": (0, length - 1),
            "states": (0, LOST - 1),
            "confidence": (0, 1),
            "visibility": (0, 1),
        }.get(name, (-FARTHEST, FARTHEST if rows.dtype.kind == "f" else math.inf))
        archive.require(not ((rows < low) | (rows > high)).any(), f"{name!r} is out of range")
        parts[name] = np.split(rows, counts.cumsum(dtype=np.int64)[:-1])
    traces = [
        Trace(id, size, **{name: parts[name][at] for name in _ROWS}, camera=camera)
        for at, id in enumerate(ids.tolist())
    ]
    for trace in traces:
        rising = all((frames[1:] > frames[:-1]).all() for frames in (trace.frames, trace.cover_frames))
        archive.require(rising, f"the frames of track {trace.id} are out of order")
        archive.require(np.isin(trace.cover_frames, trace.frames).all(), f"track {trace.id} is covered while absent")
    return traces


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
        self._rows: dict[int, dict[str, bytearray]] = defaultdict(lambda: {name: bytearray() for name in _ROWS})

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
        for (name, (dtype, shape)), value in zip(_ROWS.items(), values, strict=False):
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
                name: np.frombuffer(rows[name], dtype).reshape(-1, *shape) for name, (dtype, shape) in _ROWS.items()
            }
            whole = min(map(len, (arrays[name] for name in _ROWS if not name.startswith("cover"))))
            covers = min(map(len, (arrays[name] for name in _ROWS if name.startswith("cover"))))
            # An interrupt can leave the last row half added.
            arrays = {name: array[: covers if name.startswith("cover") else whole] for name, array in arrays.items()}
            for name in ("confidence", "visibility"):
                np.fmin(np.fmax(arrays[name], 0, out=arrays[name]), 1, out=arrays[name])
            if whole:
                traces.append(Trace(id, self.size, **arrays, camera=self.camera))
        self._timestamps.clear()
        self._rows.clear()
        return Recording(timestamps, traces, self.size, self.fps, self.source, problem)
