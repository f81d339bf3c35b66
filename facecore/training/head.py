"""Build the 3D head model and its blendshape network from ICT-FaceKit and the labelled training faces."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facecore.analysis import BLENDSHAPES, Analyser, Camera, rotation_from_angles
from facecore.analysis.channels import ANCHOR, BLENDSHAPE_GROUPS
from facecore.analysis.head import (
    EXPRESSION_MODES,
    FILE,
    IDENTITY_MODES,
    INPUTS,
    KIND,
    VERSION,
    WIDE_GAIN,
    Head,
    similarity_moves,
)
from facecore.geometry.scheme import MIRROR, POINT_COUNT, REGIONS, eye_span
from facecore.geometry.similarity import to_complex, to_points
from facecore.io.archive import save_archive

HELD_OUT = slice(3, None, 4)  # ICT identity modes that the model never sees, for measuring it

_DISTANCE = 60.0  # centimetres from the camera, assumed for the training photos
_NOISE, _JAW_NOISE = 0.07, 0.2  # centimetres
_USUAL_OPENING = 0.11  # of an eye, in eye spans
_WIDE = [BLENDSHAPES.index(name) for name in ("eyeWideLeft", "eyeWideRight")]
_FLIP = np.array([-1, 1, 1])
_UNITS = (96, 16, 16, 48)  # for each group of blendshapes
_SMALLEST_CUE = 0.25  # centimetres: the network is slow to learn from patterns of points that vary less
_RAISED = 0.05  # faces with lifted brows, for each real one
_DRAWS = 4  # of tracking errors, for each face


class Labels(NamedTuple):
    points: np.ndarray  # (M, 68, 2), centred
    rotation: np.ndarray
    blendshapes: np.ndarray  # in the order of BLENDSHAPES


def both_ways(data: Path, shapes: np.ndarray) -> np.ndarray:
    """From (M, 52) labels, (2, M, len(BLENDSHAPES)): those of the faces, and those of their mirror images."""
    names = (data / "blendshape_names.txt").read_text().split()
    swapped = [
        name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left") for name in BLENDSHAPES
    ]
    return np.array([shapes[:, [names.index(name) for name in order]] for order in (BLENDSHAPES, swapped)])


def read_labels(data: Path) -> Labels:
    """Every training still and every third frame of training video, and their mirror images."""
    files = [(np.load(data / "faces" / name), 1) for name in ("wide.npz", "tight.npz")]
    files += [(np.load(path), 3) for path in sorted((data / "video" / "train").glob("*.npz"))]
    points, rotation, shapes = (np.concatenate([file[key][::step] for file, step in files]) for key in Labels._fields)
    good = np.isfinite(points).all((1, 2))
    points, rotation, shapes = points[good] - points[good].mean(1, keepdims=True), rotation[good], shapes[good]
    return Labels(
        np.concatenate([points, points[:, MIRROR] * _FLIP[:2]]),
        np.concatenate([rotation, rotation * np.outer(_FLIP, _FLIP)]),
        np.concatenate(both_ways(data, shapes)),
    )


def calm(labels: Labels) -> np.ndarray:
    """Which faces show little expression."""
    telling = [name.startswith(("jaw", "mouth", "eyeBlink")) for name in BLENDSHAPES]
    return (labels.blendshapes[:, telling].max(1) < 0.35) & (labels.blendshapes.max(1) < 0.7)


def _centred(shape: np.ndarray) -> np.ndarray:
    return shape - shape[[36, 45]].mean(0)


def _mean_shape(points: np.ndarray, rotation: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 3D shape that best explains the labels under their own rotations, and each face's offsets from it."""
    seen, across, shape = points * (1, -1), rotation[:, :2], start
    for _ in range(6):
        posed = shape @ rotation.transpose(0, 2, 1)
        nearness = 1 / (1 - posed[..., 2:] / _DISTANCE)
        drawn = posed[..., :2] * nearness
        a, b = (each - each[:, 17:].mean(1, keepdims=True) for each in (seen, drawn))
        scale = (b * b)[:, 17:].sum((1, 2)) / (a * b)[:, 17:].sum((1, 2))
        offsets = ((a * scale[:, None, None] - b) / nearness) @ across
        shape = _centred(shape + offsets.sum(0) @ np.linalg.inv(np.einsum("nij,nik->jk", across, across)))
        shape *= eye_span(start) / eye_span(shape)
    return shape, offsets


def _principal(rows: np.ndarray, noise: np.ndarray, count: int) -> np.ndarray:
    """The `count` modes that keep most of the covariance rows.T @ rows, with each point judged against its noise."""
    scaled = (rows / noise[:, None]).reshape(len(rows), -1)
    variances, vectors = np.linalg.eigh(scaled.T @ scaled)
    modes = (vectors[:, -count:] * np.sqrt(variances[-count:])).T[::-1]
    return modes.reshape(count, POINT_COUNT, 3) * noise[:, None]


