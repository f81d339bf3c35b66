"""OpenCV's FFmpeg backend, held to local files and one thread."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

_MOST_FAILURES = 300  # packets in a row that may fail before the file counts as ended


def silence_decoders() -> None:
    """Stop FFmpeg and OpenCV from writing to stderr. This holds for the whole process, so only programs call it.

    Call it before the first video is opened. A level that the user has set in the environment stays.
    """
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # OpenCV 5 moved the function


@contextmanager
def ffmpeg_name(path: Path) -> Iterator[str]:
    """A name that FFmpeg takes for this local file: absolute, so never a URL, and valid UTF-8, or OpenCV crashes."""
    name = str(path.absolute())
    if not any("\ud800" <= letter <= "\udfff" for letter in name):
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "video" + path.suffix.encode("ascii", "ignore").decode())
        link.symlink_to(name)
        yield str(link)


@contextmanager
def capturing(path: Path, *, decode: bool = True) -> Iterator[cv2.VideoCapture]:
    """A capture, which may have failed to open. Without `decode` it steps through packets."""
    with ffmpeg_name(path) as name:
        options = [cv2.CAP_PROP_N_THREADS, 1] if decode else [cv2.CAP_PROP_N_THREADS, 1, cv2.CAP_PROP_FORMAT, -1]
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, options)
        try:
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # the default differs between releases
            yield capture
        finally:
            capture.release()


def grabs(capture: cv2.VideoCapture) -> Iterator[int]:
    """Step to each frame that can be had, past any damage. Yields how many attempts failed just before it."""
    failures = 0
    while failures < _MOST_FAILURES:
        if capture.grab():
            yield failures
            failures = 0
        else:
            failures += 1
