"""Train a contour model: shape spaces from faces, then dynamics and the network from clips."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facecore.contour import ContourModel, ContourTracker, FaceSpace, Network
from facecore.contour.constraints import fit_floors
from facecore.contour.model import MOST_COMPONENTS, MOST_DEPTH, POSE_SIZE, REST_STEPS, STEP
from facecore.geometry.scheme import MIRROR, POINT_COUNT, eye_span
from facecore.io.video import Video
from facecore.stats.autoregression import Autoregression
from facecore.stats.mixture import Mixture
from facecore.training.mixture import fit_mixture

_NOISE_FLOOR = 5e-4  # in eye spans: a direction that never moved in training is still free to
_LABEL_SPREAD = 0.005  # in eye spans
_UNSEEN = 0.15  # the share of the preset noise's variance that the tracker is taken to smooth away
_FEWEST_STEPS = 30
_LOST = 0.6  # the quality under which tracking waits for the next label


class Clip(NamedTuple):
    """`points` is (T, 68, 2), NaN where a frame has no label. `frames`, if given, opens the clip's frames anew."""

    points: np.ndarray
    fps: float
    frames: Callable[[], Iterable[Any]] | None = None


def _mirrored(points: np.ndarray) -> np.ndarray:
    return points[:, MIRROR] * (-1, 1)


def _check(clip: Clip) -> None:
    if clip.points.shape[1:] != (POINT_COUNT, 2) or not 0 < clip.fps < np.inf:
        raise ValueError(f"a clip has (T, 68, 2) points and a frame rate, not {clip.points.shape} and {clip.fps}")


def _runs(clip: Clip) -> list[np.ndarray]:
    """The clip's stretches of labelled frames, resampled to one frame a step."""
    _check(clip)
    known = np.r_[False, np.isfinite(clip.points).all((1, 2)), False]
    runs = []
    for start, stop in np.flatnonzero(np.diff(known)).reshape(-1, 2):
        times = np.arange(start, stop - 1 + 1e-6, STEP * clip.fps)
        before = times.astype(int)
        first, second = clip.points[before], clip.points[np.minimum(before + 1, stop - 1)]
        runs.append(first + (times - before)[:, None, None] * (second - first))
    return [run for run in runs if len(run) >= 3]


def _triples(space: FaceSpace, run: np.ndarray) -> np.ndarray:
    """(T - 2, 3, 4 + states): the pose from the middle frame's, then the state from the resting state there."""
    states, (turns, shifts) = space.states(run), space.pose(run)
    rests = states.copy()
    for t in range(1, len(run)):
        rests[t] = rests[t - 1] + (states[t] - rests[t - 1]) / (1 + REST_STEPS)
    window = np.arange(len(run) - 2)[:, None] + np.arange(3)
    middle = window[:, 1:2]
    factor, move = turns[window] / turns[middle] - 1, (shifts[window] - shifts[middle]) / turns[middle]
    return np.dstack([factor.real, factor.imag, move.real, move.imag, states[window] - rests[middle]])


def _steps(space: FaceSpace, clips: Iterable[Clip]) -> list[np.ndarray]:
    """The triples of the pose and of each feature, over the clips and their mirror images."""
    runs = [run for clip in clips for run in _runs(clip)]
    count = sum(len(run) - 2 for run in runs)
    if count < _FEWEST_STEPS:
        raise ValueError(f"the clips hold {count} steps of motion; training needs at least {_FEWEST_STEPS}")
    triples = np.concatenate([_triples(space, each) for run in runs for each in (run, _mirrored(run))])
    return np.split(triples, [POSE_SIZE + part.start for part in space.parts], -1)


def untrained(faces: np.ndarray, variance: float = 0.99) -> ContourModel:
    """A model with the shapes of (M, 68, 2) `faces` and their mirror images, preset dynamics and no network."""
    faces = np.concatenate([faces, _mirrored(faces)]) if faces.shape[1:] == (POINT_COUNT, 2) else faces
    space = FaceSpace.fit(faces, variance)
    return with_presets(ContourModel(space, fit_floors(space.upright(faces)), Autoregression.preset(POSE_SIZE, 0), ()))


def with_presets(model: ContourModel) -> ContourModel:
    """The model's shapes with dynamics set by experience, where bootstrapping starts."""
    noises = [np.r_[0.003, 0.003, [0.0015] * 4, [0.0007] * len(bends)] for bends in model.space.bends]
    dynamics = tuple(Autoregression.preset(len(noise), noise, 0.2, 0.95) for noise in noises)
    return replace(model, pose=Autoregression.preset(POSE_SIZE, 0.007, 0.5), dynamics=dynamics, network=None)


