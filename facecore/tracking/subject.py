"""One person's track: their follower, and what to report while it sees them and while it does not."""

import numpy as np

from facecore.finder import Box
from facecore.geometry.similarity import Similarity
from facecore.tracking.album import Album
from facecore.tracking.face import Face, state_of
from facecore.tracking.follower import Estimate, Follower
from facecore.tracking.head import Head
from facecore.tracking.profile import Corrections
from facecore.tracking.sight import Sight

LONGEST_COAST = 0.5  # seconds
_GLIDE = 0.08  # seconds over which a coasting face comes to rest


class Subject:
    def __init__(
        self, follower: Follower, sight: Sight, corrections: Corrections | None, head: Head, album: Album
    ) -> None:
        self.id, self.follower, self.album = -1, follower, album
        self.sight, self.corrections, self.head = sight, corrections, head
        self.estimate: Estimate
        self.place = Similarity(0j, 0j)
        self.seen, self.unseen_for = False, 0.0
        self._velocity = 0j

    def take(self, estimate: Estimate | None, size: tuple[int, int], dt: float) -> bool:
        """Take the follower's answer for this frame, unless it is no face that a camera could show."""
        was_seen, self.seen = self.seen, False
        if estimate is not None:
            place, yaw = self.sight.locate(estimate.points)
            if self.sight.plausible(place, yaw, size, estimate.confidence):
                self.sight.dim(estimate.visibility, estimate.points, place, yaw, size)
                self._velocity = (place.shift - self.place.shift) / dt if was_seen else 0j
                self.estimate, self.place, self.seen, self.unseen_for = estimate, place, True, 0.0
        return self.seen

    def lies_in(self, box: Box) -> bool:
        return 0 <= self.place.shift.real - box[0] <= box[2] and 0 <= self.place.shift.imag - box[1] <= box[3]

    def report(self, size: tuple[int, int]) -> Face:
        points, visibility, confidence, cover, _, portrait = self.estimate
        points = points.copy() if self.corrections is None else self.corrections(points)
        if self.seen:
            return Face(self.id, state_of(visibility), confidence, points, visibility, cover, size, self.head, portrait)
        glide = self._velocity * _GLIDE * self.unseen_for / (self.unseen_for + _GLIDE)
        points += np.array([glide.real, glide.imag], np.float32)
        confidence *= 0.3 * (1 - self.unseen_for / LONGEST_COAST)
        return Face(self.id, "coasting", confidence, points, np.zeros_like(visibility), None, size, self.head)
