"""The paper's strategy for following an object through a video."""

from typing import Any

import numpy as np

from facecore.aam.fitter import Fitter
from facecore.aam.model import Model
from facecore.aam.region import checked_points
from facecore.aam.result import Result
from facecore.aam.settings import Fitting, Warp
from facecore.io.frames import as_frame


class RobustTracker:
    """Starts each frame from the last fit that did not fail. After a failure, a rigid model finds the way first.

    `restart` is that model's warp, or its whole `Fitting`. With None, tracking is naive: each frame starts from
    the one before, whatever became of it. `points` and `texture` are where the next frame starts.
    """

    def __init__(
        self,
        model: Model,
        start: Any,
        settings: Fitting | None = None,
        restart: Warp | Fitting | None = "similarity",
        *,
        pixel_format: str = "bgr",
    ) -> None:
        self._fitter = Fitter(model, settings, pixel_format=pixel_format)
        rigid = self._fitter.settings.rigid(restart) if isinstance(restart, str) else restart
        self._rigid = None if rigid is None else Fitter(model, rigid)
        self.reset(start)

    def reset(self, points: Any) -> None:
        """Start the next frame from these points and the mean texture."""
        self.points = checked_points(points, len(self._fitter.model.shape.mean), "start")
        self.texture: np.ndarray | None = None
        self.failures = 0  # in a row, up to the last frame

    def update(self, image: Any) -> Result:
        """Fit the next frame. If the result has `failed`, `points` still holds the last good shape."""
        frame, start, texture = as_frame(image, self._fitter.pixel_format), self.points, self.texture
        if self.failures and self._rigid is not None:
            rigid = self._rigid.fit(frame, start, texture)
            if not rigid.failed:
                start, texture = rigid.points, rigid.texture
        result = self._fitter.fit(frame, start, texture)
        self.failures = self.failures + 1 if result.failed else 0
        if not result.failed or self._rigid is None:
            self.points, self.texture = result.points.copy(), result.texture.copy()
        return result
