"""iBUG `.pts`: x then y, counted from 1."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from facecore.io.annotations.common import (
    FARTHEST,
    MOST_POINTS,
    Annotation,
    as_points,
    content_lines,
    coordinate,
    fault,
    image_beside,
    point_count,
)
from facecore.io.atomic import FilePath, replacing


def parse(data: bytes, path: Path) -> list[Annotation]:
    lines, count, number = content_lines(data, path), 0, 0
    for number, text in lines:
        key, _, value = (part.strip() for part in text.removesuffix("{").lower().partition(":"))
        if key == "n_points":
            count = point_count(value, path, number)
        elif key and not (key.isidentifier() and value):
            raise fault(path, number, f"expected 'version: 1', 'n_points: N' or '{{', not {text[:40]!r}")
        if text.endswith("{"):
            break
    pairs: list[list[float]] = []
    for number, text in lines:
        if fields := text.removesuffix("}").strip():
            pair = re.split(r"[\s,;]+", fields, maxsplit=2)
            if len(pair) != 2:
                raise fault(path, number, f"expected x and y, such as '12.5 30.25', not {text[:40]!r}")
            if len(pairs) == (count or MOST_POINTS):
                raise fault(path, number, f"there are more than the {len(pairs)} points expected")
            pairs.append([coordinate(field, path, number) - 1 for field in pair])
        if text.endswith("}"):
            break
    else:
        raise fault(path, number, "the file ends before its closing '}'" if number else "it is empty")
    if len(pairs) < max(count, 1):
        raise fault(path, number, f"there are {len(pairs)} points, not {count or 'one or more'}")
    for number, text in lines:
        if text != "\x1a":  # the end-of-file mark of DOS
            raise fault(path, number, f"{text[:40]!r} follows the closing '}}'; a file holds one shape")
    return [Annotation(image_beside(path), as_points(pairs))]


def write_pts(path: FilePath, points: ArrayLike) -> None:
    """Write (N, 2) points that count from 0. A missing point is written as `nan nan`."""
    pairs = np.asarray(points, np.float64)
    if pairs.shape[1:] != (2,) or not 0 < len(pairs) <= MOST_POINTS or (np.abs(pairs) >= FARTHEST).any():
        raise ValueError(f"{path}: points are 1 to {MOST_POINTS:,} rows of x and y, each NaN or under a million")
    rows = "".join(f"{x:.3f} {y:.3f}\n" for x, y in (pairs + 1).tolist())
    with replacing(path) as partial:
        partial.write_bytes(f"version: 1\nn_points: {len(pairs)}\n{{\n{rows}}}\n".encode())
