"""Build the person's appearance model that the default method fits and learns."""

from dataclasses import dataclass

import numpy as np

from facecore.finder import views
from facecore.geometry.cover import COVER_CELLS
from facecore.geometry.mesh import PixelMesh
from facecore.geometry.scheme import POINT_COUNT, REGIONS
from facecore.tracking.template import FOREHEAD, VERTICES, Template
from facecore_ext import aam

_LIGHTS, _KEYFRAMES = 3, 13


@dataclass(frozen=True)
class Level:
    modes: int  # shape parameters fitted
    iterations: int
    tolerance: float  # the step, in face units, that ends the fit
    shifts: tuple[float, ...]  # how far from the solution each iteration's residual model expects to be
    surprise: float  # the pooled residual that halves a pixel's weight
    worth: float = 0.4  # of a pixel, as a share of an independent measurement


_LEVELS = [Level(16, 4, 0.008, (0.04, 0.02), 8.0), Level(32, 2, 0.006, (0.008,), 6.0)]
_STRAY, _GAIN = 0.3, 0.2  # the deviations of a keyframe's weight and of the weights' sum
_OFFSET, _RAMP = 15.0, 27.0  # and of the light's offset and ramps, in grey levels
_ALERTNESS = {"jaw": 0.5, "nose": 1.0, "mouth": 1.0}  # to surprise; 2 for brows and eyes, where small changes matter
_REUSE = 0.6  # the change in a block's weights that a Hessian outlives
_ODDS = 0.7  # on the finder's odds of a cover, where the surprise is at its calm level


def _texture(mesh: aam.Mesh, pixels: PixelMesh, mean: np.ndarray) -> aam.Texture:
    """For each block: an offset, two ramps of light, and keyframes that are still empty."""
    modes, places = np.zeros((_LIGHTS + _KEYFRAMES, mesh.pixels), np.float32), pixels.at_pixels(mean)
    blocks = np.split(places, pixels.starts[pixels.blocks[1:-1]])
    modes[0], modes[1:_LIGHTS] = 1, np.concatenate([block - block.mean(0) for block in blocks]).T
    prior = np.diag(np.r_[_OFFSET, _RAMP, _RAMP, np.full(_KEYFRAMES, _STRAY)] ** -2)
    prior[_LIGHTS:, _LIGHTS:] += _GAIN**-2
    return aam.Texture(mesh, np.zeros(mesh.pixels), modes, prior)


def _keyframes(template: Template, index: int) -> aam.Keyframes:
    level, mesh = _LEVELS[index], template.meshes[index]
    confidence = aam.Confidence(mesh, aam.Rule.POOLED, len(level.shifts), level.surprise)
    solver = aam.Solver(_texture(mesh, template.pixels[index], template.shape.mean), confidence, level.modes)
    solver.prior[:], solver.tolerance, solver.reuse = np.diag(template.steadiness), level.tolerance, _REUSE
    keyframes = aam.Keyframes(solver, level.shifts)
    keyframes.gain, keyframes.rate, keyframes.floor = level.worth, 0.2, 1.0
    keyframes.evenness, keyframes.novelty = 0.6, 1.0
    return keyframes


def new_pursuit(template: Template, placer: np.ndarray) -> aam.Pursuit:
    """A model that has seen nothing yet. `placer` gives the face's turn and shift from its 68 points."""
    alertness = np.zeros(VERTICES)
    for name, region in REGIONS.items():
        alertness[region] = _ALERTNESS.get(name, 2.0)
    placer = np.pad(placer, ((0, 0), (0, VERTICES - POINT_COUNT)))
    cell = views.FACE.side / COVER_CELLS
    pursuit = aam.Pursuit(
        _keyframes(template, 0), _keyframes(template, 1), placer, alertness, np.r_[:POINT_COUNT, FOREHEAD], cell
    )
    pursuit.coarse_iterations, pursuit.fine_iterations = (level.iterations for level in _LEVELS)
    pursuit.margin, pursuit.least_clear = 0.5, 0.9
    pursuit.odds, pursuit.calm, pursuit.most_odds = _ODDS, 2.5, 12.0
    return pursuit
