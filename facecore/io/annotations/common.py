"""What the readers of landmark files share."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facecore.io.images import IMAGE_SUFFIXES

LARGEST_FILE = 16 << 20  # bytes, for the shapes of one image
LARGEST_XML_FILE = 128 << 20  # some 50,000 faces of 68 points
MOST_POINTS = 100_000  # in one shape
MOST_POINTS_IN_FILE = 20_000_000
FARTHEST = 1e6  # pixels from the origin


class Annotation(NamedTuple):
    """One shape on one image."""

    image: Path
    points: np.ndarray  # (N, 2) float32: x then y, pixel centres at integers from 0; NaN where missing


def fault(path: Path, line: int | None, cause: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")


def content_lines(data: bytes, path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank or a comment."""
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        if "\0" in line:
            raise fault(path, number, "this is not UTF-8 text")
        if (text := line.strip()) and not text.startswith("#"):
            yield number, text


def point_count(text: str, path: Path, line: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not 0 < int(text) <= MOST_POINTS:
        raise fault(path, line, f"expected a count of 1 to {MOST_POINTS:,} points, not {text[:40]!r}")
    return int(text)


def coordinate(text: str, path: Path, line: int) -> float:
    """A number of pixels, or NaN."""
    try:
        value = float(text)
    except ValueError:
        raise fault(path, line, f"{text[:40]!r} is not a number such as 12.5") from None
    if abs(value) > FARTHEST:
        raise fault(path, line, f"{text[:40]!r} is too far from any image")
    return value


def as_points(pairs: object) -> np.ndarray:
    """A point that lacks one coordinate lacks both."""
    points = np.array(pairs, np.float32).reshape(-1, 2)
    points[np.isnan(points).any(1)] = math.nan
    return points


def first_file(candidates: Iterable[Path]) -> Path | None:
    return next((path for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113 (it never raises)


def namesakes(path: Path, suffixes: Iterable[str]) -> list[Path]:
    """The files beside `path` that differ from it only by having one of these suffixes."""
    found = (first_file([path.with_suffix(suffix), path.with_suffix(suffix.upper())]) for suffix in suffixes)
    return [file for file in found if file]


def image_beside(path: Path) -> Path:
    images = namesakes(path, IMAGE_SUFFIXES)
    if not images:
        raise FileNotFoundError(f"{path}: there is no image of the same name beside it")
    if len(images) > 1:
        raise fault(path, None, f"it could belong to {' or '.join(image.name for image in images)}; keep one of them")
    return images[0]
