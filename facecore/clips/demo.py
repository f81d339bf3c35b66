"""A short drawn clip with known truth: an average face talks, blinks, turns and is covered by a hand."""

from typing import NamedTuple

import cv2
import numpy as np

from facecore.clips.puppet import Drawing, Puppet

__all__ = ["DemoClip", "Drawing", "Puppet", "demo_clip", "with_noise"]

_FPS, _SECONDS = 30.0, 4


class DemoClip(NamedTuple):
    frames: list[np.ndarray]  # BGR
    fps: float
    points: np.ndarray  # (T, 68, 2)
    covered: np.ndarray  # (T, 68) bools: under the hand
    angles: np.ndarray  # (T, 3): yaw, pitch, roll


def with_noise(frame: np.ndarray, rng: np.random.Generator, reach: int = 3) -> np.ndarray:
    """A copy of a BGR frame with fresh sensor noise of up to `reach` grey levels."""
    noise = rng.integers(-reach, reach + 1, frame.shape[:2], np.int16)
    return cv2.add(frame, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def _bump(t: float, middle: float, reach: float) -> float:
    return float(np.cos(np.pi / 2 * min(abs(t - middle) / reach, 1)) ** 2)


def demo_clip(size: tuple[int, int] = (480, 360), seed: int = 0) -> DemoClip:
    """Four seconds in frames of (width, height) `size`. The seed chooses the person, as for `Puppet`."""
    puppet, rng, span = Puppet(seed), np.random.default_rng(seed), min(size) / 4.5
    frames, points, covered, angles = [], [], [], []
    for t in np.arange(_SECONDS * _FPS) / _FPS:
        yaw = 26 * _bump(t, 1.0, 0.65) - 20 * _bump(t, 1.8, 0.6)
        pitch, roll = 4 * np.sin(2.6 * t) - 9 * _bump(t, 3.7, 0.3), 5 * np.sin(1.9 * t)
        centre = np.array(size) * (0.5, 0.48) + span * np.array([0.008 * yaw - 0.012 * roll, -0.008 * pitch])
        blink, brows = (
            min(1.3 * (_bump(t, 0.5, 0.13) + _bump(t, 2.1, 0.13)), 1),
            _bump(t, 1.4, 0.4) + _bump(t, 2.9, 0.35),
        )
        away = 1 - min(1.5 * _bump(t, 2.9, 0.75), 1)
        hand = centre + span * (np.array([0.25 + 0.12 * np.sin(5 * t), 0.75]) + away * np.array([1.3, 2.9]))
        drawing = puppet.render(
            size,
            tuple(centre),
            span,
            yaw,
            pitch,
            roll,
            mouth=np.sin(7 * t) ** 2 * (0.5 + 0.25 * np.sin(3 * t)) * min(3 * t, 1),
            eyes=(blink, blink),
            brows=(brows, brows),
            hand=tuple(hand) if away < 0.999 else None,
        )
        frames.append(with_noise(drawing.frame, rng))
        points.append(drawing.points)
        covered.append(drawing.covered)
        angles.append((yaw, pitch, roll))
    return DemoClip(frames, _FPS, np.array(points), np.array(covered), np.array(angles))
