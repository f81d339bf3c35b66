"""A picture of the measures over time, with hidden stretches shaded."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from facecore.export.extras import require
from facecore.export.results import Results
from facecore.export.signals import ANGLES, lane_signals, runs
from facecore.io.atomic import FilePath, check_writable, replacing

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MOST_FACES = 4
_PANELS = {
    "brow height\n(eye spans)": [
        f"{side}_{end}_brow_height" for end in ("inner", "outer") for side in ("left", "right")
    ],
    "eye opening\n(eye spans)": ["left_eye_opening", "right_eye_opening"],
    "mouth\n(eye spans)": ["mouth_opening", "mouth_width", "left_mouth_corner_lift", "right_mouth_corner_lift"],
    "head\n(degrees)": list(ANGLES),
}
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")  # distinct to colour-blind eyes


def check_plot_output(path: FilePath) -> None:
    """Raise now the error that `write_plot` would raise about this name or a missing library."""
    if Path(path).suffix.lower() not in PLOT_SUFFIXES:
        raise ValueError(f"{os.fspath(path)}: a plot's name ends in one of {', '.join(PLOT_SUFFIXES)}")
    require("plot")
    check_writable(path)


def _shade(axes: Any, edges: np.ndarray, holds: np.ndarray, colour: str, label: str) -> None:
    if spans := [(edges[start], edges[stop] - edges[start]) for start, stop in runs(holds)]:
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=colour, linewidth=0, label=label)


def plot_measures(results: Results) -> Any:
    """A matplotlib Figure that pyplot does not know, with a column for each of up to four faces."""
    lanes, edges = results.lanes() or [[]], results.edges
    columns = min(len(lanes), _MOST_FACES)
    figure = require("plot").Figure((4 + 6 * columns, 7), layout="constrained")
    grid = figure.subplots(len(_PANELS), columns, sharex=True, squeeze=False)
    for lane, column in zip(lanes, grid.T, strict=False):
        signals = lane_signals(lane, len(results.timestamps))
        absent = np.isnan(signals["confidence"])
        for axes, (title, names) in zip(column, _PANELS.items(), strict=True):
            for name, colour in zip(names, _COLOURS, strict=False):
                axes.plot(results.timestamps, signals[name], color=colour, linewidth=1.2, label=name.replace("_", " "))
            _shade(axes, edges, np.isnan([signals[name] for name in names]).any(0) & ~absent, "#fbe3c0", "hidden")
            _shade(axes, edges, absent, "#e4e4e4", "no face")
            axes.set_ylabel(title)
            axes.spines[["top", "right"]].set_visible(False)
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
        ids = ", ".join(str(trace.id) for trace in lane[:8]) + (", ..." if len(lane) > 8 else "")
        column[0].set_title(f"face {ids}" if lane else "no face")
        column[-1].set_xlabel("seconds")
    if edges[-1] > edges[0]:
        grid[0, 0].set_xlim(edges[0], edges[-1])
    if len(lanes) > columns:
        figure.suptitle(f"{columns} of {len(lanes)} faces")
    return figure


def write_plot(path: FilePath, results: Results) -> None:
    check_plot_output(path)
    figure = plot_measures(results)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=110)
