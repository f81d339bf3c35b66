"""facecore's ways of tracking, as subjects for the benchmarks."""

import time
from functools import partial
from typing import Any

import numpy as np
from footage import Frames
from scoring import Run, Subject, blank

import facecore
from facecore.contour import EdgeMeasurer, Predictor, Stages
from facecore.finder import Finder, Sighting
from facecore.finder.finder import convincing
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, Patch, as_frame
from facecore.tracking.follower import Estimate
from facecore.tracking.fused import FusedFollower
from facecore.tracking.lookout import Lookout
from facecore.tracking.template import with_forehead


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


class Joined(FusedFollower):
    """The default method with Su's stages joined in, or with its own prediction taken out.

    Su's prediction starts the fit and, as the centre of its prior, carries the hidden features. The edge search runs
    where the occlusion map allows, and updates the fitted points.
    """

    _FIT_SPREAD = 0.005  # the error taken for the appearance fit, in face units

    def __init__(self, lookout: Lookout, profile: Any, stages: Stages | None, edges: bool = False, momentum: bool = True):
        super().__init__(lookout, profile)
        self._predictor = Predictor(stages=stages) if stages else None
        self._edges = EdgeMeasurer() if edges else None
        self._pursuit.momentum *= momentum

    def _note(self, frame: Frame, estimate: Estimate | None) -> Any:
        if estimate and self._predictor:
            self._predictor.observe(self._points, frame)
        if estimate and self._edges and self._lookout.asked:
            self._edges.learn(self._patch, self._points, estimate.visibility)
        return estimate

    def _put(self, patch: Patch, *rest: Any) -> None:
        self._patch = patch
        super()._put(patch, *rest)

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        if self._predictor:
            self._predictor.reset()
        return self._note(frame, super().start(frame, sighting))

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        return self._note(frame, super().follow(frame, dt))

    def _predict(self, frame: Frame, dt: float) -> Similarity:
        place = super()._predict(frame, dt)
        if self._predictor is None:
            return place
        points = self._predictor.predict(dt, frame)
        self._pursuit.expected[:] = with_forehead(points)
        return self._lookout.place(points)

    def _fit(self, frame: Frame, patch: Patch, strength: float) -> None:
        self._patch = patch
        super()._fit(frame, patch, strength)
        if self._edges:
            spread = self._FIT_SPREAD * abs(self._pursuit.place()[0])
            precisions, pulls = self._edges.measure(patch, self._points, 1 - self._hiddenness, 6 * spread).by_point()
            self._points += np.linalg.solve(precisions + np.eye(2) / spread**2, pulls[..., None])[..., 0]


def _joined(stages: Stages | None = None, **options: bool) -> Subject:
    return partial(live, method=partial(Joined, stages=stages, **options))


SUBJECTS: dict[str, Subject] = {
    "live": live,
    "offline": offline,
    "finder": finder_alone,
    "aam": partial(live, method="aam"),
    "contour": partial(live, method="contour"),
    "-motion": _joined(momentum=False),
    "+dynamics": _joined(Stages(network=False, mean_shift=False)),
    "+network": _joined(Stages(mean_shift=False)),
    "+meanshift": _joined(Stages()),
    "+edges": _joined(edges=True),
}
