"""Appearance models in files, checked in full on loading."""

import os

import numpy as np

from facecore.aam.model import LIGHTS, Level, Model, ResidualModel
from facecore.aam.settings import LONGEST_DIAGONAL, MOST_LEVELS, MOST_MODES, MOST_PARTITIONS
from facecore.aam.shape import MOST_POINTS, ShapeModel
from facecore.geometry.mesh import PixelMesh
from facecore.io.archive import Archive, Source, save_archive

KIND, VERSION = "appearance model", 1
_BRIGHTEST = 1e5
_STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])  # to each neighbour


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    arrays = {f"shape_{name}": getattr(model.shape, name) for name in ("mean", "modes", "deviations")}
    arrays |= {"triangles": model.levels[0].pixels.triangles, "levels": len(model.levels), "lights": model.lights}
    for index, level in enumerate(model.levels):
        own = {name: getattr(level.pixels, name).astype(np.int32) for name in ("starts", "neighbours", "cells")}
        own |= {"barycentric": level.pixels.barycentric, "mean": level.mean, "modes": level.modes}
        own |= vars(level.residuals) if level.residuals else {}
        arrays |= {f"{name}_{index}": array for name, array in own.items()}
    save_archive(path, KIND, VERSION, arrays)


def _bounded(
    archive: Archive, key: str, dtype: type, shape: tuple[int | None, ...], low: float, high: float
) -> np.ndarray:
    array = archive.array(key, dtype, shape)
    archive.require(((array >= low) & (array <= high)).all(), f"{key!r} is not within {low:g} to {high:g}")
    return array


def _shape(archive: Archive) -> ShapeModel:
    mean = _bounded(archive, "shape_mean", np.float64, (None, 2), -LONGEST_DIAGONAL, LONGEST_DIAGONAL)
    archive.require(3 <= len(mean) <= MOST_POINTS, f"it has {len(mean)} points, not 3 to {MOST_POINTS}")
    archive.require(np.abs(mean.mean(0)).max() < 1e-3 < 1 < np.abs(mean).max(), "its mean shape is off centre or empty")
    modes = _bounded(archive, "shape_modes", np.float64, (None, mean.size), -1, 1)
    archive.require(len(modes) <= MOST_MODES, f"it has over {MOST_MODES} shape modes")
    shape = ShapeModel(mean, modes, _bounded(archive, "shape_deviations", np.float64, (len(modes),), 1e-6, 1e6))
    basis = shape.basis
    archive.require(np.allclose(basis @ basis.T, np.eye(len(basis)), atol=1e-3), "its shape modes are not orthonormal")
    return shape


def _pixels(archive: Archive, index: int, mean: np.ndarray, triangles: np.ndarray, spacing: int) -> PixelMesh:
    barycentric = _bounded(archive, f"barycentric_{index}", np.float64, (None, 3), -1e-6, 1 + 1e-6)
    count = len(barycentric)
    archive.require(0 < count <= LONGEST_DIAGONAL**2, f"level {index} has {count} pixels")
    starts = archive.indices(f"starts_{index}", (len(triangles) + 1,), count + 1)
    archive.require(starts[0] == 0 and starts[-1] == count and (np.diff(starts) >= 0).all(), "its pixels are unsorted")
    neighbours = archive.indices(f"neighbours_{index}", (4, count), count)
    cells = archive.indices(f"cells_{index}", (count, 2), 2 * LONGEST_DIAGONAL)
    pixels = PixelMesh(triangles, starts, np.array([0, len(triangles)]), barycentric, neighbours, cells)
    archive.require(
        np.ptp(pixels.at_pixels(mean) - spacing * cells, axis=0).max() < 0.1, "its pixels are off their grid"
    )
    beside = (cells[neighbours] - cells == _STEPS[:, None]).all(2) | (neighbours == np.arange(count))
    archive.require(beside.all(), "its pixels' neighbours are not beside them")
    return pixels


def _residuals(archive: Archive, index: int, count: int) -> ResidualModel:
    distances = _bounded(archive, f"distances_{index}", np.float64, (None, 2), 0, 1e9)
    archive.require(0 < len(distances) <= MOST_PARTITIONS, f"it has {len(distances)} partitions")
    archive.require((np.diff(distances[:, ::-1].ravel()) <= 0).all(), "its partitions are out of order")
    shape = len(distances), count
    lows, highs = (_bounded(archive, f"{key}_{index}", np.float32, shape, -1e9, 1e9) for key in ("lows", "highs"))
    archive.require((lows <= highs).all(), "a least residual is above the greatest")
    return ResidualModel(lows, highs, _bounded(archive, f"variances_{index}", np.float32, shape, 1e-6, 1e18), distances)


def load_model(source: Source) -> Model:
    archive = Archive(source, KIND, VERSION)
    shape, count = _shape(archive), int(_bounded(archive, "levels", np.int64, (), 1, MOST_LEVELS))
    triangles = archive.indices("triangles", (None, 3), len(shape.mean))
    archive.require(len(triangles) <= 4 * len(shape.mean), "it has too many triangles")
    archive.require(len(np.unique(triangles)) == len(shape.mean), "a point is in no triangle")
    levels: list[Level] = []
    learned = any(f"{key}_0" in archive for key in ("lows", "variances"))
    for index in range(count):
        pixels = _pixels(archive, index, shape.mean, triangles, 1 << (count - 1 - index))
        size = len(pixels.cells)
        mean = _bounded(archive, f"mean_{index}", np.float32, (size,), -_BRIGHTEST, _BRIGHTEST)
        shared = len(levels[0].modes) if levels else None
        modes = _bounded(archive, f"modes_{index}", np.float32, (shared, size), -_BRIGHTEST, _BRIGHTEST)
        levels.append(Level(pixels, mean, modes, _residuals(archive, index, size) if learned else None))
    lights = int(archive.array("lights", np.int64, ()))
    archive.require(
        lights in (0, LIGHTS) and 0 <= len(modes) - lights <= MOST_MODES, "its texture modes are miscounted"
    )
    return Model(shape, tuple(levels), lights)
