"""Gather and check the annotated images that a model is trained from."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from facecore.aam.region import FARTHEST
from facecore.aam.shape import MOST_POINTS, train_shape
from facecore.io.annotations import find_annotations
from facecore.io.frames import Frame, as_frame
from facecore.io.images import read_image

Examples = str | os.PathLike[str] | Iterable[Any]


class Example(NamedTuple):
    name: str
    image: Any  # pixels, or a path that is read when they are needed
    points: np.ndarray  # (V, 2) float64

    def frame(self, pixel_format: str) -> Frame:
        stored = isinstance(self.image, str | os.PathLike)
        frame = as_frame(read_image(self.image)) if stored else as_frame(self.image, pixel_format)
        if not ((self.points > -1) & (self.points < frame.size)).all(1).any():
            raise ValueError(f"{self.name}: all of its points lie outside the image")
        return frame


def _example(number: int, given: Any) -> Example:
    if not (isinstance(given, tuple | list) and len(given) == 2):
        raise TypeError(f"an example is a pair of an image and its points, not {type(given).__name__}")
    image, points = given[0], np.array(given[1], np.float64)
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else f"example {number}"
    if points.ndim != 2 or points.shape[1] != 2 or not 3 <= len(points) <= MOST_POINTS:
        raise ValueError(f"{name}: points have the shape (3 to {MOST_POINTS}, 2), not {points.shape}")
    known = points[~np.isnan(points).any(1)]
    if len(known) < max(3, len(points) / 2):
        raise ValueError(f"{name}: {len(points) - len(known)} of its {len(points)} points are missing")
    if np.abs(known).max() > FARTHEST or np.ptp(known, axis=0).max() < 2:
        raise ValueError(f"{name}: its points are infinite, far from any image, or within two pixels of each other")
    return Example(name, image, points)


def gather(given: Examples) -> list[Example]:
    """Examples of one number of points. Those that are missing are inferred from the examples that have them all."""
    pairs = find_annotations(given) if isinstance(given, str | os.PathLike) else given
    examples = [_example(number, pair) for number, pair in enumerate(pairs)]
    if not examples:
        raise ValueError(f"there are no annotated images{f' in {given}' if pairs is not given else ''} to train from")
    first = examples[0]
    for name, _, points in examples:
        if len(points) != len(first.points):
            raise ValueError(f"{name} has {len(points)} points, but {first.name} has {len(first.points)}")
    whole = [example.points for example in examples if not np.isnan(example.points).any()]
    if not whole:
        raise ValueError(f"{first.name} has missing points, and no example has them all to infer them from")
    if len(whole) == len(examples):
        return examples
    shape = train_shape(np.array(whole), 0.99)
    return [example._replace(points=shape.complete(example.points)) for example in examples]
