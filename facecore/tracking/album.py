"""Gather a profile while tracking."""

from collections.abc import Callable

import numpy as np

from facecore.finder.landmarks import PATCH_SIDE, face_patch
from facecore.geometry.scheme import POINT_COUNT
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame
from facecore.tracking.follower import Estimate
from facecore.tracking.profile import Profile, View

MOST_VIEWS = 24
_LEAST_GAP = 0.012  # between two views' shapes: RMS, in face units


class Album:
    """The clear views of one face whose shapes differ most. It starts from a profile's, and keeps its corrections."""

    def __init__(self, place: Callable[[np.ndarray], Similarity], given: Profile | None) -> None:
        self.views: list[View] = []
        self._corrected = [view for view in given.views if view.corrected is not None] if given else []
        self._shapes = np.zeros((MOST_VIEWS, 2 * POINT_COUNT), np.float32)
        self._gaps = np.full((MOST_VIEWS, MOST_VIEWS), np.inf, np.float32)
        self._least, self._spare = POINT_COUNT * _LEAST_GAP**2, 0
        for view in given.views if given else ():
            if view.corrected is None and (slot := self._slot(view.points.astype(np.float32), place(view.points))) >= 0:
                self.views[slot : slot + 1] = [view]

    def _slot(self, points: np.ndarray, place: Similarity) -> int:
        """Make room for a shape that is further from every other than the closest two are. -1 if it is not."""
        shape, count = ((points.view(np.complex64)[:, 0] - place.shift) / place.turn).view(np.float32), len(self.views)
        away = self._shapes[:count] - shape
        gaps = np.einsum("ij,ij->i", away, away)
        if count and gaps[gaps.argmin()] <= self._least:
            return -1
        slot = count if count < MOST_VIEWS else self._spare
        self._shapes[slot] = shape
        self._gaps[slot, :count] = self._gaps[:count, slot] = gaps
        self._gaps[slot, slot] = np.inf
        if count + 1 >= MOST_VIEWS:
            self._least, self._spare = float(self._gaps.min()), int(self._gaps.argmin()) // MOST_VIEWS
        return slot

    def offer(self, frame: Frame, estimate: Estimate, place: Similarity) -> None:
        """Keep this clear view, if it is good and adds variety."""
        if estimate.confidence > 0.7 and (slot := self._slot(estimate.points, place)) >= 0:
            patch = face_patch(frame, place, np.empty((PATCH_SIDE, PATCH_SIDE), np.float32))
            self.views[slot : slot + 1] = [View.of(patch, estimate.points)]

    def profile(self) -> Profile:
        if not self.views and not self._corrected:
            raise ValueError("no clear view of a face has been seen")
        return Profile((*self.views, *self._corrected))
