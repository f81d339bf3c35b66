"""Measure head pose, measures and blendshapes on the test clips and on held-out 3D faces.

python bench/analysis.py DATA [--points labels|noisy|tracker] [--clips clean|signing|train] [--offline]

DATA is the folder of real data.
"""

import argparse
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import subjects
from footage import add_hands, read_clip
from scipy.ndimage import gaussian_filter1d

from facecore.analysis import BLENDSHAPES, MEASURES, Analyser, Camera, analyse_track, rotation_from_angles
from facecore.analysis.head import Head
from facecore.geometry.scheme import eye_span
from facecore.training.head import HELD_OUT, brow_raise, tracking_error

BROWS = [MEASURES.index(name) for name in MEASURES if "brow" in name]
JUDGED = ("jawOpen", "eyeBlinkLeft", "eyeBlinkRight", "mouthSmileLeft", "mouthSmileRight", "browInnerUp")


class Curves(NamedTuple):
    angles: np.ndarray
    measures: np.ndarray
    blendshapes: np.ndarray


class Clip(NamedTuple):
    name: str
    labels: dict[str, np.ndarray]
    points: np.ndarray
    plain: Curves
    handled: Curves | None  # with hands passing
    covered: np.ndarray | None  # frames where a hand is on the face


Run = Callable[[np.ndarray, np.ndarray, tuple[int, int]], Curves]


def live(points: np.ndarray, visibility: np.ndarray, size: tuple[int, int]) -> Curves:
    analyser, camera = Analyser(), Camera.from_size(size)
    curves = Curves(*(np.full((len(points), width), np.nan) for width in (3, len(MEASURES), len(BLENDSHAPES))))
    for t in np.flatnonzero(np.isfinite(points).all((1, 2))):
        found = analyser.analyse(points[t], visibility[t], camera)
        curves.angles[t], curves.blendshapes[t] = found.pose[1:4], list(found.blendshapes.values())
        curves.measures[t] = [measure.value for measure in found.measures.values()]
    return curves


def offline(points: np.ndarray, visibility: np.ndarray, size: tuple[int, int]) -> Curves:
    found = analyse_track(points, visibility, size)
    return Curves(found.angles, found.measures, found.blendshapes)


