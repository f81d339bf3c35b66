"""Video files and image sequences as timed BGR frames, just as a player shows them."""

import errno
import math
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from facecore.io.atomic import FilePath
from facecore.io.capture import capturing, grabs
from facecore.io.containers import is_cut_short, stated_duration
from facecore.io.frames import LARGEST_SIDE
from facecore.io.images import IMAGE_SUFFIXES, image_sequence, read_image

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf"),
    *(".flv", ".ogv", ".3gp", ".mts", ".m2ts", ".ts", ".vob", ".mxf", ".dv", ".y4m"),
)
DEFAULT_FPS = 25.0

_TEXT_CODECS = (b"ansi", b"bint", b"xbin")  # FFmpeg plays text files as pictures of their letters
_ONE_THREAD_PIXELS = 1 << 16  # cv2.resize hands a larger job to its thread pool


def _stretched(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`frame` resized along one axis at a time, in strips so small that OpenCV stays on this thread."""
    for axis, length in ((1, size[0]), (0, size[1])):
        if frame.shape[axis] != length:
            out = np.empty((frame.shape[0], length, 3) if axis else (length, frame.shape[1], 3), np.uint8)
            step = _ONE_THREAD_PIXELS // length
            for start in range(0, frame.shape[1 - axis], step):
                strip = np.s_[start : start + step, :] if axis else np.s_[:, start : start + step]
                cv2.resize(frame[strip], out[strip].shape[1::-1], dst=out[strip])
            frame = out
    return frame


class Video:
    """A local video file, a folder of images, a pattern such as `frame_%04d.png`, or one image.

    Each iteration reads it afresh and yields `(seconds, frame)`: rising times from the container, and new uint8 BGR
    arrays of `size`. `fps=` times the frames of images, which have no times of their own.
    """

    name: str  # as the caller gave it
    files: list[Path]  # all that is read
    size: tuple[int, int]  # width and height, after rotation and with square pixels
    fps: float  # the mean rate
    count: int | None  # of frames; an estimate
    problem: str | None  # after an iteration: one sentence if frames were missing or broken

    def __init__(self, path: FilePath, fps: float | None = None) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise ValueError(f"fps is a positive number, not {fps}")
        self.name, self.fps, self.problem = os.fspath(path), float(fps or DEFAULT_FPS), None
        place = Path(path).absolute()
        self.files = [place] if place.is_file() else image_sequence(place)
        if not self.name or not (self.files or place.exists()):
            cause = "Only local files are read" if "://" in self.name else os.strerror(errno.ENOENT)
            raise FileNotFoundError(errno.ENOENT, cause, self.name)
        if not self.files:
            raise ValueError(f"{self.name} {'holds no images' if place.is_dir() else 'is not a regular file'}")
        self._stills = self.files != [place] or place.suffix.lower() in IMAGE_SUFFIXES
        if self._stills:
            height, width = read_image(self.files[0]).shape[:2]
            self.size, self.count = (width, height), len(self.files)
        else:
            self._probe(place)
        if max(self.size) > LARGEST_SIDE:
            raise ValueError(f"{self.name} is {self.size[0]} x {self.size[1]}; the limit is {LARGEST_SIDE} a side")

    def _probe(self, path: Path) -> None:
        if not path.stat().st_size:
            raise ValueError(f"{self.name} is empty")
        self._cut = is_cut_short(path)
        with capturing(path) as capture:
            codec = (int(capture.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF).to_bytes(4, "little")
            frame = capture.retrieve()[1] if next(grabs(capture), None) is not None else None
            if frame is None or codec in _TEXT_CODECS:
                cause = "is cut short, and no frame of it can be read" if self._cut else "is not a readable video"
                raise ValueError(f"{self.name} {cause}")
            across, down = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
            sideways = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
            fps, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        size = [frame.shape[1], frame.shape[0]]
        if across > 0 and down > 0:
            size[sideways] = max(1, round(size[sideways] * across / down))
        self.size = size[0], size[1]
        self.fps = fps if 0 < fps < math.inf else self.fps
        self.count = int(count) if 0 < count < 1 << 31 else None

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        return self._images() if self._stills else self._frames()

    def _images(self) -> Iterator[tuple[float, np.ndarray]]:
        skipped, first = 0, ""
        for index, file in enumerate(self.files):
            try:
                image = read_image(file)
                if image.shape[1::-1] != self.size:
                    raise ValueError(f"{file} is not {self.size[0]} x {self.size[1]} like the first")
            except (OSError, ValueError) as error:
                skipped, first = skipped + 1, first or str(error)
                self.problem = f"{self.name}: {skipped} of {len(self.files)} images were left out; {first}."
            else:
                yield index / self.fps, image

    def _frames(self) -> Iterator[tuple[float, np.ndarray]]:
        count, last, damage = 0, 0.0, None
        with capturing(self.files[0]) as capture:
            for failures in grabs(capture):
                frame = capture.retrieve()[1]
                if damage is None and ((failures and count) or frame is None):
                    damage = last
                if frame is None:
                    continue
                time = round(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 9)
                if count and time <= last:  # a repeated time; or none at all, or a clock that started again
                    time = last + (0.001 if time > max(0, last - 0.5 / self.fps) else 1 / self.fps)
                count, last = count + 1, max(time, 0.0)
                yield last, _stretched(frame, self.size)
        if not count:
            raise ValueError(f"{self.name} can no longer be read")
        if self._cut or (damage is None and self._ended_early(count, last)):
            self.problem = f"{self.name} is cut short or damaged: {count} frames could be read, up to {last:.2f} s."
        elif damage is not None:
            self.problem = f"{self.name} is damaged after {damage:.2f} s: frames from there are missing or spoilt."

    def _ended_early(self, count: int, last: float) -> bool:
        """Whether a file of the right length announces frames that would not decode."""
        missing = (self.count or 0) - max(count, last * self.fps + 1)
        return missing > 2 and last + max(3 / self.fps, 0.25) < stated_duration(self.files[0])
