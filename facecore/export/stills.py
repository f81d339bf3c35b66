"""Tracked frames as image and `.pts` pairs, to be corrected and fed back."""

import errno
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from facecore.export.results import Trace
from facecore.export.signals import HIDDEN_BELOW
from facecore.io.annotations import write_pts
from facecore.io.atomic import FilePath
from facecore.io.images import write_image
from facecore.io.video import Video


def clear_frames(trace: Trace, count: int) -> list[int]:
    """Up to `count` frames, evenly spread among those in which the fewest points are hidden."""
    hidden = (trace.visibility < HIDDEN_BELOW).sum(1)
    if count < 1:
        raise ValueError(f"the number of frames is 1 or more, not {count}")
    count = min(count, len(hidden))
    clear = trace.frames[hidden <= np.sort(hidden)[count - 1]]
    return clear[np.linspace(0, len(clear) - 1, count).round().astype(int)].tolist()


def write_stills(folder: FilePath, video: Video, trace: Trace, frames: Iterable[int]) -> list[Path]:
    """Write these frames as `NAME_FRAME_faceID.png` and `.pts`, and return the paths of the latter.

    Nothing is written if one of the files exists, since it may hold corrections.
    """
    if video.size != trace.size:
        raise ValueError(f"{video.name} is {video.size} pixels, but the tracked frames were {trace.size}")
    paths = {frame: Path(folder, f"{Path(video.name).stem}_{frame:06d}_face{trace.id}.pts") for frame in sorted(frames)}
    for frame, path in paths.items():
        if not 0 <= frame <= trace.frames[-1] or trace.row(frame) is None:
            raise ValueError(f"face {trace.id} is not in frame {frame} of {video.name}")
        for file in (path, path.with_suffix(".png")):
            if file.exists():
                raise FileExistsError(errno.EEXIST, "Move this file away first; it may hold corrections", str(file))
    Path(folder).mkdir(parents=True, exist_ok=True)
    pictures = enumerate(picture for _, picture in video)
    for frame, path in paths.items():
        picture = next((picture for index, picture in pictures if index == frame), None)
        if picture is None:
            raise ValueError(f"{video.name} ends before frame {frame}")
        write_image(path.with_suffix(".png"), picture)
        write_pts(path, trace.points[trace.row(frame)])
    return list(paths.values())
