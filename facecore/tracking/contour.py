"""The contour method: Su et al.'s tracker, corrected by the finder now and then."""

from collections import deque

import numpy as np

from facecore.contour import ContourModel, ContourTracker, Stages
from facecore.finder import Sighting
from facecore.finder.finder import convincing
from facecore.geometry.cover import Cover
from facecore.geometry.scheme import INNER, POINT_COUNT
from facecore.io.frames import Frame, Patch
from facecore.tracking.follower import Estimate
from facecore.tracking.lookout import Lookout
from facecore.tracking.profile import Profile
from facecore_ext import image

_SHARE = 0.08  # of the frames, on which the finder may run unless the face is slipping away
_MOST_SAVED = 4.0  # looks that calm stretches may save up for lively ones
_LONGEST_WAIT = 16  # frames between looks
_DOUBTFUL = 0.8  # a quality that earns a saved look
_SLIPPING = 0.35  # and one that gets a look in any case
_SUDDEN = 0.3  # a fall of quality in one frame that may be a cut to someone else
_FRESH = 0.9  # the quality that is usual just after a look
_HELD = 0.6  # a quality that keeps a face which the finder does not see
_ASTRAY = 0.12  # how far off, in face units, a look's start was too poor to trust it
_PORTRAITS, _PORTRAIT_GAP, _PORTRAIT_SIDE, _PORTRAIT_UNITS = 8, 1.0, 32, 1.3
_SAME_PERSON = 0.8  # different people in the training clips reach 0.75


def _clear(sighting: Sighting) -> bool:
    return sighting.visibility is None or sighting.visibility[INNER].min() >= 0.5


class ContourFollower:
    """Visibility and the occlusion map come from the finder's last look. A profile only helps to know a face."""

    def __init__(
        self,
        lookout: Lookout,
        profile: Profile | None,
        model: ContourModel | None = None,
        stages: Stages | None = None,
    ) -> None:
        self._lookout, self._tracker = lookout, ContourTracker(model, stages)
        self._saved, self._waited, self._since_portrait, self._score = 0.0, 0, np.inf, 0.0
        self._quality = 1.0
        self._visibility = np.ones(POINT_COUNT, np.float32)
        self._cover: Cover | None = None
        self._portraits: deque[np.ndarray] = deque(maxlen=_PORTRAITS)
        self._latest: list[np.ndarray] = []
        views = profile.views if profile else ()
        self._enrolled = [self._portrait(Patch(view.pixels.astype(np.float32), 0j, 1.0), view.points) for view in views]

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        self._take(frame, sighting)
        points = self._tracker.start(frame, sighting.points, self._visibility).points
        return Estimate(points.copy(), self._visibility.copy(), sighting.score, self._cover, False)

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        points, quality = self._tracker.step(frame, dt, self._cover)
        self._saved, self._waited = min(self._saved + _SHARE, _MOST_SAVED), self._waited + 1
        self._since_portrait += dt
        sudden, self._quality = self._quality - quality > _SUDDEN, quality
        wanted = quality < _DOUBTFUL or self._cover is not None or self._saved >= _MOST_SAVED
        urgent = sudden or quality < _SLIPPING or self._waited >= _LONGEST_WAIT
        if urgent or (wanted and self._saved >= 1 and self._waited > 2):
            self._saved, self._waited = max(self._saved - 1, 0), 0
            place = self._lookout.place(points)
            if not 4 < abs(place.turn) < 4 * max(frame.size):
                return None
            seen = self._lookout.look(frame, points)
            astray = np.abs(seen.points - points)[INNER].mean() > _ASTRAY * abs(place.turn)
            held = convincing(seen, place) and not astray
            found = seen if held else self._lookout.near(frame, seen.points if convincing(seen, place) else points)
            if found is None:
                if quality < _HELD:
                    return None
            elif sudden and self._portraits and _clear(found) and not self.recognises(frame, found):
                return None
            elif held:
                self._take(frame, seen)
                assert seen.spread is not None
                points = self._tracker.correct(frame, seen.points, seen.spread, self._visibility).points
            else:
                return self.start(frame, found)
        return Estimate(points.copy(), self._visibility.copy(), self._score * quality**0.5, self._cover, True)

    def recognises(self, frame: Frame, sighting: Sighting) -> bool:
        portrait = self._portrait_in(frame, sighting.points)
        return any(portrait @ known > _SAME_PERSON for known in (*self._latest, *self._portraits, *self._enrolled))

    def _take(self, frame: Frame, sighting: Sighting) -> None:
        assert sighting.visibility is not None
        self._score, self._visibility = sighting.score, sighting.visibility.astype(np.float32)
        self._cover = sighting.cover if self._visibility.min() < 0.5 else None
        self._quality = max(self._quality, _FRESH)
        if _clear(sighting):
            self._latest = [self._portrait_in(frame, sighting.points)]
            if self._since_portrait >= _PORTRAIT_GAP:
                self._portraits += self._latest
                self._since_portrait = 0.0

    def _portrait_in(self, frame: Frame, points: np.ndarray) -> np.ndarray:
        place, side = self._lookout.place(points), _PORTRAIT_SIDE * 3 // 2
        step = abs(place.turn) * _PORTRAIT_UNITS / _PORTRAIT_SIDE
        corner = place.shift - step * (side - 1) * (0.5 + 0.5j)
        return self._portrait(frame.patch(corner, step, np.empty((side, side), np.float32)), points)

    def _portrait(self, patch: Patch, points: np.ndarray) -> np.ndarray:
        """The upright face's grey gradients as a unit vector, damped so that no one edge decides a comparison."""
        place, crop = self._lookout.place(points), np.empty((_PORTRAIT_SIDE, _PORTRAIT_SIDE), np.float32)
        across = place.turn * _PORTRAIT_UNITS / _PORTRAIT_SIDE / patch.step
        corner = (place.shift - patch.origin) / patch.step - across * (_PORTRAIT_SIDE - 1) * (0.5 + 0.5j)
        image.crop(patch.pixels, corner, across, 1j * across, crop, 1.0)
        detail = np.tanh(3 * np.concatenate([(crop[2:] - crop[:-2]).ravel(), (crop[:, 2:] - crop[:, :-2]).ravel()]))
        return detail / (np.linalg.norm(detail) + 1e-6)
