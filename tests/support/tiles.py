"""A made-up object that is no face: a patterned tile of 16 points that bends, bulges and changes its markings."""

import cv2
import numpy as np

SIDE = 160
REST = np.stack(np.meshgrid(*[np.linspace(-1, 1, 4)] * 2), -1).reshape(-1, 2)


def _pattern(z, marks):
    x, y = z.real, z.imag
    plain = 125 + 38 * np.sin(4 * x + 2 * y * y) + 32 * np.cos(5 * y - 2 * x * y + 1) + 14 * np.sin(9 * x - 7 * y)
    return plain + marks[0] * 14 * np.sin(3 * x * y + 6 * y) + marks[1] * 14 * np.cos(7 * x + y)


def _bent(z, bends):
    return z + 0.1j * bends[0] * z.real**2 + 0.1 * bends[1] * z.real * z.imag + 0.06 * bends[2] * z.conj()


def draw(bends=(0, 0, 0), marks=(0, 0), roll=0.0, radius=32.0, centre=(80, 80)):
    """A grey picture and the tile's points. `roll` is in degrees."""
    turn, shift = radius * np.exp(1j * np.radians(roll)), complex(*centre)
    z = target = (np.arange(SIDE) + 1j * np.arange(SIDE)[:, None] - shift) / turn
    near = np.abs(target) < 2.2
    for _ in range(6):
        z = np.where(near, z + target - _bent(z, bends), target)
    image = np.where(np.maximum(abs(z.real), abs(z.imag)) < 1.15, _pattern(z, marks), 90)
    points = _bent(REST @ (1, 1j), bends) * turn + shift
    return cv2.GaussianBlur(image, (3, 3), 0.5).round().clip(0, 255).astype(np.uint8), np.c_[points.real, points.imag]


def examples(count=12, seed=0):
    rng = np.random.default_rng(seed)
    return [draw(rng.uniform(-1, 1, 3), rng.uniform(-1, 1, 2), rng.uniform(-10, 10)) for _ in range(count)]
