"""The loop that trains every network: Muon and Adam on a falling rate, with checkpoints."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from facecore.io.atomic import replacing
from facecore.training.batches import Sampler
from facecore.training.networks import LAYERS, Network

BATCH = 96

Losses = dict[str, torch.Tensor]
Source = TypeVar("Source", bound=Sampler)


def descend(
    name: str,
    losses_of: Callable[[Network, Source, int], Losses],
    samplers: tuple[Source, Source],
    steps: int,
    checkpoint: Path,
    planes: int = 1,
) -> Network:
    """Train the network `name`, whose crops have `planes`, for `steps` batches, resuming from any `checkpoint`.

    `losses_of` draws a batch of a given size from a sampler. The second sampler is held out, and only reported on.
    """
    sampler, held_out = samplers
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = Network(LAYERS[name], planes)
    matrices = [weight for weight, layer in zip(network.weights, LAYERS[name], strict=True) if layer.relu][1:]
    others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
    rates = {
        torch.optim.Muon(matrices, weight_decay=0.04, ns_steps=4, adjust_lr_fn="match_rms_adamw"): 4e-3,
        torch.optim.AdamW(others, weight_decay=0.0, fused=True): 3e-3,
    }
    done, began = 0, time.monotonic()
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        done, weights, states, sampler.rng.bit_generator.state = torch.load(checkpoint)
        network.load_state_dict(weights)
        for optimiser, state in zip(rates, states, strict=True):
            optimiser.load_state_dict(state)
    for step in range(done + 1, steps + 1):
        sampler.late = step > steps * 25 // 42
        network.zero_grad()
        losses = losses_of(network, sampler, BATCH)
        torch.stack(list(losses.values())).sum().backward()
        for optimiser, rate in rates.items():
            optimiser.param_groups[0]["lr"] = rate * min(step / 100, 1, 1.25 * (1.002 - step / steps))
            optimiser.step()
        if step % 1000 == 0 or step == steps:
            with torch.no_grad():
                held_out.rng = np.random.default_rng(0)
                unseen = losses_of(network.eval(), held_out, 1500)
            network.train()
            shown = (f"{key} {losses[key].item():.3f}/{unseen[key].item():.3f}" for key in losses)
            print(f"{name} {step}/{steps} {time.monotonic() - began:.0f} s, batch/held out:", *shown, flush=True)
            states = [optimiser.state_dict() for optimiser in rates]
            with replacing(checkpoint) as partial:
                torch.save((step, network.state_dict(), states, sampler.rng.bit_generator.state), partial)
    return network.eval()
