"""Random training batches for the finder's networks."""

import cmath
from typing import NamedTuple

import numpy as np

from facecore.finder import views
from facecore.geometry.scheme import MIRROR
from facecore.geometry.similarity import fit_similarity, to_complex, to_points
from facecore.training import augment, occluders
from facecore.training.faces import Labelled, mean_face


class Batch(NamedTuple):
    crops: np.ndarray  # (B, S, S)
    points: np.ndarray  # (B, N, 2) in crop pixels
    hidden: np.ndarray  # (B, S, S), the opacity of what was pasted
    is_face: np.ndarray  # (B,)
    poses: np.ndarray  # (B, 2) complex: the face's centre, and its unit turned by its roll, in crop pixels


class Sampler:
    """Draws crops from faces, with occluders pasted over them, and from pictures with no face."""

    covering = 0.55  # the share of whole faces that get an occluder

    def __init__(self, faces: list[Labelled], hands: list[np.ndarray], backgrounds: list[np.ndarray], seed: int):
        self.rng = rng = np.random.default_rng(seed)
        self.images, self.backgrounds = [image for image, _ in faces], backgrounds
        shapes = np.array([points for _, points in faces], np.float64)
        self.mean, self.points = mean_face(shapes), to_complex(shapes)
        self.turns = [fit_similarity(self.mean, shape).turn for shape in shapes]
        self.skin = [self._skin(image, points) for image, points in faces]
        self.odds = self._odds(shapes)
        self.noise = rng.normal(size=1 << 20).astype(np.float32)
        self.sprites = [occluders.photographed_hand(hand, rng) for hand in hands * 3]
        self.sprites += [occluders.rendered_hand(rng) for _ in range(5000)]
        self.sprites += [occluders.cut_out(picture, rng) for picture in backgrounds[:500] + self.images[:150]]
        self.plain = [occluders.plain_shape(own) for own in np.random.default_rng(seed).spawn(300)]
        self.late = False  # plain occluders are quickly learned, so they join only for the last part of training

    @staticmethod
    def _skin(image: np.ndarray, points: np.ndarray) -> float:
        x, y = np.clip((points[1:16] + points[30]) / 2, 0, np.array(image.shape[::-1]) - 1).astype(int).T
        return float(np.median(image[y, x])) + 3

    def _odds(self, shapes: np.ndarray) -> np.ndarray:
        """Cumulative odds that favour the rare faces: shut or wide eyes, open mouths, high brows, turned heads."""
        odds, units = np.ones(len(shapes)), np.abs(self.turns)
        for a, b, low, high in ((37, 41, 2.0, 0.7), (62, 66, 0, 1.5), (19, 39, 0, 0.7)):
            gap = np.linalg.norm(shapes[:, a] - shapes[:, b], axis=1) / units
            odds += low * (gap < np.percentile(gap, 4)) + high * (gap > np.percentile(gap, 95))
        local = self.points / np.array(self.turns)[:, None]
        turned = np.abs((local[:, 30] - (local[:, 1] + local[:, 15]) / 2).real)  # the nose's shift between the ears
        odds += 1.0 * (turned > np.percentile(turned, 92)) + 3.0 * (turned > np.percentile(turned, 98))
        return np.cumsum(odds) / odds.sum()

    def _blank(self, count: int, size: int, points: int) -> Batch:
        crops = np.zeros((count, size, size), np.float32)
        shapes, poses = np.zeros((count, points, 2), np.float32), np.zeros((count, 2), np.complex64)
        return Batch(crops, shapes, np.zeros_like(crops), np.ones(count, np.float32), poses)

    def _draw(
        self, batch: Batch, row: int, chosen: np.ndarray, unit: complex, centre: complex, bulged: bool = True
    ) -> tuple[int, bool]:
        """A random face whose `chosen` points are centred on `centre`, with `unit` as its size and roll.

        Gives which face it is, and whether it was mirrored.
        """
        rng, crop = self.rng, batch.crops[row]
        face = int(self.odds.searchsorted(rng.random()))
        image, points, turn = self.images[face], self.points[face], self.turns[face]
        if mirrored := rng.random() < 0.5:
            image, points, turn = image[:, ::-1], image.shape[1] - 1 - points[MIRROR].conj(), turn.conjugate()
        turn, points = turn / unit, points[chosen]
        shift = points.sum() / len(points) - turn * centre
        brow = 2 if chosen is views.EYE.points else -1
        field, points = np.zeros(crop.shape, complex), (points - shift) / turn
        if bulged:
            field, points = augment.bulges(points, len(crop), abs(unit), brow, rng)
        augment.resample(image, turn, shift, field, crop)
        batch.points[row], batch.poses[row] = to_points(points), (centre, unit)
        chance = self.covering if len(chosen) == len(MIRROR) else 0.35
        self._occlude(batch, row, points, abs(unit), self.skin[face], (chance, 0.2))
        return face, mirrored

    def _occlude(
        self, batch: Batch, row: int, points: np.ndarray, unit: float, skin: float, chances: tuple[float, ...]
    ) -> None:
        """Paste occluders near random `points`, each with its chance, until one fails to come."""
        for chance in chances:
            if self.rng.random() > chance:
                break
            place = points[self.rng.integers(len(points))] + complex(*self.rng.normal(0, 0.2 * unit, 2))
            self._paste(batch, row, place, unit, skin)

    def _paste(self, batch: Batch, row: int, place: complex, unit: float, skin: float) -> None:
        plain = self.late and self.rng.random() < 0.14
        sprites = self.plain if plain else self.sprites
        sprite = sprites[self.rng.integers(len(sprites))]
        augment.paste(batch.crops[row], batch.hidden[row], sprite, place, unit, skin, plain, self.rng)

    def _draw_faceless(self, batch: Batch, row: int, unit: float, margin: float) -> None:
        """Scenery, or a near miss (a chin, a neck, an ear, a lone eye), now and then with a hand.

        A face of about the size `unit` is at least `margin` face units from the crop's centre.
        """
        rng, crop = self.rng, batch.crops[row]
        size = len(crop)
        if rng.random() < 0.55:
            image = self.backgrounds[rng.integers(len(self.backgrounds))]
            turn = cmath.rect(np.exp(rng.uniform(-1.2, 1.1)), rng.normal(0, 0.6))
            centre = complex(*rng.uniform(0.2, 0.8, 2) * image.shape[::-1])
        else:
            face = rng.integers(len(self.images))
            image, zoom = self.images[face], np.exp(rng.uniform(-1.1, 0.2))
            turn = self.turns[face] * cmath.rect(zoom / unit, rng.normal(0, 0.6))
            least = 0 if zoom < 0.45 else margin * zoom
            away = cmath.rect(rng.uniform(least, least + 0.6), rng.normal(np.pi / 2, 1.2))
            centre = self.points[face].mean() + self.turns[face] * away
        augment.resample(image, turn, centre - turn * size * (0.5 + 0.5j), np.zeros((size, size), complex), crop)
        if rng.random() < 0.3:
            self._paste(batch, row, size * (0.5 + 0.5j), unit, rng.uniform(60, 200))
        batch.is_face[row] = 0

    def landmarks(self, view: views.View, count: int) -> Batch:
        """Crops for a landmark network, placed about as badly as tracking or the detector places them."""
        rng, whole = self.rng, view is views.FACE
        batch, unit = self._blank(count, view.pixels, len(view.points)), view.pixels / view.side
        for row in range(count):
            if whole and rng.random() < 0.11:
                self._draw_faceless(batch, row, unit, 0.7)
            else:
                slack = (2.8 if rng.random() < 0.25 else 1.0) if whole else 0.6
                scale, roll, x, y = slack * rng.normal(0, (0.055, 0.075, 0.05, 0.05))
                centre = (view.pixels - 1) * (0.5 + 0.5j) + unit * complex(x, y)
                self._draw(batch, row, view.points, cmath.rect(unit * np.exp(scale), roll), centre)
            if view is views.EYE:
                eye, glasses = complex(*batch.points[row, 5:].mean(0)), rng.random() < 0.15
                if glasses:
                    augment.spectacles(batch.crops[row], eye, unit, rng)
                if rng.random() < (0.5 if glasses else 0.07):
                    augment.glare(batch.crops[row], eye, unit, rng)
            augment.degrade(batch.crops[row], unit, self.noise, rng)
            augment.standardise(batch.crops[row])
        return batch

    def scenes(self, count: int, size: int = 64) -> Batch:
        """Crops for the detector: a face anywhere, within a little more than its octave of sizes, or none."""
        rng, batch = self.rng, self._blank(count, size, len(MIRROR))
        for row in range(count):
            unit = views.DETECTOR_UNIT * 2 ** rng.uniform(-0.65, 0.65)
            if rng.random() < 0.4:
                self._draw_faceless(batch, row, unit, 0.6 * size / unit)
            else:
                roll = rng.normal(0, 0.2) if rng.random() < 0.6 else rng.uniform(-1, 1)
                centre = complex(*rng.uniform(0.2 * size, 0.8 * size, 2))
                self._draw(batch, row, views.FACE.points, cmath.rect(unit, roll), centre)
            augment.degrade(batch.crops[row], unit, self.noise, rng)
        batch.crops[:] = views.detector_input(batch.crops)
        return batch
