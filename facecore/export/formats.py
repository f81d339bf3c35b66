"""The formats that a recording is saved in, and the choice among them."""

import os
from collections.abc import Callable
from pathlib import Path

from facecore.export.elan import companions, write_elan
from facecore.export.extras import require
from facecore.export.openface import write_openface
from facecore.export.plain_csv import write_csv
from facecore.export.pose_file import write_pose
from facecore.export.results import Results
from facecore.io.atomic import FilePath, check_writable

SUFFIXES = {"csv": ".csv", "npz": ".npz", "openface": ".csv", "pose": ".pose", "eaf": ".eaf"}
FORMATS = tuple(SUFFIXES)
WRITERS: dict[str, Callable[[FilePath, Results], None]] = {  # npz is the recording's own
    "csv": write_csv,
    "openface": write_openface,
    "pose": write_pose,
    "eaf": write_elan,
}
_EXTRAS = {"pose": "pose", "eaf": "elan"}


def choose_format(path: FilePath, format: str | None = None) -> str:
    """The format named, or else that of the suffix. Raises if it is unknown or its library is not installed."""
    if format is None:
        format = next((name for name, suffix in SUFFIXES.items() if suffix == Path(path).suffix.lower()), None)
        if format is None:
            suffixes = ", ".join(dict.fromkeys(SUFFIXES.values()))
            raise ValueError(f"{os.fspath(path)}: end the name in one of {suffixes}, or name a format")
    if format not in SUFFIXES:
        raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {format!r}")
    if format in _EXTRAS:
        require(_EXTRAS[format])
    return format


def outputs_of(path: FilePath, format: str | None = None) -> list[Path]:
    """Every file that saving to `path` writes. Raises now what saving would raise about the name or the format."""
    format = choose_format(path, format)
    check_writable(path)
    return [Path(path), *(companions(path) if format == "eaf" else ())]
