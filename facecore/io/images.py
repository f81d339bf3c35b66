"""Still images and numbered sequences of them, under any file name."""

import os
import re
from pathlib import Path

import cv2
import numpy as np

from facecore.io.atomic import FilePath, replacing

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
LARGEST_IMAGE_FILE = 1 << 30


def read_image(path: FilePath) -> np.ndarray:
    """A uint8 BGR picture, turned as its EXIF tag says."""
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > LARGEST_IMAGE_FILE:
            raise ValueError(f"{os.fspath(path)} is over the limit of {LARGEST_IMAGE_FILE >> 30} GB for an image")
        data = np.frombuffer(file.read(size), np.uint8)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise ValueError(f"{os.fspath(path)} is {'damaged, or is not an image' if size else 'empty'}")
    return image


def write_image(path: FilePath, image: np.ndarray) -> None:
    """Write a BGR or grey picture in the format that the suffix names."""
    suffix = Path(path).suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise ValueError(f"{os.fspath(path)}: an image's name ends in one of {', '.join(IMAGE_SUFFIXES)}")
    with replacing(path) as partial:
        partial.write_bytes(cv2.imencode(suffix, image)[1].tobytes())


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key under which `2.png` comes before `10.png`."""
    parts = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def is_image_name(path: Path) -> bool:
    """Hidden files, such as the `._name.png` that macOS leaves on other drives, do not count."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def image_sequence(path: Path) -> list[Path]:
    """The images in a folder, or those that match a pattern such as `frame_%04d.png`, in natural order."""
    if path.is_dir():
        return sorted(filter(is_image_name, path.iterdir()), key=natural_order)
    pattern = re.fullmatch(r"(.*)%(\d{0,2})d(.*)", path.name)
    if not pattern or not path.parent.is_dir():
        return []
    before, after = (re.escape(part.replace("%%", "%")) for part in (pattern[1], pattern[3]))
    name = re.compile(f"{before}[0-9]{{{int(pattern[2] or 1)},}}{after}")
    return sorted((file for file in path.parent.iterdir() if name.fullmatch(file.name)), key=natural_order)
