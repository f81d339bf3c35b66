"""Shape spaces: each feature's six affine freedoms and non-rigid modes, and the 68 points that they give."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facecore.contour.features import FEATURES, control_maps
from facecore.geometry.scheme import POINT_COUNT, eye_span
from facecore.geometry.similarity import procrustes, to_complex, to_points
from facecore.stats.pca import principal_components

AFFINE = 6
_LABEL_NOISE = 0.012  # in eye spans; regression is kept from leaning on finer detail

# How much each point counts toward the head's pose: those that expressions move count less.
POSE_WEIGHTS = np.repeat([0, 0.3, 1, 0.3, 0], [17, 10, 21, 12, 8])

OFF_CONTOUR = np.delete(np.arange(POINT_COUNT), np.concatenate([feature.landmarks[0] for feature in FEATURES]))


def _affine_modes(template: np.ndarray) -> np.ndarray:
    """(6, 2 * controls) orthonormal rows that span every affine change of the template."""
    columns = np.linalg.qr(np.c_[np.ones(len(template)), template])[0]
    return np.kron((columns * np.sign(columns[0])).T, np.eye(2))


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """A face is a similarity, its pose, applied to six contours. Contour j is `templates[j] + state_j @ modes[j]`.

    Lengths are in eye spans. A state of length 1 moves its control points by 1, as a root mean square.
    """

    mean: np.ndarray  # (68, 2), centred under POSE_WEIGHTS
    bends: tuple[np.ndarray, ...]  # each feature's non-rigid modes, as (K, 2 * controls) orthonormal rows
    regression: np.ndarray  # (states, 2 * len(OFF_CONTOUR))

    @classmethod
    def fit(cls, shapes: np.ndarray, variance: float = 0.99) -> "FaceSpace":
        """Learn from (M, 68, 2) faces. The modes keep the share `variance` of what no affine map explains."""
        if shapes.shape[1:] != (POINT_COUNT, 2) or len(shapes) < 2 or not np.isfinite(shapes).all():
            raise ValueError(f"shape spaces need two or more finite faces, as (M, 68, 2), not {shapes.shape}")
        if not (eye_span(shapes) > 0).all():
            raise ValueError("a face to learn from has both outer eye corners in one place")
        mean = procrustes(shapes)[0]
        mean = (mean - np.average(mean, 0, POSE_WEIGHTS)) / eye_span(mean)
        space = cls(mean, (), np.zeros(0))
        departures = space.upright(shapes) - mean
        bends = []
        for to_controls, template in zip(control_maps(), space.templates, strict=True):
            controls, affine = (to_controls @ departures).reshape(len(shapes), -1), _affine_modes(template)
            bends.append(principal_components(controls - controls @ affine.T @ affine, variance)[1])
        space = cls(mean, tuple(bends), np.zeros(0))
        states = departures.reshape(len(shapes), -1) @ space.write
        noise = len(shapes) * _LABEL_NOISE**2 * space.write.T @ space.write
        rest = departures[:, OFF_CONTOUR].reshape(len(shapes), -1)
        return replace(space, regression=np.linalg.lstsq(states.T @ states + noise, states.T @ rest, rcond=1e-10)[0])

    @cached_property
    def templates(self) -> tuple[np.ndarray, ...]:
        """Each feature's mean (controls, 2) control points."""
        return tuple(to_controls @ self.mean for to_controls in control_maps())

    @cached_property
    def modes(self) -> tuple[np.ndarray, ...]:
        """Each feature's (6 + K, controls, 2) shape matrix."""
        return tuple(
            np.vstack([_affine_modes(template), bends]).reshape(-1, *template.shape) * np.sqrt(len(template))
            for template, bends in zip(self.templates, self.bends, strict=True)
        )

    @cached_property
    def parts(self) -> tuple[slice, ...]:
        """Where each feature lies in the state of the whole face."""
        ends = np.cumsum([0] + [AFFINE + len(bends) for bends in self.bends]).tolist()
        return tuple(map(slice, ends, ends[1:]))

    @cached_property
    def write(self) -> np.ndarray:
        """The (136, states) map from upright points, less the mean, to the nearest state."""
        maps = [to.T @ modes / len(to) for to, modes in zip(control_maps(), self.modes, strict=True)]
        return np.concatenate(maps).reshape(-1, 2 * POINT_COUNT).T

    @cached_property
    def read(self) -> np.ndarray:
        """The (states, 136) map back: landmarks at fixed spline parameters, and the rest by regression."""
        read = np.zeros((len(self.regression), POINT_COUNT, 2))
        read[:, OFF_CONTOUR] = self.regression.reshape(len(read), -1, 2)
        for feature, modes, part in zip(FEATURES, self.modes, self.parts, strict=True):
            points, at = feature.landmarks
            read[part, points] = feature.basis.matrices(at)[0] @ modes
        return read.reshape(len(read), -1)

    def pose(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The complex factor and shift that best carry the mean onto each of (..., 68, 2) faces."""
        z, mean = to_complex(points), to_complex(self.mean)
        return z @ (POSE_WEIGHTS * mean.conj()) / (POSE_WEIGHTS @ abs(mean) ** 2), z @ POSE_WEIGHTS / POSE_WEIGHTS.sum()

    def upright(self, points: np.ndarray) -> np.ndarray:
        """(..., 68, 2) faces with their pose taken out."""
        turn, shift = self.pose(points)
        return to_points((to_complex(points) - shift[..., None]) / turn[..., None])

    def states(self, points: np.ndarray) -> np.ndarray:
        """The (..., states) coordinates of (..., 68, 2) faces."""
        return (self.upright(points) - self.mean).reshape(*points.shape[:-2], -1) @ self.write

    def points(self, states: np.ndarray) -> np.ndarray:
        """The upright (..., 68, 2) faces with these states."""
        return self.mean + (states @ self.read).reshape(*states.shape[:-1], POINT_COUNT, 2)