def learn_dynamics(model: ContourModel, clips: Iterable[Clip], tracked: float = 0.0) -> ContourModel:
    """The model with dynamics learned from the clips' points.

    `tracked` is the share of those that the tracker alone gave. It smooths what it follows, and unless that is
    allowed for, each round learns more momentum than the last.
    """
    preset = with_presets(model)
    pose, *dynamics = (
        Autoregression.fit(
            triples,
            free=prior is preset.pose,
            unseen=np.maximum(np.diag(prior.b0) * np.sqrt(tracked * _UNSEEN), _NOISE_FLOOR),
        )
        for triples, prior in zip(_steps(model.space, clips), (preset.pose, *preset.dynamics), strict=True)
    )
    return replace(model, pose=pose, dynamics=tuple(dynamics))


def learn_network(
    model: ContourModel, clips: Iterable[Clip], components: int = 8, depth: int = 4, seed: int = 0
) -> ContourModel:
    """The model with a mixture for every ordered pair of features, over `depth` coordinates of each."""
    deepest = min(MOST_DEPTH, *(len(modes) for modes in model.space.modes))
    if not (0 < components <= MOST_COMPONENTS and 0 < depth <= deepest):
        raise ValueError(f"a network has 1 to {MOST_COMPONENTS} components and a depth of 1 to {deepest}")
    features = _steps(model.space, clips)[1:]
    axes = tuple(np.linalg.svd(triples[:, 2], full_matrices=False)[2][:depth] for triples in features)
    nodes = [triples @ each.T for triples, each in zip(features, axes, strict=True)]
    pairs = [fit_mixture(np.c_[parent[:, 1], child[:, 2]], components, seed) for child in nodes for parent in nodes]
    stacked = (np.reshape(arrays, (len(nodes), len(nodes), *arrays[0].shape)) for arrays in zip(*pairs, strict=True))
    return replace(model, network=Network(axes, Mixture(*stacked)))


def follow(model: ContourModel, clip: Clip) -> tuple[Clip, float]:
    """The clip as tracked from its first labelled frame and corrected at every later one, and its summed quality."""
    if clip.frames is None:
        return clip, 0.0
    quality = 0.0
    tracker, tracked, following = ContourTracker(model), np.full(clip.points.shape, np.nan), False
    for t, (label, frame) in enumerate(zip(clip.points, clip.frames(), strict=False)):
        labelled = np.isfinite(label).all()
        if following:
            estimate = tracker.step(frame, 1 / clip.fps)
            quality += estimate.quality
            if labelled:
                estimate = tracker.correct(frame, label, _LABEL_SPREAD * eye_span(label))
                if not np.isfinite(clip.points[t - 1]).all():
                    tracked[t - 1] = np.nan  # the jump back from a long drift is no motion of the face
            following = estimate.quality > _LOST
        elif labelled:
            estimate, following = tracker.start(frame, label), True
        if following:
            tracked[t] = estimate.points
    return clip._replace(points=tracked), quality


def _known(clips: Iterable[Clip]) -> int:
    return sum(int(np.isfinite(clip.points).all((1, 2)).sum()) for clip in clips)


def bootstrap(model: ContourModel, clips: Sequence[Clip], rounds: int = 3, seed: int = 0) -> ContourModel:
    """Keep the model's shapes, and learn the rest: track with preset dynamics, learn, and track again.

    A round that tracks worse than the one before ends it, since learning from that would compound its faults.
    """
    if rounds < 1 or not clips:
        raise ValueError(f"bootstrapping takes 1 or more rounds and clips, not {rounds} and {len(clips)}")
    for clip in clips:
        _check(clip)
    model, best, tracked = with_presets(model), -np.inf, clips
    for _ in range(rounds):
        followed, qualities = zip(*(follow(model, clip) for clip in clips), strict=True)
        if sum(qualities) <= best:
            break
        best, tracked = sum(qualities), followed
        model = learn_dynamics(model, tracked, max(1 - _known(clips) / max(_known(tracked), 1), 0))
    return learn_network(model, tracked, seed=seed)


def labelled_clip(video: Path) -> Clip:
    """A video whose labels are the array `points` in the `.npz` file of the same name."""
    frames = Video(video)
    return Clip(np.load(video.with_suffix(".npz"))["points"], frames.fps, lambda: (frame for _, frame in frames))


def train(data: Path, out: Path) -> None:
    """The recipe of the shipped model: writes `contour.npz` into the folder `out`."""
    clips = [labelled_clip(path) for path in sorted((data / "video" / "train").iterdir()) if path.suffix != ".npz"]
    stills = [np.load(path)["points"] for path in sorted((data / "faces").glob("*.npz"))]
    faces = np.concatenate([*stills, *(clip.points for clip in clips)])
    bootstrap(untrained(faces[np.isfinite(faces).all((1, 2))]), clips).save(out / "contour.npz")
