"""Write frames as a video file, whole or not at all."""

import errno
import math
import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from facecore.io.atomic import FilePath, check_writable, replacing
from facecore.io.capture import capturing, ffmpeg_name, grabs
from facecore.io.containers import is_cut_short

# The encoders that every OpenCV wheel has.
CODECS = {".mp4": "mp4v", ".m4v": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}


def check_video_output(path: FilePath) -> None:
    """Raise now the error that `write_video` would raise about this name."""
    if Path(path).suffix.lower() not in CODECS:
        raise ValueError(f"{os.fspath(path)}: the name of a video to write ends in one of {', '.join(CODECS)}")
    check_writable(path)


def write_video(path: FilePath, frames: Iterable[np.ndarray], fps: float) -> int:
    """Write uint8 BGR frames of one size and return their count. An odd side gains a pixel, as encoders need."""
    check_video_output(path)
    if not 0 < fps < math.inf:
        raise ValueError(f"fps is a positive number, not {fps}")
    codec = cv2.VideoWriter.fourcc(*CODECS[Path(path).suffix.lower()])
    rate = max(round(fps, 2), 0.01) if fps < 600 else min(round(fps), 60000)  # MPEG-4 has a 16-bit time base
    count, shape, writer = 0, None, cv2.VideoWriter()
    with replacing(path) as partial, ffmpeg_name(partial) as name:
        try:
            for frame in frames:
                shape = shape or (*frame.shape[:2], 3)
                if frame.shape != shape or frame.dtype != np.uint8:
                    raise ValueError(f"frame {count} is {frame.dtype} {frame.shape}, not uint8 {shape}")
                if shape[0] % 2 or shape[1] % 2:
                    frame = cv2.copyMakeBorder(frame, 0, shape[0] % 2, 0, shape[1] % 2, cv2.BORDER_REPLICATE)
                if not count and not writer.open(name, cv2.CAP_FFMPEG, codec, rate, frame.shape[1::-1]):
                    raise OSError(errno.EIO, f"Cannot start a {shape[1]} x {shape[0]} video", os.fspath(path))
                writer.write(frame)
                count += 1
        finally:
            writer.release()
        if not count:
            raise ValueError(f"{os.fspath(path)}: there are no frames to write")
        with capturing(partial, decode=False) as capture:  # OpenCV reports no failed write, so count what arrived
            if sum(1 for _ in grabs(capture)) != count or is_cut_short(partial):
                raise OSError(errno.EIO, "The video could not be written in full; is the disk full?", os.fspath(path))
    return count
