"""The default method: the person's own appearance model, with the finder as a second opinion."""

from functools import cache

import numpy as np

from facecore.contour import Predictor, Stages
from facecore.finder import Sighting, views
from facecore.finder.finder import convincing
from facecore.finder.landmarks import PARTS, PATCH_SIDE, face_patch, patch_grid
from facecore.geometry.cover import CELL_PLACES, COVER_CELLS, Cover
from facecore.geometry.scheme import INNER, POINT_COUNT, REGIONS
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, Patch
from facecore.tracking.appearance import new_pursuit
from facecore.tracking.follower import Estimate
from facecore.tracking.likeness import Likeness
from facecore.tracking.lookout import Lookout
from facecore.tracking.profile import Profile
from facecore.tracking.schedule import Schedule
from facecore.tracking.template import default_template, with_forehead
from facecore_ext import motion

PREDICTION = Stages(network=False, mean_shift=False)  # docs/benchmarks.md has what the other stages would add

_SHORTEST_STEP, _LONGEST_STEP = 0.02, 0.15  # seconds of motion that the fit's prior allows for
_NOISE, _PIXEL_NOISE, _LEAST_DRIFT = 0.002, 0.07, 0.003  # the fit's error from sensor noise: face units plus pixels
_PATIENCE = 0.2  # seconds for which a clear face is followed although the finder does not see it
_GLANCE_WORTH = 0.3  # of the whole-face network's points, beside a closer look's

_GROUPS = [region.start for region in REGIONS.values()] + [POINT_COUNT]
_IN_PART = np.array([np.isin(range(POINT_COUNT), part) for part in PARTS], np.float32)
_PART_MEANS = _IN_PART / _IN_PART.sum(1, keepdims=True)
_NO_COVER = np.zeros((COVER_CELLS, COVER_CELLS), np.uint8)
_PORTRAIT = (
    *views.PORTRAIT.grid(Similarity(1 + 0j, views.PORTRAIT_CENTRE), views.PORTRAIT.pixels),
    views.PORTRAIT.pixels,
)


def _confidence(doubt: float) -> float:
    """From the expected error of the inner points, in face units."""
    return 1 / (1 + (doubt / 0.05) ** 3)


@cache
def _worth(parts: tuple[bool, ...]) -> np.ndarray:
    """Each point's share of its gain, when only these parts had a closer look."""
    skipped = _IN_PART.any(0) & ~_IN_PART[list(parts)].any(0)
    return np.where(skipped, _GLANCE_WORTH, 1).astype(np.float32)


