"""The default method: the person's own appearance model, with the finder as a second opinion."""

import numpy as np

from facecore.finder import Sighting
from facecore.finder.finder import convincing
from facecore.finder.landmarks import PARTS, PATCH_SIDE, face_patch
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import INNER, POINT_COUNT, REGIONS
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, Patch
from facecore.tracking.appearance import new_pursuit
from facecore.tracking.follower import Estimate
from facecore.tracking.likeness import alike
from facecore.tracking.lookout import Lookout
from facecore.tracking.profile import Profile
from facecore.tracking.schedule import Schedule
from facecore.tracking.template import FOREHEAD, default_template, with_forehead
from facecore_ext import motion

T = dict(power=4.0, doubt=0.1, doubt0=0.02, hid=10.0, jawk=1.0, noise=0.002, px=0.07, drift=0.003, blunt=0.3, strength=1.0, refit=0.3)

_SOURCES = np.r_[:POINT_COUNT, FOREHEAD].astype(np.int32)
_GROUPS = [region.start for region in REGIONS.values()] + [POINT_COUNT]
_IN_PART = np.array([np.isin(range(POINT_COUNT), part) for part in PARTS], np.float32)
_PART_MEANS = _IN_PART / _IN_PART.sum(1, keepdims=True)
_NO_COVER = np.zeros((COVER_CELLS, COVER_CELLS), np.uint8)
_CELLS = np.arange(COVER_CELLS) + 1j * np.arange(COVER_CELLS)[:, None]
_SHORTEST_STEP, _LONGEST_STEP = 0.02, 0.15  # seconds of motion that the prior allows for
_PATIENCE = 0.2  # seconds for which a clear face is followed although the finder does not see it


def _confidence(doubt: float) -> float:
    """From the expected error of the inner points, in face units."""
    return 1 / (1 + (doubt / 0.05) ** 3)


