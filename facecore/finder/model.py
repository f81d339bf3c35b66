"""The finder's stored weights."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from facecore.finder import views
from facecore.geometry.cover import COVER_CELLS
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.archive import MODELS, Archive, Source
from facecore_ext import network

KIND, VERSION = "finder", 1
NETWORKS = ("detector", *views.VIEWS)


@dataclass(frozen=True)
class FinderModel:
    """The networks and the (68, 2) mean face that their answers are relative to. Threads may share it."""

    mean: np.ndarray
    networks: dict[str, network.Weights]

    @classmethod
    def load(cls, source: Source) -> "FinderModel":
        """Read a file that the training recipe wrote, from a path or bytes."""
        archive = Archive(source, KIND, VERSION)
        mean = archive.array("mean", np.float64, (POINT_COUNT, 2))
        archive.require(0.5 < np.ptp(mean) < 5, "its mean face is not in face units")
        networks = {}
        for name in NETWORKS:
            layers = archive.array(f"{name}_layers", np.int32, (None, 7))
            weights = archive.array(f"{name}_weights", np.float32, (None,))
            try:
                networks[name] = network.Weights(layers, weights)
                fits = _gives_what_is_read(name, networks[name])
            except ValueError:
                fits = False
            archive.require(fits, f"its {name} network is malformed")
        return cls(mean, networks)


def _gives_what_is_read(name: str, weights: network.Weights) -> bool:
    if name == "detector":
        side = 8 * views.DETECTOR_STRIDE
        return network.Runner(weights, side, side).outputs[-1].shape == (8, 8, 5)
    view = views.VIEWS[name]
    shapes = [output.shape for output in network.Runner(weights, view.pixels, view.pixels).outputs]
    has_map = view is not views.FACE or shapes[-3:-2] == [(COVER_CELLS // 2, COVER_CELLS // 2, 4)]
    return has_map and shapes[-1] == (1, 1, 3 * len(view.points) + (view is views.FACE))


@cache
def default_model() -> FinderModel:
    return FinderModel.load(MODELS / "finder.npz")


@cache
def shipped_network(file: str, kind: str, version: int, planes: int = 1) -> network.Weights:
    """A network that ships in a file of its own."""
    archive = Archive(MODELS / file, kind, version)
    layers, values = archive.array("layers", np.int32, (None, 7)), archive.array("weights", np.float32, (None,))
    return network.Weights(layers, values, planes)
