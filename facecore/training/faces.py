"""Load labelled faces, occluders and backgrounds for the finder's recipe."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from facecore.geometry.scheme import MIRROR, POINT_COUNT, eye_span
from facecore.geometry.similarity import procrustes
from facecore.io.annotations import find_annotations
from facecore.io.images import read_image
from facecore.io.video import VIDEO_SUFFIXES, Video

Labelled = tuple[np.ndarray, np.ndarray]  # a grey image and its (68, 2) points
Still = TypeVar("Still")

_SIZE = 90.0  # larger faces are shrunk until their points span this many pixels
_HELD_OUT = 40  # one still in this many is kept for validation


def read_pictures(source: Path, flags: int = cv2.IMREAD_GRAYSCALE) -> dict[str, np.ndarray]:
    """Every JPEG and PNG in a zip file or a folder, by name."""
    files = source.iterdir() if source.is_dir() else zipfile.Path(source).iterdir()
    names = {file.name: file for file in files if file.name.lower().endswith((".jpg", ".jpeg", ".png"))}
    decoded = {name: cv2.imdecode(np.frombuffer(names[name].read_bytes(), np.uint8), flags) for name in sorted(names)}
    return {name: picture for name, picture in decoded.items() if picture is not None}


def _stills(archive: Path) -> Iterator[Labelled]:
    pictures, labels = read_pictures(archive), np.load(archive.with_suffix(".npz"))
    return ((pictures[name], points) for name, points in zip(labels["names"], labels["points"], strict=True))


def _frames(video: Path) -> Iterator[Labelled]:
    labels = dict(np.load(video.with_suffix(".npz")))
    for t, ((_, frame), points) in enumerate(zip(Video(video), labels["points"], strict=False)):
        clear = "clear" not in labels or labels["clear"][t]
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), points if clear else points * np.nan


def _shrunk(image: np.ndarray, points: np.ndarray) -> Labelled:
    scale = _SIZE / np.ptp(points, axis=0).max()
    if scale < 0.75:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        points = (points + 0.5) * scale - 0.5
    return image, points


def _annotated(source: Path) -> Iterator[Labelled]:
    for image, points in find_annotations([source]):
        if len(points) != POINT_COUNT:
            raise ValueError(f"{image} is annotated with {len(points)} points; the finder learns the 68 of iBUG")
        yield cv2.cvtColor(read_image(image), cv2.COLOR_BGR2GRAY), points


def numbered_faces(source: Path) -> dict[int, Labelled]:
    """The faces that have all their points, and no hand near where the labels tell, by their row in the labels.

    A source is an annotation file or a folder of them, or a zip file or a video with an `.npz` of labels beside it.
    """
    read = _frames if source.suffix.lower() in VIDEO_SUFFIXES else _stills if source.suffix == ".zip" else _annotated
    return {row: _shrunk(*face) for row, face in enumerate(read(source)) if np.isfinite(face[1]).all()}


def read_faces(sources: Iterable[Path]) -> tuple[list[Labelled], list[Labelled]]:
    """The `numbered_faces` of all sources: the stills, and the frames of videos."""
    stills: list[Labelled] = []
    frames: list[Labelled] = []
    for source in sources:
        (frames if source.suffix.lower() in VIDEO_SUFFIXES else stills).extend(numbered_faces(source).values())
    return stills, frames


def training_videos(data: Path) -> list[Path]:
    return sorted(path for path in (data / "video" / "train").iterdir() if path.suffix in VIDEO_SUFFIXES)


def read_props(data: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The training data's hands and backgrounds."""
    hands = read_pictures(data / "hands" / "train.zip", cv2.IMREAD_UNCHANGED)
    return list(hands.values()), list(read_pictures(data / "backgrounds.zip").values())


def split_stills(stills: list[Still]) -> tuple[list[Still], list[Still]]:
    """Those to train on, and those held out."""
    return [face for index, face in enumerate(stills) if index % _HELD_OUT], stills[::_HELD_OUT]


def mean_face(shapes: np.ndarray) -> np.ndarray:
    """The upright, symmetric mean of (M, 68, 2) shapes, centred, with its outer eye corners 1 apart."""
    mean = procrustes(np.concatenate([shapes, shapes[:, MIRROR] * (-1, 1)]))[0]
    return mean / eye_span(mean)
