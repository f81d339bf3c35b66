"""IMM `.asf`: x and y as fractions of the image's width and height."""

from itertools import islice
from pathlib import Path, PureWindowsPath

import numpy as np

from facecore.io.annotations.common import (
    Annotation,
    as_points,
    content_lines,
    coordinate,
    fault,
    first_file,
    image_beside,
    point_count,
)
from facecore.io.images import read_image


def parse(data: bytes, path: Path) -> list[Annotation]:
    lines = content_lines(data, path)
    number, text = next(lines, (0, ""))
    count = point_count(text, path, number)
    pairs: dict[int, list[float]] = {}
    for number, text in islice(lines, count):
        fields = text.split(maxsplit=7)
        if len(fields) < 7:
            raise fault(
                path, number, f"expected 7 or more numbers for point {len(pairs) + 1} of {count}: {text[:40]!r}"
            )
        x, y, place = (coordinate(field, path, number) for field in fields[2:5])
        if not (place.is_integer() and 0 <= place < count) or place in pairs:
            raise fault(path, number, f"the point number {fields[4][:40]} is repeated, or not from 0 to {count - 1}")
        if abs(x) > 3 or abs(y) > 3:
            raise fault(path, number, f"x and y are fractions of the image's size, not {x:g} and {y:g}")
        pairs[int(place)] = [x, y]
    if len(pairs) < count:
        raise fault(path, number, f"the file ends after {len(pairs)} of {count} points")
    rest = [(number, text) for number, text in islice(lines, 2) if text != "\x1a"]
    if len(rest) > 1:
        raise fault(path, rest[0][0], f"expected only the image's name after {count} points")
    name = PureWindowsPath(rest[0][1]).name if rest else ""
    image = first_file([path.parent / name, path.absolute().parent.parent / name]) or image_beside(path)
    size = np.array(read_image(image).shape[1::-1])
    return [Annotation(image, as_points(size * [pairs[place] for place in range(count)]))]