def with_error(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The labels with a slowly varying error of about 2% of the eye span, half of it constant."""
    good, points = np.isfinite(points).all((1, 2)), points.copy()
    error = tracking_error(points[good], rng)
    slow = gaussian_filter1d(error, 5, axis=0)
    points[good] += (slow * error.std() / slow.std() + error[0]) / np.sqrt(2)
    return points


def read_clips(data: Path, folder: str, source: str, run: Run) -> Iterator[Clip]:
    rng, follow = np.random.default_rng(0), subjects.offline if run is offline else subjects.live
    hands = sorted((data / "hands" / "eval").iterdir())
    for path in sorted((data / "video" / folder).glob("*.npz")):
        if source == "tracker":
            frames, fps, labels = read_clip(path)
            size = frames[0].shape[1::-1]
            points, visibility = follow(frames, fps)[:2]
            frames, covered = add_hands(frames, labels["points"], hands, zlib.crc32(path.stem.encode()))
            handled = run(*follow(frames, fps)[:2], size)
            yield Clip(path.stem, labels, points, run(points, visibility, size), handled, covered.any(1))
        else:
            (video,) = (other for other in path.parent.glob(path.stem + ".*") if other != path)
            labels, size = dict(np.load(path)), cv2.VideoCapture(str(video)).read()[1].shape[1::-1]
            points = with_error(labels["points"], rng) if source == "noisy" else labels["points"]
            yield Clip(path.stem, labels, points, run(points, np.ones(points.shape[:2]), size), None, None)


def centred(values: np.ndarray) -> np.ndarray:
    return values - np.nanmean(values, 0)


def label_angles(clip: Clip) -> np.ndarray:
    r = clip.labels["rotation"]
    return np.degrees(
        [-np.arcsin(r[:, 2, 0]), -np.arctan2(r[:, 2, 1], r[:, 2, 2]), np.arctan2(r[:, 1, 0], r[:, 0, 0])]
    ).T


def pooled(pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """Correlation and slope of y on x, over every clip's (x, y) less the clip's means."""
    both = [np.column_stack(pair) for pair in pairs]
    x, y = np.concatenate([centred(each[np.isfinite(each).all(1)]) for each in both]).T
    return x @ y / np.sqrt((x @ x) * (y @ y)), x @ y / (x @ x)


def report_pose(clips: list[Clip]) -> None:
    errors = np.array([np.nanmean(np.abs(centred(clip.plain.angles - label_angles(clip))), 0) for clip in clips])
    print(
        f"pose error, degrees (yaw, pitch, roll): mean {errors.mean(0).round(2)}, worst clip {errors.max(0).round(2)}"
    )
    moves = [np.abs(c.handled.angles - c.plain.angles)[c.covered] for c in clips if c.handled is not None]
    if moves:
        print(f"moved by a hand on the face, degrees: {np.nanmean(np.concatenate(moves), 0).round(2)}")


def report_blendshapes(clips: list[Clip], names: list[str]) -> None:
    for column, name in enumerate(BLENDSHAPES):
        pairs = [
            (clip.labels["blendshapes"][:, names.index(name)], clip.plain.blendshapes[:, column]) for clip in clips
        ]
        print(f"{'*' if name in JUDGED else ''}{name} {pooled(pairs)[0]:.2f}", end="; ")
    print()


def flat_brow_height(points: np.ndarray) -> np.ndarray:
    """Brow height as it is read from the picture alone, in eye spans."""
    gap = points[:, [17, 18, 20, 21, 22, 23, 25, 26]].mean(1) - points[:, [36, 39, 42, 45]].mean(1)
    return np.linalg.norm(gap, axis=1) / eye_span(points)


def report_real_brows(clips: list[Clip]) -> None:
    print("brow height against pitch, % of the eye span for 25 degrees (correlation): in the picture -> pose-free")
    nodding = [clip for clip in clips if np.nanstd(label_angles(clip)[:, 1]) > 4]
    for name, chosen in [*((clip.name, [clip]) for clip in nodding), ("all clips", clips)]:
        before = pooled([(label_angles(clip)[:, 1], flat_brow_height(clip.points)) for clip in chosen])
        after = pooled([(label_angles(clip)[:, 1], clip.plain.measures[:, BROWS].mean(1)) for clip in chosen])
        print(f"  {name}: {2500 * before[1]:+.1f} ({before[0]:+.2f}) -> {2500 * after[1]:+.1f} ({after[0]:+.2f})")


def report_leak(data: Path, run: Run, people: int = 30) -> None:
    """Rigid faces nod at 50 cm, with brows at rest and then raised. The leak is the largest change from level."""
    ict, rng, size = np.load(data / "face3d.npz"), np.random.default_rng(0), (1280, 720)
    identity, neutral = ict["identity"][:, :68], ict["neutral"][:68]
    lift = brow_raise(ict)
    pitches = 25 * np.sin(np.linspace(0, 2 * np.pi, 41))
    turns = np.array([rotation_from_angles(0, pitch, 0).T for pitch in pitches])
    print("pitch leak, % of a full raise, mean and worst face: in the picture -> pose-free")
    for name, mean, modes in [
        ("held-out modes on the model's mean", Head.load().mean, identity[HELD_OUT]),
        ("held-out modes on ICT's mean", neutral - neutral[[36, 45]].mean(0), identity[HELD_OUT]),
        ("all 100 modes on ICT's mean", neutral - neutral[[36, 45]].mean(0), identity),
    ]:
        leaks = []
        for face in mean + np.tensordot(rng.standard_normal((people, len(modes))), modes, 1):
            points = Camera.from_size(size).project(np.concatenate([face @ turns, (face + lift) @ turns]) - (0, 0, 50))
            after = run(points, np.ones(points.shape[:2]), size).measures[:, BROWS]
            heights = np.column_stack([flat_brow_height(points), after]).reshape(2, len(pitches), -1)
            leak = np.abs(heights - heights[:, :1]).max((0, 1)) / (heights[1, 0] - heights[0, 0])
            leaks.append([100 * leak[0], 100 * leak[1:].max()])
        (flat, free), (worst_flat, worst_free) = np.mean(leaks, 0), np.max(leaks, 0)
        print(f"  {name}: {flat:.1f}, {worst_flat:.1f} -> {free:.1f}, {worst_free:.1f}")


def report_time(clip: Clip) -> None:
    points = clip.points[np.isfinite(clip.points).all((1, 2))].astype(np.float32)
    visibility, camera = np.ones(68, np.float32), Camera.from_size((640, 480))
    spent = np.empty((5, len(points)))
    for row in spent:
        analyser = Analyser()
        for t, face in enumerate(points):
            start = time.perf_counter()
            found = analyser.analyse(face, visibility, camera)
            _ = found.pose, found.measures, found.blendshapes
            row[t] = 1e6 * (time.perf_counter() - start)
    median, high = np.percentile(spent.min(0), [50, 99])
    print(f"pose, measures and blendshapes, microseconds a frame: median {median:.0f}, 99th percentile {high:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--points", choices=("labels", "noisy", "tracker"), default="tracker")
    parser.add_argument("--clips", choices=("clean", "signing", "train"), default="clean")
    parser.add_argument("--offline", action="store_true", help="track and analyse each clip as a whole")
    options = parser.parse_args()
    data, run = options.data.resolve(), offline if options.offline else live
    clips = list(read_clips(data, options.clips, options.points, run))
    report_pose(clips)
    report_blendshapes(clips, (data / "blendshape_names.txt").read_text().split())
    report_real_brows(clips)
    report_leak(data, run)
    report_time(max(clips, key=lambda clip: np.nanstd(clip.plain.angles[:, 0])))


if __name__ == "__main__":
    main()
