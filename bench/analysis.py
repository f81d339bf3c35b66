"""Measure head pose, measures and blendshapes on the test clips and on held-out 3D faces.

python bench/analysis.py DATA [--points labels|noisy|tracker] [--clips clean signing train] [--offline]

DATA is the folder of real data.
"""

import argparse
import itertools
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from footage import Frames, add_hands, read_clip
from scipy.ndimage import gaussian_filter1d

import facecore
from facecore.analysis import BLENDSHAPES, MEASURES, Analyser, Analysis, Camera, analyse_track, rotation_from_angles
from facecore.analysis.head import Head
from facecore.clips.demo import with_noise
from facecore.clips.puppet import Puppet
from facecore.geometry.scheme import POINT_COUNT, eye_span
from facecore.training.head import HELD_OUT, brow_raise, tracking_error

BROWS = [MEASURES.index(name) for name in MEASURES if "brow" in name]
NOD = 25 * np.sin(np.linspace(0, 2 * np.pi, 41))
TURN = np.r_[np.zeros(5), 0:60:2, 60:-1:-2]
JUDGED = ("jawOpen", "eyeBlinkLeft", "eyeBlinkRight", "mouthSmileLeft", "mouthSmileRight", "browInnerUp")


class Curves(NamedTuple):
    points: np.ndarray
    angles: np.ndarray
    measures: np.ndarray
    blendshapes: np.ndarray


class Clip(NamedTuple):
    name: str
    labels: dict[str, np.ndarray]
    plain: Curves
    handled: Curves | None = None  # with hands passing
    covered: np.ndarray | None = None  # frames where a hand is on the face


Run = Callable[[np.ndarray, tuple[int, int]], Curves]


def blank(count: int) -> Curves:
    shapes = (POINT_COUNT, 2), (3,), (len(MEASURES),), (len(BLENDSHAPES),)
    return Curves(*(np.full((count, *shape), np.nan) for shape in shapes))


def gather(count: int, analyses: Iterable[tuple[int, np.ndarray, Analysis]]) -> Curves:
    curves = blank(count)
    for t, points, found in analyses:
        curves.points[t], curves.angles[t] = points, found.pose[1:4]
        curves.measures[t] = [measure.value for measure in found.measures.values()]
        curves.blendshapes[t] = list(found.blendshapes.values())
    return curves


def points_live(points: np.ndarray, size: tuple[int, int]) -> Curves:
    analyser, camera, seen = Analyser(), Camera.from_size(size), np.ones(POINT_COUNT)
    present = np.flatnonzero(np.isfinite(points).all((1, 2)))
    return gather(len(points), ((t, points[t], analyser.analyse(points[t], seen, camera)) for t in present))


def points_offline(points: np.ndarray, size: tuple[int, int]) -> Curves:
    found = analyse_track(points, np.ones(points.shape[:2]), size)
    return Curves(points, found.angles, found.measures, found.blendshapes)


def live(frames: Frames, fps: float) -> Curves:
    tracker = facecore.Tracker()
    faces = ((t, face) for t, frame in enumerate(frames) for face in tracker.update(frame, t / fps))
    return gather(len(frames), ((t, face.points, face.analysis) for t, face in faces))


def offline(frames: Frames, fps: float) -> Curves:
    curves = blank(len(frames))
    for trace in facecore.track(frames, fps=fps).results.traces:
        found = trace.analysis
        for curve, rows in zip(curves, (trace.points, found.angles, found.measures, found.blendshapes), strict=True):
            curve[trace.frames] = rows
    return curves


