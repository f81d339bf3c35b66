"""The tracker's one way to the finder, built in or the caller's own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from facecore.finder import Box, Finder, Sighting
from facecore.finder.detector import Tile, tiles
from facecore.finder.finder import same_face
from facecore.geometry.cover import CELL_PLACES, Cover
from facecore.geometry.scheme import POINT_COUNT
from facecore.geometry.similarity import Similarity, to_complex
from facecore.io.frames import Frame, Patch
from facecore.tracking.sight import Sight

OwnFinder = Callable[[Any, Box | None], Iterable[Any]]

# A search visits every tile for large faces within the first number of frames, and the rest within the second.
_LARGE_ROUND, _SMALL_ROUND = 5, 15
_SMALL_STEP = 2  # tiles this fine hold the faces under 80 pixels
_TRIES = 2  # proposals that get a look in one frame, which bounds its time
_GRUDGE = 45  # searches after which the scenery that looked like a face is tried again
_LEAST_PIXELS = 40_000  # of tiles in a frame's share of a round, so that small frames are searched sooner


@lru_cache(maxsize=8)
def _rounds(size: tuple[int, int]) -> list[tuple[list[Tile], float]]:
    """The tiles for large faces and those for small ones, each with how many are searched in a frame."""
    rounds = []
    for small, frames in enumerate((_LARGE_ROUND, _SMALL_ROUND)):
        group = [tile for tile in tiles(*size) if (tile.step <= _SMALL_STEP) == small]
        pixels = sum(tile.shape[0] * tile.shape[1] for tile in group)
        rounds.append((group, len(group) * min(max(1 / frames, _LEAST_PIXELS / (2 * pixels + 1)), 1)))
    return rounds


class Lookout:
    """Asks the built-in finder. `asked` turns True whenever a network runs; the tracker resets it."""

    def __init__(self, finder: Finder) -> None:
        self.finder, self.place, self.asked = finder, finder.landmarker.place, False
        self.sight = Sight(finder.landmarker.placer)
        self.source: Any = None  # the frame as the caller gave it, while `Tracker.update` runs
        self.others: list[Similarity] = []  # where the faces are that the present follower does not follow
        self._next, self._searches = [0.0, 0.0], 0
        self._refused: list[tuple[float, Similarity]] = []

    def look(self, frame: Frame, points: np.ndarray) -> Sighting:
        """One look at the face near `points`. A low score says that it is not there."""
        self.asked = True
        return self.finder.look(frame, points)

    def glance(self, frame: Frame, patch: Patch, place: Similarity) -> Sighting:
        """The first half of a look, from a patch that is at hand. It has spreads and a cover."""
        self.asked = True
        return self.finder.landmarker.glance(patch, place)

    def sharpen(self, patch: Patch, sighting: Sighting, parts: Sequence[bool]) -> Sighting:
        """The second half."""
        return self.finder.landmarker.sharpen(patch, sighting, parts)

    def near(self, frame: Frame, points: np.ndarray) -> Sighting | None:
        """The face that was last at `points`, if it is still close by."""
        self.asked = True
        return self.finder.confirm(frame, self.place(points))

    def within(self, frame: Frame, box: Box) -> Iterator[Sighting]:
        self.asked = True
        return self.finder.search_box(frame, box)

    def search(self, frame: Frame, known: Sequence[Similarity], thorough: bool) -> Iterator[Sighting]:
        """New faces anywhere in the frame if `thorough`, or else in this frame's share of a round of it."""
        self.asked = True
        if thorough:
            return self.finder.search(frame, tiles(*frame.size), known)
        share = []
        for kind, (group, rate) in enumerate(_rounds(frame.size)):
            first, self._next[kind] = self._next[kind], self._next[kind] + rate
            share += [group[i % len(group)] for i in range(int(first + 1e-6), int(self._next[kind] + 1e-6))]
        self._searches += 1
        if self._searches % _GRUDGE == 0:
            self._refused.clear()
        return self.finder.try_best(frame, share, list(known), _TRIES, self._refused)


class OwnLookout(Lookout):
    """Asks a caller's finder, and fills in what its sightings leave out."""

    _SPREAD = 0.012  # in face units, for a visible point
    _REACH = 0.12  # how far around itself a point's visibility speaks for

    def __init__(self, finder: Finder, own: OwnFinder) -> None:
        super().__init__(finder)
        self._own = own

    def _complete(self, found: Any) -> Sighting:
        if hasattr(found, "points"):
            found = found.points, found.score, getattr(found, "visibility", None)
        if not isinstance(found, tuple | list) or len(found) not in (2, 3):
            raise TypeError("a finder gives a list of sightings, each (points, score) or (points, score, visibility)")
        points, score, visibility = found[0], found[1], found[2] if len(found) > 2 else None
        points = np.array(points, np.float64, order="C")
        visibility = np.ones(POINT_COUNT) if visibility is None else np.array(visibility, np.float64).clip(0, 1)
        if points.shape != (POINT_COUNT, 2) or visibility.shape != (POINT_COUNT,):
            raise ValueError(
                f"a finder gives (68, 2) points and (68,) visibilities, not {points.shape} and {visibility.shape}"
            )
        if not ((np.abs(points) < 1e6).all() and np.isfinite(visibility).all() and abs(self.place(points).turn) > 1):
            raise ValueError("a finder gave points that are not finite, or that all lie in one place")
        place = self.place(points)
        cell, corner = self.finder.landmarker.grid(place)
        cells = corner + cell * CELL_PLACES
        near = np.exp(-0.5 * np.abs((cells[..., None] - to_complex(points)) / (self._REACH * place.turn)) ** 2)
        grid = 255 * (near @ (1 - visibility)) / (near.sum(-1) + 0.05)
        cover = Cover(grid.astype(np.uint8), Similarity(cell, corner).matrix())
        spread = (self._SPREAD * abs(place.turn) * (5 - 4 * visibility)).astype(np.float32)
        return Sighting(points, float(score), visibility, spread, cover)

    def _ask(self, box: Box | None) -> list[Sighting]:
        self.asked = True
        found = self._own(self.source, box)
        if not isinstance(found, Iterable):
            raise TypeError(f"a finder gives a list of sightings, empty if there is no face, not {found!r}")
        return [seen for seen in map(self._complete, found) if seen.score >= 0.5]

    def _around(self, place: Similarity) -> Sighting:
        side = 1.6 * abs(place.turn)
        found = self._ask((place.shift.real - side / 2, place.shift.imag - side / 2, side, side))
        found.sort(key=lambda seen: abs(self.place(seen.points).shift - place.shift))
        if found and same_face(self.place(found[0].points), place):
            return found[0]
        return self._complete((place.apply(self.finder.landmarker.mean), 0.0))

    def look(self, frame: Frame, points: np.ndarray) -> Sighting:
        return self._around(self.place(points))

    def glance(self, frame: Frame, patch: Patch, place: Similarity) -> Sighting:
        return self._around(place)

    def sharpen(self, patch: Patch, sighting: Sighting, parts: Sequence[bool]) -> Sighting:
        return sighting

    def near(self, frame: Frame, points: np.ndarray) -> Sighting | None:
        seen = self.look(frame, points)
        return seen if seen.score else None

    def within(self, frame: Frame, box: Box) -> Iterator[Sighting]:
        return iter(self._ask(box))

    def search(self, frame: Frame, known: Sequence[Similarity], thorough: bool) -> Iterator[Sighting]:
        return (seen for seen in self._ask(None) if not any(same_face(self.place(seen.points), at) for at in known))
