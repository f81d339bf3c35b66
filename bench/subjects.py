"""facecore's ways of tracking, as subjects for the benchmarks."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from footage import Frames
from scoring import Run, Subject, blank

import facecore
from facecore.contour import EdgeMeasurer, Predictor
from facecore.finder import Finder, Sighting
from facecore.finder.finder import convincing
from facecore.finder.landmarks import face_patch
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, Patch, as_frame
from facecore.tracking.follower import Estimate
from facecore.tracking.fused import PREDICTION, FusedFollower
from facecore.tracking.lookout import Lookout


def live(frames: Frames, fps: float, **options: Any) -> Run:
    run, tracker = blank(len(frames)), facecore.Tracker(**options)
    for t, frame in enumerate(frames):
        asked, start = tracker.stats.finder, time.perf_counter()
        faces = tracker.update(frame, t / fps)
        run.ms[t], run.asked[t] = 1e3 * (time.perf_counter() - start), tracker.stats.finder - asked
        if faces:
            run.points[t], run.visibility[t] = faces[0].points, faces[0].visibility
    return run


def offline(frames: Frames, fps: float) -> Run:
    run, start = blank(len(frames)), time.perf_counter()
    recording = facecore.track(frames, fps=fps)
    run.ms[:] = 1e3 * (time.perf_counter() - start) / len(frames)
    for track in reversed(recording.tracks):
        run.points[track.frames], run.visibility[track.frames] = track.trace.points, track.trace.visibility
    return run


def finder_alone(frames: Frames, fps: float) -> Run:
    """The networks on every frame, each look starting from the last one's points."""
    run, finder, seen = blank(len(frames)), Finder(), None
    for t, frame in enumerate(map(as_frame, frames)):
        start = time.perf_counter()
        seen = seen and finder.look(frame, seen.points)
        if not seen or not convincing(seen, finder.landmarker.place(seen.points)):
            seen = next(iter(finder(frame)), seen if seen and seen.score > 0.5 else None)
        run.ms[t], run.asked[t] = 1e3 * (time.perf_counter() - start), 1
        if seen:
            run.points[t], run.visibility[t] = seen.points, seen.visibility
    return run


class Staged(FusedFollower):
    """The default method with other stages of Su's prediction, or with the edge search after each fit.

    The search runs where the occlusion map allows, against the profiles of the last frame that the finder saw.
    """

    _FIT_SPREAD = 0.005  # the error taken for the appearance fit, in face units

    def __init__(self, lookout: Lookout, profile: Any, edges: bool = False, **changes: bool) -> None:
        super().__init__(lookout, profile)
        self._predictor = Predictor(stages=replace(PREDICTION, **changes))
        self._edges = EdgeMeasurer() if edges else None
        self._previous: Frame | None = None

    def _note(self, frame: Frame, estimate: Estimate | None) -> Any:
        self._previous = frame
        if estimate and self._edges and self._lookout.asked:
            patch = face_patch(frame, self._likeness.place, self._pixels)
            self._edges.learn(patch, self._points, estimate.visibility)
        return estimate

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        return self._note(frame, super().start(frame, sighting))

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        return self._note(frame, super().follow(frame, dt))

    def _predict(self, frame: Frame, step: float) -> Similarity:
        self._predictor.observe(self._points, self._previous)
        return Similarity(*self._pursuit.expect(self._predictor.predict(step, frame)))

    def _fit(self, patch: Patch, strength: float, source: Frame | None = None) -> None:
        super()._fit(patch, strength, source)
        if self._edges:
            spread = self._FIT_SPREAD * abs(self._likeness.place.turn)
            precisions, pulls = self._edges.measure(patch, self._points, 1 - self._hiddenness, 6 * spread).by_point()
            self._points += np.linalg.solve(precisions + np.eye(2) / spread**2, pulls[..., None])[..., 0]


def _staged(**changes: bool) -> Subject:
    return partial(live, method=partial(Staged, **changes))


SUBJECTS: dict[str, Subject] = {
    "live": live,
    "offline": offline,
    "finder": finder_alone,
    "aam": partial(live, method="aam"),
    "contour": partial(live, method="contour"),
    "-dynamics": _staged(dynamics=False),
    "-constraints": _staged(constraints=False),
    "+network": _staged(network=True),
    "+mean shift": _staged(mean_shift=True),
    "+edges": _staged(edges=True),
}
