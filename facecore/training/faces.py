"""Load labelled faces, occluders and backgrounds for the finder's recipe."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from facecore.geometry.scheme import MIRROR, eye_span
from facecore.geometry.similarity import procrustes

Labelled = tuple[np.ndarray, np.ndarray]  # a grey image and its (68, 2) points

_SIZE = 90.0  # larger faces are shrunk until their points span this many pixels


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
    capture = cv2.VideoCapture(str(video))
    for points in np.load(video.with_suffix(".npz"))["points"]:
        yield cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2GRAY), points


def _shrunk(image: np.ndarray, points: np.ndarray) -> Labelled:
    scale = _SIZE / np.ptp(points, axis=0).max()
    if scale < 0.75:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        points = (points + 0.5) * scale - 0.5
    return image, points


def read_faces(sources: Iterable[Path]) -> list[Labelled]:
    """Faces from zip files of stills and from videos, each with an `.npz` of labels beside it."""
    faces = []
    for source in sources:
        labelled = _stills(source) if source.suffix == ".zip" else _frames(source)
        faces += [_shrunk(image, points) for image, points in labelled if np.isfinite(points).all()]
    return faces


def mean_face(shapes: np.ndarray) -> np.ndarray:
    """The upright, symmetric mean of (M, 68, 2) shapes, centred, with its outer eye corners 1 apart."""
    mean = procrustes(np.concatenate([shapes, shapes[:, MIRROR] * (-1, 1)]))[0]
    return mean / eye_span(mean)
