"""Draw what was tracked over the frames it came from."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from facecore.contour import contours_of
from facecore.export.results import Results
from facecore.export.signals import HIDDEN_BELOW
from facecore.geometry.cover import Cover
from facecore.io.atomic import FilePath, refuse_overwriting
from facecore.io.video import Video
from facecore.io.video_writer import write_video

# BGR
VISIBLE, HIDDEN, TINT, CONTOUR = (90, 255, 90), (0, 170, 255), (255, 70, 60), (255, 235, 170)
AXES = ((60, 60, 255), (60, 220, 60), (255, 130, 40))  # x, y and z of the head
_SUBPIXEL_BITS = 4


def _lines(frame: np.ndarray, lines: np.ndarray, colour: tuple[int, ...], width: int, closed: bool = False) -> None:
    """Draw (lines, points, 2). A line from a point to itself is a dot."""
    fixed = (lines.clip(-1e5, 1e5) * (1 << _SUBPIXEL_BITS)).round().astype(np.int32)
    cv2.polylines(frame, list(fixed), closed, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)


def _tint(frame: np.ndarray, points: np.ndarray, cover: Cover) -> None:
    (left, top), (right, bottom) = np.array([points.min(0), points.max(0) + 2]).clip(0, 1e5).astype(int).tolist()
    box = np.s_[top:bottom, left:right]
    mask = cover.mask(points, (frame.shape[1], frame.shape[0]))[box]
    if mask.any():
        tinted = cv2.transform(frame[box], np.c_[0.6 * np.eye(3), 0.4 * np.array(TINT)])
        frame[box] = cv2.copyTo(tinted, mask.astype(np.uint8), frame[box].copy())


def draw_face(
    frame: np.ndarray,
    id: int,
    points: np.ndarray,
    visibility: np.ndarray,
    cover: Cover | None = None,
    rotation: np.ndarray | None = None,
) -> None:
    """Draw one face into a uint8 BGR frame: its hidden area, contours, points, id and, beside it, the head's axes."""
    if frame.dtype != np.uint8 or frame.shape[2:] != (3,) or frame.strides[1:] != (3, 1) or not frame.flags.writeable:
        raise ValueError("an overlay is drawn into a writable, contiguous uint8 array of (height, width, 3)")
    if not np.isfinite(points).all():
        return
    corner, extent = points.min(0), min(float(np.ptp(points, axis=0).max()), 2.0 * max(frame.shape))
    width = max(1, round(extent / 250))
    if cover is not None:
        _tint(frame, points, cover)
    for contour in contours_of(points).values():
        _lines(frame, contour.sample()[None], CONTOUR, width, contour.closed)
    hidden = visibility < HIDDEN_BELOW
    for chosen, colour in ((~hidden, VISIBLE), (hidden, HIDDEN)):
        _lines(frame, points[chosen, None].repeat(2, 1), colour, max(2, round(extent / 55)))
    reach = 0.2 * extent
    origin = np.clip(corner - 0.8 * reach, reach, np.array(frame.shape[1::-1]) - reach)
    if rotation is not None and np.isfinite(rotation).all():
        for axis, colour in zip(rotation.T, AXES, strict=True):
            _lines(frame, np.array([[origin, origin + reach * axis[:2] * (1, -1)]]), colour, width + 1)
    place, scale = (origin + reach * np.array([0.3, -0.3])).astype(int).tolist(), max(extent / 330, 0.35)
    for colour, shift in (((0, 0, 0), width), ((255, 255, 255), 0)):
        at = place[0] + shift, place[1] + shift
        cv2.putText(frame, str(id), at, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, width, cv2.LINE_AA)


def overlaid(frames: Iterable[np.ndarray], results: Results) -> Iterator[np.ndarray]:
    """A copy of each BGR frame that was tracked, with its faces drawn."""
    spans = np.array([trace.frames[[0, -1]] for trace in results.traces]).reshape(-1, 2)
    for index, frame in zip(range(len(results.timestamps)), frames, strict=False):
        if frame.shape[1::-1] != results.size:
            raise ValueError(
                f"frame {index} is {frame.shape[1::-1]} pixels, but the tracked frames were {results.size}"
            )
        picture = frame.copy()
        for place in np.flatnonzero((spans[:, 0] <= index) & (index <= spans[:, 1])).tolist():
            trace = results.traces[place]
            if (row := trace.row(index)) is not None:
                rotation = trace.analysis.rotation[row]
                draw_face(picture, trace.id, trace.points[row], trace.visibility[row], trace.cover(index), rotation)
        yield picture


def write_overlay(path: FilePath, video: Video, results: Results) -> None:
    """Write the video with its faces drawn, frame for frame, at its mean rate and with no sound."""
    refuse_overwriting([path], video.files)
    write_video(path, overlaid((frame for _, frame in video), results), results.fps)