class FusedFollower:
    """Fits every frame, and learns from those on which the finder is asked."""

    def __init__(self, lookout: Lookout, profile: Profile | None) -> None:
        self._lookout, self._template = lookout, default_template()
        self._pursuit = pursuit = new_pursuit(self._template, lookout.finder.landmarker.placer)
        self._points, self._covers = pursuit.points[:POINT_COUNT], pursuit.covers[:POINT_COUNT]
        self._hiddenness = pursuit.hiddenness[:POINT_COUNT]
        self._pixels = np.empty((PATCH_SIDE, PATCH_SIDE), np.float32)
        self._schedule, self._steadier = Schedule(), motion.Steadier(_GROUPS)
        self._usual = np.ones(POINT_COUNT, np.float32)  # the finder's spread on this face when it is clear
        self._doubt = self._unconfirmed = 0.0
        self._last, self._crowded = Similarity(0j, 0j), False  # where it was, and whether another face overlapped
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
        self._last = self._put_at(frame, sighting)
        self._pursuit.learn(False)
        self._doubt, self._unconfirmed = float(sighting.spread[INNER].mean()) / abs(self._last.turn), 0.0
        self._schedule.hurry()
        self._steadier.reset()
        points, visibility = sighting.points.astype(np.float32), sighting.visibility.astype(np.float32)
        cover = sighting.cover if visibility.min() < 0.7 else None
        return Estimate(points, visibility, sighting.score * _confidence(self._doubt), cover, False)

    def recognises(self, frame: Frame, sighting: Sighting) -> bool:
        place = self._put_at(frame, sighting)
        self._pursuit.fit(T["strength"] / _SHORTEST_STEP)
        (turn, shift), near = self._last, 2.5 * abs(place.turn)
        expected = abs(place.shift - shift) < near and 0.65 < abs(turn / place.turn) < 1.5 and not self._crowded
        return alike(self._pursuit.fine, self._template.pixels[1], expected)

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        pursuit, size, step = self._pursuit, frame.size, min(dt, _LONGEST_STEP)
        place = self._predict(frame, dt)
        if not 4 < abs(place.turn) < 4 * max(size):
            return None
        patch, strength = face_patch(frame, place, self._pixels), T["strength"] / max(step, _SHORTEST_STEP)
        pursuit.show(*patch, size)
        pursuit.lay(*place)
        self._fit(frame, patch, strength)
        if self._schedule.wants_look(pursuit, dt):
            place = Similarity(*pursuit.place())
            sighting = self._glance(frame, patch, place)
            if self._covers.max() > T["refit"]:
                self._fit(frame, patch, strength)
            if not self._consult(frame, patch, place, sighting, dt):
                return None
        self._last, cover = place, None
        if pursuit.most_hidden > 0.3:
            grid, cell, corner = pursuit.cover_map()
            cover = Cover(grid, Similarity(cell, corner).matrix())
        points = self._steadier.update(self._points, T["noise"] * abs(place.turn) + T["px"], T["drift"])
        confidence = _confidence(self._doubt * (1 + 0.03 * min(pursuit.alarm, 20)))
        return Estimate(points, 1 - self._hiddenness, confidence, cover, True)

    def _predict(self, frame: Frame, dt: float) -> Similarity:
        return Similarity(*self._pursuit.predict(min(dt, _LONGEST_STEP)))

    def _fit(self, frame: Frame, patch: Patch, strength: float) -> None:
        self._pursuit.fit(strength)

    def _glance(self, frame: Frame, patch: Patch, place: Similarity) -> Sighting:
        """Ask the finder, and lay its occlusion map over the face, with any head that has come in front."""
        sighting = self._lookout.glance(frame, patch, place)
        assert sighting.cover is not None
        grid, self._crowded = sighting.cover.grid, False
        for other in self._lookout.others:
            if abs(other.shift - place.shift) < abs(other.turn) + abs(place.turn):
                cell, corner = self._lookout.finder.landmarker.grid(place)
                local = (corner + cell * _CELLS - other.shift) / other.turn
                head = np.hypot(local.real, (local.imag + 0.25) / 1.3) < 1
                # Where this face's own pixels still match its model, it is the one in front.
                grid[head & (self._pursuit.fine.solver.confidence.surprise > self._pursuit.calm)] = 245
                self._crowded = True
        self._pursuit.lay(*place)
        self._pursuit.hide(grid)
        return sighting

    def _consult(self, frame: Frame, patch: Patch, place: Similarity, sighting: Sighting, dt: float) -> bool:
        """Weigh the finder's opinion against the fit, and learn from the frame. False if the face is gone."""
        assert sighting.spread is not None
        pursuit, covers, schedule = self._pursuit, self._covers, self._schedule
        spread = sighting.spread / np.float32(abs(place.turn))
        self._doubt = float(spread[INNER].sum()) / len(spread[INNER])
        schedule.covered = pursuit.most_hidden > 0.5 or covers.max() > 0.5
        if not convincing(sighting, place):
            return self._holds_alone(dt)
        self._unconfirmed = 0.0
        self._usual += np.where(spread < self._usual, 1, (covers < 0.05) * (0.02 if schedule.covered else 0.2)) * (spread - self._usual)
        misses = np.abs((sighting.points - self._points).view(complex)[:, 0])
        astray = np.count_nonzero(misses > 3 * sighting.spread) > POINT_COUNT // 2
        close = schedule.wants_close_look() or astray
        # The finder is trusted where it is as sure as usual; near a hand, the fit and its history count for more.
        gains = 1 / (1 + (T["doubt"] if schedule.covered else T["doubt0"]) * (spread / self._usual) ** T["power"] + T["hid"] * covers)
        gains[:17] *= T["jawk"]
        parts = (_PART_MEANS.dot(covers) < 0.6) & close
        if not parts.all():
            gains *= 1 - (1 - T["blunt"]) * (~parts).dot(_IN_PART)
        if close:
            sighting = self._lookout.sharpen(patch, sighting, parts.tolist())
        if astray or (pursuit.support < 0.45 and not schedule.covered):
            if not self.recognises(frame, sighting):
                return False
            gains[:] = 1
        pursuit.correct(sighting.points, gains, _SOURCES)
        if close:
            pursuit.learn(True)
        return True

    def _holds_alone(self, dt: float) -> bool:
        """Whether to go on where the finder sees no face: for as long as what shows matches the model well."""
        hidden, support = float(self._covers[INNER].mean()), self._pursuit.support
        self._schedule.hurry()
        self._unconfirmed = 0.0 if hidden > 0.3 and support > 0.5 * (1 - hidden) else self._unconfirmed + dt
        return support > 0.12 and self._unconfirmed < _PATIENCE
