"""How well `occlusion_mask()` overlaps pasted hands, inside the face: `python bench/masks.py DATA`."""

import sys
from pathlib import Path

import cv2
import numpy as np
from footage import add_hands, read_clip

import facecore


def main(data: Path) -> None:
    both = either = 0
    for labels in sorted(data.glob("video/clean/*.npz")):
        frames, fps, reference = read_clip(labels)
        tracker, hands = facecore.Tracker(), {}
        frames, _ = add_hands(frames, reference["points"], sorted(data.glob("hands/eval/*.png")), 0, hands)
        for t, (frame, points) in enumerate(zip(frames, reference["points"], strict=True)):
            faces = tracker.update(frame, t / fps)
            if np.isfinite(points).all():
                inside = (
                    cv2.fillConvexPoly(np.zeros(frame.shape[:2], np.uint8), cv2.convexHull(points.astype(np.int32)), 1)
                    > 0
                )
                ours, theirs = inside & (faces[0].occlusion_mask() if faces else False), inside & hands.get(t, False)
                both, either = both + (ours & theirs).sum(), either + (ours | theirs).sum()
    print(f"intersection over union: {both / either:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
