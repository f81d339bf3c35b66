"""Train the network that reads blendshapes from a portrait."""

import cmath
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, logit
from torch.nn import functional

from facecore.analysis.channels import BLENDSHAPES, CUED, support
from facecore.analysis.expression import FILE, KIND, LOGIT_UNIT, VERSION
from facecore.finder import views
from facecore.geometry.scheme import INNER
from facecore.io.archive import save_archive
from facecore.io.atomic import check_writable
from facecore.training import augment
from facecore.training.batches import Batch, Sampler
from facecore.training.descent import Losses, descend
from facecore.training.faces import Labelled, numbered_faces, read_props, split_stills, training_videos
from facecore.training.head import both_ways
from facecore.training.networks import Network

_VIEW = views.PORTRAIT
_UNIT, _MIDDLE = _VIEW.pixels / _VIEW.side, (_VIEW.pixels - 1) / 2
_BULGED_WORTH = 0.3  # of a warped face's blendshapes, which are those of the face before the warp
_BROWS = [column for column, name in enumerate(BLENDSHAPES) if name.startswith("brow")]
_EMPHASIS = torch.tensor([4.0 if BLENDSHAPES[column] in ("browInnerUp", "jawOpen") else 1.0 for column in CUED])
_SUPPORT = torch.from_numpy(support()[:, CUED])

Example = tuple[Labelled, np.ndarray]  # a face, and (2, blendshapes): its own and its mirror image's


class PortraitSampler(Sampler):
    covering = 0.2

    def __init__(self, examples: list[Example], hands: list[np.ndarray], backgrounds: list[np.ndarray], seed: int):
        super().__init__([face for face, _ in examples], hands, backgrounds, seed)
        self.shapes = np.array([shapes[:, CUED] for _, shapes in examples], np.float32)

    def portraits(self, count: int) -> tuple[Batch, np.ndarray, np.ndarray]:
        """Crops placed about as well as the tracker places them, their blendshapes, and which of them are warped."""
        rng, batch = self.rng, self._blank(count, _VIEW.pixels, len(_VIEW.points))
        shapes, bulged = np.empty((count, len(CUED)), np.float32), rng.random(count) < 0.5
        for row in range(count):
            scale, roll, x, y = rng.normal(0, (0.02, 0.025, 0.02, 0.02))
            unit = cmath.rect(_UNIT * np.exp(scale), roll)
            centre = _MIDDLE * (1 + 1j) + unit * (complex(x, y) - views.PORTRAIT_CENTRE)
            face, mirrored = self._draw(batch, row, _VIEW.points, unit, centre, bulged[row])
            shapes[row] = self.shapes[face, int(mirrored)]
            augment.degrade(batch.crops[row], _UNIT, self.noise, rng)
            augment.standardise(batch.crops[row])
        return batch, shapes, bulged


def _losses(network: Network, sampler: PortraitSampler, count: int) -> Losses:
    """Placing the points as well keeps the network from learning the faces by heart."""
    batch, shapes, bulged = sampler.portraits(count)
    head = network(torch.from_numpy(batch.crops)[..., None])[-1].flatten(1)
    place = (torch.from_numpy(batch.points) - _MIDDLE) / _VIEW.pixels
    covered = functional.grid_sample(torch.from_numpy(batch.hidden)[:, None], 2 * place[:, None], align_corners=False)
    seen = 1 - (covered[:, 0, 0, :, None] * _SUPPORT).amax(1)
    weight = seen * _EMPHASIS * torch.where(torch.from_numpy(bulged), _BULGED_WORTH, 1)[:, None]
    rest = torch.from_numpy(sampler.mean[INNER] - (0, views.PORTRAIT_CENTRE.imag)).float()
    miss = rest + views.OFFSET_UNIT * head[:, len(CUED) :].view(count, -1, 2) - place[:, INNER] * _VIEW.side
    logits = LOGIT_UNIT * head[:, : len(CUED)]
    return {
        "shapes": 10 * functional.binary_cross_entropy_with_logits(logits, torch.from_numpy(shapes), weight),
        "points": (miss.square().sum(-1) + 0.003**2).sqrt().mean() / views.SPREAD_UNIT,
    }


def _examples(data: Path, sources: list[Path]) -> tuple[list[Labelled], np.ndarray, np.ndarray]:
    """The faces, their (M, 2, blendshapes), and their pitch in radians."""
    faces, shapes, pitches = [], [], []
    for source in sources:
        numbered, labels = numbered_faces(source), np.load(source.with_suffix(".npz"))
        rotation = labels["rotation"][list(numbered)]
        faces += list(numbered.values())
        shapes.append(both_ways(data, labels["blendshapes"][list(numbered)]).swapaxes(0, 1))
        pitches.append(-np.arctan2(rotation[:, 2, 1], rotation[:, 2, 2]))
    return faces, np.concatenate(shapes), np.concatenate(pitches)


def level_brows(shapes: np.ndarray, pitches: np.ndarray) -> None:
    """Take from the brows' labels what follows the head's pitch, so that a nod is not learnt as a raise."""
    logits, pitches = logit(shapes[..., _BROWS].clip(1e-3, 1 - 1e-3)), pitches - pitches.mean()
    slopes = pitches @ logits.mean(1) / (pitches @ pitches)
    shapes[..., _BROWS] = expit(logits - pitches[:, None, None] * slopes)


def train(data: Path, out: Path, checkpoints: Path, steps: int) -> None:
    """Write the expression network into the folder `out`, from the training data in the folder `data`."""
    check_writable(out / FILE)
    sources = sorted((data / "faces").glob("*.zip")), training_videos(data)
    (stills, *of_stills), (frames, *of_frames) = (_examples(data, each) for each in sources)
    shapes, pitches = map(np.concatenate, zip(of_stills, of_frames, strict=True))
    level_brows(shapes, pitches)
    examples, props = list(zip(stills + frames, shapes, strict=True)), read_props(data)
    kept, held_out = split_stills(examples[: len(stills)])
    samplers = PortraitSampler(kept + examples[len(stills) :: 2], *props, 0), PortraitSampler(held_out, *props, 1)
    network = descend("expression", _losses, samplers, steps, checkpoints / "expression.pt")
    network.keep_outputs(len(CUED))
    save_archive(out / FILE, KIND, VERSION, network.export())
