"""Points, their uncertainty, an occlusion map and a face score from one look at a face."""

import math
from typing import NamedTuple

import numpy as np

from facecore.finder import views
from facecore.finder.model import FinderModel
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import MIRROR
from facecore.geometry.similarity import Similarity, to_complex, to_points
from facecore.io.frames import Frame, Patch
from facecore_ext import image, network

PATCH_SIDE = 112
PATCH_UNIT = 46.0  # pixels in a face unit

_WHOLE_FACE_DOUBT = 1.6  # the face network's variance counts for this much more beside a closer look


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


def face_patch(frame: Frame, place: Similarity, out: np.ndarray) -> Patch:
    """The square around the face at `place`. Its grid moves in whole steps, so a still face keeps its pixels."""
    step = 2 ** (round(8 * math.log2(abs(place.turn) / PATCH_UNIT)) / 8)
    corner = place.shift / step - (len(out) - 1) * (0.5 + 0.5j)
    return frame.patch(step * complex(round(corner.real), round(corner.imag)), step, out)


class _Look:
    """One network and the view that it takes."""

    def __init__(self, model: FinderModel, name: str) -> None:
        self.view = view = views.VIEWS[name]
        self.runner = network.Runner(model.networks[name], view.pixels, view.pixels)
        self.crop, self.head = self.runner.outputs[0][..., 0], self.runner.outputs[-1][0, 0]
        count, rest = len(view.points), to_complex(model.mean[view.points])
        self.rest = (rest - rest.mean()) / views.OFFSET_UNIT
        self.offsets, self.spreads = self.head[: 2 * count].view(np.complex64), self.head[2 * count : 3 * count]

    def __call__(self, patch: Patch, turn: complex, centre: complex, mirrored: bool = False) -> np.ndarray:
        """The view's points in the frame, as complex numbers."""
        pixel = turn * self.view.side / self.view.pixels / patch.step
        across, down = -pixel if mirrored else pixel, 1j * pixel
        corner = (centre - patch.origin) / patch.step - (across + down) * (self.view.pixels - 1) / 2
        image.crop(patch.pixels, corner, across, down, self.crop, views.CONTRAST_FLOOR)
        self.runner.run()
        local, turn = self.rest + self.offsets, turn * views.OFFSET_UNIT
        return centre + (local.conj() * -turn if mirrored else local * turn)


class Landmarker:
    """Owns the scratch memory of the landmark networks, so one thread uses it at a time."""

    def __init__(self, model: FinderModel) -> None:
        self._face, eye, mouth = (_Look(model, name) for name in ("face", "eye", "mouth"))
        self._parts = [(eye, views.EYE.points, False), (eye, MIRROR[views.EYE.points], True)]
        self._parts.append((mouth, views.MOUTH.points, False))
        self.mean, mean = model.mean, to_complex(model.mean)
        self.placer = np.stack([mean.conj() / np.vdot(mean, mean), np.full(len(mean), 1 / len(mean))])
        self._centres = np.array([np.isin(range(len(mean)), points) / len(points) for _, points, _ in self._parts], complex)

    def place(self, points: np.ndarray) -> Similarity:
        """The similarity that carries the mean face onto (68, 2) points."""
        return Similarity(*(self.placer @ to_complex(points)).tolist())

    @staticmethod
    def grid(place: Similarity) -> Similarity:
        """From the cells of an occlusion map to the frame, for a face at `place`."""
        cell = place.turn * views.FACE.side / COVER_CELLS
        return Similarity(cell, place.shift - cell * (COVER_CELLS - 1) * (0.5 + 0.5j))

    def glance(self, patch: Patch, place: Similarity) -> Sighting:
        """Run the whole-face network on the face near `place`."""
        points = self._face(patch, *place)
        halves = self._face.runner.outputs[-3].reshape(COVER_CELLS // 2, COVER_CELLS // 2, 2, 2)
        logits = halves.transpose(0, 2, 1, 3).reshape(COVER_CELLS, COVER_CELLS)
        cover = Cover((np.tanh(logits * 0.5) * 127.5 + 127.5).astype(np.uint8), self.grid(place).matrix())
        spread = np.exp(self._face.spreads) * (views.SPREAD_UNIT * abs(place.turn))
        return Sighting(to_points(points), 0.5 + 0.5 * math.tanh(0.5 * self._face.head[-1]), None, spread, cover)

    def sharpen(self, patch: Patch, sighting: Sighting, parts: tuple[bool, ...] = (True, True, True)) -> Sighting:
        """Refine a glance with a closer look at those wanted of the right eye, the left eye and the mouth."""
        assert sighting.spread is not None
        points, turn = to_complex(sighting.points), self.place(sighting.points).turn
        weights = 1 / (_WHOLE_FACE_DOUBT * sighting.spread**2)
        total, spread = weights * points, sighting.spread.copy()
        for wanted, (look, chosen, mirrored), centre in zip(parts, self._parts, (self._centres @ points).tolist()):
            if wanted:
                seen = look(patch, turn, centre, mirrored)
                spread[chosen] = own = np.exp(look.spreads) * (views.SPREAD_UNIT * abs(turn))
                weight = own**-2
                total[chosen] += weight * seen
                weights[chosen] += weight
        return sighting._replace(points=to_points(total / weights), spread=np.minimum(spread, sighting.spread))
