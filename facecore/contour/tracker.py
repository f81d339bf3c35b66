"""The contour tracker: prediction, the search along normals, and the Kalman filters that join them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import facecore_ext
from facecore.contour.features import as_points, contours_of
from facecore.contour.model import ContourModel, default_model
from facecore.contour.predictor import moving_shapes, steps_in
from facecore.contour.probes import SPACING, probes, seen_by_probes
from facecore.contour.stages import Stages
from facecore.geometry.bspline import Spline
from facecore.geometry.cover import Cover
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.frames import Frame, Patch, as_frame

_SIDE = 80  # of the patch: two eye spans
_CENTRE = 0.08j  # of the contours, in the upright face
_DRIFT = 0.03  # how far the tracker may have strayed, in eye spans, when its quality is 1
# The `Tuning` struct in observation.pxi explains these.
_TUNING = {"spacing": SPACING, "gate": 3.0, "outlier": 2.0, "trust": 0.5, "coarse_passes": 4, "fine_passes": 2}


class Estimate(NamedTuple):
    points: np.ndarray  # (68, 2) float32
    quality: float  # 0..1: the share of the visible probes that found what they looked for, where the fit put it

    @property
    def contours(self) -> dict[str, Spline]:
        return contours_of(self.points)


class ContourTracker:
    """Follows one face from given points. Frames are `Frame`s, or BGR or grey arrays. One thread uses it at a time."""

    def __init__(self, model: ContourModel | None = None, stages: Stages | None = None) -> None:
        model, stages = model or default_model(), stages or Stages()
        self._shapes = moving_shapes(model, stages, searched=stages.search == "profile")
        maps = []
        for curve, modes, template in zip(probes().curves, model.space.modes, model.space.templates, strict=True):
            places = curve @ np.concatenate([modes, template[None]])[:, None]
            maps.append(places.swapaxes(2, 3).reshape(len(places), 4, -1))
        tuning = _TUNING | {"by_profile": stages.search == "profile"}
        tuning |= {} if stages.gating else {"gate": 1e6, "outlier": 1e6}
        tuning |= {} if stages.search else {"fine_passes": 0}
        self._observer = facecore_ext.contour.Observer(self._shapes, maps, probes().along, tuning)
        self._fine, self._coarse = (np.empty((side, side), np.float32) for side in (_SIDE, _SIDE // 2))
        self._last: Estimate | None = None

    def start(self, frame: Any, points: ArrayLike, visibility: ArrayLike | None = None) -> Estimate:
        """Begin a new face, at rest at (68, 2) `points`. Points with a `visibility` of 0 are not learned from."""
        return self._place(as_frame(frame), as_points(points).copy(), visibility, fresh=True)

    def step(self, frame: Any, dt: float, cover: Cover | None = None) -> Estimate:
        """Follow the face into a frame `dt` seconds on. Nothing is searched for where `cover` says it is hidden."""
        self._latest()
        frame, points = as_frame(frame), np.empty((POINT_COUNT, 2), np.float32)
        self._shapes.predict(steps_in(dt), frame.pixels, None)
        seen = None if cover is None else 1 - cover.at(self._observer.places())
        fine, coarse = self._patches(frame)
        self._last = Estimate(points, self._observer.update(fine, coarse, frame.pixels, seen, points))
        return self._last

    def correct(
        self, frame: Any, points: ArrayLike, spread: ArrayLike = 0.0, visibility: ArrayLike | None = None
    ) -> Estimate:
        """Weigh in points from elsewhere for the frame just stepped into, and learn the face's look anew.

        `spread` is their standard deviation in pixels, for all points or for each. At 0 they are taken as they are.
        """
        last, spread = self._latest(), np.asarray(spread, np.float32).reshape(-1, 1)
        if len(spread) not in (1, POINT_COUNT) or not (spread >= 0).all():
            raise ValueError(f"a spread is 0 or more pixels, given once or for each of the {POINT_COUNT} points")
        doubt = (_DRIFT * abs(self._shapes.turn) / max(last.quality, 0.1) ** 2) ** 2
        points = as_points(points)
        points = points + (last.points - points) * (1 - doubt / (doubt + spread * spread))
        return self._place(as_frame(frame), points, visibility, fresh=False)

    def _latest(self) -> Estimate:
        if self._last is None:
            raise ValueError("the tracker has no face: call `start` first")
        return self._last

    def _place(self, frame: Frame, points: np.ndarray, visibility: ArrayLike | None, *, fresh: bool) -> Estimate:
        seen = seen_by_probes(visibility)
        self._shapes.place(points, frame.pixels, fresh, False)
        self._observer.learn(*self._patches(frame), seen)
        self._last = Estimate(points, 1.0)
        return self._last

    def _patches(self, frame: Frame) -> tuple[Patch, Patch]:
        turn = self._shapes.turn
        step = abs(turn) * SPACING
        fine = frame.patch(self._shapes.shift + turn * _CENTRE - step * (_SIDE - 1) * (0.5 + 0.5j), step, self._fine)
        return fine, fine.halved(self._coarse)
