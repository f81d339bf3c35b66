"""Learn what residuals look like when nothing is hidden, from perturbed fits that converged."""

from typing import NamedTuple

import numpy as np

from facecore.aam.fitter import Fitter, mean_distance
from facecore.aam.model import ResidualModel
from facecore.aam.region import Region
from facecore.aam.settings import Training
from facecore.aam.shape import ShapeModel, similarity_vectors
from facecore.geometry.similarity import fit_similarity, to_complex, to_points

_LEAST_KEPT = 0.25  # of the trials: if fewer converge, the closest are kept
_LEAST_VARIANCE = 1e-4


class Trial(NamedTuple):
    """One perturbed fit. Distances are from the labels, in the model's pixels."""

    miss: float  # at its end
    steps: list[list[tuple[float, np.ndarray]]]  # for each level and iteration: the distance and the residual


def perturbed(
    shape: ShapeModel, points: np.ndarray, variance: float, shake: float, rng: np.random.Generator
) -> np.ndarray:
    """Float32 points with noise of this `variance` in each coordinate, and a similarity that moves them by `shake`.

    Both are in the model's pixels.
    """
    whole = rng.normal(0, shake * (len(points) / 4) ** 0.5, 4) @ similarity_vectors(shape.mean)
    noise = to_complex(rng.normal(0, variance**0.5, points.shape) + whole.reshape(-1, 2))
    return (points + to_points(noise * fit_similarity(shape.mean, points).turn)).astype(np.float32)


def run_trial(fitter: Fitter, region: Region, truth: np.ndarray, start: np.ndarray) -> Trial:
    scale = abs(fit_similarity(fitter.model.shape.mean, truth).turn)
    seen: list[tuple[int, np.ndarray, np.ndarray]] = []
    result = fitter.run(
        region, start, watcher=lambda level, points, residual: seen.append((level, points, residual.copy()))
    )
    *distances, miss = mean_distance(np.array([*(points for _, points, _ in seen), result.points]), truth) / scale
    steps: list[list[tuple[float, np.ndarray]]] = [[] for _ in region.patches]
    for (level, _, residual), distance in zip(seen, distances, strict=True):
        steps[level].append((distance, residual))
    return Trial(np.inf if result.failed else miss, steps)


def partition(trials: list[Trial], level: int, settings: Training) -> ResidualModel:
    """Sort one level's residuals by distance into equal partitions, and describe each pixel in each."""
    misses = sorted(trial.miss for trial in trials)
    bar = max(settings.converged, misses[int(_LEAST_KEPT * len(misses))])
    steps = [step for trial in trials if trial.miss <= bar and trial.miss < np.inf for step in trial.steps[level]]
    if not steps:
        raise ValueError("no trial fit could be solved: the images have too little texture, or the noise is too great")
    steps.sort(key=lambda step: -step[0])
    count, rows = settings.partitions, []
    for index in range(count):
        first = index * len(steps) // count
        group = steps[first : max((index + 1) * len(steps) // count, first + 1)]
        residuals = np.array([residual for _, residual in group])
        power = np.einsum("ij,ij->j", residuals, residuals) / np.float32(len(group))
        rows.append((residuals.min(0), residuals.max(0), power, (group[-1][0], group[0][0])))
    lows, highs, variances, distances = map(np.array, zip(*rows, strict=True))
    variances += np.float32(settings.evenness) * (variances.mean(1, keepdims=True) - variances) + np.float32(
        settings.floor
    )
    slack = np.float32(3 * settings.floor**0.5)
    variances = np.maximum(variances, np.float32(_LEAST_VARIANCE))
    return ResidualModel(lows - slack, highs + slack, variances, distances.astype(np.float64))
