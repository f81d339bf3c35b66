"""What has been learned of one person: a few varied views of their face."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facecore.finder.landmarks import PATCH_SIDE
from facecore.geometry.scheme import POINT_COUNT
from facecore.geometry.similarity import Similarity, to_complex, to_points
from facecore.io.archive import Archive, Source, save_archive
from facecore.io.frames import Patch

KIND, VERSION = "profile", 1
MOST_STORED = 1000


class View(NamedTuple):
    """A clear view of the face. Coordinates are in its own pixels."""

    pixels: np.ndarray  # (side, side) uint8, grey
    points: np.ndarray  # (68, 2) where the finder puts the points
    corrected: np.ndarray | None = None  # (68, 2) where the user says that they belong

    @classmethod
    def of(cls, patch: Patch, points: np.ndarray, corrected: np.ndarray | None = None) -> "View":
        """Keep a patch, given points in frame coordinates."""
        to_patch = Similarity(patch.step, patch.origin).inverse()
        return cls(patch.rounded(), to_patch.apply(points), None if corrected is None else to_patch.apply(corrected))


@dataclass(frozen=True)
class Profile:
    """One person's appearance, from `facecore.enroll` or `Tracker.profile`. Any number of trackers may share it."""

    views: tuple[View, ...]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the profile. The file holds small pictures of the person's face."""
        none = np.full((POINT_COUNT, 2), np.nan)
        arrays = {
            "pixels": np.array([view.pixels for view in self.views]),
            "points": np.array([view.points for view in self.views]),
            "corrected": np.array([none if view.corrected is None else view.corrected for view in self.views]),
        }
        save_archive(path, KIND, VERSION, arrays)

    @classmethod
    def load(cls, source: Source) -> "Profile":
        """Read a profile from a path or from bytes."""
        archive = Archive(source, KIND, VERSION)
        pixels = archive.array("pixels", np.uint8, (None, PATCH_SIDE, PATCH_SIDE))
        archive.require(0 < len(pixels) <= MOST_STORED, f"it has {len(pixels)} views, not 1 to {MOST_STORED}")
        points = archive.array("points", np.float64, (len(pixels), POINT_COUNT, 2))
        corrected = archive.array("corrected", np.float64, points.shape, nan=True)
        given = ~np.isnan(corrected).all((1, 2))
        shapes = np.concatenate([points, corrected[given]])
        archive.require((np.abs(shapes) < 4 * PATCH_SIDE).all(), "points lie far outside their pictures")
        archive.require((np.abs(to_complex(shapes[:, 45] - shapes[:, 36])) > 4).all(), "a face has no width")
        return cls(
            tuple(
                View(*view[:2], view[2] if view[3] else None)
                for view in zip(pixels, points, corrected, given, strict=True)
            )
        )


class Corrections:
    """Carries the user's corrections over to other frames: the nearer a corrected shape, the more it counts."""

    _REACH = 0.01  # in face units

    def __init__(self, views: list[View], placer: np.ndarray) -> None:
        points = to_complex(np.array([view.points for view in views]))
        turns, shifts = (placer @ points.T)[..., None]
        self._placer, self._shapes = placer, (points - shifts) / turns
        self._offsets = (to_complex(np.array([view.corrected for view in views])) - points) / turns

    def __call__(self, points: np.ndarray) -> np.ndarray:
        z = to_complex(points)
        turn, shift = self._placer @ z
        weights = (np.square(np.abs(self._shapes - (z - shift) / turn)).mean(1) + self._REACH**2) ** -2
        return to_points(z + turn * (weights / weights.sum()) @ self._offsets).astype(np.float32)
