"""The numbers that exports show for a face, by name, and the stretches of time in which something holds."""

from collections.abc import Iterable

import numpy as np

from facecore.analysis import BLENDSHAPES, MEASURES
from facecore.export.results import Trace
from facecore.geometry.scheme import REGIONS

HIDDEN_BELOW = 0.5
ANGLES = ("yaw", "pitch", "roll")
SIGNALS = (
    "confidence",
    *ANGLES,
    *(f"head_{axis}" for axis in "xyz"),
    *MEASURES,
    *(f"hidden_{region}" for region in REGIONS),
    *BLENDSHAPES,
)


def signals(trace: Trace, rows: slice = slice(None)) -> np.ndarray:
    """(rows, len(SIGNALS)) float32. A measure or a blendshape is NaN while a point that it needs is hidden."""
    analysis, hidden = trace.analysis, trace.visibility[rows] < HIDDEN_BELOW
    return np.column_stack(
        [
            trace.confidence[rows],
            analysis.angles[rows],
            analysis.translation[rows],
            np.where(analysis.measure_visibility[rows] < HIDDEN_BELOW, np.nan, analysis.measures[rows]),
            *(hidden[:, points].mean(1, np.float32) for points in REGIONS.values()),
            np.where(analysis.blendshape_visibility[rows] < HIDDEN_BELOW, np.nan, analysis.blendshapes[rows]),
        ]
    )


def lane_signals(lane: Iterable[Trace], length: int) -> dict[str, np.ndarray]:
    """Each signal over all `length` frames, for traces that follow one another. NaN where there is no face."""
    table = np.full((length, len(SIGNALS)), np.nan, np.float32)
    for trace in lane:
        table[trace.frames] = signals(trace)
    return dict(zip(SIGNALS, table.T, strict=True))


def runs(holds: np.ndarray) -> list[list[int]]:
    """The start and the stop of each run of True."""
    return np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2).tolist()
