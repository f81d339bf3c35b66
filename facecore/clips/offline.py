"""Track a whole clip, in both directions."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import numpy as np

from facecore.analysis import Camera
from facecore.clips.builder import RecordingBuilder
from facecore.clips.recording import Recording
from facecore.finder import FinderModel
from facecore.io.atomic import FilePath
from facecore.io.frames import Frame, as_frame
from facecore.io.video import DEFAULT_FPS, Video
from facecore.tracking.face import Face
from facecore.tracking.lookout import OwnFinder
from facecore.tracking.profile import Profile
from facecore.tracking.retrace import Moment, Snapshot, retrace
from facecore.tracking.subject import Subject
from facecore.tracking.tracker import Method, Tracker

Progress = Callable[[int, int | None], object]

# The backward pass goes over this many frames at a time, starting this many beyond them.
_STRETCH, _RUN_UP = 400, 60


class _Smoother:
    """Holds the last stretch of frames, as small snapshots, until the backward pass has been over them."""

    def __init__(self, tracker: Tracker, builder: RecordingBuilder) -> None:
        self._tracker, self._builder = tracker, builder
        self._times: list[float] = []
        self._tracks: dict[Subject, tuple[int, list[Moment]]] = {}  # each one's first frame here, and its moments

    def add(self, time: float, faces: list[Face], frame: Frame) -> None:
        for subject, face in zip(self._tracker.subjects, faces, strict=True):
            moments = self._tracks.setdefault(subject, (len(self._times), []))[1]
            moments.append(Moment(time, face, subject.estimate.points, Snapshot.of(frame, subject)))
        self._times.append(time)
        if len(self._times) >= _STRETCH + _RUN_UP:
            self.flush(_STRETCH)

    def flush(self, count: int | None = None) -> None:
        """Record the first `count` frames, or all."""
        frames: list[list[Face]] = [[] for _ in self._times[:count]]
        for subject, (first, moments) in self._tracks.items():
            faces = retrace(self._tracker.twin(subject), self._tracker.lookout, moments) if first < len(frames) else []
            while faces and faces[-1].state == "coasting":  # hindsight shows that the face did not come back
                faces.pop()
            for present, face in zip(frames[first:], faces, strict=False):
                present.append(face)
        for time, faces in zip(self._times, frames, strict=False):
            self._builder.add(time, faces)
        done = len(frames)
        del self._times[:done]
        self._tracks = {
            subject: (max(first - done, 0), moments[max(done - first, 0) :])
            for subject, (first, moments) in self._tracks.items()
            if first + len(moments) > done
        }


def _timed(frames: Iterable[Any], fps: float) -> Iterator[tuple[float, Any]]:
    if not 0 < fps < math.inf:
        raise ValueError(f"fps is a positive number, not {fps}")
    return ((index / fps, frame) for index, frame in enumerate(frames))


def track(
    source: FilePath | Video | Iterable[Any],
    *,
    fps: float | None = None,
    profile: Profile | None = None,
    max_faces: int = 1,
    method: str | Method = "fused",
    pixel_format: str = "bgr",
    finder: OwnFinder | FinderModel | None = None,
    camera: Camera | None = None,
    smooth: bool = True,
    progress: Progress | None = None,
) -> Recording:
    """Track a video file, a folder of images, or any iterable of frames at `fps` (25 if not given).

    The default method with the built-in finder goes over the clip in both directions; `smooth=False` gives what a
    live `Tracker` would have said. `progress` is called with the frames done and their total, if that is known.
    The other options are `Tracker`'s.
    """
    video = (
        Video(source, fps) if isinstance(source, str | os.PathLike) else source if isinstance(source, Video) else None
    )
    frames: Iterator[tuple[float, Any]]
    if video:
        frames, fps, total, pixel_format = iter(video), video.fps, video.count, "bgr"
    elif isinstance(source, np.ndarray) and source.ndim == 3 and source.shape[2] <= 4:
        raise ValueError(f"an array of the shape {source.shape} is one frame; to track it, put it in a list")
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        fps = DEFAULT_FPS if fps is None else fps
        frames, total = _timed(source, fps), len(source) if isinstance(source, Sized) else None
    else:
        raise TypeError(f"the source is a path or an iterable of frames, not {type(source).__name__}")
    tracker = Tracker(
        profile, max_faces=max_faces, method=method, pixel_format=pixel_format, finder=finder, camera=camera
    )
    both_ways = smooth and method == "fused" and not callable(finder)
    frame: Any
    builder = smoother = None
    for index, (time, frame) in enumerate(frames):
        if both_ways:  # converted once for both passes; a caller's own finder must get the frame as it came
            frame = as_frame(frame, pixel_format, tracker.bits)
        faces, size = tracker.update(frame, time), tracker.size
        if builder is None:
            builder = RecordingBuilder(size, fps, video.name if video else "", camera)
            smoother = _Smoother(tracker, builder) if both_ways else None
        if size != builder.size:
            raise ValueError(
                f"frame {index} is {size[0]} x {size[1]}, but the first was {builder.size[0]} x {builder.size[1]}"
            )
        if smoother:
            smoother.add(time, faces, frame)
        else:
            builder.add(time, faces)
        if progress:
            progress(index + 1, total)
    if builder is None:
        raise ValueError("there are no frames to track")
    if smoother:
        smoother.flush()
    return builder.finish(video.problem if video else None)
