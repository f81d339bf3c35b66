"""Linear shape models."""

from dataclasses import dataclass

import numpy as np

from facecore.geometry.similarity import fit_similarity, procrustes, to_complex, to_points
from facecore.stats.pca import principal_components
from facecore_ext import aam

MOST_POINTS = 2048
_LEAST_DEVIATION = 1e-5  # as a share of the mean's norm: below it, a mode is rounding error
_LABEL_NOISE = 0.003  # as a share of the diagonal


def similarity_vectors(mean: np.ndarray) -> np.ndarray:
    """Four orthonormal rows that scale, turn and shift a centred (V, 2) shape."""
    z = to_complex(mean)
    vectors = to_points(np.stack([z, 1j * z, np.ones_like(z), np.full_like(z, 1j)])).reshape(4, -1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def rigid_kernel(mean: np.ndarray, homography: bool) -> aam.Shape:
    """A centred shape that moves by similarities, or by homographies."""
    basis = similarity_vectors(mean)
    if homography:
        z = to_complex(mean) / np.abs(mean).max()
        extra = to_points(np.stack([z.conj(), 1j * z.conj(), z * z.real, z * z.imag])).reshape(4, -1)
        _, sizes, extra = np.linalg.svd(extra - extra @ basis.T @ basis, full_matrices=False)
        if sizes[-1] < 1e-6:
            raise ValueError("a homography needs four points of which no three lie on a line")
        basis = np.vstack([basis, extra])
    return aam.Shape(mean, basis, homography)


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

    @property
    def diagonal(self) -> float:
        """Of the mean's bounding box."""
        return float(np.hypot(*np.ptp(self.mean, axis=0)))

    def scaled(self, factor: float) -> "ShapeModel":
        return ShapeModel(self.mean * factor, self.modes, self.deviations * factor)

    def complete(self, points: np.ndarray) -> np.ndarray:
        """(V, 2) points with those that are NaN put where the rest make them likeliest."""
        known = ~np.isnan(points).any(1)
        place, rows = fit_similarity(self.mean[known], points[known]), np.repeat(known, 2)
        spans = self.basis * np.r_[np.full(4, self.diagonal), self.deviations][:, None]
        away = (place.inverse().apply(points[known]) - self.mean[known]).ravel()
        slack = (_LABEL_NOISE * self.diagonal) ** 2 * np.eye(len(spans))
        weights = np.linalg.solve(spans[:, rows] @ spans[:, rows].T + slack, spans[:, rows] @ away)
        return np.where(known[:, None], points, place.apply(self.mean + (weights @ spans).reshape(-1, 2)))


def train_shape(shapes: np.ndarray, variance: float = 0.95, most: int | None = None) -> ShapeModel:
    """Procrustes analysis, then PCA, of (M, V, 2) shapes. The mean has their average size."""
    mean, aligned = procrustes(shapes)
    rigid, away = similarity_vectors(mean), (aligned - mean).reshape(len(shapes), -1)
    _, modes, deviations = principal_components(away - away @ rigid.T @ rigid, variance, most)
    real = deviations > _LEAST_DEVIATION * np.linalg.norm(mean)
    return ShapeModel(mean, modes[real], deviations[real])
