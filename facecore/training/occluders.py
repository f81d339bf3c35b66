"""Things to paste over faces. A sprite is (side, side, 2): brightness around 1 times opacity, then opacity."""

import cv2
import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

SIDE = 128
HAND_LENGTH = 80.0  # pixels from wrist to fingertip; the arm runs on to the sprite's lower edge

# For the thumb and each finger: the knuckle's place on the palm, and the finger's length, in hand lengths.
_DIGITS = ((-0.13, 0.13, 0.5), (-0.15, 0.52, 0.43), (-0.045, 0.54, 0.47), (0.055, 0.52, 0.44), (0.15, 0.47, 0.35))


@njit(cache=True)
def _depth_of_limbs(limbs: np.ndarray) -> np.ndarray:
    """The nearest surface of tapered capsules, each a row (x, y, z, radius) twice; -inf where there is none."""
    depth = np.full((SIDE, SIDE), -np.inf, np.float32)
    for limb in limbs:
        steps = int(np.hypot(limb[4] - limb[0], limb[5] - limb[1])) + 3
        for step in range(steps + 1):
            cx, cy, cz, radius = limb[:4] + (limb[4:] - limb[:4]) * step / steps
            for y in range(max(0, int(cy - radius)), min(SIDE, int(cy + radius) + 2)):
                for x in range(max(0, int(cx - radius)), min(SIDE, int(cx + radius) + 2)):
                    height = radius**2 - (x - cx) ** 2 - (y - cy) ** 2
                    if height > 0:
                        depth[y, x] = max(depth[y, x], cz + np.sqrt(height))
    return depth


def _skeleton(rng: np.random.Generator) -> np.ndarray:
    """The limbs of a hand in a random pose, seen from a random side."""
    limbs, thick = [], rng.uniform(0.8, 1.2)
    fan, shared, bend = rng.uniform(0, 1) ** 2, rng.uniform(0, 1) ** 2, rng.uniform(0, 1.2) * (rng.random() < 0.4)
    alike = rng.random() < 0.5
    for digit, (x, y, length) in enumerate(_DIGITS):
        curl = shared if alike else rng.choice([0.05, 1.0]) * rng.uniform(0.7, 1.1)
        joint, radius = np.array([x, y, 0]), thick * (0.05 if digit else 0.075)
        limbs.append([0.45 * x, 0.05, 0, 0.085 * thick, *joint, 1.25 * radius])
        side, pitch = (2.2 * x * fan, bend) if digit else (rng.uniform(-1.0, 0.1), rng.uniform(0, 0.8))
        for share in (0.45, 0.3, 0.25):
            pitch += curl * (1.25 if digit else 0.4)
            tip = joint + share * length * np.array([np.sin(side), np.cos(pitch), np.sin(pitch)])
            limbs.append([*joint, radius, *tip, 0.9 * radius])
            joint, radius, side = tip, 0.9 * radius, side + (0 if digit else 0.5 * curl)
    ends = np.array(limbs).reshape(-1, 4)
    turn = Rotation.from_euler("yxz", [rng.uniform(-np.pi, np.pi), rng.normal(0, 0.45), rng.normal(0, 0.25)])
    ends[:, :3] = turn.apply(ends[:, :3])
    arm = np.array([[0, 0, 0, 0.14 * thick], [rng.normal(0, 0.15), -1.0, 0.2, 0.2 * thick]])
    ends = np.vstack([ends, arm]) * HAND_LENGTH * (1, -1, 1, 1) + (SIDE / 2, 0.7 * SIDE, 0, 0)
    return ends.reshape(-1, 8)


