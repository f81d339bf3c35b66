"""What a fit found."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from facecore.aam.model import Model
from facecore.geometry.similarity import Similarity

Stop = Literal["converged", "iterations", "diverged", "singular", "hidden"]


@dataclass(frozen=True, eq=False)
class Result:
    """It owns its arrays. The residual and the confidence are the finest level's, as its last iteration saw them.

    They are all 0 if the fit failed before that level.
    """

    stop: Stop
    iterations: int  # over all levels
    support: float  # the mean confidence
    points: np.ndarray = field(repr=False)  # (V, 2) float32, always finite
    place: Similarity = field(repr=False)  # carries the model's mean shape onto the points
    shape: np.ndarray = field(repr=False)  # coefficients, in standard deviations; none for a rigid warp
    texture: np.ndarray = field(repr=False)  # likewise, light modes first
    residual: np.ndarray = field(repr=False)  # (N,) image less model, in grey levels
    confidence: np.ndarray = field(repr=False)  # (N,) in 0..1; 0 outside the image
    path: np.ndarray | None = field(repr=False)  # if asked for: the start and the points after each iteration
    model: Model = field(repr=False)

    @property
    def failed(self) -> bool:
        """Whether the points should not be used."""
        return self.stop not in ("converged", "iterations")

    @property
    def error(self) -> float:
        """The root mean square residual of the trusted pixels, or infinity if there are none."""
        total = float(self.confidence.sum())
        return (float((self.confidence * np.square(self.residual)).sum()) / total) ** 0.5 if total else np.inf

    @property
    def visibility(self) -> np.ndarray:
        """(V,) the mean confidence around each point. Under 0.5 means hidden."""
        return self.confidence[self.model.nearest].mean(1)

    def confidence_map(self) -> np.ndarray:
        """The confidence as an image of the mean shape, NaN outside it."""
        return self.model.levels[-1].pixels.picture(self.confidence)
