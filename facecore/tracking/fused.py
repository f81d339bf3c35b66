"""The default method: the person's own appearance model, with the finder as a second opinion."""

import math

import numpy as np

from facecore.finder import Sighting, views
from facecore.finder.finder import convincing
from facecore.finder.landmarks import PATCH_SIDE, face_patch
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import MIRROR, POINT_COUNT, REGIONS
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Frame, Patch
from facecore.tracking.appearance import new_pursuit
from facecore.tracking.follower import Estimate
from facecore.tracking.lookout import Lookout
from facecore.tracking.profile import Profile
from facecore.tracking.template import FOREHEAD, default_template, with_forehead
from facecore_ext import motion

LOG = []
T = dict(share=0.2, alarm=1.8, occalarm=3.0, vac=1.5, occgap=0.15, deform=0.02, gap=2.0, power=4.0, doubt=0.1, hid=10.0, jawk=1.0, noise=0.003, px=0.1, drift=0.003, partgap=0.12, blunt=0.3, strength=1.0, same=0.3, stale=0.5)

_SOURCES = np.r_[:POINT_COUNT, FOREHEAD].astype(np.int32)
_GROUPS = [region.start for region in REGIONS.values()] + [POINT_COUNT]
_PARTS = np.array([np.isin(range(POINT_COUNT), part) for part in (views.EYE.points, MIRROR[views.EYE.points], views.MOUTH.points)], np.float32)
_PART_MEANS = _PARTS / _PARTS.sum(1, keepdims=True)
_NO_COVER = np.zeros((COVER_CELLS, COVER_CELLS), np.uint8)
_CELLS = np.arange(COVER_CELLS) + 1j * np.arange(COVER_CELLS)[:, None]
_LONGEST_STEP = 0.15  # seconds; motion is not carried further than this


