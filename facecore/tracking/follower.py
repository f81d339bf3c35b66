"""What `Tracker` asks of a method that follows one face."""

from typing import NamedTuple, Protocol

import numpy as np

from facecore.finder import Sighting
from facecore.geometry.cover import Cover
from facecore.io.frames import Frame


class Estimate(NamedTuple):
    """One face in one frame. It owns its arrays."""

    points: np.ndarray  # (68, 2) float32
    visibility: np.ndarray  # (68,) float32
    confidence: float
    cover: Cover | None  # None when nothing is hidden
    fitted: bool  # the method's own fit gave the points, with or without the finder's second opinion
    portrait: bytes | None = None  # the `views.PORTRAIT`, from a method that has its pixels at hand


class Follower(Protocol):
    """Follows one face. It is made from a `Lookout`, through which it asks the finder, and a `Profile` or None."""

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        """Take up the face where the finder saw it: first of all, and again after `follow` gave None."""

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        """The face `dt` > 0 seconds after the last estimate, or None if it cannot be seen."""

    def recognises(self, frame: Frame, sighting: Sighting) -> bool:
        """Whether a face found after a loss looks like the one that was followed."""
