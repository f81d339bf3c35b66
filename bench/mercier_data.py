"""The images of the appearance-model experiments."""

from functools import cache
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from footage import read_clip

from facecore.io.annotations import find_annotations
from facecore.io.images import read_image

Examples = list[tuple[np.ndarray, np.ndarray]]
BLOCK = 8


def around(images: list[np.ndarray], shapes: np.ndarray, margin: float) -> tuple[list[np.ndarray], np.ndarray]:
    """The images cut to one box that holds every shape, with a margin as a share of a shape's size."""
    gap = margin * np.nanmedian(np.ptp(shapes, axis=1))
    left, top = np.maximum(np.nanmin(shapes, (0, 1)) - gap, 0).astype(int)
    right, bottom = (np.nanmax(shapes, (0, 1)) + gap).astype(int)
    return [image[top:bottom, left:right].copy() for image in images], shapes - (left, top)


def grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


@cache
def clip(data: Path, name: str) -> tuple[list[np.ndarray], np.ndarray]:
    """A clean clip's BGR frames around the face, and its points, which are model-labelled."""
    frames, _, labels = read_clip(data / "video" / "clean" / f"{name}.npz")
    return around(frames, labels["points"], 0.6)


def frames_of(data: Path, name: str, first: int = 10) -> Examples:
    """Every twentieth frame: 25 of a 500-frame clip."""
    frames, shapes = clip(data, name)
    pairs = zip(frames[first::20], shapes[first::20], strict=True)
    return [(grey(frame), points) for frame, points in pairs if np.isfinite(points).all()]


def imm_people(data: Path) -> list[Examples]:
    """Each person's ten photos at half size, which makes the faces as large as in the clips."""
    people = []
    for _, group in groupby(find_annotations(data / "imm"), lambda annotation: annotation.image.name[:2]):
        paths, shapes = zip(*group, strict=True)
        halves = [
            cv2.resize(grey(read_image(path)), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for path in paths
        ]
        people.append(list(zip(*around(halves, (np.array(shapes, float) - 0.5) / 2, 0.6), strict=True)))
    return people


def with_blocks(image: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """A grey image with this share covered by 8 x 8 blocks, each of one random brightness."""
    (height, width), (y, x) = image.shape, rng.integers(BLOCK, size=2)
    cells = height // BLOCK + 2, width // BLOCK + 2
    blocks = np.where(rng.random(cells) < share, rng.integers(0, 256, cells), -1).astype(np.int16)
    blocks = blocks.repeat(BLOCK, 0).repeat(BLOCK, 1)[y : y + height, x : x + width]
    return np.where(blocks < 0, image, blocks).astype(np.uint8)
