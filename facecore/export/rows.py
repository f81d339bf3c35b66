"""The rows of a table with one for each frame and face, in order."""

from collections.abc import Callable, Iterator

import numpy as np

from facecore.export.results import LOST, Results, Trace

_FRAMES_AT_ONCE = 512  # bounds the memory that Python's floats take


def table_rows(
    results: Results, values: Callable[[Trace, slice], np.ndarray]
) -> Iterator[tuple[int, float, int | None, int, list[float]]]:
    """Frame, time, id, state and a row of `values(trace, rows)`, by frame and then by id.

    A frame with no face gets one row with the id None and no values.
    """
    traces = sorted(results.traces, key=lambda trace: trace.id)
    firsts, lasts = (np.array([trace.frames[end] for trace in traces]) for end in (0, -1))
    for start in range(0, len(results.timestamps), _FRAMES_AT_ONCE):
        times = results.timestamps[start : start + _FRAMES_AT_ONCE].tolist()
        faces: list[list[tuple[int | None, int, list[float]]]] = [[] for _ in times]
        for place in np.flatnonzero((firsts < start + len(times)) & (lasts >= start)).tolist():
            trace = traces[place]
            rows = slice(*trace.frames.searchsorted(np.array([start, start + len(times)], np.int32)))
            columns = trace.frames[rows].tolist(), trace.states[rows].tolist(), values(trace, rows).tolist()
            for frame, state, row in zip(*columns, strict=True):
                faces[frame - start].append((trace.id, state, row))
        for frame, (time, present) in enumerate(zip(times, faces, strict=True), start):
            for face in present or [(None, LOST, [])]:
                yield frame, time, *face


def formatted(template: str, row: list[float]) -> str:
    """`row` through a template of `%f` fields. NaN is spelt the way that R, MATLAB and Java read it."""
    return (template % tuple(row)).replace("nan", "NaN")
