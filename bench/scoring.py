"""The accuracy figures of docs/benchmarks.md, for any tracker. Needs only NumPy and OpenCV."""

import zlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from footage import Frames, add_hands, eye_span, read_clip, read_video

INNER = slice(17, 68)  # brows, nose, eyes and mouth: trackers define the jaw line differently
CAP = 20.0  # the error charged for a lost face, and the most that one frame can cost
FAILED = 8.0
PARTS = ("clean", "hands", "signing", "still", "photos", "empty")
FACELESS = {"no_face.mp4": slice(None), "face_noface.mov": slice(90, None), "noface_face.mov": slice(90)}


class Run(NamedTuple):
    points: np.ndarray  # (T, 68, 2), NaN where no face is reported
    visibility: np.ndarray  # (T, 68), under 0.5 means hidden
    ms: np.ndarray  # (T,)
    asked: np.ndarray  # (T,) whether a network ran


Subject = Callable[[Frames, float], Run]


def blank(count: int) -> Run:
    return Run(np.full((count, 68, 2), np.nan), np.ones((count, 68)), np.zeros(count), np.full(count, np.nan))


def facing(reference: dict[str, np.ndarray]) -> np.ndarray:
    """Frames turned by under 30 degrees, where no inner point can hide behind the face itself."""
    return reference["rotation"][:, 2, 2] > np.cos(np.radians(30))


def frame_errors(a: np.ndarray, b: np.ndarray, span: np.ndarray, use: np.ndarray | None = None) -> np.ndarray:
    """Mean distance over the inner points in `use`, in percent of the eye span, one value a frame."""
    distance = (100 * np.linalg.norm(a - b, axis=-1) / span[:, None])[:, INNER]
    weight = np.ones_like(distance) if use is None else use[:, INNER]
    mean = (distance * weight).sum(1) / np.maximum(weight.sum(1), 1)
    return np.minimum(np.nan_to_num(mean, nan=CAP), CAP)


def gestures(points: np.ndarray) -> dict[str, np.ndarray]:
    def gap(a: list[int], b: list[int]) -> np.ndarray:
        return np.linalg.norm(points[:, a].mean(1) - points[:, b].mean(1), axis=1) / eye_span(points)

    return {
        "mouth": gap([50, 51, 52], [56, 57, 58]),
        "eyes": gap([37, 38, 43, 44], [40, 41, 46, 47]),
        "brows": gap([18, 19, 20, 23, 24, 25], [36, 39, 42, 45]),
    }


