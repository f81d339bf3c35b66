"""The built-in finder: the detector proposes, and the landmark networks confirm."""

import cmath
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from facecore.finder.detector import Detector, Tile, tiles
from facecore.finder.landmarks import PATCH_SIDE, Landmarker, Sighting, face_patch
from facecore.finder.model import FinderModel, default_model
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, as_frame

Box = tuple[float, float, float, float]  # left, top, width, height

SURE = 0.9  # the face score that starts a track
_CERTAIN = 0.995  # and the score that starts one although few of its points can be placed
_PLACED = 0.036  # a point with a smaller spread, in face units, is well placed
_WEAK = 2.5  # a detector logit that few faces fall under
_MOST_TRIES = 200  # on one level of a search
_BOX_UNITS = 1.55  # the side of a face's box in face units


def same_face(a: Similarity, b: Similarity) -> bool:
    """Whether two places are too alike to hold different faces."""
    small, large = sorted((abs(a.turn), abs(b.turn)))
    return abs(a.shift - b.shift) < 0.6 * large and large < 3 * small


def convincing(sighting: Sighting, place: Similarity, fewest: int = 12) -> bool:
    """Whether the face network both takes this for a face and can place the `fewest` of its points."""
    assert sighting.spread is not None
    return sighting.score > 0.5 and int(np.count_nonzero(sighting.spread < _PLACED * abs(place.turn))) >= fewest


class Finder:
    """Finds faces in single frames. It owns scratch memory, so one thread uses it at a time."""

    def __init__(self, model: FinderModel | None = None, pixel_format: str = "bgr") -> None:
        model = model or default_model()
        self.landmarker, self._detector = Landmarker(model), Detector(model)
        self._pixel_format = pixel_format
        self._pixels = np.empty((PATCH_SIDE, PATCH_SIDE), np.float32)

    def __call__(self, frame: Any, box: Box | None = None) -> list[Sighting]:
        """Every face in the frame, largest first, or those in `box`."""
        frame = as_frame(frame, self._pixel_format)
        return list(self.search(frame, tiles(*frame.size)) if box is None else self.search_box(frame, box))

    def look(self, frame: Frame, points: np.ndarray) -> Sighting:
        """One look at the face that is near the (68, 2) `points`."""
        place = self.landmarker.place(points)
        patch = face_patch(frame, place, self._pixels)
        return self.landmarker.sharpen(patch, self.landmarker.glance(patch, place)).with_visibility()

    def confirm(self, frame: Frame, place: Similarity, least: float = SURE) -> Sighting | None:
        """Home in on the face near a rough `place`, if there is one that scores at least `least`."""
        for bar in (0.1 * least, 0.5 * least, least):
            patch = face_patch(frame, place, self._pixels)
            sighting = self.landmarker.glance(patch, place)
            before, place = place, self.landmarker.place(sighting.points)
            if not (sighting.score >= bar and abs(place.turn) > 6 and same_face(before, place)):
                return None
        if not (convincing(sighting, place) if sighting.score > _CERTAIN else convincing(sighting, place, 24)):
            return None
        return self.landmarker.sharpen(patch, sighting).with_visibility()

    def search(self, frame: Frame, where: Iterable[Tile], known: Iterable[Similarity] = ()) -> Iterator[Sighting]:
        """The faces in some tiles, but for those at `known` places. Work is done as faces are asked for."""
        taken = list(known)
        for _, level in itertools.groupby(where, lambda tile: tile.step):
            yield from self.try_best(frame, level, taken, _MOST_TRIES, [])

    def try_best(
        self,
        frame: Frame,
        where: Iterable[Tile],
        taken: list[Similarity],
        tries: int,
        refused: list[tuple[float, Similarity]],
    ) -> Iterator[Sighting]:
        """The faces among the likeliest few proposals in some tiles. Their places are added to `taken`.

        Weak proposals that hold no face are added to `refused`, and are passed over unless they have grown likelier.
        """
        proposals = [proposal for tile in where for proposal in self._detector.scan(frame, tile)]
        proposals.sort(key=lambda proposal: -proposal[0])
        earlier = refused.copy()
        free = (
            (logit, place)
            for logit, place in proposals
            if not any(same_face(place, other) for other in taken)
            and not any(logit < before + 0.4 and same_face(place, other) for before, other in earlier)
        )
        for logit, proposed in itertools.islice(free, tries):
            if sighting := self.confirm(frame, proposed):
                place = self.landmarker.place(sighting.points)
                if not any(same_face(place, other) for other in taken):
                    taken.append(place)
                    yield sighting
            elif logit < _WEAK:
                refused.append((logit, proposed))

    def search_box(self, frame: Frame, box: Box) -> Iterator[Sighting]:
        """The face that fills `box`, or else the faces inside it."""
        left, top, width, height = box
        centre = complex(left + width / 2, top + height / 2)
        for roll in (0, -0.6, 0.6):
            if sighting := self.confirm(frame, Similarity(cmath.rect((width + height) / 2 / _BOX_UNITS, roll), centre)):
                yield sighting
                return
        inside = [tile._replace(origin=tile.origin + complex(left, top)) for tile in tiles(int(width), int(height))]
        for sighting in self.search(frame, inside):
            if (np.abs(sighting.points.mean(0) - (centre.real, centre.imag)) <= (width / 2, height / 2)).all():
                yield sighting