def with_error(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The labels with a slowly varying error of about 2% of the eye span, half of it constant."""
    good, points = np.isfinite(points).all((1, 2)), points.copy()
    error = tracking_error(points[good], rng)
    slow = gaussian_filter1d(error, 5, axis=0)
    points[good] += (slow * error.std() / slow.std() + error[0]) / np.sqrt(2)
    return points


def read_clips(data: Path, folder: str, source: str, whole: bool, hands: bool = True) -> Iterator[Clip]:
    rng, pictures = np.random.default_rng(0), sorted((data / "hands" / "eval").iterdir())
    follow, run = (offline, points_offline) if whole else (live, points_live)
    for path in sorted((data / "video" / folder).glob("*.npz")):
        frames, fps, labels = read_clip(path)
        if source != "tracker":
            points = with_error(labels["points"], rng) if source == "noisy" else labels["points"]
            yield Clip(path.stem, labels, run(points, frames[0].shape[1::-1]))
        elif hands:
            handled, covered = add_hands(frames, labels["points"], pictures, zlib.crc32(path.stem.encode()))
            yield Clip(path.stem, labels, follow(frames, fps), follow(handled, fps), covered.any(1))
        else:
            yield Clip(path.stem, labels, follow(frames, fps))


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


def paired(clips: list[Clip], data: Path, name: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each clip's labels of a blendshape, and facecore's values."""
    column = (data / "blendshape_names.txt").read_text().split().index(name)
    return [(c.labels["blendshapes"][:, column], c.plain.blendshapes[:, BLENDSHAPES.index(name)]) for c in clips]


def correlations(clips: list[Clip], data: Path) -> dict[str, float]:
    return {name: pooled(paired(clips, data, name))[0] for name in BLENDSHAPES}


def report_blendshapes(clips: list[Clip], data: Path) -> None:
    found = correlations(clips, data)
    print(*(f"{'*' if name in JUDGED else ''}{name} {value:.3f}" for name, value in found.items()), sep="; ")
    print(f"mean correlation of all blendshapes: {np.mean(list(found.values())):.2f}")
    pitches = [label_angles(clip)[:, 1] for clip in clips]
    theirs, ours = (
        25 * pooled(list(zip(pitches, curves, strict=True)))[1]
        for curves in zip(*paired(clips, data, "browInnerUp"), strict=True)
    )
    print(f"browInnerUp for 25 degrees of pitch: the labels {theirs:+.2f}, facecore {ours:+.2f}")


def flat_brow_height(points: np.ndarray) -> np.ndarray:
    """Brow height as it is read from the picture alone, in eye spans."""
    gap = points[:, [17, 18, 20, 21, 22, 23, 25, 26]].mean(1) - points[:, [36, 39, 42, 45]].mean(1)
    return np.linalg.norm(gap, axis=1) / eye_span(points)


def report_real_brows(clips: list[Clip]) -> None:
    print("brow height against pitch, % of the eye span for 25 degrees (correlation): in the picture -> pose-free")
    nodding = [clip for clip in clips if np.nanstd(label_angles(clip)[:, 1]) > 4]
    for name, chosen in [*((clip.name, [clip]) for clip in nodding), ("all clips", clips)]:
        before = pooled([(label_angles(clip)[:, 1], flat_brow_height(clip.plain.points)) for clip in chosen])
        after = pooled([(label_angles(clip)[:, 1], clip.plain.measures[:, BROWS].mean(1)) for clip in chosen])
        print(f"  {name}: {2500 * before[1]:+.1f} ({before[0]:+.2f}) -> {2500 * after[1]:+.1f} ({after[0]:+.2f})")


def leak(curves: Curves) -> tuple[float, float]:
    """Over a nod with the brows at rest and one with them raised, the largest change from level in % of the raise.

    The first figure is of brow height in the picture, the second of the worst of the pose-free ones.
    """
    heights = np.column_stack([flat_brow_height(curves.points), curves.measures[:, BROWS]]).reshape(2, len(NOD), -1)
    leaks = 100 * np.abs(heights - heights[:, :1]).max((0, 1)) / (heights[1, 0] - heights[0, 0])
    return leaks[0], leaks[1:].max()


def print_leaks(name: str, leaks: list[tuple[float, float]]) -> None:
    (flat, free), (worst_flat, worst_free) = np.mean(leaks, 0), np.max(leaks, 0)
    print(f"  {name}: {flat:.1f}, {worst_flat:.1f} -> {free:.1f}, {worst_free:.1f}")


def report_drawn_leak(follow: Callable[[Frames, float], Curves], people: int = 10) -> None:
    nods = (
        [puppet.render((480, 360), span=80, pitch=pitch, brows=(lift, lift)).frame for lift in (0, 1) for pitch in NOD]
        for puppet in map(Puppet, range(people))
    )
    print_leaks("drawn faces, through the tracker", [leak(follow(frames, 30)) for frames in nods])


def report_turns(follow: Callable[[Frames, float], Curves], people: int = 16) -> None:
    """Drawn faces turn to each side and back, with no nod or tilt."""
    rng, moves = np.random.default_rng(0), []
    for puppet, side in itertools.product(map(Puppet, range(people)), (1, -1)):
        frames = [with_noise(puppet.render((480, 360), span=80, yaw=side * yaw).frame, rng) for yaw in TURN]
        angles = follow(frames, 30).angles
        moves.append(np.abs(angles - angles[4])[:, 1:].max(1))
    print(f"the largest change of pitch or roll in each of {len(moves)} turns, degrees: median, worst, turns over 3")
    for reach in (30, 44, 60):
        peaks = np.nanmax(np.array(moves)[:, reach >= TURN], 1)
        print(f"  up to {reach} degrees of yaw: {np.median(peaks):.1f}, {peaks.max():.1f}, {(peaks >= 3).sum()}")


def report_leak(data: Path, run: Run, people: int = 30) -> None:
    """Rigid faces nod at 50 cm, with brows at rest and then raised."""
    ict, rng, size = np.load(data / "face3d.npz"), np.random.default_rng(0), (1280, 720)
    identity, neutral = ict["identity"][:, :68], ict["neutral"][:68]
    lift = brow_raise(ict)
    turns = np.array([rotation_from_angles(0, pitch, 0).T for pitch in NOD])
    print("pitch leak, % of a full raise, mean and worst face: in the picture -> pose-free")
    for name, mean, modes in [
        ("held-out modes on the model's mean", Head.load().mean, identity[HELD_OUT]),
        ("held-out modes on ICT's mean", neutral - neutral[[36, 45]].mean(0), identity[HELD_OUT]),
        ("all 100 modes on ICT's mean", neutral - neutral[[36, 45]].mean(0), identity),
    ]:
        leaks = []
        for face in mean + np.tensordot(rng.standard_normal((people, len(modes))), modes, 1):
            points = Camera.from_size(size).project(np.concatenate([face @ turns, (face + lift) @ turns]) - (0, 0, 50))
            leaks.append(leak(run(points, size)))
        print_leaks(name, leaks)


def report_time(data: Path) -> None:
    frames, fps, _ = read_clip(data / "video" / "clean" / "head_turns.npz")
    spent = np.zeros((5, len(frames), 2))
    for row in spent:
        tracker = facecore.Tracker()
        for t, frame in enumerate(frames):
            for face in tracker.update(frame, t / fps):
                start = time.perf_counter()
                _ = face.pose, face.measures
                row[t, 0] = time.perf_counter() - start
                _ = face.blendshapes
                row[t, 1] = time.perf_counter() - start
    for name, times in zip(("pose and measures", "with blendshapes"), 1e6 * spent.min(0).T, strict=True):
        print(f"{name}, microseconds a frame: mean {times.mean():.0f}, 99th percentile {np.percentile(times, 99):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--points", choices=("labels", "noisy", "tracker"), default="tracker")
    parser.add_argument("--clips", choices=("clean", "signing", "train"), nargs="+", default=["clean"])
    parser.add_argument("--offline", action="store_true", help="track and analyse each clip as a whole")
    options = parser.parse_args()
    data = options.data.resolve()
    clips = [clip for folder in options.clips for clip in read_clips(data, folder, options.points, options.offline)]
    report_pose(clips)
    report_blendshapes(clips, data)
    report_real_brows(clips)
    report_leak(data, points_offline if options.offline else points_live)
    report_drawn_leak(offline if options.offline else live)
    report_turns(offline if options.offline else live)
    report_time(data)


if __name__ == "__main__":
    main()
