"""Fit a model to an image by weighted inverse composition."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from facecore.aam.model import GAIN_UNIT, OFFSET_UNIT, Level, Model, mesh_kernel, reach_of
from facecore.aam.region import FARTHEST, Cutter, Region, checked_points
from facecore.aam.result import Result, Stop
from facecore.aam.settings import Fitting
from facecore.aam.shape import rigid_kernel
from facecore.geometry.similarity import Similarity
from facecore.io.frames import as_frame, check_pixel_format
from facecore_ext import aam

# Is told, after each iteration, the level, the points that it started from and their residual (a passing view).
Watcher = Callable[[int, np.ndarray, np.ndarray], object]

_STOPS: tuple[Stop, ...] = ("converged", "iterations", "diverged", "singular")  # in the order of the kernel's
_NOISE = 0.15  # priors are weighed against a pixel noise of this share of the texture's contrast
_UNCHANGED = 1e-6  # a share of the weights


def mean_distance(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The mean distance between corresponding points of (..., V, 2) shapes."""
    gaps = points - others
    return np.hypot(gaps[..., 0], gaps[..., 1]).mean(-1)


def _solver(model: Model, level: Level, mesh: aam.Mesh, spacing: int, settings: Fitting) -> aam.Solver:
    deformable, noise = settings.warp == "deformable", (_NOISE * float(level.mean.std())) ** 2 + 1e-3
    modes = level.modes if deformable else level.modes[: model.lights]
    texture = aam.Texture(mesh, level.mean, modes, settings.texture_prior * noise * np.eye(len(modes)))
    if settings.rule == "none":
        confidence = aam.Confidence(mesh, aam.Rule.NONE)
    elif level.residuals is None:
        raise ValueError(f"the rule {settings.rule!r} needs residual models, and this model has none; use 'none'")
    else:
        confidence = aam.Confidence(mesh, aam.Rule[settings.rule.upper()], len(level.residuals.variances))
        confidence.variances[:] = level.residuals.variances
        if settings.rule == "q2":  # a density: scaled to about 1, so that the priors weigh as under the other rules
            confidence.precisions[:] = math.sqrt(math.tau * level.residuals.variances.mean())
        if settings.rule == "q1":
            confidence.lows[:], confidence.highs[:] = level.residuals.lows, level.residuals.highs
    solver = aam.Solver(texture, confidence, mesh.shape.count, aam.Algorithm[settings.algorithm.upper()])
    solver.tolerance = settings.tolerance * spacing
    # Only the simultaneous algorithm's Hessian depends on more than the weights.
    solver.reuse = max(settings.reuse, 0 if settings.algorithm == "simultaneous" else _UNCHANGED)
    if deformable:
        solver.prior[4:, 4:] = np.diag(noise / model.shape.deviations**2)
        solver.deviations[4:], solver.patience = model.shape.deviations, settings.patience
        solver.mean_limit, solver.max_limit = settings.mean_limit, settings.max_limit
    return solver


