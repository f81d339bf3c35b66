"""Follow a face again, backward in time, and merge the two passes. What one pass had to guess, the other has seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facecore.finder.landmarks import PATCH_SIDE, face_patch
from facecore.io.frames import Frame, Patch
from facecore.tracking.face import Face, state_of
from facecore.tracking.hindsight import reconsider
from facecore.tracking.lookout import Lookout
from facecore.tracking.subject import Subject

_FRESH = 0.04  # seconds: a point that has been hidden this long counts half as much as a visible one


class Snapshot(Frame):
    """All that is kept of a frame: the patch around one face, which it gives for any region asked of it."""

    origin: complex
    step: float
    full_size: tuple[int, int]

    @classmethod
    def of(cls, frame: Frame, subject: Subject) -> "Snapshot":
        patch = face_patch(frame, subject.place, np.empty((PATCH_SIDE, PATCH_SIDE), np.float32))
        snapshot = cls(patch.rounded(), frame.luma)
        snapshot.origin, snapshot.step, snapshot.full_size = patch.origin, patch.step, frame.size
        return snapshot

    @property
    def size(self) -> tuple[int, int]:
        return self.full_size

    def patch(self, origin: complex, step: float, out: np.ndarray) -> Patch:
        out[:] = self.pixels
        return Patch(out, self.origin, self.step)

    def plan(self, origin: complex, step: float, out: np.ndarray) -> tuple[Patch, None]:
        return self.patch(origin, step, out), None


class Moment(NamedTuple):
    """One face in one frame of the forward pass."""

    time: float
    face: Face
    points: np.ndarray  # the follower's own, before the user's corrections
    snapshot: Snapshot


def _backward(twin: Subject, lookout: Lookout, moments: Sequence[Moment]) -> list[Face | None]:
    """`twin`'s faces over the moments, or None where it does not see the face that the forward pass followed."""
    faces: list[Face | None] = []
    later = moments[-1].time
    for time, face, points, frame in reversed(moments):
        dt, later = max(later - time, 1e-4), time
        twin.take(twin.follower.follow(frame, dt) if twin.seen else None, frame.size, dt)
        if twin.seen and face.state != "coasting":
            twin.seen = abs(twin.place.shift - lookout.place(points).shift) < 0.3 * abs(twin.place.turn)
        if not twin.seen and face.state != "coasting":
            sighting = lookout.look(frame, points)
            twin.take(twin.follower.start(frame, sighting._replace(points=points.astype(float))), frame.size, dt)
        faces.append(twin.report(frame.size) if twin.seen else None)
    return faces[::-1]


def _freshness(visibility: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For (T, 68) visibilities, weights that fall with the time since each point was last seen."""
    weights, stale = np.empty_like(visibility), 1 - visibility[0]
    for t, (hidden, step) in enumerate(zip(1 - visibility, steps.tolist(), strict=True)):
        weights[t] = stale = hidden * (stale + step)
    return 1 / (weights + np.float32(_FRESH))


def retrace(twin: Subject, lookout: Lookout, moments: Sequence[Moment]) -> list[Face]:
    """The merged faces of consecutive moments. `twin` is a new subject that knows the person."""
    backward = _backward(twin, lookout, moments)
    forward = [b if b and m.face.state == "coasting" else m.face for m, b in zip(moments, backward, strict=True)]
    passes = forward, [b or a for a, b in zip(forward, backward, strict=True)]
    points = np.array([[face.points for face in faces] for faces in passes])
    visibility = np.array([[face.visibility for face in faces] for faces in passes])
    steps = np.diff([moment.time for moment in moments], prepend=moments[0].time).clip(0)
    ahead, behind = _freshness(visibility[0], steps), _freshness(visibility[1, ::-1], np.roll(steps[::-1], 1))[::-1]
    merged = points[0] + (behind / (ahead + behind))[..., None] * (points[1] - points[0])
    faces = []
    for a, b, shape, seen in zip(*passes, merged, visibility.mean(0), strict=True):
        cover = a.cover or b.cover
        if a.cover and b.cover:
            cover = a.cover._replace(grid=a.cover.grid // 2 + b.cover.grid // 2)
        state = a.state if a.state == "coasting" else state_of(seen)
        confidence = (a.confidence + b.confidence) / 2
        faces.append(Face(twin.id, state, confidence, shape, seen, cover, a.size, twin.head, a.portrait))
    patches = [Patch(each.pixels, each.origin, each.step) for *_, each in moments]
    reconsider(faces, patches, twin.sight)
    return faces
