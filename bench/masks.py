"""How well `occlusion_mask()` overlaps pasted hands, inside the face: `python bench/masks.py DATA`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from footage import add_hands, read_clip

import facecore


def live(frames: list[np.ndarray], fps: float) -> Iterator[np.ndarray | bool]:
    tracker = facecore.Tracker()
    for t, frame in enumerate(frames):
        faces = tracker.update(frame, t / fps)
        yield faces[0].occlusion_mask() if faces else False


def offline(frames: list[np.ndarray], fps: float) -> Iterator[np.ndarray | bool]:
    return map(facecore.track(frames, fps=fps).tracks[0].occlusion_mask, range(len(frames)))


def main(data: Path) -> None:
    areas = {live: np.zeros(2), offline: np.zeros(2)}
    for labels in sorted(data.glob("video/clean/*.npz")):
        (frames, fps, reference), hands = read_clip(labels), {}
        frames, _ = add_hands(frames, reference["points"], sorted(data.glob("hands/eval/*.png")), 0, hands)
        for masks, area in areas.items():
            for t, (mask, points) in enumerate(zip(masks(frames, fps), reference["points"], strict=True)):
                if np.isfinite(points).all():
                    outline = cv2.convexHull(points.astype(np.int32))
                    inside = cv2.fillConvexPoly(np.zeros(frames[t].shape[:2], np.uint8), outline, 1) > 0
                    ours, theirs = inside & mask, inside & hands.get(t, False)
                    area += (ours & theirs).sum(), (ours | theirs).sum()
    for masks, (both, either) in areas.items():
        print(f"{masks.__name__}, intersection over union: {both / either:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
