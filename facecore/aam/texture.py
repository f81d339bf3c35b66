"""Linear texture models."""

import numpy as np

from facecore.aam.model import GAIN_UNIT, LIGHTS, OFFSET_UNIT, Level
from facecore.aam.settings import Training
from facecore.geometry.mesh import PixelMesh
from facecore_ext import aam

_RAMP = 20.0  # grey levels across the shape, for a coefficient of 1


def leading_mixtures(rows: np.ndarray, variance: float, most: int) -> np.ndarray:
    """(K, M) orthonormal mixtures of M long rows, which make their principal components.

    It works on the rows' inner products, so a few rows never start the threads of a linear algebra library.
    """
    _, power, mixtures = np.linalg.svd(aam.product(rows, rows.T).astype(np.float64))
    power = power[power > 1e-5 * power[0] + 1e-6]
    count = int(np.searchsorted(np.cumsum(power), variance * power.sum())) + 1
    return mixtures[: min(count, len(power), most)]


def _lights(pixels: PixelMesh, mean: np.ndarray) -> np.ndarray:
    ramps = (pixels.cells - pixels.cells.mean(0)).T * (_RAMP / max(np.ptp(pixels.cells, axis=0).max(), 1))
    return np.vstack([np.full(len(mean), OFFSET_UNIT), GAIN_UNIT * (mean - mean.mean()), ramps]).astype(np.float32)


def train_levels(pixels: list[PixelMesh], textures: list[np.ndarray], settings: Training) -> tuple[Level, ...]:
    """PCA of each level's (M, N) textures. Every level mixes the examples as the finest does."""
    means = [texture.mean(0) for texture in textures]
    aways = [texture - mean for texture, mean in zip(textures, means, strict=True)]
    lights = [_lights(*pair)[: LIGHTS * settings.lights] for pair in zip(pixels, means, strict=True)]
    if settings.lights:
        normal, pulls = (aam.product(rows, lights[-1].T).astype(np.float64) for rows in (lights[-1], aways[-1]))
        amounts = pulls @ np.linalg.pinv(normal, 1e-6)
        aways = [away - aam.product(amounts, light) for away, light in zip(aways, lights, strict=True)]
    mixtures = (
        leading_mixtures(aways[-1], settings.variance, settings.texture_modes) / max(len(aways[-1]) - 1, 1) ** 0.5
    )
    return tuple(
        Level(mesh, mean, np.vstack([light, aam.product(mixtures, away)]))
        for mesh, mean, light, away in zip(pixels, means, lights, aways, strict=True)
    )