class Fitter:
    """Owns scratch memory, so one thread uses it at a time. No fit depends on those before it."""

    def __init__(self, model: Model, settings: Fitting | None = None, *, pixel_format: str = "bgr") -> None:
        settings = Fitting() if settings is None else settings
        if not (isinstance(model, Model) and isinstance(settings, Fitting)):
            raise TypeError(
                f"a fitter takes a Model and a Fitting, not {type(model).__name__} and {type(settings).__name__}"
            )
        check_pixel_format(pixel_format)
        self.model, self.settings, self.pixel_format = model, settings, pixel_format
        if settings.warp == "deformable":
            meshes = model.meshes
        else:
            rigid = rigid_kernel(model.shape.mean, settings.warp == "homography")
            meshes = [mesh_kernel(rigid, level.pixels) for level in model.levels]
        self._shape, self._cut = meshes[0].shape, Cutter(reach_of(model.shape), len(meshes))
        self._solvers = [
            _solver(model, level, mesh, 1 << (len(meshes) - 1 - index), settings)
            for index, (level, mesh) in enumerate(zip(model.levels, meshes, strict=True))
        ]

    def fit(self, image: Any, start: Any, texture: Any = None, *, truth: Any = None, path: bool = False) -> Result:
        """Fit from the (V, 2) points `start`, and from the coefficients `texture` or else the mean texture.

        The selection "real" needs the `truth`. With `path`, the result keeps the points of every iteration.
        """
        frame, points = as_frame(image, self.pixel_format), checked_points(start, self._shape.vertices, "start")
        if self.settings.selection == "real":
            if truth is None:
                raise ValueError("the selection 'real' needs the true points")
            truth = checked_points(truth, len(points), "truth")
        if texture is not None:
            texture, count = np.asarray(texture, np.float64), len(self.model.levels[0].modes)
            if texture.shape != (count,) or not np.abs(texture).max(initial=0) < 1e30:
                raise ValueError(f"texture is {count} finite coefficients")
        place = Similarity(*self._shape.project(points)[:2])
        if not (place.turn and np.abs(points).max() < 1e3 * FARTHEST):
            raise ValueError("the start's points all lie in one place, or nothing like the model's shape")
        return self.run(self._cut(frame, place), points, texture, truth, path)

    def run(
        self,
        region: Region,
        start: np.ndarray,
        texture: np.ndarray | None = None,
        truth: np.ndarray | None = None,
        path: bool = False,
        watcher: Watcher | None = None,
    ) -> Result:
        """`fit` on a region that is already cut, from float32 points that are already checked."""
        settings, points, done = self.settings, start.copy(), 0
        trail = list[np.ndarray]() if path else None
        first = self._shape.project(points)[0]
        coefficients = np.zeros(len(self.model.levels[0].modes), np.float32)
        coefficients[:] = self._lit(region, points) if texture is None else texture
        coefficients[self._solvers[0].texture.count :] = 0
        for index, solver in enumerate(self._solvers):
            solver.texture.coefficients[0] = coefficients[: solver.texture.count]
            stop, count, partition = self._descend(index, region, points, done, truth, trail, watcher)
            coefficients[: solver.texture.count], done = solver.texture.coefficients[0], done + count
            if stop not in ("converged", "iterations"):
                break
        turn, shift, parameters = self._shape.project(points.copy())
        if not (turn and np.abs(points).max() < FARTHEST):
            stop, points = "diverged", start.copy()
            turn, shift, parameters = self._shape.project(start.copy())
        confidence, residual = solver.confidences.copy(), solver.residual.copy()
        if settings.rule == "q2":
            confidence = np.minimum(
                confidence * np.sqrt(np.float32(math.tau) * solver.confidence.variances[partition]), 1
            )
        support = float(confidence.sum()) / len(confidence)
        stop = self._verdict(stop, solver, abs(turn / first) if first else math.nan, support)
        if solver is not self._solvers[-1]:
            confidence, residual = np.zeros((2, len(self.model.levels[-1].mean)), np.float32)
        shape = parameters[4:] / solver.deviations[4:] if self._deformable else parameters[:0]
        walk, place = None if trail is None else np.array([*trail, points]), Similarity(turn, shift)
        return Result(stop, done, support, points, place, shape, coefficients, residual, confidence, walk, self.model)

    def _verdict(self, stop: Stop, solver: aam.Solver, growth: float, support: float) -> Stop:
        settings = self.settings
        if stop == "diverged" or not 1 / settings.scale_limit <= growth <= settings.scale_limit:
            return "diverged"
        if stop == "converged" and self._deformable and solver.diverged():
            return "diverged"
        faded = self.model.lights and 1 + GAIN_UNIT * solver.texture.coefficients[0, 1] < settings.least_gain
        return "hidden" if faded or support < settings.least_support else stop

    @property
    def _deformable(self) -> bool:
        return self.settings.warp == "deformable"

    def _lit(self, region: Region, points: np.ndarray) -> np.ndarray:
        """The mean texture's coefficients, with any light modes set to the image's brightness."""
        level, solver = self.model.levels[0], self._solvers[0]
        coefficients = np.zeros(len(level.modes), np.float32)
        if self.model.lights:
            region.warp(0, solver.texture.mesh, points, solver.warped)
            brightness = float(level.mean.sum()) / len(level.mean)
            gain = (float(solver.warped.sum()) / len(level.mean) + 1) / (abs(brightness) + 1) - 1
            coefficients[:2] = gain * brightness / OFFSET_UNIT, gain / GAIN_UNIT
        return coefficients

    def _descend(
        self,
        index: int,
        region: Region,
        points: np.ndarray,
        done: int,
        truth: np.ndarray | None,
        trail: list[np.ndarray] | None,
        watcher: Watcher | None,
    ) -> tuple[Stop, int, int]:
        """Move `points` on one level. Gives why it stopped, its iterations, and the last one's partition."""
        settings, solver, patch = self.settings, self._solvers[index], region.patches[index]
        selection, last = settings.selection, solver.confidence.partitions - 1
        residuals = self.model.levels[index].residuals
        named = {"middle": max(last - 1, 0) // 2, "last": last}
        partition = min(named.get(selection, 0) if isinstance(selection, str) else selection, last)
        advance, count = selection == "iteration", 0
        singly = selection == "real" or trail is not None or watcher is not None
        if settings.reuse:
            solver.forget()
        while True:
            if selection == "real" and truth is not None and residuals is not None:
                scale = abs(self._shape.project(truth.copy())[0])
                partition = min(residuals.partition_at(float(mean_distance(points, truth)) / (scale or 1)), last)
            before, most = (points.copy(), 1) if singly else (points, settings.iterations - count)
            code = solver.fit(
                *patch, region.size, points, most, None, settings.shape_prior, done + count, partition, advance
            )
            stop, count = _STOPS[code], count + solver.iterations
            if solver.iterations and trail is not None:
                trail.append(before)
            if solver.iterations and watcher is not None:
                watcher(index, before, solver.residual)
            used = min(partition + advance * max(solver.iterations - 1, 0), last)
            # A fit that settles under a lenient map is not done: it skips half of the partitions that are left.
            early = stop == "converged" and advance and used < last
            if count >= settings.iterations or not (early or stop == "iterations"):
                return stop, count, used
            partition = (used + last + 1) // 2 if early else min(used + advance, last)
