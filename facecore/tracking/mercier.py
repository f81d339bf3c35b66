"""The aam method: Mercier et al.'s tracker, on a model that is rebuilt from views that the finder labels."""

from collections.abc import Generator
from typing import NamedTuple

import cv2
import numpy as np

from facecore.aam.building import build
from facecore.aam.model import Model
from facecore.aam.result import Result
from facecore.aam.settings import Fitting, Training
from facecore.aam.shape import ShapeModel, similarity_vectors
from facecore.aam.strategy import RobustTracker
from facecore.aam.texture import leading_mixtures
from facecore.finder import Sighting
from facecore.finder.finder import convincing
from facecore.finder.landmarks import PATCH_SIDE, face_patch
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import INNER, POINT_COUNT
from facecore.geometry.similarity import Similarity, align
from facecore.io.frames import Frame, as_frame
from facecore.tracking.follower import Estimate
from facecore.tracking.lookout import Lookout
from facecore.tracking.profile import Profile, View
from facecore.tracking.template import default_template, with_forehead

TRAINING = Training(
    variance=0.98,
    texture_modes=12,
    partitions=8,
    trials=8,
    trial=Fitting(rule="none", iterations=8, tolerance=0, shape_prior=4).unchecked(),
    noise=(1, 4),
    shake=0.025,
    folds=3,
    evenness=0.4,
    floor=6,
)
FITTING = Fitting(iterations=8, reuse=0.1, least_support=0.4)

_MOST_VIEWS, _GENERIC_MODES = 16, 16
_MOST_OFFERED = 64  # of a profile's views
_UNIT = 38.0  # the model's pixels in a face unit
_GENERIC = 0.5  # how much of a second's usual movement a face is allowed beyond what it has shown
_STEPS_A_FRAME = 3  # of building a model
_SHARE, _MOST_SAVED = 0.15, 6.0  # of the frames on which the finder may run, and the looks that can be saved up
_EXPLAINED = 0.985  # a fit with less support earns a saved look
_HELD = 0.7  # a fit with more keeps a face that the finder does not see
_CLEAR = 0.8  # the finder's visibility at every point of a view
_NOVEL = 0.97  # a view that correlates better with a kept one adds nothing
_ASTRAY = 0.04  # the mean gap, in face units, at which the finder overrules the fit
_SAME_PERSON = 0.8  # different people in the training clips reach this


class _Kept(NamedTuple):
    pixels: np.ndarray
    vertices: np.ndarray
    detail: np.ndarray  # the gradients of its shape-free texture, as a unit vector

    @classmethod
    def of(cls, view: View) -> "_Kept":
        template, vertices = default_template(), with_forehead(view.points)
        mesh, (left, right, up, down) = template.meshes[0], template.pixels[0].neighbours
        texture = np.empty(mesh.pixels, np.float32)
        mesh.warp(view.pixels.astype(np.float32), vertices.astype(np.float32), texture)
        detail = np.concatenate([texture[right] - texture[left], texture[down] - texture[up]])
        detail = np.tanh(detail / (2 * np.abs(detail).mean() + np.float32(1e-3)))
        return cls(view.pixels, vertices, detail / (np.sqrt(np.square(detail).sum()) + np.float32(1e-6)))


def _shape_model(shapes: np.ndarray) -> ShapeModel:
    """The person's own modes, widened by those in which any face moves: a first view shows no blink and no speech."""
    template = default_template()
    aligned = align(shapes, template.shape.mean)
    mean, moves = aligned.mean(0), _GENERIC * template.steadiness[4 : 4 + _GENERIC_MODES, None] ** -0.5
    own = (aligned - mean).reshape(len(shapes), -1) / len(shapes) ** 0.5
    rows, rigid = np.vstack([own, moves * template.shape.modes[:_GENERIC_MODES]]), similarity_vectors(mean)
    rows = _UNIT * (rows - rows @ rigid.T @ rigid)
    modes = leading_mixtures(rows, 0.995, 28) @ rows
    deviations = np.linalg.norm(modes, axis=1)
    return ShapeModel(_UNIT * mean, modes / deviations[:, None], deviations)


class _Coverer:
    """Turns a model's confidence maps into covers."""

    def __init__(self, model: Model) -> None:
        side = 2 * float(np.abs(model.shape.mean).max()) / (COVER_CELLS - 2)
        self._grid = Similarity(side, -side * (COVER_CELLS - 1) * (0.5 + 0.5j))
        columns, rows = self._grid.inverse().apply(model.levels[-1].pixels.at_pixels(model.shape.mean)).round().T
        self._cells = (rows * COVER_CELLS + columns).astype(np.intp)
        self._counts = self._pooled(np.ones(len(self._cells))) + 1e-3

    def _pooled(self, values: np.ndarray) -> np.ndarray:
        return cv2.blur(np.bincount(self._cells, values, COVER_CELLS**2).reshape(COVER_CELLS, -1), (3, 3))

    def __call__(self, result: Result) -> Cover:
        grid, (turn, shift) = 255 * self._pooled(1 - result.confidence) / self._counts, result.place
        return Cover(
            grid.astype(np.uint8), Similarity(turn * self._grid.turn, turn * self._grid.shift + shift).matrix()
        )


