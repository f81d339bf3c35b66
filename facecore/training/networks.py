"""The finder's networks in PyTorch, and their export to the table that `facecore.finder.network` runs."""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class Layer(NamedTuple):
    """A convolution of layer `source`'s output (0 is the image), plus layer `skip`'s, enlarged to match."""

    source: int
    channels: int
    kernel: int = 3
    stride: int = 1
    pad: int = 1
    skip: int = -1
    relu: bool = True


def _linear(source: int, channels: int) -> Layer:
    return Layer(source, channels, kernel=1, pad=0, relu=False)


def _part(points: int) -> list[Layer]:
    trunk = [Layer(0, 16, 4, 2), Layer(1, 32, stride=2), Layer(2, 32, skip=2), Layer(3, 64, stride=2)]
    trunk += [Layer(4, 64, skip=4), Layer(5, 64, stride=2)]
    return [*trunk, Layer(6, 128, 3, pad=0), _linear(7, 3 * points)]


# The last layer of a landmark network gives x and y for each point, then each point's spread.
# The face network adds a face score to those, and its last layer but two is the occlusion map.
LAYERS = {
    "face": [
        Layer(0, 16, 4, 2),
        Layer(1, 32, stride=2),
        Layer(2, 32, skip=2),
        Layer(3, 64, stride=2),
        Layer(4, 64, skip=4),
        Layer(5, 64, skip=5),
        Layer(6, 96, stride=2),
        Layer(7, 96, skip=7),
        _linear(8, 32),
        Layer(6, 32, skip=9),
        _linear(10, 32),
        Layer(3, 32, 1, pad=0, skip=11),
        Layer(12, 16),
        _linear(13, 4),
        Layer(8, 192, 4, pad=0),
        _linear(15, 3 * 68 + 1),
    ],
    "eye": _part(11),
    "mouth": _part(28),
    "jaw": _part(9),
    # The logits of 25 blendshapes, then x and y for the 51 inner points, which only training uses.
    "expression": [
        Layer(0, 16, 4, 2),
        Layer(1, 32, stride=2),
        Layer(2, 48, stride=2),
        Layer(3, 48, skip=3),
        Layer(4, 64, stride=2),
        Layer(5, 128, 3, pad=0),
        _linear(6, 25 + 2 * 51),
    ],
    # An occlusion map alone, from a crop and a clear view of the same face: 4 x 4 pixels of it for each cell.
    "matte": [
        Layer(0, 32, 4, 2),
        Layer(1, 32, stride=2),
        Layer(2, 32, skip=2),
        Layer(3, 48, stride=2),
        Layer(4, 48, skip=4),
        Layer(5, 48, skip=5),
        Layer(6, 64, stride=2),
        Layer(7, 64, skip=7),
        _linear(8, 48),
        Layer(6, 48, skip=9),
        _linear(10, 32),
        Layer(3, 32, skip=11),
        Layer(12, 32, skip=12),
        _linear(13, 16),
    ],
    # For each cell: a score, the offset to the face's centre, the logarithm of its size, and its roll.
    "detector": [
        Layer(0, 16, 6, 4),
        Layer(1, 16),
        Layer(2, 32, stride=2),
        Layer(3, 32, skip=3),
        Layer(4, 32, skip=4),
        _linear(5, 5),
    ],
}


class Network(nn.Module):
    """Runs a list of layers on (B, S, S, planes) crops and returns every layer's output."""

    def __init__(self, layers: list[Layer], planes: int) -> None:
        super().__init__()
        self.layers = layers
        channels = [planes] + [layer.channels for layer in layers]
        shapes = [(layer.channels, layer.kernel**2 * channels[layer.source]) for layer in layers]
        self.weights = nn.ParameterList(torch.randn(shape) / shape[1] ** 0.5 for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(layer.channels) for layer in layers)
        self.norms = nn.ModuleList(nn.BatchNorm2d(layer.channels) if layer.relu else nn.Identity() for layer in layers)
        self.weights[-1].data *= 0.1

    def forward(self, crops: torch.Tensor) -> list[torch.Tensor]:
        outputs = [crops.permute(0, 3, 1, 2)]
        for layer, weight, bias, norm in zip(self.layers, self.weights, self.biases, self.norms, strict=True):
            kernel = weight.view(layer.channels, layer.kernel, layer.kernel, -1).permute(0, 3, 1, 2)
            last, x = len(outputs) == len(self.layers), outputs[layer.source]
            with torch.autocast("cpu", torch.bfloat16, enabled=not last):
                x = x.float() if last else x
                if x.shape[2] == layer.kernel and not layer.pad:
                    x = functional.linear(x.permute(0, 2, 3, 1).flatten(1), weight, bias)[..., None, None]
                else:
                    x = functional.conv2d(x, kernel, None if layer.relu else bias, layer.stride, layer.pad)
                x = norm(x)
            if layer.skip >= 0:
                skip = outputs[layer.skip]
                x = x + (skip if skip.shape == x.shape else functional.interpolate(skip, x.shape[2:]))
            outputs.append(x.relu_() if layer.relu else x)
        return outputs

    def keep_outputs(self, count: int) -> None:
        """Drop all but the first `count` channels of the last layer, which is linear."""
        self.layers = [*self.layers[:-1], self.layers[-1]._replace(channels=count)]
        for last in (self.weights[-1], self.biases[-1]):
            last.data = last.data[:count]

    @torch.no_grad()
    def export(self) -> dict[str, np.ndarray]:
        """The layer table, and each layer's (inputs + 1, channels) weights end to end, bias last, norms folded in."""
        blocks = []
        for weight, bias, norm in zip(self.weights, self.biases, self.norms, strict=True):
            if isinstance(norm, nn.BatchNorm2d):
                assert norm.running_var is not None
                gain = norm.weight / (norm.running_var + norm.eps).sqrt()
                weight, bias = weight * gain[:, None], (bias - norm.running_mean) * gain + norm.bias
            blocks.append(torch.vstack([weight.T, bias]).flatten())
        return {"layers": np.array(self.layers, np.int32), "weights": torch.cat(blocks).numpy().astype(np.float16)}