def _without_similarity(rows: np.ndarray, mean: np.ndarray, noise: np.ndarray) -> np.ndarray:
    basis = np.linalg.qr((similarity_moves(mean) / noise[:, None]).reshape(7, -1).T)[0]
    scaled = (rows / noise[:, None]).reshape(len(rows), -1)
    return (scaled - scaled @ basis @ basis.T).reshape(rows.shape) * noise[:, None]


def _lifts(name: str) -> bool:
    return name.startswith("brow") and "Up" in name


def brow_raise(ict: Mapping[str, np.ndarray]) -> np.ndarray:
    """(68, 3): ICT-FaceKit's full raise of both brows."""
    return ict["expression"][[_lifts(name) for name in ict["expression_names"]], :POINT_COUNT].sum(0)


def _brow_moves(axis: int, reach: float) -> np.ndarray:
    """Both brows moved along an axis: evenly, on a slope and on a curve."""
    moves = np.zeros((3, POINT_COUNT, 3))
    moves[:, 17:27, axis] = reach * np.abs(np.linspace(-1, 1, 10)) ** np.arange(3)[:, None]
    return moves


def _shape_model(data: Path, labels: Labels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ict = np.load(data / "face3d.npz")
    neutral = _centred(ict["neutral"][:POINT_COUNT].astype(float))
    chosen = calm(labels) & (labels.rotation[:, 2, 2] > 0.6)
    mean, offsets = _mean_shape(labels.points[chosen], labels.rotation[chosen], neutral)
    noise = np.full(POINT_COUNT, _NOISE)
    noise[REGIONS["jaw"]] = _JAW_NOISE  # the jaw line slides with the silhouette

    spreads = {"eyeLook": 0.1, "cheek": 0.1, "nose": 0.1, "mouthClose": 0.05, "jawF": 0.1, "brow": 0.4, "eyeB": 0.4}
    spread = [next((s for key, s in spreads.items() if name.startswith(key)), 0.2) for name in ict["expression_names"]]
    single = ict["expression"][:, :POINT_COUNT] * np.array(spread)[:, None, None]
    paired = 0.5 * (single + single[:, MIRROR] * _FLIP)  # the two sides mostly move together
    raised = 0.5 * brow_raise(ict)[None]
    expression = _principal(
        np.concatenate([0.7 * single, 0.7 * paired, raised, _brow_moves(1, 0.3)]), noise, EXPRESSION_MODES
    )

    frontal = offsets[labels.rotation[chosen, 2, 2] > 0.95]
    people = [
        _brow_moves(2, 0.25),  # their depth, which a nod turns into height
        np.delete(ict["identity"][:, :POINT_COUNT], HELD_OUT, 0),
        0.7 * frontal / np.sqrt(len(frontal)),
        0.5 * (neutral - mean)[None],  # points placed by another convention
    ]
    identity = _principal(_without_similarity(np.concatenate(people), mean, noise), noise, IDENTITY_MODES)
    return mean, np.concatenate([expression, identity]), noise


def tracking_error(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Errors like a tracker's for (M, 68, 2) shapes, about 2% of the eye span: neighbouring points err together."""
    mean = shapes.mean(0) / eye_span(shapes.mean(0))
    gaps = np.linalg.norm(mean[:, None] - mean, axis=-1)
    covariance = 0.014**2 * np.exp(-0.5 * (gaps / 0.3) ** 2) + 0.005**2 * np.exp(-0.5 * (gaps / 0.08) ** 2)
    root = np.linalg.cholesky(covariance + 0.002**2 * np.eye(POINT_COUNT))
    return root @ rng.standard_normal(shapes.shape) * np.ptp(shapes, axis=1).max(1)[:, None, None] / 1.65


def _turned(head: Head, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each face from another angle and distance. With its label kept, it teaches that a nod is no expression."""
    model, visible, turned = head.compiled(), np.ones(POINT_COUNT, np.float32), []
    for face in points:
        scale = np.ptp(face, axis=0).max() / np.ptp(head.mean, axis=0).max()
        found = Analyser(model).analyse(face, visible, Camera(scale * _DISTANCE, scale * _DISTANCE, 0, 0))
        yaw, pitch, distance = rng.uniform((-15, -25, 30), (15, 25, 100))
        rotation = rotation_from_angles(found.pose.yaw + yaw, found.pose.pitch + pitch, 0)
        turned.append(
            Camera(scale * distance, scale * distance, 0, 0).project(found.points @ rotation.T - (0, 0, distance))
        )
    return np.array(turned)


def _raised(data: Path, labels: Labels, mean: np.ndarray, rng: np.random.Generator) -> Labels:
    """A few faces with their low brows lifted by part of ICT's full raise, and labelled as that part.

    The photos' labels follow the brows' slant more than their height, and alone would read a full raise as half.
    """
    lift, inner = brow_raise(np.load(data / "face3d.npz")), BLENDSHAPES.index("browInnerUp")
    lift[36:48] = 0
    chosen = rng.choice(np.flatnonzero(labels.blendshapes[:, inner] < 0.3), int(_RAISED * len(labels.points)))
    points, rotation, shapes = (each[chosen] for each in labels)
    share, scale = rng.random((len(chosen), 1)), np.ptp(points[..., 1:], axis=1) / np.ptp(mean[:, 1])
    points += (lift @ rotation.transpose(0, 2, 1))[..., :2] * (1, -1) * (share * scale)[..., None]
    brows = [name.startswith("brow") for name in BLENDSHAPES]
    shapes += share * brows * ([_lifts(name) for name in BLENDSHAPES] - shapes)
    return Labels(points, rotation, shapes)


def flatten(points: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """What the kernel gives the network for (M, 68, 2) pixels."""
    seen, anchor = to_complex(points).conj(), to_complex(mean[ANCHOR, :2])
    seen, anchor = seen - seen[:, ANCHOR].mean(1, keepdims=True), anchor - anchor.mean()
    return to_points(seen / (seen[:, ANCHOR] @ anchor.conj() / np.vdot(anchor, anchor))[:, None])


def _fit_group(inputs: np.ndarray, targets: np.ndarray, units: int) -> tuple[np.ndarray, np.ndarray]:
    """A network with one hidden layer and a skip, on (M, n, 2) points, as matrices on their coordinates and a one."""
    import torch

    count = inputs.shape[1]
    flat, centring = inputs.reshape(len(inputs), -1), np.kron(np.eye(count) - 1 / count, np.eye(2))
    variances, vectors = np.linalg.eigh(np.cov((flat @ centring).T))
    whiten = centring @ vectors / np.sqrt(variances + _SMALLEST_CUE**2)
    prepare = np.block([[whiten, np.zeros((2 * count, 1))], [-flat.mean(0) @ whiten, 1]])
    x, y = torch.tensor(np.c_[flat, np.ones(len(flat))] @ prepare).float(), torch.tensor(targets).float()
    first = (0.2 * torch.randn(x.shape[1], units)).requires_grad_()
    second = torch.zeros(x.shape[1] + units, y.shape[1], requires_grad=True)
    steps = 6000
    optimiser = torch.optim.AdamW([first, second], weight_decay=0.02)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = 0.04 * (1 - step / steps)
        batch = torch.randint(len(x), (384,))
        logits = torch.cat([x[batch], (x[batch] @ first).relu()], 1) @ second
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, y[batch]).backward()
        optimiser.step()
    skip, rest = np.split(second.detach().numpy(), [x.shape[1]])
    return prepare @ first.detach().numpy(), np.vstack([prepare @ skip, rest])


def _network(flat: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.zeros((INPUTS, sum(_UNITS))), np.zeros((INPUTS + sum(_UNITS), len(BLENDSHAPES)))
    for (points, names), units, end in zip(BLENDSHAPE_GROUPS, _UNITS, np.cumsum(_UNITS), strict=True):
        rows = np.r_[(2 * np.array(points)[:, None] + (0, 1)).ravel(), INPUTS - 1]
        columns, hidden = [BLENDSHAPES.index(name) for name in names], np.arange(end - units, end)
        layers = _fit_group(flat[:, list(points)], targets[:, columns], units)
        first[np.ix_(rows, hidden)], second[np.ix_(np.r_[rows, INPUTS + hidden], columns)] = layers
    second[:, _WIDE] = 0
    second[INPUTS - 1, _WIDE] = -WIDE_GAIN * _USUAL_OPENING
    return first, second


def _levels(first: np.ndarray, second: np.ndarray, flat: np.ndarray, resting: np.ndarray) -> np.ndarray:
    inputs = np.c_[flat.reshape(len(flat), -1), np.ones(len(flat))]
    values = 1 / (1 + np.exp(-np.c_[inputs, np.maximum(inputs @ first, 0)] @ second))
    usual, highest = np.percentile(values[resting], [50, 97], axis=0)
    reach = np.maximum(0.8 * (np.percentile(values, 99.5, axis=0) - usual), 0.25)
    levels = np.array([usual, highest, np.full_like(usual, 0.02), reach])
    levels[:, _WIDE] = [[0.5], [0.8], [0.7], [0.13]]
    return levels


def train(data: Path, out: Path) -> None:
    """Write the head model into the folder `out`, from the training data in the folder `data`."""
    import torch

    torch.manual_seed(0)
    rng, labels = np.random.default_rng(0), read_labels(data)
    blank = np.zeros((INPUTS, 16)), np.zeros((INPUTS + 16, len(BLENDSHAPES))), np.ones((4, len(BLENDSHAPES)))
    head = Head(*_shape_model(data, labels), *blank)
    faces, _, targets = map(np.concatenate, zip(labels, _raised(data, labels, head.mean, rng), strict=True))
    points = np.concatenate([faces, _turned(head, faces, rng)] * _DRAWS)
    flat = flatten(points + tracking_error(points, rng) * rng.uniform(0, 0.6, (len(points), 1, 1)), head.mean)
    first, second = _network(flat, np.tile(targets, (2 * _DRAWS, 1)))
    levels = _levels(first, second, flatten(labels.points, head.mean), calm(labels))
    head = head._replace(first=first, second=second, levels=levels)
    save_archive(out / FILE, KIND, VERSION, {key: array.astype(np.float32) for key, array in head._asdict().items()})
