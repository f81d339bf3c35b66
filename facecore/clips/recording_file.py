"""A recording as an `.npz` file, in every version that has been released."""

import math

import numpy as np

from facecore.analysis import BLENDSHAPES, Camera
from facecore.export.results import LOST, Results, Trace
from facecore.export.signals import SIGNALS, signals
from facecore.geometry.cover import COVER_CELLS
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.archive import Archive, Source, save_archive
from facecore.io.atomic import FilePath
from facecore.io.frames import LARGEST_SIDE

KIND, VERSION = "recording", 2
FARTHEST = 1e6  # pixels from the origin

# The arrays of a Trace, with the type and shape of one row. A file holds those of all tracks, end to end.
ROWS: dict[str, tuple[type, tuple[int, ...]]] = {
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


def write_recording(path: FilePath, results: Results, problem: str | None) -> None:
    traces = results.traces
    arrays = {
        "timestamps": results.timestamps,
        "size": np.array(results.size, np.int32),
        "fps": np.array(results.fps, np.float64),
        "source": np.array(results.source),
        "problem": np.array(problem or ""),
        "ids": np.array([trace.id for trace in traces], np.int64),
        "counts": np.array([len(trace.frames) for trace in traces], np.int32),
        "cover_counts": np.array([len(trace.cover_frames) for trace in traces], np.int32),
    }
    if traces and traces[0].camera is not None:
        arrays["camera"] = np.array(traces[0].camera, np.float64)
    for name, (dtype, shape) in ROWS.items():
        arrays[name] = np.concatenate([np.empty((0, *shape), dtype), *(getattr(trace, name) for trace in traces)])
    # For readers other than facecore, which works these out again.
    table = np.concatenate([np.empty((0, len(SIGNALS)), np.float32), *map(signals, traces)])
    save_archive(path, KIND, VERSION, dict(zip(SIGNALS, table.T, strict=True)) | arrays)


def read_recording(source: Source) -> tuple[Results, str | None]:
    """The results, and what was wrong with their video."""
    archive = Archive(source, KIND, VERSION)
    timestamps = archive.array("timestamps", np.float64, (None,))
    archive.require((np.abs(timestamps) < 1e12).all(), "a timestamp is out of range")
    width, height = archive.indices("size", (2,), LARGEST_SIDE + 1).tolist()
    fps = float(archive.array("fps", np.float64, ()))
    archive.require(min(width, height) > 0 and 1e-6 < fps < 1e9, "its size or frame rate is out of range")
    traces = _stored_traces(archive, len(timestamps), (width, height))
    return Results(timestamps, traces, (width, height), fps, archive.text("source")), archive.text("problem") or None


def _stored_traces(archive: Archive, length: int, size: tuple[int, int]) -> list[Trace]:
    ids = archive.array("ids", np.int64, (None,))
    archive.require(len(np.unique(ids)) == len(ids), "two tracks have the same id")
    archive.require(archive.indices("counts", ids.shape, length + 1).all(), "a track has no frames")
    camera = Camera(*archive.array("camera", np.float64, (4,)).tolist()) if "camera" in archive else None
    archive.require(not camera or (min(camera[:2]) > 0 and max(map(abs, camera)) < 1e9), "its camera is out of range")
    parts = {}
    for name, (dtype, shape) in ROWS.items():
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
        Trace(id, size, **{name: parts[name][at] for name in ROWS}, camera=camera) for at, id in enumerate(ids.tolist())
    ]
    for trace in traces:
        rising = all((frames[1:] > frames[:-1]).all() for frames in (trace.frames, trace.cover_frames))
        archive.require(rising, f"the frames of track {trace.id} are out of order")
        archive.require(np.isin(trace.cover_frames, trace.frames).all(), f"track {trace.id} is covered while absent")
    return traces
