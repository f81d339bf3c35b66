"""Analyse one person's points, frame by frame or over a whole clip."""

import numpy as np

from facecore.analysis.camera import Camera
from facecore.analysis.expression import NO_CUES
from facecore.analysis.head import shipped_model
from facecore.analysis.results import Analysis, Fit, TrackAnalysis
from facecore.geometry.scheme import POINT_COUNT
from facecore_ext import pose


def _checked(camera: Camera) -> tuple[float, float, float, float]:
    Camera.check(camera)
    return camera


class Analyser:
    """Follows one person: learns their head's shape, neutral face and ranges from the visible points it is given.

    Nothing is smoothed over time, so results have no lag and frames may be skipped.
    """

    def __init__(self, model: pose.Model | None = None) -> None:
        model = model or shipped_model()
        self._fitter, self._size = pose.Fitter(model), model.size

    @property
    def shape(self) -> np.ndarray:
        """The (68, 3) head learnt so far, without expression."""
        return self._fitter.lasting_shape

    def analyse(
        self, points: np.ndarray, visibility: np.ndarray, camera: Camera, cues: np.ndarray = NO_CUES
    ) -> Analysis:
        """Analyse (68, 2) pixel positions with their (68,) visibility, and the `cues` of a `Face` if there are any."""
        return self.express(self.fit(points, visibility, camera), cues)

    def fit(self, points: np.ndarray, visibility: np.ndarray, camera: Camera) -> Fit:
        """The first half of `analyse`: pose and measures."""
        points, visibility = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(visibility, np.float32)
        row = np.empty(self._size, np.float32)
        if not self._fitter.fit(points, visibility, _checked(camera), row, True):
            raise ValueError("no head fits these points: they must be finite and spread like a face")
        return Fit(row)

    def express(self, fit: Fit, cues: np.ndarray) -> Analysis:
        """The second half: blendshapes."""
        row = fit.row.copy()
        self._fitter.observe(row, np.ascontiguousarray(cues, np.float32))
        self._fitter.rescale(row)
        return Analysis(row)


def analyse_track(
    points: np.ndarray,
    visibility: np.ndarray,
    size: tuple[int, int],
    camera: Camera | None = None,
    cues: np.ndarray = NO_CUES,
) -> TrackAnalysis:
    """Analyse (T, 68, 2) points, NaN where the face is absent, in frames of (width, height) `size`.

    The head's shape, the neutral face and the ranges come from the whole clip, and are the same for every frame.
    `cues` has a row for each frame, as `Face.cues` gives it.
    """
    points, visibility = np.ascontiguousarray(points, np.float32), np.ascontiguousarray(visibility, np.float32)
    if points.shape[1:] != (POINT_COUNT, 2) or visibility.shape != points.shape[:2]:
        raise ValueError(f"points must be (T, 68, 2) and visibility (T, 68), not {points.shape} and {visibility.shape}")
    if np.shape(cues) not in (NO_CUES.shape, (len(points), len(NO_CUES))):
        raise ValueError(f"cues must be ({len(points)}, {len(NO_CUES)}), not {np.shape(cues)}")
    cues = np.broadcast_to(np.ascontiguousarray(cues, np.float32), (len(points), len(NO_CUES)))
    lens = _checked(Camera.from_size(size) if camera is None else camera)
    model = shipped_model()
    fitter, rows = pose.Fitter(model), np.full((len(points), model.size), np.nan, np.float32)
    present = np.flatnonzero(np.isfinite(points).all((1, 2)))
    for t in present.tolist():
        fitter.fit(points[t], visibility[t], lens, rows[t], True)
    fitted = [t for t in present.tolist() if fitter.fit(points[t], visibility[t], lens, rows[t], False)]
    for t in fitted:
        fitter.observe(rows[t], cues[t])
    for t in fitted:
        fitter.rescale(rows[t])
    rows[np.setdiff1d(present, fitted)] = np.nan
    return TrackAnalysis.from_rows(rows)
