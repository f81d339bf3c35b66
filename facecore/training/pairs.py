"""Pairs for the matte network: a face that may be covered, and a clear view of the same person at another time."""

import cmath

import numpy as np

from facecore.finder import views
from facecore.geometry.scheme import REGIONS
from facecore.geometry.similarity import fit_similarity, to_complex, to_points
from facecore.training import augment
from facecore.training.batches import Batch, Sampler
from facecore.training.faces import Labelled

_VIEW = views.MATTE
_UNIT = _VIEW.pixels / _VIEW.side
_CENTRE = (_VIEW.pixels - 1) * (0.5 + 0.5j)
_FROM_VIDEO = 0.3
_Y, _X = (np.ogrid[: _VIEW.pixels, : _VIEW.pixels][axis] / _UNIT - _VIEW.side / 2 for axis in (0, 1))
_AROUND = np.clip((np.hypot(_X / 0.85, np.maximum(_Y, 0) / 1.05) - 1) / 0.2, 0, 1)  # 0 on the face, 1 beside it
# A still has one expression, so another face lends it these: how often, and over what radius in face units.
_LENT = (("mouth", 0.55, 0.3), ("right_eye", 0.3, 0.17), ("left_eye", 0.3, 0.17))


class PairSampler(Sampler):
    """Takes the two views from frames of one clip, or makes them from one still by warping and patching it."""

    def __init__(
        self,
        stills: list[Labelled],
        clips: list[list[Labelled]],
        hands: list[np.ndarray],
        backgrounds: list[np.ndarray],
        seed: int,
    ) -> None:
        super().__init__(stills, hands, backgrounds, seed)
        self.clips = clips
        weights = np.sqrt([len(clip) for clip in clips])
        self.clip_odds = np.cumsum(weights) / weights.sum()

    def _still(self) -> Labelled:
        face = int(self.odds.searchsorted(self.rng.random()))
        return self.images[face], to_points(self.points[face])

    def _cut(self, face: Labelled, unit: complex, centre: complex, warps: int, out: np.ndarray) -> np.ndarray:
        """Fill `out` with a face at about this size, roll and centre. Gives its points there."""
        rng, (turn, shift) = self.rng, fit_similarity(self.mean, face[1])
        turn /= unit * cmath.exp(complex(*rng.normal(0, 0.015, 2)))
        shift -= turn * (centre + _UNIT * complex(*rng.normal(0, 0.012, 2)))
        field, points = np.zeros(out.shape, complex), (to_complex(face[1]) - shift) / turn
        if warps and rng.random() < 0.3:  # hair, neck and wall slide past a head that moves
            field += _AROUND * _UNIT * complex(*rng.normal(0, 0.15, 2))
        for _ in range(warps):
            more, points = augment.bulges(points, len(out), _UNIT, -1, rng)
            field += more
        augment.resample(face[0], turn, shift, field, out)
        return points

    def _lend(self, crop: np.ndarray, points: np.ndarray, unit: complex) -> None:
        rng, donor = self.rng, np.empty_like(crop)
        theirs = self._cut(self._still(), unit, _CENTRE, 0, donor)
        for name, odds, radius in _LENT:
            if rng.random() < odds:
                here, there = (each[REGIONS[name]].mean() for each in (points, theirs))
                augment.graft(crop, donor, here, there, radius * _UNIT * rng.uniform(0.7, 1.2))

    def _views(self, now: np.ndarray, clear: np.ndarray) -> tuple[np.ndarray, float]:
        """Fill both crops. Gives the points in the first, and the skin's grey level."""
        rng = self.rng
        unit = _UNIT * cmath.exp(complex(*rng.normal(0, 0.04, 2)))
        centre = _CENTRE + _UNIT * complex(*rng.normal(0, 0.03, 2))
        if self.clips and rng.random() < _FROM_VIDEO:
            clip = self.clips[int(self.clip_odds.searchsorted(rng.random()))]
            first = rng.integers(len(clip))
            face, other = clip[first], clip[(first + rng.integers(-60, 60)) % len(clip)]
        else:
            face = other = self._still()
        points = self._cut(face, unit, centre, 1, now)
        theirs = self._cut(other, unit, centre, int(rng.integers(3 if face is other else 2)), clear)
        if face is other:
            self._lend(*((clear, theirs) if rng.random() < 0.8 else (now, points)), unit)
        return points, self._skin(*face)

    def pairs(self, count: int) -> Batch:
        """A batch whose crops are (B, S, S, 2): the view to be judged, then the clear one."""
        rng = self.rng
        now, clear = (self._blank(count, _VIEW.pixels, len(_VIEW.points)) for _ in range(2))
        for row in range(count):
            crop, other = now.crops[row], clear.crops[row]
            points, skin = self._views(crop, other)
            now.points[row] = to_points(points)
            self._occlude(now, row, points, _UNIT, skin, (0.8, 0.3))
            if rng.random() < 0.1:  # the clear view is not always quite clear
                self._paste(clear, row, _CENTRE + cmath.rect(1.1 * _UNIT, rng.uniform(0, np.pi)), _UNIT, skin)
            augment.relight(crop, _UNIT, rng)
            before = rng.bit_generator.state
            augment.degrade(crop, _UNIT, self.noise[:-1], rng)
            if rng.random() < 0.9:  # the same camera and lamp, with other noise
                rng.bit_generator.state = before
            augment.degrade(other, _UNIT, self.noise[1:], rng)
            if rng.random() < 0.25:  # one of the two was moving
                augment.blur(crop if rng.random() < 0.6 else other, rng.uniform(0.4, 1.1))
        crops = views.matte_input(np.stack([now.crops, clear.crops], -1))
        flipped = rng.random() < 0.5
        if flipped:
            now.points[..., 0] = _VIEW.pixels - 1 - now.points[..., 0]
        step = -1 if flipped else 1
        return now._replace(crops=crops[:, :, ::step].copy(), hidden=now.hidden[:, :, ::step].copy())
