"""Track faces frame by frame: keep their ids, recover those that are lost, and look for new ones."""

import itertools
import math
import operator
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from facecore.finder import Box, Finder, FinderModel, Sighting
from facecore.finder.finder import same_face
from facecore.io.frames import LARGEST_SIDE, Frame, as_frame, check_pixel_format
from facecore.tracking.album import Album
from facecore.tracking.face import Face
from facecore.tracking.follower import Follower
from facecore.tracking.fused import FusedFollower
from facecore.tracking.head import Head
from facecore.tracking.lookout import Lookout, OwnFinder, OwnLookout
from facecore.tracking.profile import Corrections, Profile
from facecore.tracking.subject import LONGEST_COAST, Subject

if TYPE_CHECKING:
    from facecore.analysis import Camera

METHODS = ("fused", "aam", "contour")
Method = Callable[[Lookout, Profile | None], Follower]

_USUAL_STEP = 1 / 30


@dataclass
class Stats:
    """Counts of frames since the tracker was made."""

    frames: int = 0
    fitted: int = 0  # in which the method's own fit gave a face's points
    finder: int = 0  # in which any of the finder's networks ran
    coasting: int = 0
    lost: int = 0  # with no face


def _method(name: str | Method) -> Method:
    if callable(name):
        return name
    if name == "fused":
        return FusedFollower
    if name == "aam":
        from facecore.tracking.mercier import MercierFollower

        return MercierFollower
    if name == "contour":
        from facecore.tracking.contour import ContourFollower

        return ContourFollower
    raise ValueError(f"method is {name!r}; accepted are {', '.join(METHODS)}")


def _check_camera(camera: Any) -> None:
    from facecore.analysis import Camera

    if not isinstance(camera, Camera):
        raise TypeError(f"camera is a facecore.Camera, not {type(camera).__name__}")
    camera.check()


def _checked_box(box: Any) -> Box:
    values = tuple(map(float, box)) if isinstance(box, Iterable) else ()
    if len(values) != 4 or not all(abs(value) <= 2 * LARGEST_SIDE for value in values) or min(values[2:]) < 1:
        raise ValueError(f"box is (x, y, width, height) in pixels, with a width and height of 1 or more, not {box}")
    return values[0], values[1], values[2], values[3]