class FusedFollower:
    """Fits every frame, and learns from those on which the finder is asked."""

    def __init__(self, lookout: Lookout, profile: Profile | None) -> None:
        template, self._lookout = default_template(), lookout
        self._pursuit = pursuit = new_pursuit(template, lookout.finder.landmarker.placer)
        self._points, self._covers = pursuit.points[:POINT_COUNT], pursuit.covers[:POINT_COUNT]
        self._hiddenness = pursuit.hiddenness[:POINT_COUNT]
        self._pixels = np.empty((PATCH_SIDE, PATCH_SIDE), np.float32)
        self._predictor, self._schedule = Predictor(stages=PREDICTION), Schedule(lookout.sight)
        self._arbiter, self._steadier = motion.Arbiter(POINT_COUNT), motion.Steadier(_GROUPS)
        self._likeness = Likeness(pursuit.fine, template.pixels[1])
        self._doubt = self._unconfirmed = 0.0
        for view in profile.views if profile else ():
            self._put(Patch(view.pixels.astype(np.float32), 0j, 1.0), view.pixels.shape[::-1], view.points, _NO_COVER)
            pursuit.learn(False)

    def _put(self, patch: Patch, size: tuple[int, ...], points: np.ndarray, cover: np.ndarray) -> None:
        self._pursuit.restart(with_forehead(points).astype(np.float32))
        self._pursuit.show(*patch, size)
        self._pursuit.lay(*self._pursuit.place())
        self._pursuit.hide(cover)

    def _put_at(self, frame: Frame, sighting: Sighting) -> Similarity:
        assert sighting.cover is not None
        place = self._lookout.place(sighting.points)
        self._put(face_patch(frame, place, self._pixels), frame.size, sighting.points, sighting.cover.grid)
        return place

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        assert sighting.spread is not None and sighting.visibility is not None
        self._likeness.place = place = self._put_at(frame, sighting)
        self._pursuit.learn(False)
        self._doubt, self._unconfirmed = float(sighting.spread[INNER].mean()) / abs(place.turn), 0.0
        self._schedule.hurry()
        self._steadier.reset()
        self._predictor.reset()
        points, visibility = sighting.points.astype(np.float32), sighting.visibility.astype(np.float32)
        cover = sighting.cover if visibility.min() < 0.7 else None
        return Estimate(points, visibility, sighting.score * _confidence(self._doubt), cover, False, self._portrait())

    def recognises(self, frame: Frame, sighting: Sighting) -> bool:
        place = self._put_at(frame, sighting)
        self._pursuit.fit(1 / _SHORTEST_STEP)
        return self._likeness.holds(place)

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        pursuit, size, step = self._pursuit, frame.size, min(dt, _LONGEST_STEP)
        place = self._predict(frame, step)
        if not 4 < abs(place.turn) < 4 * max(size):
            return None
        # While a hand sweeps over the face, a fit with the old occlusion map would only be thrown away.
        early, region, strength = self._schedule.sweeping, patch_grid(place), 1 / max(step, _SHORTEST_STEP)
        patch, source = (frame.patch(*region, self._pixels), None) if early else frame.plan(*region, self._pixels)
        pursuit.show(*patch, size)
        pursuit.lay(*place)
        sighting = self._glance(frame, patch, place) if early else None
        self._fit(patch, strength, source)
        if self._schedule.wants_look(pursuit, dt):
            self._likeness.covered, self._likeness.gap = self._schedule.covered, dt > _LONGEST_STEP / 2
            if sighting is None:
                place = Similarity(*pursuit.place())
                sighting = self._glance(frame, patch, place)
                if pursuit.most_covered > 0.3:
                    self._fit(patch, strength)
            self._schedule.note_cover(pursuit.covers)
            if not self._consult(frame, patch, place, sighting, dt):
                return None
            self._schedule.note_turn(pursuit)
        self._likeness.move(place)
        cover = None
        if pursuit.most_hidden > 0.3:
            grid, cell, corner = pursuit.cover_map()
            cover = Cover(grid, Similarity(cell, corner).matrix())
        points = self._steadier.update(self._points, _NOISE * abs(place.turn) + _PIXEL_NOISE, _LEAST_DRIFT)
        confidence = _confidence(self._doubt * (1 + 0.03 * min(pursuit.alarm, 20)))
        return Estimate(points, 1 - self._hiddenness, confidence, cover, True, self._portrait())

    def _portrait(self) -> bytes:
        return self._pursuit.thumbnail(*_PORTRAIT)

    def _predict(self, frame: Frame, step: float) -> Similarity:
        self._predictor.observe(self._points)
        return Similarity(*self._pursuit.expect(self._predictor.predict(step)))

    def _fit(self, patch: Patch, strength: float, source: Frame | None = None) -> None:
        self._pursuit.fit(strength, *(source[:2] if source else ()))

    def _glance(self, frame: Frame, patch: Patch, place: Similarity) -> Sighting:
        """Ask the finder, and lay its occlusion map over the face, with any head that has come in front."""
        sighting = self._lookout.glance(frame, patch, place)
        assert sighting.cover is not None
        grid, self._likeness.crowded = sighting.cover.grid, False
        for other in self._lookout.others:
            if abs(other.shift - place.shift) < abs(other.turn) + abs(place.turn):
                cell, corner = self._lookout.finder.landmarker.grid(place)
                local = (corner + cell * CELL_PLACES - other.shift) / other.turn
                head = np.hypot(local.real, (local.imag + 0.25) / 1.3) < 1
                confidence = self._pursuit.fine.solver.confidence
                strange = head & (confidence.surprise > self._pursuit.calm)
                # If most of this face's pixels still match its model where the heads overlap, it is the one in front.
                if 3 * strange.flat[confidence.cell_of].sum() > head.flat[confidence.cell_of].sum():
                    grid[strange] = 245
                self._likeness.crowded = True
        self._pursuit.lay(*place)
        self._pursuit.hide(grid)
        return sighting

    def _consult(self, frame: Frame, patch: Patch, place: Similarity, sighting: Sighting, dt: float) -> bool:
        """Weigh the finder's opinion against the fit, and learn from the frame. False if the face is gone."""
        assert sighting.spread is not None
        pursuit, schedule, unit = self._pursuit, self._schedule, abs(place.turn)
        spreads = sighting.spread[INNER].tolist()
        self._doubt = sum(spreads) / (len(spreads) * unit)
        schedule.covered = max(pursuit.most_hidden, pursuit.most_covered) > 0.5
        if not convincing(sighting, place):
            return self._holds_alone(dt)
        self._unconfirmed = 0.0
        wariness, rate = (0.1, 0.02) if schedule.covered else (0.02, 0.2)
        missed = self._arbiter.weigh(sighting.points, sighting.spread, self._points, self._covers, unit, wariness, rate)
        astray = missed > POINT_COUNT // 2
        parts = schedule.parts((_PART_MEANS @ self._covers).tolist(), astray)
        gains = self._arbiter.gains * _worth(parts)
        if any(parts):
            sighting = self._lookout.sharpen(patch, sighting, parts)
        if astray or (pursuit.support < 0.8 and not schedule.covered and pursuit.most_covered < 0.2):
            if not self.recognises(frame, sighting):
                return False
            gains[:] = 1
        pursuit.correct(sighting.points, gains)
        if any(parts):
            pursuit.learn(True)
        return True

    def _holds_alone(self, dt: float) -> bool:
        """Whether to go on where the finder sees no face: for as long as what shows matches the model well."""
        hidden, support = float(self._covers[INNER].mean()), self._pursuit.support
        self._schedule.hurry()
        self._unconfirmed = 0.0 if hidden > 0.3 and support > 0.5 * (1 - hidden) else self._unconfirmed + dt
        return support > 0.12 and self._unconfirmed < _PATIENCE
