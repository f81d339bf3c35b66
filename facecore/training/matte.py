"""Train the network that compares a covered face with a clear view of the same person."""

from pathlib import Path

import torch
from torch.nn import functional

from facecore.finder import views
from facecore.finder.matte import FILE, KIND, VERSION
from facecore.io.archive import save_archive
from facecore.io.atomic import check_writable
from facecore.training.descent import Losses, descend
from facecore.training.faces import read_faces, read_props, split_stills, training_videos
from facecore.training.finder import map_loss
from facecore.training.networks import Network
from facecore.training.pairs import PairSampler


def _losses(network: Network, sampler: PairSampler, count: int) -> Losses:
    batch = sampler.pairs(count)
    place = (torch.from_numpy(batch.points) - (views.MATTE.pixels - 1) / 2) / views.MATTE.pixels
    logits = functional.pixel_shuffle(network(torch.from_numpy(batch.crops))[-1], 4)
    return {"map": map_loss(logits, torch.from_numpy(batch.hidden)[:, None], place).mean()}


def train(data: Path, out: Path, checkpoints: Path, steps: int) -> None:
    """Write the matte network into the folder `out`, from the training data in the folder `data`."""
    check_writable(out / FILE)
    kept, held_out = split_stills(read_faces(sorted((data / "faces").glob("*.zip")))[0])
    clips, props = [read_faces([video])[1] for video in training_videos(data)], read_props(data)
    samplers = PairSampler(kept, clips, *props, 0), PairSampler(held_out, [], *props, 1)
    arrays = descend("matte", _losses, samplers, steps, checkpoints / "matte.pt", planes=2).export()
    save_archive(out / FILE, KIND, VERSION, arrays)
