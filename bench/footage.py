"""Labelled clips, and photographed hands to pass over them. Needs only NumPy and OpenCV, so that peers can use it."""

from pathlib import Path

import cv2
import numpy as np

Frames = list[np.ndarray]


def read_video(path: Path, most: int) -> tuple[Frames, float]:
    capture = cv2.VideoCapture(str(path))
    frames = [frame for ok, frame in (capture.read() for _ in range(most)) if ok]
    return frames, capture.get(cv2.CAP_PROP_FPS)


def read_clip(labels: Path) -> tuple[Frames, float, dict[str, np.ndarray]]:
    reference = dict(np.load(labels))
    (video,) = (p for p in labels.parent.glob(labels.stem + ".*") if p != labels)
    frames, fps = read_video(video, len(reference["points"]))
    if len(frames) < len(reference["points"]):
        raise ValueError(f"{video} decodes to fewer frames than its labels hold")
    return frames, fps, reference


def eye_span(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[..., 36, :] - points[..., 45, :], axis=-1)


def add_hands(
    frames: Frames, points: np.ndarray, hands: list[Path], seed: int, masks: dict[int, np.ndarray] | None = None
) -> tuple[Frames, np.ndarray]:
    """Pass photographed hands, tinted to the person's skin, over the face. Also returns the points covered.

    `masks`, if given, gets the hand's pixels for each frame that has one.
    """
    rng = np.random.default_rng(seed)
    frames, covered = list(frames), np.zeros((len(frames), 68), bool)
    height, width = frames[0].shape[:2]
    labelled = np.flatnonzero(np.isfinite(points[:, 0, 0]))
    points = points[labelled[np.abs(labelled - np.arange(len(frames))[:, None]).argmin(1)]]
    start = 15
    while start < len(frames) - 25:
        hand = cv2.imread(str(hands[rng.integers(len(hands))]), cv2.IMREAD_UNCHANGED).astype(np.float32)
        face = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(face, cv2.convexHull(points[start].astype(np.int32)), 1)
        skin = np.median(frames[start][face > 0], axis=0) * rng.uniform(0.85, 1.1)
        span = float(eye_span(points[start]))
        scale = span * rng.uniform(2.0, 2.6) / len(hand)
        hand[..., :3] *= skin / np.median(hand[hand[..., 3] > 127, :3], axis=0)
        hand[..., 3] /= 255
        hand[..., :3] *= hand[..., 3:]
        hand = cv2.GaussianBlur(hand, (0, 0), 0.6 / scale)
        angle, target = rng.uniform(-75, 75), rng.choice([57, 48, 54, 8, 2, 14, 30, 36, 45])
        away = span * np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle))])
        reach = np.r_[np.linspace(2.4, 0, 6), np.zeros(rng.integers(5, 16)), np.linspace(0, 2.4, 6)]
        reach += rng.uniform(0.4, 0.9)
        centre = np.array(hand.shape[1::-1]) / 2
        for i, t in enumerate(range(start, min(start + len(reach), len(frames)))):
            layer = np.zeros((height, width, 4), np.float32)
            for shutter in (-0.08, 0, 0.08):  # motion blur
                place = cv2.getRotationMatrix2D(tuple(centre), angle + 4 * np.sin(i / 2), scale)
                place[:, 2] += points[t, target] + away * np.interp(i + shutter, range(len(reach)), reach) - centre
                layer += cv2.warpAffine(hand, place, (width, height)) / 3
            alpha = layer[..., 3]
            shadow = 1 - 0.2 * cv2.blur(alpha, (int(span / 4) | 1,) * 2)
            mixed = frames[t] * (shadow * (1 - alpha))[..., None] + layer[..., :3]
            frames[t] = np.clip(mixed, 0, 255).astype(np.uint8)
            x, y = np.clip(points[t].round(), 0, (width - 1, height - 1)).astype(int).T
            covered[t] = alpha[y, x] > 0.5
            if masks is not None:
                masks[t] = alpha > 0.5
        start += len(reach) + rng.integers(10, 25)
    return frames, covered


def staged(frames: Frames, points: np.ndarray, size: tuple[int, int], width: float) -> Frames:
    """The frames, scaled and centred so that the face is `width` pixels wide in frames of (width, height) `size`."""
    scale = width / np.ptp(points[0, :, 0])
    view = np.c_[scale * np.eye(2), np.divide(size, 2) - scale * points[0].mean(0)]
    return [cv2.warpAffine(frame, view, size, borderMode=cv2.BORDER_REPLICATE) for frame in frames]
