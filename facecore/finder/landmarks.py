"""Points, their uncertainty, an occlusion map and a face score from one look at a face."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facecore.finder import views
from facecore.finder.model import FinderModel
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import MIRROR, POINT_COUNT, REGIONS
from facecore.geometry.similarity import Similarity, to_complex
from facecore.io.frames import Frame, Patch
from facecore_ext import network

PATCH_SIDE = 112
PATCH_UNIT = 46.0  # pixels in a face unit
# The closer looks: each one's network, whether it is shown the mirrored face, and the points that it gives.
CLOSER = (("eye", False), ("eye", True), ("mouth", False), ("jaw", False), ("jaw", True))
PARTS = [
    (MIRROR if mirrored else views.FACE.points)[views.VIEWS[name].points].astype(np.int32) for name, mirrored in CLOSER
]

_LIDS = ((37, 41), (38, 40), (43, 47), (44, 46))
_SHUT, _HALF_OPEN = 0.035, 0.056  # gaps between the lids as the networks give them, in face units
_PINCH = 0.024  # how much of the first gap is taken away
_EVERY_POINT = views.FACE.points.astype(np.int32)
_TIED_EYES = 5  # the face network has seen few winks, so its eyes count as this much less sure
# Beside a closer look, the face network's variance is multiplied by this.
_WHOLE_FACE_DOUBT = {"eye": 1.6, "mouth": 1.6, "jaw": 0.7}


class Sighting(NamedTuple):
    """A face that a finder saw. A finder of your own need only give `points` and `score`."""

    points: np.ndarray  # (68, 2) in frame pixels
    score: float  # 0..1, how surely this is a face
    visibility: np.ndarray | None = None  # (68,)
    spread: np.ndarray | None = None  # (68,) each point's expected error in pixels
    cover: Cover | None = None

    def with_visibility(self) -> "Sighting":
        """The sighting with each point's visibility read from its occlusion map."""
        return self if self.cover is None else self._replace(visibility=1 - self.cover.at(self.points))


def patch_grid(place: Similarity) -> tuple[complex, float]:
    """The origin and step of the patch around a face. It moves in whole steps, so a still face keeps its pixels."""
    step = 2 ** (round(8 * math.log2(abs(place.turn) / PATCH_UNIT)) / 8)
    corner = place.shift / step - (PATCH_SIDE - 1) * (0.5 + 0.5j)
    return step * complex(round(corner.real), round(corner.imag)), step


def face_patch(frame: Frame, place: Similarity, out: np.ndarray) -> Patch:
    """Sample the patch around the face at `place` into `out`, which is PATCH_SIDE square."""
    return frame.patch(*patch_grid(place), out)


def _locator(model: FinderModel, name: str) -> network.Locator:
    view = views.VIEWS[name]
    runner, rest = network.Runner(model.networks[name], view.pixels, view.pixels), model.mean[view.points]
    return network.Locator(
        runner, rest - rest.mean(0), view.side, views.OFFSET_UNIT, views.SPREAD_UNIT, views.CONTRAST_FLOOR
    )


def _shut_eyes(points: np.ndarray, turn: complex) -> None:
    """Bring together lids that are nearly closed. The training labels leave a shut eye a third open."""
    for upper, lower in _LIDS:
        gap = (complex(points[lower] - points[upper]) / turn).imag
        if gap < _HALF_OPEN:
            pinch = min(_PINCH * (_HALF_OPEN - gap) / (_HALF_OPEN - _SHUT), gap - 0.003) * 1j * turn
            points[upper] += 0.75 * pinch
            points[lower] -= 0.25 * pinch


class Landmarker:
    """Owns the scratch memory of the landmark networks, so one thread uses it at a time."""

    def __init__(self, model: FinderModel) -> None:
        locators = {name: _locator(model, name) for name in views.VIEWS}
        self._face = locators["face"]
        self._parts = [
            (locators[name], points, mirrored, _WHOLE_FACE_DOUBT[name])
            for (name, mirrored), points in zip(CLOSER, PARTS, strict=True)
        ]
        outputs = self._face.runner.outputs
        self._head, self._map = outputs[-1][0, 0], len(outputs) - 3
        self.mean, mean = model.mean, to_complex(model.mean)
        self.placer = np.stack([mean.conj() / np.vdot(mean, mean), np.full(len(mean), 1 / len(mean))])

    def place(self, points: np.ndarray) -> Similarity:
        """The similarity that carries the mean face onto (68, 2) points."""
        return Similarity(*(self.placer @ to_complex(points)).tolist())

    @staticmethod
    def grid(place: Similarity) -> Similarity:
        """From the cells of an occlusion map to the frame, for a face at `place`."""
        return views.FACE.grid(place, COVER_CELLS)

    def glance(self, patch: Patch, place: Similarity) -> Sighting:
        """Run the whole-face network on the face near `place`."""
        points, spread = np.empty((POINT_COUNT, 2)), np.empty(POINT_COUNT, np.float32)
        points.view(complex).fill(place.shift)
        self._face.locate(*patch, place.turn, _EVERY_POINT, False, 0, points, spread)
        cover = Cover(self._face.runner.chances(self._map), self.grid(place).matrix())
        return Sighting(points, 0.5 + 0.5 * math.tanh(0.5 * self._head[-1]), None, spread, cover)

    def sharpen(self, patch: Patch, sighting: Sighting, parts: Sequence[bool] = (True,) * len(PARTS)) -> Sighting:
        """Refine a glance with a closer look at those of `PARTS` that are wanted."""
        assert sighting.spread is not None
        points, spread, turn = sighting.points.copy(), sighting.spread.copy(), self.place(sighting.points).turn
        spread[REGIONS["right_eye"]] *= _TIED_EYES if parts[0] else 1
        spread[REGIONS["left_eye"]] *= _TIED_EYES if parts[1] else 1
        for wanted, (locator, chosen, mirrored, doubt) in zip(parts, self._parts, strict=True):
            if wanted:
                locator.locate(*patch, turn, chosen, mirrored, doubt, points, spread)
        _shut_eyes(points.view(complex)[:, 0], turn)
        return Sighting(points, sighting.score, None, spread, sighting.cover)