class FusedFollower:
    """Fits every frame, and asks the finder when the picture holds something that the model has not seen."""

    def __init__(self, lookout: Lookout, profile: Profile | None) -> None:
        self._lookout, self._template = lookout, default_template()
        self._pursuit = new_pursuit(self._template, lookout.finder.landmarker.placer)
        self._points, self._hiddenness = self._pursuit.points[:POINT_COUNT], self._pursuit.hiddenness[:POINT_COUNT]
        self._covers = self._pursuit.covers[:POINT_COUNT]
        self._pixels = np.empty((PATCH_SIDE, PATCH_SIDE), np.float32)
        self._steadier = motion.Steadier(_GROUPS)
        self._usual = np.full(POINT_COUNT, np.inf, np.float32)  # the finder's spread on this face when it is clear
        self._bar = T["alarm"]
        self._since_look = self._since_parts = 0.0
        self._busy, self._covered, self._doubt = False, False, 0.0
        for view in profile.views if profile else ():
            self._take(Patch(view.pixels.astype(np.float32), 0j, 1.0), view.pixels.shape[::-1], view.points, _NO_COVER)
            self._pursuit.learn(False)

    def _take(self, patch: Patch, size: tuple[int, ...], points: np.ndarray, cover: np.ndarray) -> None:
        self._pursuit.restart(with_forehead(points).astype(np.float32))
        self._pursuit.show(*patch, size)
        self._pursuit.lay(*self._pursuit.place())
        self._pursuit.hide(cover)

    def _take_sighting(self, frame: Frame, sighting: Sighting) -> None:
        assert sighting.cover is not None
        patch = face_patch(frame, self._lookout.place(sighting.points), self._pixels)
        self._take(patch, frame.size, sighting.points, sighting.cover.grid)

    def start(self, frame: Frame, sighting: Sighting) -> Estimate:
        assert sighting.spread is not None and sighting.visibility is not None
        self._take_sighting(frame, sighting)
        unit = abs(self._pursuit.place()[0])
        self._pursuit.learn(False)
        self._usual = np.minimum(self._usual, sighting.spread / np.float32(unit))
        self._since_look = self._since_parts = math.inf
        self._covered = self._busy = bool(sighting.visibility.min() < 0.5)
        self._doubt = float(sighting.spread[17:].mean()) / unit
        self._steadier.reset()
        cover = sighting.cover if self._covered else None
        points, visibility = sighting.points.astype(np.float32), sighting.visibility.astype(np.float32)
        return Estimate(points, visibility, sighting.score * _confidence(self._doubt), cover, False)

    def recognises(self, frame: Frame, sighting: Sighting) -> bool:
        self._take_sighting(frame, sighting)
        return self._resemblance() > T["same"]

    def _resemblance(self) -> float:
        """Fit where the shape now lies, and correlate the picture's detail with the model's."""
        self._pursuit.fit(30.0)
        solver, pixels = self._pursuit.fine.solver, self._template.pixels[1]
        shown = self._pursuit.fine.known * (1 - solver.confidence.cover.ravel()[solver.confidence.cell_of])
        pair = np.stack([solver.warped, solver.template])
        ours, theirs = np.hstack([(pair[:, after] - pair[:, before]) * (shown[after] * shown[before]) for before, after in (pixels.neighbours[:2], pixels.neighbours[2:])])
        return float((ours * theirs).sum() / (np.sqrt(np.square(ours).sum() * np.square(theirs).sum()) + 1e-6))

    def follow(self, frame: Frame, dt: float) -> Estimate | None:
        pursuit, step = self._pursuit, min(dt, _LONGEST_STEP)
        place = Similarity(*pursuit.predict(step))
        if not 4 < abs(place.turn) < 4 * max(frame.size):
            return None
        patch = face_patch(frame, place, self._pixels)
        pursuit.show(*patch, frame.size)
        pursuit.lay(*place)
        self._since_look += dt
        self._since_parts += dt
        # While a hand moves over the face, the finder's map is needed before the fit. Otherwise the fit goes first.
        sighting = self._glance(frame, patch, place) if self._busy else None
        strength = T["strength"] / max(step, 0.02)
        pursuit.fit(strength)
        if sighting is None and self._wants_look():
            place = Similarity(*pursuit.place())
            pursuit.lay(*place)
            sighting = self._glance(frame, patch, place)
            if self._covers.max() > 0.3:
                pursuit.fit(strength)
        if not self._covered:  # the bar floats so that the finder keeps to its share of clear frames
            self._bar = max(T["alarm"], self._bar * math.exp(0.12 * ((sighting is not None) - T["share"])))
        if sighting is not None and not self._consult(frame, patch, place, sighting):
            return None
        self._busy = False
        unit = abs(place.turn)
        points = self._steadier.update(self._points, T["noise"] * unit + T["px"], T["drift"])
        cover = None
        if pursuit.most_hidden > 0.3:
            grid, cell, corner = pursuit.cover_map()
            cover = Cover(grid, Similarity(cell, corner).matrix())
        confidence = _confidence(self._doubt * (1 + 0.03 * min(pursuit.alarm, 20)))
        return Estimate(points, 1 - self._hiddenness, confidence, cover, True)

    def _wants_look(self) -> bool:
        pursuit = self._pursuit
        if pursuit.support < 0.15 or pursuit.relit > 0.4:
            return True
        if self._covered:
            return pursuit.alarm > T["occalarm"] or pursuit.vacated > T["vac"] or self._since_look > T["occgap"]
        return pursuit.alarm > self._bar or pursuit.deformed > T["deform"] * self._bar / T["alarm"] or self._since_look > T["gap"]

    def _glance(self, frame: Frame, patch: Patch, place: Similarity) -> Sighting:
        sighting = self._lookout.glance(frame, patch, place)
        assert sighting.cover is not None
        for other in self._lookout.others:
            if abs(other.shift - place.shift) < 1.3 * (abs(other.turn) + abs(place.turn)):
                sighting = self._behind(other, place, sighting)
        self._pursuit.hide(sighting.cover.grid)
        self._since_look = 0.0
        return sighting

    def _behind(self, other: Similarity, place: Similarity, sighting: Sighting) -> Sighting:
        """Add another head to the cover, where this face's own pixels show that the other is the one in front."""
        assert sighting.cover is not None
        cell, corner = self._lookout.finder.landmarker.grid(place)
        local = (corner + cell * _CELLS - other.shift) / other.turn
        head = np.hypot(local.real / 1.0, (local.imag + 0.25) / 1.3) < 1
        changed = self._pursuit.fine.solver.confidence.surprise > self._pursuit.calm
        return sighting._replace(cover=sighting.cover._replace(grid=np.maximum(sighting.cover.grid, np.uint8(230) * (head & changed))))

    def _consult(self, frame: Frame, patch: Patch, place: Similarity, sighting: Sighting) -> bool:
        """Weigh the finder's opinion against the fit, and learn from the frame. False if the face is gone."""
        pursuit, unit = self._pursuit, abs(place.turn)
        assert sighting.spread is not None and sighting.cover is not None
        convinced, support = convincing(sighting, place), pursuit.support
        if not convinced and support < 0.12:
            return False
        covers = self._covers
        self._covered = bool(covers.max() > 0.5)
        spread = sighting.spread / np.float32(unit)
        if convinced:
            self._usual += np.where(spread < self._usual, np.float32(0.5), 0.2 * (covers < 0.05) * (0.1 if self._covered else 1)) * (spread - self._usual)
        self._doubt = float(spread[17:].mean())
        miss = np.hypot(*(sighting.points - self._points).T) / sighting.spread
        astray = convinced and np.count_nonzero(miss > 3) > POINT_COUNT // 2
        thorough = convinced and (astray or not self._covered or self._since_parts > T["partgap"])
        gains = 1 / (1 + T["doubt"] * np.maximum(spread / self._usual, 1) ** T["power"] + T["hid"] * covers)
        blunt = np.full(POINT_COUNT, T["blunt"], np.float32)
        blunt[:17] = T["jawk"]
        if thorough:
            parts = _PART_MEANS @ covers < 0.6
            sighting = self._lookout.sharpen(patch, sighting, tuple(parts))
            self._since_parts = 0.0
            blunt[17:] = np.maximum(blunt, parts @ _PARTS)[17:]
            blunt[27] = 1
        gains = (gains * blunt * convinced).astype(np.float32)
        if astray or (thorough and support < 0.3 and not self._covered):
            self._take(patch, frame.size, sighting.points, sighting.cover.grid)
            r = self._resemblance()
            LOG.append((astray, round(support, 2), round(r, 2)))
            if r < T["same"]:
                return False
            gains[:] = 1
        pursuit.correct(sighting.points, gains, _SOURCES)
        self._covered |= pursuit.most_hidden > 0.5
        if thorough:
            pursuit.learn(True)
        return True


def _confidence(doubt: float) -> float:
    """From the expected error of the inner points, in face units."""
    return 1 / (1 + (doubt / 0.05) ** 3)
