"""Microbenchmarks of the appearance-fitting kernels."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

from facecore.aam import Fitter, Fitting, Training, train
from facecore.tracking.template import default_template
from facecore_ext import aam

Case = tuple[str, str, Callable[[], object]]

_SIZES = ((70, 12), (220, 28))  # the diagonal in pixels, and the modes of shape and of texture
_ITERATIONS = 8


def _sized(diagonal: int, modes: int) -> Iterator[Case]:
    rng, template, side = np.random.default_rng(0), default_template(), 2 * diagonal
    shape, count = template.shape.scaled(diagonal / template.shape.diagonal), modes + 4
    moves = (rng.standard_normal((count, len(shape.modes))) * shape.deviations) @ shape.modes
    shapes = shape.mean + moves.reshape(count, -1, 2) + diagonal
    images = [cv2.resize(rng.integers(0, 256, (24, 24), np.uint8), (side, side)) for _ in shapes]
    training = Training(diagonal, 1, 1.0, modes, modes, partitions=2, trials=4, folds=1)
    model = train(zip(images, shapes, strict=True), training, triangles=template.triangles)
    level, mesh = model.levels[0], model.meshes[0]
    picture, points = images[0].astype(np.float32), shapes[0].astype(np.float32)
    size = f"{mesh.pixels} pixels, {mesh.shape.count + len(level.modes)} parameters"
    yield "warp", size, partial(mesh.warp, picture, points, np.empty(mesh.pixels, np.float32))
    texture = aam.Texture(mesh, level.mean, level.modes, np.eye(len(level.modes)))
    solver = aam.Solver(texture, aam.Confidence(mesh, aam.Rule.Q5), mesh.shape.count)  # no weight is 0 or 1
    solver.confidence.variances[:] = 1e4
    solver.fit(picture, 0j, 1.0, (side, side), points.copy(), 1)
    yield "steepest descent", size, solver.steepest_descent
    yield "weighted Hessian", size, solver.hessian
    fitter = Fitter(model, Fitting(selection="first", iterations=_ITERATIONS, tolerance=0).unchecked())
    yield f"whole fit of {_ITERATIONS} iterations", size, partial(fitter.fit, images[0], points + 0.5)


def cases() -> Iterator[Case]:
    """A kernel's name, the size of its input, and a call to time."""
    for diagonal, modes in _SIZES:
        yield from _sized(diagonal, modes)
