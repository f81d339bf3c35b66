"""The face detector and the landmark networks, for inference only."""

from facecore.finder.finder import Box, Finder
from facecore.finder.landmarks import Sighting
from facecore.finder.model import FinderModel

__all__ = ["Box", "Finder", "FinderModel", "Sighting"]
