"""Read a landmark file of any format, and find such files under folders."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from facecore.io.annotations import asf, imglab, ljson, pts
from facecore.io.annotations.common import LARGEST_FILE, LARGEST_XML_FILE, Annotation, fault, namesakes
from facecore.io.atomic import FilePath
from facecore.io.images import is_image_name, natural_order

PARSERS = {".pts": pts.parse, ".xml": imglab.parse, ".ljson": ljson.parse, ".asf": asf.parse}
_WINDOWS_MEDIA = b"\x30\x26\xb2\x75"  # such video is named .asf too


def read_annotations(path: FilePath) -> list[Annotation]:
    """Every shape in a `.pts`, dlib `.xml`, `.ljson` or `.asf` file, each with its image, which must exist."""
    path = Path(path)
    size = path.stat().st_size
    if path.suffix.lower() not in PARSERS or not path.is_file():
        raise fault(path, None, f"landmarks are read from files that end in {', '.join(PARSERS)}")
    limit = LARGEST_XML_FILE if path.suffix.lower() == ".xml" else LARGEST_FILE
    if size > limit:
        raise fault(path, None, f"it is over the limit of {limit >> 20} MB")
    return PARSERS[path.suffix.lower()](path.read_bytes(), path)


def is_annotation_file(path: FilePath) -> bool:
    """Whether this is an existing file with the suffix of a landmark format, and not a video."""
    path = Path(path)
    if path.suffix.lower() not in PARSERS or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) != _WINDOWS_MEDIA


def find_annotations(paths: FilePath | Iterable[FilePath]) -> list[Annotation]:
    """The shapes in these landmark files, beside these images, and anywhere under these folders, in natural order.

    Each file counts once. In folders, hidden files and XML of other kinds are passed over; a broken file is an error.
    """
    found: dict[Path, list[Annotation]] = {}
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.is_dir():
            for file in sorted(path.rglob("*"), key=natural_order):
                if not any(part.startswith(".") for part in file.relative_to(path).parts) and is_annotation_file(file):
                    with suppress(imglab.OtherXmlError):
                        found[file.resolve()] = read_annotations(file)
            continue
        files = namesakes(path, (".pts", ".ljson", ".asf")) if is_image_name(path) and path.exists() else [path]
        if not files:
            raise FileNotFoundError(f"{path}: there is no .pts, .ljson or .asf file of the same name beside it")
        found[files[0].resolve()] = read_annotations(files[0])
    return [annotation for annotations in found.values() for annotation in annotations]