class MercierFollower:
    """Points and visibility come from the fit and its residuals alone.

    The finder labels clear views, stands in where there is no model yet or the fit fails, and overrules a fit that
    has gone astray.
    """

    def __init__(self, lookout: Lookout, profile: Profile | None) -> None:
        self._lookout, self._views = lookout, list[_Kept]()
        self._likeness = np.full((_MOST_VIEWS + 1, _MOST_VIEWS + 1), -1, np.float32)
        self._work: Generator[None, None, None] | None = None
        self._tracker: RobustTracker | None = None
        self._coverer: _Coverer
        self._points: np.ndarray
        self._outdated, self._saved = False, _MOST_SAVED
        for view in profile.views[:: len(profile.views) // _MOST_OFFERED + 1] if profile else ():
            self._keep(_Kept.of(view))

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        if self._tracker is not None:
            self._tracker.reset(with_forehead(sighting.points))
        return self._stand_in(frame, sighting)

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        self._build()
        tracker = self._tracker
        if tracker is None:
            seen = self._look(frame)
            return seen and self._stand_in(frame, seen)
        result = tracker.update(frame)
        self._points, self._saved = tracker.points[:POINT_COUNT], min(self._saved + _SHARE, _MOST_SAVED)
        if result.failed or self._saved >= (1 if result.support < _EXPLAINED else _MOST_SAVED):
            self._saved, seen = max(self._saved - 1, 0), self._look(frame)
            if seen is None:
                if result.failed or result.support < _HELD:
                    return None
            elif tracker.failures == 1:  # the rigid model has its chance on the next frame
                return self._stand_in(frame, seen)
            elif result.failed or self._astray(seen):
                return self.start(frame, seen)
            else:
                self._learn(frame, seen)
        visibility = result.visibility[:POINT_COUNT]
        cover = self._coverer(result) if visibility.min() < 0.5 else None
        return Estimate(self._points.copy(), visibility, result.support, cover, True)

    def _stand_in(self, frame: Frame, seen: Sighting) -> Estimate:
        assert seen.visibility is not None
        self._learn(frame, seen)
        self._points, visibility = seen.points.astype(np.float32), seen.visibility.astype(np.float32)
        return Estimate(
            self._points.copy(), visibility, seen.score, seen.cover if visibility.min() < 0.5 else None, False
        )

    def recognises(self, frame: Frame, sighting: Sighting) -> bool:
        return not self._views or self._likenesses(self._view(frame, sighting)).max() > _SAME_PERSON

    def _look(self, frame: Frame) -> Sighting | None:
        place = self._lookout.place(self._points)
        if not 4 < abs(place.turn) < 4 * max(frame.size):
            return None
        seen = self._lookout.look(frame, self._points)
        if convincing(seen, place) and np.abs(seen.points - self._points).mean() < 3 * _ASTRAY * abs(place.turn):
            return seen
        return self._lookout.near(frame, seen.points if convincing(seen, place) else self._points)

    def _astray(self, seen: Sighting) -> bool:
        assert seen.spread is not None
        gaps = np.hypot(*(seen.points - self._points).T) - seen.spread
        return bool(gaps[INNER].mean() > _ASTRAY * abs(self._lookout.place(seen.points).turn))

    def _view(self, frame: Frame, seen: Sighting) -> _Kept:
        patch = face_patch(frame, self._lookout.place(seen.points), np.empty((PATCH_SIDE, PATCH_SIDE), np.float32))
        return _Kept.of(View.of(patch, seen.points))

    def _likenesses(self, view: _Kept) -> np.ndarray:
        return np.array([np.einsum("i,i", view.detail, kept.detail) for kept in self._views], np.float32)

    def _learn(self, frame: Frame, seen: Sighting) -> None:
        assert seen.visibility is not None
        inner = seen.points[INNER]
        if seen.visibility.min() > _CLEAR and inner.min() >= 0 and (inner < frame.size).all():
            self._keep(self._view(frame, seen))

    def _keep(self, view: _Kept) -> None:
        """Add a view that shows something new. When there are too many, the older of the two most alike goes."""
        count, likenesses = len(self._views), self._likenesses(view)
        if count > 2 and likenesses.max() > _NOVEL:
            return
        self._likeness[:count, count] = likenesses
        self._views.append(view)
        spare = int(self._likeness.argmax()) // len(self._likeness) if count == _MOST_VIEWS else None
        if spare is not None:
            del self._views[spare]
            rest = np.delete(np.delete(self._likeness, spare, 0), spare, 1)
            self._likeness[:] = -1
            self._likeness[:-1, :-1] = rest
        self._outdated = True

    def _build(self) -> None:
        if self._work is None and self._outdated and len(self._views) > 2:
            self._work, self._outdated = self._rebuild(list(self._views)), False
        for _ in range(_STEPS_A_FRAME):
            if self._work is not None and next(self._work, "done"):
                self._work = None

    def _rebuild(self, views: list[_Kept]) -> Generator[None, None, None]:
        shapes, frames = np.array([view.vertices for view in views]), (as_frame(view.pixels) for view in views)
        try:
            model = yield from build(frames, shapes, _shape_model(shapes), default_template().triangles, TRAINING)
        except ValueError:  # views with no texture, or shapes with no area: a caller's own finder may give them
            return
        yield
        coverer = _Coverer(model)
        _ = model.nearest
        yield
        self._tracker, self._coverer = RobustTracker(model, with_forehead(self._points), FITTING), coverer
