"""Build a model around a shape model and its triangles, in short steps that a live tracker can spread over frames."""

from collections.abc import Generator, Iterable
from dataclasses import replace

import numpy as np

from facecore.aam.fitter import Fitter
from facecore.aam.model import LIGHTS, Level, Model, mesh_kernel, reach_of
from facecore.aam.region import Cutter, Region
from facecore.aam.residuals import partition, perturbed, run_trial
from facecore.aam.settings import Training
from facecore.aam.shape import ShapeModel
from facecore.aam.texture import train_levels
from facecore.geometry.mesh import PixelMesh, rasterise
from facecore.geometry.similarity import fit_similarity
from facecore.io.frames import Frame

_FEWEST_PIXELS = 16
_NOISE_STEPS = 10


def _lattice(shape: ShapeModel, triangles: np.ndarray, spacing: int) -> PixelMesh:
    xs, ys = (np.arange(np.ceil(axis.min()), axis.max() + spacing, spacing) for axis in shape.mean.T)
    pixels = rasterise(shape.mean, triangles, xs, ys)
    if len(pixels.cells) < _FEWEST_PIXELS:
        raise ValueError(f"a level holds only {len(pixels.cells)} pixels: use a longer diagonal or fewer levels")
    return pixels


def build(
    frames: Iterable[Frame], shapes: np.ndarray, shape: ShapeModel, triangles: np.ndarray, settings: Training
) -> Generator[None, None, Model]:
    """Yields after each step of the work, and returns the model. `frames` are read once, one at a time."""
    kernel, pixels, meshes, count = shape.kernel(), [], [], len(shapes)
    for level in reversed(range(settings.levels)):
        pixels.append(_lattice(shape, triangles, 1 << level))
        yield
        meshes.append(mesh_kernel(kernel, pixels[-1]))
    yield

    def model_of(levels: tuple[Level, ...]) -> Model:
        model = Model(shape, levels, LIGHTS * settings.lights)
        vars(model)["meshes"] = meshes  # fills its cache
        return model

    # Trial t fits example tried[t]. Each example meets the whole range of noise, as far as there are trials.
    trials = settings.trials if settings.partitions else 0
    tried, reach = np.arange(trials) * count // max(trials, 1), reach_of(shape)
    textures, regions = [np.empty((count, mesh.pixels), np.float32) for mesh in meshes], dict[int, Region]()
    for index, (frame, points) in enumerate(zip(frames, shapes, strict=True)):
        region = Cutter(reach, settings.levels)(frame, fit_similarity(shape.mean, points))
        for level, mesh in enumerate(meshes):
            region.warp(level, mesh, points, textures[level][index])
        if index in tried:
            regions[index] = region
        if index % 5 == 4:
            yield
    model = model_of(train_levels(pixels, textures, settings))
    if not trials:
        return model

    folds, rng, done = min(settings.folds, count), np.random.default_rng(settings.seed), []
    variances = np.linspace(*settings.noise, min(_NOISE_STEPS, trials))
    for fold in sorted(set(tried % folds)):
        yield
        others = [texture[np.arange(count) % folds != fold] for texture in textures]
        fitter = Fitter(model_of(train_levels(pixels, others, settings)) if folds > 1 else model, settings.trial)
        for trial in np.flatnonzero(tried % folds == fold):
            yield
            points, variance = shapes[tried[trial]], variances[trial % len(variances)]
            start = perturbed(shape, points, variance, settings.shake * shape.diagonal, rng)
            done.append(run_trial(fitter, regions[tried[trial]], points, start))
    levels = []
    for index, plain in enumerate(model.levels):
        yield
        levels.append(replace(plain, residuals=partition(done, index, settings)))
    return model_of(tuple(levels))