class Scorer:
    """Pools samples for each figure over the clips; a figure is the mean of its samples."""

    def __init__(self, subject: Subject, data: Path) -> None:
        self.subject, self.data = subject, data
        self.samples: dict[str, list[np.ndarray]] = defaultdict(list)
        self.traces: dict[str, list[np.ndarray]] = defaultdict(list)
        self.ms: list[np.ndarray] = []

    def add(self, **figures: np.ndarray) -> None:
        for name, values in figures.items():
            self.samples[name].append(np.ravel(values))

    def run(self, frames: Frames, fps: float) -> Run:
        run = self.subject(frames, fps)
        self.ms.append(run.ms)
        return run

    def clean_clip(self, labels: Path, parts: list[str]) -> None:
        frames, fps, reference = read_clip(labels)
        truth = reference["points"]
        known, span = np.isfinite(truth[:, 0, 0]), eye_span(truth)
        if "still" in parts:
            first, rng = int(known.argmax()), np.random.default_rng(0)
            noisy = (frames[first] + rng.normal(0, 3, frames[first].shape) for _ in range(45))
            points = self.subject([np.clip(f, 0, 255).astype(np.uint8) for f in noisy], fps).points[15:]
            self.add(jitter=frame_errors(points, points.mean(0), np.full(30, span[first])))
        if "clean" not in parts and "hands" not in parts:
            return
        clean = self.run(frames, fps)
        error = frame_errors(clean.points, truth, span)[known]
        flags = 100.0 * (clean.visibility[facing(reference), INNER] < 0.5)
        jaw = 100 * np.linalg.norm(clean.points - truth, axis=-1)[known, :17].mean(1) / span[known]
        self.add(clean_error=error, clean_failed=100.0 * (error > FAILED), clean_flags=flags)
        self.add(clean_finder=100.0 * clean.asked)
        self.samples["jaw_error"].append(np.minimum(np.nan_to_num(jaw, nan=CAP), CAP))
        both = known & np.isfinite(clean.points[:, 0, 0])
        if both.any():
            ours, theirs = gestures(clean.points[both]), gestures(truth[both])
            for name in ours:
                pair = np.stack([ours[name], theirs[name]])
                self.traces[name].append(pair - pair.mean(1, keepdims=True))
        if "hands" in parts:
            for name in (labels.stem + "_hands1", labels.stem + "_hands2"):
                self.hands_clip(name, frames, fps, reference, clean)

    def hands_clip(self, name: str, frames: Frames, fps: float, reference: dict[str, np.ndarray], clean: Run) -> None:
        truth = reference["points"]
        known, span = np.isfinite(truth[:, 0, 0]), eye_span(truth)
        hands = sorted((self.data / "hands" / "eval").glob("*.png"))
        frames, covered = add_hands(frames, truth, hands, zlib.crc32(name.encode()))
        run = self.run(frames, fps)
        under = known & (covered[:, INNER].mean(1) > 0.1) & ~covered[:, INNER].all(1)
        drift = frame_errors(run.points, clean.points, span, ~covered)[under]
        flagged = (run.visibility < 0.5)[facing(reference), INNER]
        hidden = covered[facing(reference), INNER]
        self.add(
            drift=drift,
            drift_failed=100.0 * (drift > FAILED),
            drift_hidden=frame_errors(run.points, clean.points, span, covered)[under],
            hands_error=frame_errors(run.points, truth, span, ~covered)[under],
            flag_recall=100.0 * flagged[hidden],
            flag_precision=100.0 * hidden[flagged],
            visible_at_80=100.0 * ~hidden[np.abs(run.visibility[facing(reference), INNER] - 0.8) < 0.1],
        )

    def signing_clip(self, labels: Path) -> None:
        frames, fps, reference = read_clip(labels)
        truth, clear = reference["points"], reference["clear"]
        run = self.run(frames, fps)
        covered, flagged = reference["covered"], 100.0 * (run.visibility < 0.5)
        error = frame_errors(run.points, truth, eye_span(truth), ~covered)
        found = flagged[:, INNER][covered[:, INNER]]
        low_hand = covered[:, 48:].any(1) & ~covered[:, 17:48].any(1) & facing(reference)
        self.add(
            signing_error=error[clear],
            signing_near=error[~clear & np.isfinite(truth[:, 0, 0])],
            signing_lost=100.0 * np.isnan(run.points[:, 0, 0]),
            signing_recall=np.array([found.mean()] if found.size >= 40 else []),
            signing_flags=flagged[clear & facing(reference), INNER],
            signing_spill=flagged[low_hand, 17:27],
        )

    def empty_clips(self) -> None:
        for name, faceless in FACELESS.items():
            run = self.subject(*read_video(self.data / "video" / "scenes" / name, 200))
            self.add(false_faces=100.0 * np.isfinite(run.points[faceless, 0, 0]))

    def photos(self) -> None:
        errors = []
        for labels in sorted((self.data / "lfpw").glob("*.pts")):
            truth = np.loadtxt(labels, skiprows=3, max_rows=68)[None] - 1
            run = self.subject([cv2.imread(str(labels.with_suffix(".jpg")))], 30.0)
            errors.append(frame_errors(run.points, truth, eye_span(truth)))
        self.add(photo_error=np.array(errors), photo_failed=100.0 * (np.array(errors) > FAILED))

    def figures(self) -> dict[str, float]:
        pooled = {name: np.concatenate(values) for name, values in self.samples.items()}
        out = {name: float(values.mean()) if values.size else 0.0 for name, values in pooled.items()}
        for name, pairs in self.traces.items():
            ours, theirs = np.hstack(pairs)
            out[f"follows_{name}"] = float(np.nan_to_num(np.corrcoef(ours, theirs)[0, 1]))
            out[f"depth_{name}"] = float(ours @ theirs / (theirs @ theirs))
        if self.ms:
            ms = np.concatenate(self.ms)
            out |= {"ms_median": float(np.median(ms)), "ms_mean": float(ms.mean())}
            out |= {"ms_p99": float(np.percentile(ms, 99)), "ms_max": max(float(m[1:].max()) for m in self.ms)}
        return out


def score(subject: Subject, data: Path, parts: list[str], only: str = "") -> dict[str, float]:
    """Score the clips of `data/video/clean` and `data/video/signing` whose names hold `only`, and any other parts."""
    scorer = Scorer(subject, data)
    if {"clean", "hands", "still"} & set(parts):
        for labels in sorted(data.glob(f"video/clean/*{only}*.npz".replace("**", "*"))):
            scorer.clean_clip(labels, parts)
    if "signing" in parts:
        for labels in sorted(data.glob(f"video/signing/*{only}*.npz".replace("**", "*"))):
            scorer.signing_clip(labels)
    if "photos" in parts and (data / "lfpw").is_dir():
        scorer.photos()
    if "empty" in parts and all((data / "video" / "scenes" / name).exists() for name in FACELESS):
        scorer.empty_clips()
    return scorer.figures()
