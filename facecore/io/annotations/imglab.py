"""dlib's imglab XML: x and y counted from 0, in the string order of the parts' names."""

import codecs
import math
import re
from itertools import pairwise
from pathlib import Path
from xml.parsers import expat

from facecore.io.annotations.common import (
    MOST_POINTS,
    MOST_POINTS_IN_FILE,
    Annotation,
    as_points,
    coordinate,
    fault,
    first_file,
)

# dlib writes text as it is, so its files are not always XML: these are the places where names and notes go.
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)")
_FILE_NAME = re.compile(rb"(<image file=')([^<>=\n]{0,4096})(?='(?: width='|/?>))")
_NOTE = re.compile(rb"<(name|comment|label)>[^\n>]{0,4096}</\1>")

_DEEPEST, _MOST_BOXES = 32, 1_000_000


class OtherXmlError(ValueError):
    """The file is XML of some other kind."""


def _repaired(data: bytes) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data
    data = _NOTE.sub(b"", _BARE_AMPERSAND.sub(b"&amp;", data))
    return _FILE_NAME.sub(lambda match: match[1] + match[2].replace(b"'", b"&apos;"), data)


class _Reader:
    """Gathers each box's image and named parts."""

    def __init__(self, path: Path) -> None:
        self.path, self.image = path, ("", 0)
        self.open: list[str] = []
        self.boxes: list[tuple[tuple[str, int], dict[str, list[float]]]] = []
        self.parts: dict[str, list[float]] = {}
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = lambda name: self.open.pop()
        self.parser.EntityDeclHandler = self.refuse_entity

    def refuse_entity(self, *_: object) -> None:
        raise OtherXmlError(f"{self.path}, line {self.parser.CurrentLineNumber}: entity declarations are not read")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        line, parent = self.parser.CurrentLineNumber, self.open[-1] if self.open else None
        if parent is None and tag != "dataset":
            raise OtherXmlError(f"{self.path}, line {line}: dlib's XML starts with <dataset>, not <{tag[:40]}>")
        if parent != {"image": "images", "box": "image", "part": "box"}.get(tag, parent):
            raise fault(self.path, line, f"<{tag}> does not belong in <{parent!s:.40}>")
        if len(self.open) > _DEEPEST or len(self.boxes) > _MOST_BOXES or len(self.parts) > MOST_POINTS:
            raise fault(self.path, line, "there are too many boxes, parts or nested elements")
        self.open.append(tag)
        for key in {"image": ["file"], "part": ["name", "x", "y"]}.get(tag, []):
            if key not in attributes:
                raise fault(self.path, line, f"<{tag}> has no {key!r}")
        if tag == "image":
            self.image = attributes["file"], line
        elif tag == "box":
            self.parts = {}
            if attributes.get("ignore", "0").strip().lower() in ("0", "false", ""):
                self.boxes.append((self.image, self.parts))
        elif tag == "part":
            name = attributes["name"].strip()
            if name in self.parts:
                raise fault(self.path, line, f"the part {name[:40]!r} is in this box twice")
            self.parts[name] = [coordinate(attributes[key], self.path, line) for key in "xy"]


def _image(path: Path, name: str, line: int) -> Path:
    # dlib declares ISO-8859-1 whatever the bytes of a name are, and keeps the separators of Windows.
    spellings = [name, name.encode("latin-1", "replace").decode("utf-8", "replace")]
    image = first_file(path.parent / text for spelt in spellings for text in (spelt, spelt.replace("\\", "/")))
    if image is None:
        raise FileNotFoundError(f"{path}, line {line}: there is no image {name[:200]!r}")
    return image


def parse(data: bytes, path: Path) -> list[Annotation]:
    reader = _Reader(path)
    try:
        reader.parser.Parse(_repaired(data), True)
    except expat.ExpatError as error:
        raise fault(path, error.lineno, f"this is not valid XML ({expat.ErrorString(error.code)})") from None
    except (LookupError, ValueError) as error:
        if reader.open or isinstance(error, OtherXmlError):
            raise
        raise fault(path, 1, "its encoding cannot be read; save it as UTF-8") from None
    boxes = [(image, parts) for image, parts in reader.boxes if parts]
    names = sorted({name for _, parts in boxes for name in parts})
    if len(names) > MOST_POINTS or len(names) * len(boxes) > MOST_POINTS_IN_FILE:
        raise fault(path, None, f"{len(boxes):,} boxes of {len(names):,} parts are over the limit")
    if all(re.fullmatch("[0-9]{1,9}", name) for name in names):
        for before, after in pairwise(names):
            if int(before) >= int(after):
                raise fault(path, None, f"dlib puts part {before!r} before {after!r}; pad all numbers to one width")
    missing = [math.nan] * 2
    return [
        Annotation(_image(path, *image), as_points([parts.get(name, missing) for name in names]))
        for image, parts in boxes
    ]
