"""Linear shape models."""

from dataclasses import dataclass

import numpy as np

from facecore.geometry.similarity import procrustes, to_complex, to_points
from facecore.stats.pca import principal_components
from facecore_ext import aam


def similarity_vectors(mean: np.ndarray) -> np.ndarray:
    """Four orthonormal rows that scale, turn and shift a centred (V, 2) shape."""
    z = to_complex(mean)
    vectors = to_points(np.stack([z, 1j * z, np.ones_like(z), np.full_like(z, 1j)])).reshape(4, -1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@dataclass(frozen=True)
class ShapeModel:
    """A centred (V, 2) `mean`, (n, 2V) orthonormal `modes` that hold no similarity, and their (n,) `deviations`."""

    mean: np.ndarray
    modes: np.ndarray
    deviations: np.ndarray

    @property
    def basis(self) -> np.ndarray:
        """The four similarity vectors, then the modes."""
        return np.vstack([similarity_vectors(self.mean), self.modes])

    def kernel(self) -> aam.Shape:
        return aam.Shape(self.mean, self.basis)


def train_shape(shapes: np.ndarray, variance: float = 0.95, most: int | None = None) -> ShapeModel:
    """Procrustes analysis, then PCA, of (M, V, 2) shapes. The mean has their average size."""
    mean, aligned = procrustes(shapes)
    rigid, away = similarity_vectors(mean), (aligned - mean).reshape(len(shapes), -1)
    _, modes, deviations = principal_components(away - away @ rigid.T @ rigid, variance, most)
    return ShapeModel(mean, modes, deviations)