def _sprite(brightness: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    brightness = brightness / max(np.median(brightness[opacity > 0.5]), 1e-3)
    return cv2.GaussianBlur(np.dstack([brightness * opacity, opacity]).astype(np.float32), (0, 0), 0.6)


def _mottle(rng: np.random.Generator, cells: int) -> np.ndarray:
    return cv2.resize(rng.normal(size=(cells, cells)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def rendered_hand(rng: np.random.Generator) -> np.ndarray:
    """A shaded hand with its arm: open, pointing, pinching or a fist, from any side."""
    depth = _depth_of_limbs(_skeleton(rng))
    inside = np.isfinite(depth)
    depth = np.where(inside, depth, depth[inside].min() - 2)
    blur = rng.uniform(0.7, 1.6)
    cover = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), blur) + 1e-4
    smooth = cv2.GaussianBlur(depth * inside, (0, 0), blur) / cover
    dy, dx = np.gradient(smooth)
    light = np.array([*rng.normal(0, 0.6, 2), 1])
    lit = (light[2] - dx * light[0] - dy * light[1]) / np.sqrt(1 + dx**2 + dy**2) / np.linalg.norm(light)
    hollow = np.clip((cv2.GaussianBlur(depth, (0, 0), 3.5) - depth) / 5, 0, 1)
    ambient = rng.uniform(0.3, 0.8)
    shade = (ambient + (1 - ambient) * lit.clip(0)) * (1 - rng.uniform(0.1, 0.7) * hollow)
    skin = 1 + rng.uniform(0, 0.06) * _mottle(rng, 12) + rng.uniform(0, 0.04) * _mottle(rng, 48)
    return _sprite(shade * skin, inside)


def photographed_hand(rgba: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A cut-out hand, fingers up, with its wrist drawn out into an arm half of the time."""
    layers: np.ndarray = np.dstack([cv2.cvtColor(rgba, cv2.COLOR_BGRA2GRAY), rgba[..., 3] / 255]).astype(np.float32)
    scale = HAND_LENGTH / len(layers)
    layers = cv2.resize(layers, None, fx=scale * rng.uniform(0.85, 1.2), fy=scale, interpolation=cv2.INTER_AREA)
    layers = layers[: -6 if rng.random() < 0.5 else None, :SIDE]
    left = (SIDE - layers.shape[1]) // 2
    layers = np.pad(layers, ((12, 0), (left, SIDE - left - layers.shape[1]), (0, 0)))
    below = ((0, SIDE - len(layers)), (0, 0), (0, 0))
    layers = np.pad(layers, below, "edge") if len(layers) < 12 + HAND_LENGTH else np.pad(layers, below)
    opacity = cv2.erode(layers[..., 1], np.ones((2, 2)))
    # Flatten the light to a random degree, so that the photographs' one lamp is no cue.
    broad = cv2.GaussianBlur(layers[..., 0] * opacity, (0, 0), 4) / (cv2.GaussianBlur(opacity, (0, 0), 4) + 1e-4)
    return _sprite(layers[..., 0] / (broad + 1) ** rng.uniform(0, 0.9), opacity)


def cut_out(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A box or a blob, plain or cut from a picture: a cup, a card, a sleeve, another head."""
    y, x = np.abs(np.mgrid[:SIDE, :SIDE] - SIDE / 2) / rng.uniform(12, 48, (2, 1, 1))
    inside = np.maximum(x, y) < 1 if rng.random() < 0.4 else np.hypot(x, y) + 0.15 * _mottle(rng, 5) < 1
    texture = cv2.resize(picture, (SIDE, SIDE), interpolation=cv2.INTER_AREA) + 10.0
    return _sprite(texture ** rng.choice([0, 0.3, 1, 1]), inside)


def plain_shape(rng: np.random.Generator) -> np.ndarray:
    """A box or an ellipse of one flat tone: a mask, a sticker, a censor's bar."""
    y, x = np.abs(np.mgrid[:SIDE, :SIDE] - SIDE / 2) / rng.uniform((5, 9), (20, 36))[:, None, None]
    return _sprite(np.ones((SIDE, SIDE)), (np.maximum(x, y) if rng.random() < 0.6 else np.hypot(x, y)) < 1)
