"""Train the finder's networks."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from facecore.finder import views
from facecore.finder.model import KIND, VERSION
from facecore.finder.views import VIEWS
from facecore.io.archive import save_archive
from facecore.io.atomic import check_writable
from facecore.training.batches import Batch, Sampler
from facecore.training.descent import Losses, descend
from facecore.training.faces import read_faces, read_pictures, split_stills
from facecore.training.networks import Network
from facecore.training.nods import with_nods

STEPS = {"face": 120_000, "eye": 56_000, "mouth": 30_000, "jaw": 30_000, "detector": 18_000}

# Pairs of points whose gap is a gesture: eyelids, lips and brows.
_GAPS = ((37, 41), (38, 40), (43, 47), (44, 46), (51, 57), (62, 66), (19, 39), (24, 42), (21, 39), (22, 42))


def map_loss(logits: torch.Tensor, hidden: torch.Tensor, place: torch.Tensor) -> torch.Tensor:
    """For each crop, how wrong an occlusion map is, everywhere and at the points, whose `place` is in -0.5..0.5."""
    wrong = functional.binary_cross_entropy_with_logits(logits, hidden, reduction="none")
    at_points = functional.grid_sample(wrong, 2 * place[:, None], align_corners=False)
    return 4 * wrong.mean((1, 2, 3)) + 4 * at_points.mean((1, 2, 3))


def _landmark_losses(outputs: list[torch.Tensor], batch: Batch, view: views.View, mean: np.ndarray) -> Losses:
    count, head = len(view.points), outputs[-1].flatten(1)
    is_face, hidden = torch.from_numpy(batch.is_face), torch.from_numpy(batch.hidden)[:, None]
    place = (torch.from_numpy(batch.points) - (view.pixels - 1) / 2) / view.pixels
    rest = torch.from_numpy(mean[view.points] - mean[view.points].mean(0)).float()
    miss = rest + views.OFFSET_UNIT * head[:, : 2 * count].view(-1, count, 2) - place * view.side
    distance = (miss.square().sum(-1) + 0.003**2).sqrt() / views.SPREAD_UNIT
    covered = functional.grid_sample(hidden, 2 * place[:, None], align_corners=False)[:, 0, 0]
    weight = is_face[:, None] * (1 - 0.6 * covered) * torch.from_numpy(np.where(view.points < 17, 0.5, 1)).float()
    spread, index = head[:, 2 * count : 3 * count], {point: i for i, point in enumerate(view.points)}
    upper, lower = np.array([(index[a], index[b]) for a, b in _GAPS if a in index and b in index] or [(0, 0)]).T
    losses = {
        "points": (weight * distance).mean(),
        "gaps": 0.4 * (weight[:, upper] * (miss[:, upper] - miss[:, lower])[..., 1].abs()).mean() / views.SPREAD_UNIT,
        "spread": 0.1 * (is_face[:, None] * (distance.detach() * (-spread).exp() + spread)).mean(),
    }
    if view is views.FACE:
        logits = functional.pixel_shuffle(outputs[-3].float(), 2)
        losses["map"] = (map_loss(logits, functional.avg_pool2d(hidden, 2), place) * is_face).mean()
        known = 1 - is_face * (covered[:, 17:].mean(1) > 0.85)
        losses["score"] = functional.binary_cross_entropy_with_logits(head[:, -1], is_face, known)
    return losses


def _detector_losses(outputs: list[torch.Tensor], batch: Batch) -> Losses:
    head, is_face = outputs[-1], torch.from_numpy(batch.is_face)[:, None, None]
    centre, unit = torch.from_numpy(batch.poses).T[..., None, None]
    unit = torch.where(is_face > 0, unit, views.DETECTOR_UNIT)
    axis = (torch.arange(head.shape[2]) + 0.5) * views.DETECTOR_STRIDE - 0.5
    offset = (centre - axis - 1j * axis[:, None]) / views.DETECTOR_STRIDE
    near = is_face * (offset.abs() < 0.8)
    # Only the central face of a picture is labelled, so cells far from it count for less.
    counted = near * 4 + (1 - is_face) + is_face * (offset.abs() > 1.3) * (0.15 + 0.85 * (offset.abs() < 3))
    wrong = functional.binary_cross_entropy_with_logits(head[:, 0], near, reduction="none")
    pose = [offset.real, offset.imag, 3 * (unit.abs() / views.DETECTOR_UNIT).log(), 2 * unit.angle()]
    miss = (head[:, 1:] - torch.stack(torch.broadcast_tensors(*pose), 1)).abs().mean(1)
    around = is_face * (offset.abs() < 1.3)
    return {
        "score": 15 * (counted * wrong * (-torch.expm1(-wrong))).mean(),
        "pose": (miss * around).sum() / around.sum(),
    }


def _losses(name: str, network: Network, sampler: Sampler, count: int) -> Losses:
    batch = sampler.landmarks(VIEWS[name], count) if name in VIEWS else sampler.scenes(count)
    outputs = network(torch.from_numpy(batch.crops)[..., None])
    if name in VIEWS:
        return _landmark_losses(outputs, batch, VIEWS[name], sampler.mean)
    return _detector_losses(outputs, batch)


def train_finder(
    faces: list[Path], backgrounds: Path, hands: Path | None, checkpoints: Path, out: Path, steps: dict[str, int]
) -> None:
    """Train every network, on one thread, and write a file for `FinderModel.load`. `steps` overrides `STEPS`."""
    if set(steps) - set(STEPS) or min(steps.values(), default=1) < 1:
        raise ValueError(f"steps are positive counts for any of {', '.join(STEPS)}, not {steps}")
    check_writable(out)
    stills, frames = read_faces(faces)
    scenery = list(read_pictures(backgrounds).values())
    cut_outs = list(read_pictures(hands, cv2.IMREAD_UNCHANGED).values()) if hands else []
    if len(stills) < 2 or not scenery or any(hand.shape[2:] != (4,) for hand in cut_outs):
        raise ValueError(
            "training needs two or more annotated stills, a background, and hands that have an alpha channel"
        )
    kept, held_out = split_stills(stills)
    sampler = Sampler(with_nods(kept + frames[::2], np.random.default_rng(0)), cut_outs, scenery, 0)
    samplers = sampler, Sampler(held_out, cut_outs, scenery, 1)
    arrays, start = {"mean": sampler.mean}, sampler.rng.bit_generator.state
    for name, count in (STEPS | steps).items():
        sampler.rng.bit_generator.state = start  # so that retraining one network leaves the others as they were
        network = descend(name, partial(_losses, name), samplers, count, checkpoints / f"{name}.pt")
        arrays |= {f"{name}_{key}": value for key, value in network.export().items()}
    save_archive(out, KIND, VERSION, arrays)