class Tracker:
    """Follows up to `max_faces` faces through a stream of frames, on the calling thread.

    `profile` is what is already known of the person. `finder` replaces the built-in finder: a retrained
    `FinderModel`, or a callable from a frame and a box (or None) to sightings. `camera` sharpens head pose.
    """

    def __init__(
        self,
        profile: Profile | None = None,
        *,
        max_faces: int = 1,
        method: str | Method = "fused",
        pixel_format: str = "bgr",
        finder: OwnFinder | FinderModel | None = None,
        camera: "Camera | None" = None,
    ) -> None:
        if not (profile is None or isinstance(profile, Profile)):
            raise TypeError(f"profile is a Profile, such as Profile.load(path) gives, not {type(profile).__name__}")
        if operator.index(max_faces) < 1:
            raise ValueError(f"max_faces is 1 or more, not {max_faces}")
        check_pixel_format(pixel_format)
        if camera is not None:
            _check_camera(camera)
        if finder is None or isinstance(finder, FinderModel):
            self.lookout = Lookout(Finder(finder))
        elif callable(finder):
            self.lookout = OwnLookout(Finder(), finder)
        else:
            raise TypeError(f"finder is a FinderModel or a callable, not {type(finder).__name__}")
        self._profile, self._max_faces, self._method = profile, max_faces, _method(method)
        self._pixel_format, self._camera = pixel_format, camera
        self._ids, self._busy = itertools.count(), threading.Lock()
        self._time: float | None = None
        self._step, self.size, self.bits = _USUAL_STEP, (0, 0), 0
        self._album = Album(self.lookout.place, profile)
        self._ready: Follower | None = self._method(self.lookout, profile)  # so that the first face waits less
        self.subjects: list[Subject] = []
        self.stats = Stats()

    def update(self, frame: Any, timestamp: float | None = None, box: Box | None = None) -> list[Face]:
        """The faces in the next frame, oldest id first.

        `timestamp` is in seconds; without it, or if it does not rise, the last interval is taken (1/30 s at first).
        `box` (x, y, width, height) says where to look. The frame is neither changed nor kept.
        """
        checked = as_frame(frame, self._pixel_format, self.bits)
        box = None if box is None else _checked_box(box)
        if timestamp is not None and not math.isfinite(timestamp):
            raise ValueError(f"timestamp is a finite number of seconds, not {timestamp}")
        if not self._busy.acquire(blocking=False):
            raise RuntimeError("this Tracker is already inside update(): use one Tracker for each thread")
        try:
            self.lookout.source, self.lookout.asked = frame, False
            if timestamp is not None and self._time is not None and timestamp > self._time:
                self._step = max(float(timestamp - self._time), 1e-4)
            elif not 1 / 240 <= self._step <= LONGEST_COAST:  # a glitch of the clock is no frame rate
                self._step = _USUAL_STEP
            self._time, self.bits = timestamp, checked.bits
            return self._advance(checked, self._step, box)
        finally:
            self.lookout.source = None
            self._busy.release()

    def profile(self, face_id: int | None = None) -> Profile:
        """What has been learned of a face that is being tracked, or by default of the best-known face so far."""
        albums = [subject.album for subject in self.subjects if face_id in (None, subject.id)]
        if not albums and face_id is not None:
            raise ValueError(f"no face with the id {face_id} is being tracked")
        album = max([*albums, self._album] if face_id is None else albums, key=lambda album: len(album.views))
        return album.profile()

    def twin(self, subject: Subject) -> Subject:
        """A second subject for the same person, which knows what the first has gathered and has yet to start."""
        self.lookout.others = []
        follower = self._method(self.lookout, Profile(tuple(subject.album.views)))
        twin = Subject(follower, self.lookout.sight, subject.corrections, subject.head, subject.album)
        twin.id = subject.id
        return twin

    def _advance(self, frame: Frame, dt: float, box: Box | None) -> list[Face]:
        size, stats, subjects = frame.size, self.stats, self.subjects
        afresh, self.size = size != self.size, size
        for subject in subjects:
            self.lookout.others = [other.place for other in subjects if other.seen and other is not subject]
            subject.unseen_for += dt
            subject.take(subject.follower.follow(frame, dt) if subject.seen and not afresh else None, size, dt)
        if len(subjects) > 1:
            for a, b in itertools.combinations(subjects, 2):
                if a.seen and b.seen and same_face(a.place, b.place):
                    min(a, b, key=lambda subject: subject.estimate.confidence).seen = False
        if box is not None or len(subjects) < self._max_faces or not all([subject.seen for subject in subjects]):
            self._recover(frame, dt, box, afresh)
        faces, fitted, coasting = [], False, False
        for subject in self.subjects:
            if subject.seen:
                fitted |= subject.estimate.fitted
                if self.lookout.asked and subject.estimate.cover is None:
                    subject.album.offer(frame, subject.estimate, subject.place)
            coasting |= not subject.seen
            faces.append(subject.report(size))
        stats.frames += 1
        stats.fitted += fitted
        stats.finder += self.lookout.asked
        stats.coasting += coasting
        stats.lost += not faces
        return faces

    def _recover(self, frame: Frame, dt: float, box: Box | None, afresh: bool) -> None:
        """Look for lost faces where they were, then for any face in the box or the frame."""
        lookout = self.lookout
        if box is None:
            for subject in [subject for subject in self.subjects if not subject.seen and not afresh]:
                if sighting := lookout.near(frame, subject.estimate.points):
                    self._admit(frame, dt, sighting)
            known = [subject.place for subject in self.subjects if subject.seen]
            if len(known) < self._max_faces:
                self._admit_all(frame, dt, lookout.search(frame, known, afresh))
        elif not any(subject.seen and subject.lies_in(box) for subject in self.subjects):
            for sighting in itertools.islice(lookout.within(frame, box), 1):
                self._admit(frame, dt, sighting)
        for subject in [s for s in self.subjects if not s.seen and (afresh or s.unseen_for > LONGEST_COAST)]:
            self._drop(subject)

    def _admit_all(self, frame: Frame, dt: float, sightings: Iterable[Sighting]) -> None:
        for sighting in sightings:
            self._admit(frame, dt, sighting)
            if sum(subject.seen for subject in self.subjects) >= self._max_faces:
                return

    def _admit(self, frame: Frame, dt: float, sighting: Sighting) -> None:
        """Give a sighting to the lost face that it resembles, or else a new id."""
        place = self.lookout.place(sighting.points)
        if any(subject.seen and same_face(subject.place, place) for subject in self.subjects):
            return
        lost = [subject for subject in self.subjects if not subject.seen]
        lost.sort(key=lambda subject: abs(subject.place.shift - place.shift))
        for subject in lost:
            if subject.follower.recognises(frame, sighting):
                subject.take(subject.follower.start(frame, sighting), frame.size, dt)
                return
        sight = self.lookout.sight
        if not sight.plausible(*sight.locate(sighting.points.astype("float32")), frame.size, 1):
            return
        subject = self._new_subject(frame, sighting)
        if not subject.take(subject.follower.start(frame, sighting), frame.size, dt):
            return
        if lost and same_face(lost[0].place, place):
            self._drop(lost[0])
        elif len(self.subjects) >= self._max_faces:
            self._drop((lost or self.subjects)[-1])
        subject.id = next(self._ids)
        self.subjects.append(subject)

    def _new_subject(self, frame: Frame, sighting: Sighting) -> Subject:
        profile = self._profile
        follower, self._ready = self._ready or self._method(self.lookout, profile), None
        # With one face, the caller has said who it is. Among several, the profile goes to the face that matches it.
        if profile and self._max_faces > 1 and not follower.recognises(frame, sighting):
            profile, follower = None, self._method(self.lookout, None)
        corrected = [view for view in profile.views if view.corrected is not None] if profile else []
        corrections = Corrections(corrected, self.lookout.finder.landmarker.placer) if corrected else None
        return Subject(
            follower, self.lookout.sight, corrections, Head(self._camera), Album(self.lookout.place, profile)
        )

    def _drop(self, subject: Subject) -> None:
        self.subjects.remove(subject)
        self._album = max(self._album, subject.album, key=lambda album: len(album.views))
