"""OpenFace 2's CSV, with the columns that facecore has: pose, and the points in 2D and 3D."""

import numpy as np

from facecore.export.results import STATES, Results, Trace
from facecore.export.rows import table_rows
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.atomic import FilePath, replacing

COLUMNS = (
    *("frame", "face_id", "timestamp", "confidence", "success"),
    *(f"pose_{kind}{axis}" for kind in "TR" for axis in "xyz"),
    *(f"{axis}_{point}" for axis in "xyXYZ" for point in range(POINT_COUNT)),
)
_TEMPLATE = ", %.2f, %d" + ", %.1f" * 3 + ", %.3f" * 3 + ", %.1f" * (5 * POINT_COUNT)
_FLIP = np.array([1, -1, -1], np.float32)  # OpenFace has y down and z away from the camera


def euler_angles(rotation: np.ndarray) -> np.ndarray:
    """(N, 3) radians for which Rx @ Ry @ Rz, in OpenFace's axes, is each of facecore's (N, 3, 3) rotations."""
    r = rotation * np.outer(_FLIP, _FLIP)
    x, z = np.arctan2(-r[:, 1, 2], r[:, 2, 2]), np.arctan2(-r[:, 0, 1], r[:, 0, 0])
    return np.column_stack([x, np.arcsin(r[:, 0, 2].clip(-1, 1)), z])


def _centre(trace: Trace) -> np.ndarray:
    """The middle of the head's points, where OpenFace has its origin."""
    fitted = np.isfinite(trace.analysis.error)
    return trace.analysis.points.sum((0, 1), np.float64, where=fitted[:, None, None]) / max(
        POINT_COUNT * fitted.sum(), 1
    )


def write_openface(path: FilePath, results: Results) -> None:
    centres = {trace.id: _centre(trace) for trace in results.traces}

    def values(trace: Trace, rows: slice) -> np.ndarray:
        rotation, translation = trace.analysis.rotation[rows], trace.analysis.translation[rows]
        solid = (rotation @ trace.analysis.points[rows].swapaxes(1, 2) + translation[..., None]) * 10 * _FLIP[:, None]
        success = (trace.states[rows] != STATES.index("coasting")) & np.isfinite(translation[:, 0])
        place = (rotation @ centres[trace.id] + translation) * 10 * _FLIP
        flat = np.concatenate([trace.points[rows].swapaxes(1, 2), solid], 1).reshape(-1, 5 * POINT_COUNT)
        return np.nan_to_num(np.column_stack([trace.confidence[rows], success, place, euler_angles(rotation), flat]))

    lost = _TEMPLATE % ((0,) * (len(COLUMNS) - 3))
    with replacing(path) as partial, partial.open("w", encoding="ascii", newline="") as file:
        file.write(", ".join(COLUMNS) + "\n")
        for frame, time, id, _, row in table_rows(results, values):
            file.write(f"{frame + 1}, {id or 0}, {time:.3f}{_TEMPLATE % tuple(row) if row else lost}\n")
