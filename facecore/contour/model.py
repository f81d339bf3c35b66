"""What the contour tracker has learned, and its file."""

import os
from dataclasses import dataclass, fields
from functools import cache

import numpy as np

from facecore.contour.constraints import LIMIT_COUNT
from facecore.contour.features import FEATURES
from facecore.contour.network import Network
from facecore.contour.space import AFFINE, OFF_CONTOUR, POSE_WEIGHTS, FaceSpace
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.archive import MODELS, Archive, Source, save_archive
from facecore.stats.autoregression import Autoregression
from facecore.stats.mixture import Mixture

STEP = 0.04  # seconds in one step of the dynamics and the network
REST_STEPS = 25.0  # the time constant with which a person's resting shape follows them
POSE_SIZE = 4
MOST_DEPTH, MOST_COMPONENTS, MOST_STATES = 8, 32, 40

_KIND, _VERSION = "contour model", 1


@dataclass(frozen=True, eq=False)
class ContourModel:
    """Frozen, so threads may share one."""

    space: FaceSpace
    floors: np.ndarray  # of the spatial constraints
    pose: Autoregression  # of the head's similarity
    dynamics: tuple[Autoregression, ...]  # of each feature's departure from the person's resting shape
    network: Network | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {"mean": self.space.mean, "regression": self.space.regression, "floors": self.floors}
        names = [feature.name for feature in FEATURES]
        arrays |= {f"{name}_bends": bends for name, bends in zip(names, self.space.bends, strict=True)}
        for name, process in zip(["pose", *names], [self.pose, *self.dynamics], strict=True):
            arrays |= {f"{name}_{field.name}": getattr(process, field.name) for field in fields(process)}
        if self.network:
            arrays |= {f"{name}_axes": axes for name, axes in zip(names, self.network.axes, strict=True)}
            arrays |= self.network.mixtures._asdict()
        save_archive(path, _KIND, _VERSION, {key: array.astype(np.float32) for key, array in arrays.items()})

    @classmethod
    def load(cls, source: Source) -> "ContourModel":
        file = Archive(source, _KIND, _VERSION)
        bends = tuple(_read(file, f"{feature.name}_bends", None, 2 * feature.basis.size) for feature in FEATURES)
        sizes = {feature.name: AFFINE + len(modes) for feature, modes in zip(FEATURES, bends, strict=True)}
        file.require(max(sizes.values()) <= MOST_STATES, f"a feature has over {MOST_STATES} freedoms")
        mean = _read(file, "mean", POINT_COUNT, 2)
        centred = np.abs(np.average(mean, 0, POSE_WEIGHTS)).max() < 1e-3
        file.require(centred and 0.01 < POSE_WEIGHTS @ np.square(mean).sum(1) < 100, "its mean face is out of place")
        return cls(
            FaceSpace(mean, bends, _read(file, "regression", sum(sizes.values()), 2 * len(OFF_CONTOUR))),
            _read(file, "floors", LIMIT_COUNT),
            _read_process(file, "pose", POSE_SIZE),
            tuple(_read_process(file, name, size) for name, size in sizes.items()),
            _read_network(file, sizes) if "weights" in file else None,
        )


@cache
def default_model() -> ContourModel:
    """The model that ships with facecore."""
    return ContourModel.load(MODELS / "contour.npz")


def _read(file: Archive, key: str, *shape: int | None) -> np.ndarray:
    array = file.array(key, np.float64, shape)
    file.require((np.abs(array) < 1e4).all(), f"{key!r} is out of range")
    return array


def _read_process(file: Archive, name: str, size: int) -> Autoregression:
    a1, a2, b0 = (_read(file, f"{name}_{key}", size, size) for key in ("a1", "a2", "b0"))
    process = Autoregression(a1, a2, _read(file, f"{name}_d0", size), b0)
    file.require(process.radius < 1.001, f"the dynamics of {name!r} diverge")
    return process


def _read_network(file: Archive, sizes: dict[str, int]) -> Network:
    nodes = len(sizes)
    means = _read(file, "means", nodes, nodes, None, None)
    count, depth = means.shape[2], means.shape[3] // 2
    fits = 0 < count <= MOST_COMPONENTS and 0 < depth <= MOST_DEPTH and means.shape[3] % 2 == 0
    file.require(fits, f"its mixtures have the shape {means.shape}")
    weights, covariances = _read(file, "weights", *means.shape[:3]), _read(file, "covariances", *means.shape, 2 * depth)
    file.require((weights > 0).all() and np.linalg.eigvalsh(covariances).min() > 1e-14, "a mixture is not a density")
    axes = tuple(_read(file, f"{name}_axes", depth, size) for name, size in sizes.items())
    return Network(axes, Mixture(weights, means, covariances))
