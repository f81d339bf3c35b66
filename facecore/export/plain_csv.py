"""facecore's own CSV: a row for each frame and face, faceless frames included."""

import math

import numpy as np

from facecore.export.results import STATES, Results, Trace
from facecore.export.rows import formatted, table_rows
from facecore.export.signals import SIGNALS, signals
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.atomic import FilePath, replacing

_POINT_COLUMNS = [f"{name}_{point}" for point in range(POINT_COUNT) for name in ("x", "y", "visibility")]
COLUMNS = ("frame", "timestamp", "face_id", "state", *_POINT_COLUMNS, *SIGNALS)
_TEMPLATE = ",%.3f" * len(_POINT_COLUMNS) + ",%.4f" * len(SIGNALS)


def _values(trace: Trace, rows: slice) -> np.ndarray:
    # Rounding must not lift a hidden point to 0.500, where it would read as visible.
    visibility = np.floor(trace.visibility[rows] * np.float64(1000) + 1e-5) / 1000
    points = np.dstack([trace.points[rows], visibility]).reshape(-1, len(_POINT_COLUMNS))
    return np.hstack([points, signals(trace, rows)])


def write_csv(path: FilePath, results: Results) -> None:
    lost = formatted(_TEMPLATE, [0 if name == "confidence" else math.nan for name in COLUMNS[4:]])
    with replacing(path) as partial, partial.open("w", encoding="ascii", newline="") as file:
        file.write(",".join(COLUMNS) + "\n")
        for frame, time, id, state, row in table_rows(results, _values):
            numbers = formatted(_TEMPLATE, row) if row else lost
            file.write(f"{frame},{time:.6f},{'' if id is None else id},{STATES[state]}{numbers}\n")
