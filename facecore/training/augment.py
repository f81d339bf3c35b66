"""The pixel loops that make training crops. A crop's pixel z shows the image at `turn * z + shift`."""

import cmath

import numpy as np
from numba import njit

from facecore.finder.views import CONTRAST_FLOOR
from facecore.training.occluders import HAND_LENGTH, SIDE

Rng = np.random.Generator


@njit(cache=True, fastmath=True, inline="always")
def _bilinear(image: np.ndarray, z: complex) -> float:
    x = min(max(z.real, 0.0), image.shape[1] - 1.001)
    y = min(max(z.imag, 0.0), image.shape[0] - 1.001)
    i, j = int(y), int(x)
    u, v = x - j, y - i
    top = image[i, j] * (1 - u) + image[i, j + 1] * u
    return top + (image[i + 1, j] * (1 - u) + image[i + 1, j + 1] * u - top) * v


@njit(cache=True, fastmath=True)
def bulges(points: np.ndarray, size: int, unit: float, lift: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """A smooth random displacement of a crop around some of its `points`, and where those points then appear.

    If `lift` is not -1, that point and its neighbours are often raised or lowered, as a brow is.
    """
    field, axis = np.zeros((size, size), np.complex128), np.arange(size)
    moved = points.copy()
    count = rng.integers(0, 5)
    centres, pushes, widths = np.empty(count, np.complex128), np.empty(count, np.complex128), np.empty(count)
    for k in range(count):
        centres[k] = points[rng.integers(0, len(points))] + complex(rng.normal(), rng.normal()) * 0.05 * unit
        widths[k] = rng.uniform(0.1, 0.4) * unit
        pushes[k] = complex(0.06 * rng.normal(), 0.1 * rng.normal()) * widths[k]
        if k == 0 and lift >= 0 and rng.random() < 0.6:
            centres[k], widths[k] = points[lift] - 0.08j * unit + rng.normal(0, 0.08) * unit, 0.15 * unit
            pushes[k] = 1j * rng.uniform(-0.06, 0.08) * unit
        across = np.exp(-0.5 * ((axis - centres[k].real) / widths[k]) ** 2) * pushes[k]
        down = np.exp(-0.5 * ((axis - centres[k].imag) / widths[k]) ** 2)
        for y in range(size):
            for x in range(size):
                field[y, x] += down[y] * across[x]
    for i in range(len(points)):
        for _ in range(4):
            push = 0j
            for k in range(count):
                gap = (moved[i] - centres[k]) / widths[k]
                push += pushes[k] * np.exp(-0.5 * (gap.real**2 + gap.imag**2))
            moved[i] = points[i] - push
    return field, moved


@njit(cache=True, fastmath=True)
def resample(image: np.ndarray, turn: complex, shift: complex, field: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` from `image` through a similarity and a displacement field, repeating the image's rim."""
    taps = min(int(abs(turn) + 0.5), 3) if abs(turn) > 1.5 else 1
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            corner, total = turn * (complex(x - 0.5, y - 0.5) + field[y, x]) + shift, 0.0
            for i in range(taps):
                for j in range(taps):
                    total += _bilinear(image, corner + turn * complex(j + 0.5, i + 0.5) * (1 / taps))
            out[y, x] = total / taps**2


@njit(cache=True, fastmath=True)
def blur(image: np.ndarray, sigma: float) -> None:
    """A Gaussian blur in place."""
    reach, size = int(2.5 * sigma + 0.5), len(image)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2).astype(np.float32)
    taps /= taps.sum()
    for _ in range(2):
        source = image.T.copy()
        image[:] = 0
        for y in range(size):
            for k in range(len(taps)):
                row = source[min(max(y + k - reach, 0), size - 1)]
                for x in range(size):
                    image[y, x] += taps[k] * row[x]


@njit(cache=True, fastmath=True)
def paste(
    crop: np.ndarray,
    hidden: np.ndarray,
    sprite: np.ndarray,
    place: complex,
    unit: float,
    skin: float,
    plain: bool,
    rng: Rng,
) -> None:
    """Lay a moving sprite and its shadow over `crop` near `place`, and add its opacity to `hidden`.

    A `plain` sprite is centred on the place, often upright, and of any tone from black to white.
    """
    size = len(crop)
    angle = rng.normal(0, 0.9) if rng.random() < 0.85 else rng.uniform(-np.pi, np.pi)
    turn = cmath.rect(HAND_LENGTH / (unit * rng.uniform(1.5, 3.0)), angle)
    anchor = complex(SIDE / 2 + rng.normal(0, 9), rng.uniform(5, 35) if rng.random() < 0.3 else rng.uniform(5, 80))
    smear = cmath.rect(rng.uniform(0, 22), rng.uniform(0, np.pi)) if rng.random() < 0.3 else 0j
    taps, flip = 1 + int(abs(smear) / 3), rng.random() < 0.5
    tone = skin * np.exp(rng.normal(0.03, 0.17)) if rng.random() < 0.88 else rng.uniform(10, 250)
    detail, slope = rng.uniform(0.35, 1.5), complex(rng.normal(), rng.normal()) * 0.13 / unit
    if plain:
        turn = abs(turn) + 0j if rng.random() < 0.5 else turn
        anchor, tone, slope = SIDE * (0.5 + 0.5j), min(max(rng.uniform(-40, 290), 0), 255), slope * rng.random()
    light, opacity = np.zeros_like(crop), np.zeros_like(crop)
    for y in range(size):
        for x in range(size):
            z = turn * (complex(x, y) - place) + anchor
            if 0 < z.real < SIDE and z.imag > 0:
                z = complex(SIDE - z.real, z.imag) if flip else z
                for k in range(taps):
                    at = z + smear * ((k + 0.5) / taps - 0.5)
                    light[y, x] += _bilinear(sprite[:, :, 0], at) / taps
                    opacity[y, x] += _bilinear(sprite[:, :, 1], at) / taps
    shadow = opacity.copy()
    blur(shadow, rng.uniform(0.03, 0.1) * unit)
    depth = rng.uniform(0, 0.55) * (rng.random() < 0.75)
    dx, dy = int(rng.normal(0, 0.08) * unit), int(rng.normal(0.04, 0.08) * unit)
    for y in range(size):
        for x in range(size):
            a = opacity[y, x]
            shade = 1 - depth * shadow[min(max(y - dy, 0), size - 1), min(max(x - dx, 0), size - 1)]
            lamp = max(1 + (slope * (complex(x, y) - place)).real, 0.3)
            crop[y, x] = crop[y, x] * shade * (1 - a) + tone * lamp * max(a + detail * (light[y, x] - a), 0)
            hidden[y, x] += a * (1 - hidden[y, x])


@njit(cache=True, fastmath=True)
def glare(crop: np.ndarray, place: complex, unit: float, rng: Rng) -> None:
    """A lamp's reflection in a pair of glasses, near `place`."""
    centre = place + complex(rng.normal(), rng.normal()) * 0.08 * unit
    across, down, strength = rng.uniform(0.02, 0.09) * unit, rng.uniform(0.02, 0.07) * unit, rng.uniform(0.4, 1.2)
    for y in range(len(crop)):
        for x in range(len(crop)):
            inside = 1 - np.hypot((x - centre.real) / across, (y - centre.imag) / down)
            crop[y, x] += (255 - crop[y, x]) * min(max(3 * inside + 0.5, 0), 1) * min(strength, 1)


@njit(cache=True, fastmath=True)
def spectacles(crop: np.ndarray, place: complex, unit: float, rng: Rng) -> None:
    """The rim of a lens, from round to square, around the eye at `place`."""
    centre = place + complex(rng.normal(0, 0.02), rng.normal(0.02, 0.03)) * unit
    across, down, power = rng.uniform(0.2, 0.32) * unit, rng.uniform(0.11, 0.24) * unit, rng.uniform(2, 4)
    half, tone = rng.uniform(0.006, 0.035) * unit, 255 * rng.random() ** 3
    for y in range(len(crop)):
        for x in range(len(crop)):
            u, v = abs(x - centre.real) / across, abs(y - centre.imag) / down
            if 0.6 < max(u, v) < 1.4:
                gap = abs(1 - (u**power + v**power) ** (-1 / power)) * abs(complex(x, y) - centre)
                crop[y, x] += (tone - crop[y, x]) * min(max(half + 0.5 - gap, 0), 1)


@njit(cache=True, fastmath=True)
def degrade(crop: np.ndarray, unit: float, noise: np.ndarray, rng: Rng) -> None:
    """Side light, a shadow's edge, exposure, gamma, blur and noise. `noise` is a long run of normal samples."""
    size = len(crop)
    if rng.random() < 0.55:
        blur(crop, max(rng.uniform(0.008, 0.03 if rng.random() < 0.85 else 0.05) * unit, 0.3))
    slope = complex(rng.normal(), rng.normal()) * 0.16 / unit
    edge = cmath.rect(rng.uniform(2, 12) / unit, rng.uniform(-np.pi, np.pi))
    through, shade = complex(rng.uniform(0, size), rng.uniform(0, size)), rng.uniform(0, 0.6) * (rng.random() < 0.2)
    gain = np.exp(rng.normal(0, 0.25)) if rng.random() < 0.92 else rng.uniform(0.1, 0.5)
    curve = 255 * (np.arange(257) / 255) ** np.exp(rng.normal(0, 0.25))
    grain, start = rng.uniform(0, 2.2) ** 2 * min(gain + 0.2, 1), rng.integers(0, len(noise) - size * size)
    for y in range(size):
        for x in range(size):
            lamp = max(1 + (slope * complex(x - size / 2, y - size / 2)).real, 0.3)
            lamp *= 1 - shade * min(max((edge * (complex(x, y) - through)).real, 0), 1)
            level = min(max(crop[y, x] * lamp, 0), 255)
            low = int(level)
            level = gain * (curve[low] + (curve[low + 1] - curve[low]) * (level - low))
            crop[y, x] = min(max(level + grain * noise[start + y * size + x], 0), 255)


@njit(cache=True, fastmath=True)
def standardise(crop: np.ndarray) -> None:
    """Zero mean and about unit deviation over the middle of the crop, as the landmark networks take it."""
    rim = len(crop) // 4
    middle = crop[rim:-rim, rim:-rim]
    mean, deviation = middle.mean(), middle.std()
    crop -= mean
    crop /= deviation + CONTRAST_FLOOR


@njit(cache=True, fastmath=True)
def graft(crop: np.ndarray, donor: np.ndarray, here: complex, there: complex, radius: float) -> None:
    """Blend the oval of `donor` around `there` into `crop` around `here`, at the brightness of its new rim."""
    ours = theirs = 1.0
    for k in range(12):
        spoke = cmath.rect(radius, k * np.pi / 6)
        ours += _bilinear(crop, here + spoke)
        theirs += _bilinear(donor, there + spoke)
    for y in range(max(int(here.imag - radius), 0), min(int(here.imag + radius) + 2, len(crop))):
        for x in range(max(int(here.real - 1.4 * radius), 0), min(int(here.real + 1.4 * radius) + 2, len(crop))):
            gap = complex(x, y) - here
            share = min(max(2.5 * (1 - np.hypot(gap.real / 1.4, gap.imag) / radius), 0), 1)
            crop[y, x] += share * (min(_bilinear(donor, there + gap) * ours / theirs, 255) - crop[y, x])


@njit(cache=True, fastmath=True)
def relight(crop: np.ndarray, unit: float, rng: Rng) -> None:
    """A slight change of exposure, and a soft patch of light or shade, as when a head turns under a lamp."""
    centre, width = complex(rng.random(), rng.random()) * len(crop), rng.uniform(0.15, 0.8) * unit
    gain, depth = np.exp(rng.normal(0, 0.05)), min(max(rng.normal(0, 0.2) * rng.random(), -0.5), 0.5)
    across = depth * np.exp(-0.5 * ((np.arange(len(crop)) - centre.real) / width) ** 2)
    for y in range(len(crop)):
        down = np.exp(-0.5 * ((y - centre.imag) / width) ** 2)
        for x in range(len(crop)):
            crop[y, x] *= gain * (1 + down * across[x])
