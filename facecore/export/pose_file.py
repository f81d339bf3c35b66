"""The `.pose` files of pose-format, which sign-language tools read."""

import os

import numpy as np

from facecore.export.extras import require
from facecore.export.results import Results
from facecore.export.signals import HIDDEN_BELOW
from facecore.geometry.scheme import POINT_COUNT, REGIONS
from facecore.io.atomic import FilePath, replacing

COMPONENT = "FACE_IBUG_68"
_NAMES = [f"{region}_{point}" for region, points in REGIONS.items() for point in range(POINT_COUNT)[points]]
_LINES = [(0, 16), (17, 21), (22, 26), (27, 30), (31, 35)]
_LOOPS = [(36, 41), (42, 47), (48, 59), (60, 67)]
_LIMBS = [(point, point + 1) for first, last in _LINES + _LOOPS for point in range(first, last)] + _LOOPS
_MOST_ADDED_FRAMES = 1_000_000


def _steady(path: FilePath, results: Results) -> tuple[float, np.ndarray]:
    """A constant rate, since the format has no timestamps, and the frame to show at each of its ticks."""
    times, frames = results.timestamps - results.timestamps[:1], np.arange(len(results.timestamps))
    if (np.abs(times * results.fps - frames) <= 0.5).all():
        return results.fps, frames
    steps = np.diff(times)
    rate = 1 / max(float(np.median(steps)), 1e-3)
    if steps.min() < 0 or times[-1] * rate > len(frames) + _MOST_ADDED_FRAMES:
        raise ValueError(f"{os.fspath(path)}: the timestamps run backward or jump too far for a constant frame rate")
    ticks = np.arange(round(times[-1] * rate) + 1) / rate
    return rate, np.searchsorted(times[:-1] + steps / 2, ticks)


def write_pose(path: FilePath, results: Results) -> None:
    """A point's confidence is its visibility, or 0, which masks it, while it is hidden or the face is absent."""
    library, lanes = require("pose"), results.lanes()
    rate, shown = _steady(path, results)
    points = np.zeros((len(results.timestamps), max(len(lanes), 1), POINT_COUNT, 2), np.float32)
    confidence = np.zeros(points.shape[:3], np.float32)
    for person, lane in enumerate(lanes):
        for trace in lane:
            points[trace.frames, person] = trace.points
            confidence[trace.frames, person] = trace.visibility * (trace.visibility >= HIDDEN_BELOW)
    headers = library.pose_header
    component = headers.PoseHeaderComponent(COMPONENT, _NAMES, _LIMBS, [(128, 128, 128)], "XYC")
    header = headers.PoseHeader(0.2, headers.PoseHeaderDimensions(*results.size), [component])
    body = library.numpy.NumPyPoseBody(rate, points[shown], confidence[shown])
    with replacing(path) as partial, partial.open("wb") as file:
        library.Pose(header, body).write(file)
