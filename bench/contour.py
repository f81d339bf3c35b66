"""Measure the contour method: its predictions, its tracking with each stage left out, and the paper's comparison.

python bench/contour.py DATA [--clips clean|train] [--parts prediction tracking rush] [--every N]

DATA is the folder of real data. Errors are in percent of the eye span over the 51 inner points.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from footage import Frames, read_clip
from scoring import FAILED, Run, blank, frame_errors
from subjects import live

from facecore.contour import ContourTracker, Predictor, Stages
from facecore.geometry.scheme import eye_span
from facecore.tracking.contour import ContourFollower

Subject = Callable[[Frames, float, np.ndarray], Run]

PREDICTORS = {
    "learned dynamics": Stages(network=False, mean_shift=False),
    "network alone": Stages(dynamics=False, mean_shift=False),
    "both": Stages(mean_shift=False),
    "both with mean shift": Stages(),
}
UNPREDICTED = Stages(dynamics=False, network=False, mean_shift=False)
LEFT_OUT = {
    "all stages": Stages(),
    **{f"no {name}": Stages(**{name: False}) for name in ("dynamics", "network", "mean_shift", "constraints")},
    "no prediction at all": UNPREDICTED,
    "no gating": Stages(gating=False),
    "no kalman": Stages(kalman=False),
    "strongest edge": Stages(search="edge"),
    "no search": Stages(search=None),
}
RUSH_SECONDS, RUSH_SIZE = 2.4, (640, 480)


def predictions(frames: Frames, fps: float, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Each way's points for every frame, from the labels of the frames before."""
    last, earlier = (np.concatenate([np.full((lag, 68, 2), np.nan), truth[:-lag]]) for lag in (1, 2))
    predicted = {"no motion": last, "constant velocity": 2 * last - earlier}
    for name, stages in PREDICTORS.items():
        predictor, predicted[name] = Predictor(stages=stages), np.full(truth.shape, np.nan)
        for t, frame in enumerate(frames):
            if np.isfinite(last[t]).all():
                predicted[name][t] = predictor.predict(1 / fps, frame)
            if np.isfinite(truth[t]).all():
                predictor.observe(truth[t], frame)
            else:
                predictor.reset()
    return predicted


def with_finder(method: object, frames: Frames, fps: float, truth: np.ndarray) -> Run:
    return live(frames, fps, method=method)


def alone(stages: Stages, frames: Frames, fps: float, truth: np.ndarray) -> Run:
    """As in the paper: from the first frame's label, with nothing to correct it."""
    run, tracker = blank(len(frames)), ContourTracker(stages=stages)
    run.points[0], run.asked[:] = tracker.start(frames[0], truth[0]).points, 0
    for t, frame in enumerate(frames[1:], 1):
        start = time.perf_counter()
        points = tracker.step(frame, 1 / fps).points
        run.ms[t], run.points[t] = 1e3 * (time.perf_counter() - start), points
    return run


def contour(stages: Stages) -> Subject:
    return partial(with_finder, partial(ContourFollower, stages=stages))


RUSHED: dict[str, Subject] = {
    "appearance model": partial(with_finder, "aam"),
    "contours": contour(Stages()),
    "contours, no prediction": contour(UNPREDICTED),
    "no finder": partial(alone, Stages()),
    "no finder, no mean_shift": partial(alone, Stages(mean_shift=False)),
    "no finder, no prediction": partial(alone, UNPREDICTED),
}


def rush(frames: Frames, fps: float, truth: np.ndarray) -> tuple[Frames, np.ndarray]:
    """Warp a clip so that the eye span grows from 35 to 140 pixels, while the face sways 1.5 times a second."""
    first = int(np.isfinite(truth[:, 0, 0]).argmax())
    frames, truth = frames[first:][: int(RUSH_SECONDS * fps)], truth[first:][: int(RUSH_SECONDS * fps)].copy()
    span, centre, warped = eye_span(truth[0]), truth[0].mean(0), []
    for t, frame in enumerate(frames):
        progress = t / fps / RUSH_SECONDS
        size, sway = 35 / (1 - 0.75 * progress), np.sin(3 * np.pi * t / fps) * min(4 * progress, 1)
        view = cv2.getRotationMatrix2D(centre.tolist(), -10 * sway, size / span)
        view[:, 2] += np.divide(RUSH_SIZE, 2) - centre + (size * sway, 0)
        smooth = cv2.GaussianBlur(frame, (0, 0), 0.4 * span / size) if span > size else frame
        warped.append(cv2.warpAffine(smooth, view, RUSH_SIZE, borderMode=cv2.BORDER_REPLICATE))
        truth[t] = truth[t] @ view[:, :2].T + view[:, 2]
    return warped, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", choices=("clean", "train"), default="clean")
    parts = ["prediction", "tracking", "rush"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--every", type=int, default=1, help="keep only every Nth frame")
    args = parser.parse_args()
    results: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))

    def track(part: str, subjects: dict[str, Subject], frames: Frames, fps: float, truth: np.ndarray) -> None:
        for name, subject in subjects.items():
            points, _, ms, asked = subject(frames, fps, truth)
            errors = frame_errors(points, truth, eye_span(truth))
            results[part][name].append(np.c_[errors, asked, 1e3 * ms][np.isfinite(truth[:, 0, 0])])

    for labels in sorted((args.data / "video" / args.clips).glob("*.npz")):
        frames, fps, reference = read_clip(labels)
        frames, fps, truth = frames[:: args.every], fps / args.every, reference["points"][:: args.every]
        if "prediction" in args.parts:
            predicted = predictions(frames, fps, truth)
            known = np.isfinite(truth + predicted["constant velocity"])[:, 0, 0]
            for name, points in predicted.items():
                results["prediction"][name].append(frame_errors(points, truth, eye_span(truth))[known, None])
        if "tracking" in args.parts:
            track("tracking", {name: contour(stages) for name, stages in LEFT_OUT.items()}, frames, fps, truth)
        if "rush" in args.parts:
            frames, truth = rush(frames, fps, truth)
            track("rush", RUSHED, frames, fps, truth)

    for part, rows in results.items():
        print(f"\n{part:26}   error  failed %" + ("" if part == "prediction" else "  finder %  median us"))
        for name, pieces in rows.items():
            errors, *rest = np.concatenate(pieces).T
            costs = f"{100 * rest[0].mean():10.1f}{np.median(rest[1]):11.0f}" if rest else ""
            print(f"{name:26}{errors.mean():8.2f}{100 * (errors > FAILED).mean():10.1f}{costs}")


if __name__ == "__main__":
    main()
