"""Similarity transforms and Procrustes analysis, on points written as complex numbers x + iy."""

from typing import NamedTuple

import numpy as np


def to_complex(points: np.ndarray) -> np.ndarray:
    """(..., 2) coordinates as (...) complex numbers."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def to_points(numbers: np.ndarray) -> np.ndarray:
    """(...) complex numbers as (..., 2) coordinates."""
    return np.ascontiguousarray(numbers, np.complex128)[..., None].view(np.float64)


class Similarity(NamedTuple):
    """The map z -> turn * z + shift: `abs(turn)` is its scale and the phase of `turn` its rotation."""

    turn: complex
    shift: complex

    def apply(self, points: np.ndarray) -> np.ndarray:
        return to_points(to_complex(points) * self.turn + self.shift)

    def matrix(self) -> np.ndarray:
        """The same map as a (2, 3) affine matrix."""
        turn, shift = self
        return np.array([(turn.real, -turn.imag, shift.real), (turn.imag, turn.real, shift.imag)])

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.turn, -self.shift / self.turn)


def fit_similarity(source: np.ndarray, target: np.ndarray) -> Similarity:
    """The least-squares similarity from (N, 2) `source` points, not all equal, to `target`."""
    a, b = to_complex(source), to_complex(target)
    centre = a.sum() / len(a)
    a = a - centre
    turn = complex(np.vdot(a, b) / np.vdot(a, a))
    return Similarity(turn, complex(b.sum() / len(b) - turn * centre))


def align(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """(..., N, 2) shapes, each with the similarity that best carries `mean` onto it taken out."""
    z, m = to_complex(shapes), to_complex(mean)
    centre = m.mean()
    z, m = z - z.mean(-1, keepdims=True), m - centre
    return to_points(z / (z @ m.conj() / np.vdot(m, m))[..., None] + centre)


def procrustes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of (M, N, 2) shapes, centred and at their mean size and roll, and the shapes aligned to it."""
    z = to_complex(shapes)
    z = z - z.mean(1, keepdims=True)
    sizes = np.linalg.norm(z, axis=1)
    unit = z / sizes[:, None]
    mean = np.linalg.eigh(unit.T @ unit.conj())[1][:, -1]
    mean = to_points(mean * np.exp(1j * np.angle((unit @ mean.conj()).sum())) * sizes.mean())
    aligned = align(shapes, mean)
    return aligned.mean(0), aligned
