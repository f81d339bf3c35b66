"""menpo's LJSON, versions 1 to 3: y then x, counted from 0."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from facecore.io.annotations.common import FARTHEST, MOST_POINTS, Annotation, as_points, fault, image_beside


def _shapes(document: Any, path: Path) -> list[Any]:
    version = document["version"]
    if version == 1:
        return [[landmark["point"] for group in document["groups"] for landmark in group["landmarks"]]]
    if version == 2:
        return [document["landmarks"]["points"]]
    if version == 3:
        return [group["landmarks"]["points"] for group in document["groups"].values()]
    raise fault(path, None, f"its version is {version!r:.40}; versions 1 to 3 are read")


def _points(shape: Any, path: Path) -> np.ndarray:
    if not isinstance(shape, list) or not 0 < len(shape) <= MOST_POINTS:
        raise fault(path, None, f"a group has a list of 1 to {MOST_POINTS:,} points")
    pairs = []
    for index, point in enumerate(shape):
        pair = [math.nan if value is None else value for value in point] if isinstance(point, list) else []
        if point is None:
            pair = [math.nan] * 2
        if len(pair) != 2 or any(type(value) is not float or abs(value) > FARTHEST for value in pair):
            raise fault(path, None, f"point {index} is {point!r:.40}, not [y, x] in pixels")
        pairs.append(pair[::-1])
    return as_points(pairs)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def parse(data: bytes, path: Path) -> list[Annotation]:
    try:
        document = json.loads(data, parse_int=float, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        raise fault(path, error.lineno, f"this is not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise fault(path, None, f"this is not valid JSON ({error})") from None
    try:
        shapes = [_points(shape, path) for shape in _shapes(document, path)]
    except KeyError as error:
        raise fault(path, None, f"the key {error} is missing") from None
    except (TypeError, AttributeError):
        raise fault(path, None, "it is not laid out as LJSON") from None
    image = image_beside(path)
    return [Annotation(image, points) for points in shapes]
