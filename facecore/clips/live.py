"""Frames in real time, from a camera or a file. A reader that falls behind gets the newest frame, never a queue."""

import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from facecore.io.video import DEFAULT_FPS, Video

TimedFrame = tuple[float, np.ndarray]

_PATIENCE = 2.0  # seconds for which a camera may give no frame
_POLL = 0.1


class Webcam:
    """A camera by number, read like a `Video`. Times count from its first frame."""

    def __init__(self, number: int) -> None:
        self.name, self.files = f"camera {number}", list[Path]()
        self.problem: str | None = None
        self._capture = cv2.VideoCapture(number)
        self._capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
        frame = self._read() if self._capture.isOpened() else None
        if frame is None:
            self._capture.release()
            raise OSError(f"{self.name} gives no picture: it is missing, in use, or not allowed")
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.size, self.fps = (frame.shape[1], frame.shape[0]), fps if 0 < fps < math.inf else DEFAULT_FPS

    def _read(self) -> np.ndarray | None:
        end = time.perf_counter() + _PATIENCE
        while (frame := self._capture.read()[1]) is None and time.perf_counter() < end:
            time.sleep(0.01)
        return frame

    def __iter__(self) -> Iterator[TimedFrame]:
        start = None
        try:
            while (frame := self._read()) is not None and frame.shape[1::-1] == self.size:
                now = time.perf_counter()
                start = start or now
                yield now - start, frame
            self.problem = f"{self.name} {'stopped giving frames' if frame is None else 'changed its resolution'}."
        finally:
            self._capture.release()


class Feed:
    """Reads `source` on a thread of its own inside a `with` block, holding each frame back until its time has come.

    Iterating gives the newest `(seconds, frame)` not yet given, until the source ends or `stop` is called.
    """

    def __init__(self, source: Video | Webcam) -> None:
        self.dropped = 0  # frames that a newer one replaced
        self._source, self._thread = source, threading.Thread(target=self._read, daemon=True)
        self._changed = threading.Condition()
        self._newest: TimedFrame | None = None
        self._error: Exception | None = None
        self._stopped = self._ended = False

    def stop(self) -> None:
        """Takes no lock, so a signal handler may call it."""
        self._stopped = True

    def _read(self) -> None:
        start = None
        try:
            for seconds, frame in self._source:
                start = time.perf_counter() - seconds if start is None else start
                while not self._stopped and (wait := start + seconds - time.perf_counter()) > 0:
                    time.sleep(min(wait, _POLL))
                if self._stopped:
                    break
                with self._changed:
                    self.dropped += self._newest is not None
                    self._newest = seconds, frame
                    self._changed.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def __iter__(self) -> Iterator[TimedFrame]:
        while not self._stopped:
            with self._changed:
                self._changed.wait_for(lambda: self._newest is not None or self._ended, _POLL)
                newest, ended, self._newest = self._newest, self._ended, None
            if newest is not None:
                yield newest
            elif self._error:
                raise self._error
            elif ended:
                return

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join(_PATIENCE + 1)
