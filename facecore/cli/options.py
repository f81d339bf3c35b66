"""The options that several commands take."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from facecore.analysis import Camera
from facecore.clips.jobs import Settings
from facecore.export.formats import FORMATS
from facecore.tracking.tracker import METHODS


def positive(kind: type[int] | type[float]) -> Callable[[str], float]:
    """An argparse type for a finite number over 0."""

    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def add_finder(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--finder", type=Path, metavar="FILE", help="retrained finder weights")


def add_tracking(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="of the results (default: by the output's suffix)")
    group = parser.add_argument_group("tracking")
    group.add_argument("--max-faces", type=positive(int), default=1, metavar="N", help="at a time (default: 1)")
    group.add_argument("--method", choices=METHODS, default=METHODS[0], help=f"(default: {METHODS[0]})")
    group.add_argument("--profile", type=Path, metavar="FILE", help="start from what `facecore enroll` learned")
    add_finder(group)
    group.add_argument("--fps", type=positive(float), help="the rate of an image sequence (default: 25)")
    group.add_argument(
        "--intrinsics", type=float, nargs=4, metavar=("FX", "FY", "CX", "CY"), help="in pixels, for head pose"
    )


def settings_of(options: argparse.Namespace, smooth: bool = True) -> Settings:
    camera = options.intrinsics and Camera(*options.intrinsics)
    return Settings(options.max_faces, options.method, options.profile, options.finder, camera, options.fps, smooth)
