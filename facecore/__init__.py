"""Track faces in video on one CPU core, through hands, and say which parts are hidden."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from facecore.finder import Sighting
from facecore.tracking.face import Face
from facecore.tracking.profile import Profile
from facecore.tracking.tracker import Tracker

if TYPE_CHECKING:
    from facecore import aam, contour
    from facecore.analysis import Camera
    from facecore.clips.enrolment import enroll
    from facecore.clips.offline import track
    from facecore.clips.recording import Recording, Track

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "Face",
    "Profile",
    "Recording",
    "Sighting",
    "Track",
    "Tracker",
    "aam",
    "contour",
    "enroll",
    "track",
]

# A program that only tracks live does not pay for importing these.
_LAZY = {
    "Camera": "analysis",
    "Recording": "clips.recording",
    "Track": "clips.recording",
    "enroll": "clips.enrolment",
    "track": "clips.offline",
}


def __getattr__(name: str) -> Any:
    if name in ("aam", "contour"):
        return import_module(f"facecore.{name}")
    if name in _LAZY:
        return getattr(import_module(f"facecore.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'facecore' has no attribute {name!r}")
