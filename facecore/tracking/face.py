"""One face in one frame, as `Tracker.update` gives it."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from facecore.geometry.cover import Cover

if TYPE_CHECKING:
    from collections.abc import Callable

    from facecore.analysis import Analysis, Measure, Pose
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
        analyse: "Callable[[Face], Analysis]",
    ) -> None:
        self.id, self.state, self.confidence = id, state, confidence
        self.points, self.visibility = points, visibility
        self.cover, self.size = cover, size
        self._analyse = analyse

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
    def analysis(self) -> "Analysis":
        """The 3D head fitted to the points."""
        return self._analyse(self)

    @property
    def pose(self) -> "Pose":
        return self.analysis.pose

    @property
    def measures(self) -> "dict[str, Measure]":
        return self.analysis.measures

    @property
    def blendshapes(self) -> "dict[str, float]":
        return self.analysis.blendshapes
