"""One face in one frame, as `Tracker.update` gives it."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from facecore.geometry.cover import Cover
from facecore.tracking.head import Head

if TYPE_CHECKING:
    from facecore.analysis import Analysis, Fit, Measure, Pose
    from facecore.contour import Spline

State = Literal["tracked", "occluded", "coasting"]


def state_of(visibility: np.ndarray) -> State:
    """Of a face that is seen."""
    return "occluded" if visibility[visibility.argmin()] < 0.5 else "tracked"


class Face:
    """It owns its arrays, so it stays valid after later frames. Left and right are the subject's."""

    def __init__(
        self,
        id: int,
        state: State,
        confidence: float,
        points: np.ndarray,
        visibility: np.ndarray,
        cover: Cover | None,
        size: tuple[int, int],
        head: Head,
        portrait: bytes | None = None,
    ) -> None:
        self.id, self.state, self.confidence = id, state, confidence
        self.points, self.visibility = points, visibility
        self.cover, self.size = cover, size
        self._head, self.portrait = head, portrait

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no picture of the person, only what is read from it."""
        return {**vars(self), "cues": self.cues, "portrait": None}

    def __repr__(self) -> str:
        return f"Face(id={self.id}, state={self.state!r}, confidence={self.confidence:.2f})"

    def occlusion_mask(self) -> np.ndarray:
        """(height, width) bools, True where something hides the face."""
        return np.zeros(self.size[::-1], bool) if self.cover is None else self.cover.mask(self.points, self.size)

    @cached_property
    def contours(self) -> "dict[str, Spline]":
        """Six B-splines by name: the brows, the eyes, the nose and the mouth."""
        from facecore.contour import contours_of

        return contours_of(self.points)

    @cached_property
    def cues(self) -> np.ndarray:
        """What the picture says of each blendshape, as a logit, or NaN where it says nothing."""
        return self._head.read(self.portrait)

    @cached_property
    def _fit(self) -> "Fit":
        return self._head.fit(self.points, self.visibility, self.size)

    @cached_property
    def analysis(self) -> "Analysis":
        """The 3D head fitted to the points, with the blendshapes."""
        return self._head.express(self._fit, self.cues)

    @property
    def pose(self) -> "Pose":
        return self._fit.pose

    @property
    def measures(self) -> "dict[str, Measure]":
        return self._fit.measures

    @property
    def blendshapes(self) -> "dict[str, float]":
        return self.analysis.blendshapes
