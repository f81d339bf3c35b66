"""Train an appearance model from annotated images."""

from typing import Any

import numpy as np

from facecore.aam.building import build
from facecore.aam.examples import Examples, gather
from facecore.aam.model import Model
from facecore.aam.settings import LONGEST_DIAGONAL, Training
from facecore.aam.shape import train_shape
from facecore.geometry.mesh import triangulate
from facecore.io.frames import check_pixel_format


def _triangles(mean: np.ndarray, given: Any) -> np.ndarray:
    if given is None:
        extents = np.linalg.svd(mean, compute_uv=False)
        if extents[1] < 1e-3 * extents[0]:
            raise ValueError("the points lie on a line, so they enclose no texture")
        # Points that coincide, as those of closed lips do, would otherwise be left out of the mesh.
        return triangulate(mean + np.random.default_rng(0).normal(0, 1e-4, mean.shape))
    triangles, count = np.asarray(given), len(mean)
    if triangles.dtype.kind not in "iu" or triangles.shape[1:] != (3,) or len(triangles) > 4 * count:
        raise ValueError(f"triangles is an array of up to {4 * count} rows of three whole numbers")
    if not np.array_equal(np.unique(triangles), np.arange(count)):
        raise ValueError(f"the triangles must use each of the points 0 to {count - 1}, and no other")
    return triangles.astype(np.int32)


def train(
    examples: Examples, settings: Training | None = None, *, triangles: Any = None, pixel_format: str = "bgr"
) -> Model:
    """Train from pairs of an image (pixels or a path) and its (V, 2) points, or from a path that holds annotations.

    `triangles` replaces the mean shape's Delaunay triangles, for a shape with bays or holes.
    """
    settings = Training() if settings is None else settings
    if not isinstance(settings, Training):
        raise TypeError(f"settings is a Training, such as PAPER.training, not {type(settings).__name__}")
    check_pixel_format(pixel_format)
    gathered = gather(examples)
    shapes = np.array([example.points for example in gathered])
    shape = train_shape(shapes, settings.variance, settings.shape_modes)
    shape = shape.scaled((settings.diagonal or min(shape.diagonal, LONGEST_DIAGONAL)) / shape.diagonal)
    frames = (example.frame(pixel_format) for example in gathered)
    steps = build(frames, shapes, shape, _triangles(shape.mean, triangles), settings)
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value
