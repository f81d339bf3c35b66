"""Analyse one tracked person's faces, when that is asked for."""

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from facecore.analysis import Analyser, Analysis, Camera, Fit
    from facecore.analysis.expression import ExpressionReader


class Head:
    """Any thread may use it. A `Face` holds this, and nothing else of the tracker."""

    def __init__(self, camera: "Camera | None") -> None:
        self._camera, self._lock = camera, threading.Lock()

    def __reduce__(self) -> tuple[type, tuple["Camera | None"]]:
        """A copy starts afresh."""
        return Head, (self._camera,)

    @cached_property
    def _analyser(self) -> "Analyser":
        from facecore.analysis import Analyser

        return Analyser()

    @cached_property
    def _reader(self) -> "ExpressionReader":
        from facecore.analysis.expression import ExpressionReader

        return ExpressionReader()

    def fit(self, points: np.ndarray, visibility: np.ndarray, size: tuple[int, int]) -> "Fit":
        from facecore.analysis import Camera

        with self._lock:
            return self._analyser.fit(points, visibility, self._camera or Camera.from_size(size))

    def read(self, portrait: bytes | None) -> np.ndarray:
        with self._lock:
            return self._reader(portrait)

    def express(self, fit: "Fit", cues: np.ndarray) -> "Analysis":
        with self._lock:
            return self._analyser.express(fit, cues)
