"""Whether a face that has just been fitted is the one that the appearance model learned."""

import numpy as np

from facecore.geometry.mesh import PixelMesh
from facecore.tracking.appearance import LIGHTS
from facecore_ext import aam

# Correlations of fine detail: what strangers stay under, in other light and in the same, and what a sudden turn or motion blur leaves of a likeness.
_CERTAIN, _LIKELY, _TURNED, _BLURRED = 0.93, 0.84, 0.68, 0.45
_SAME_LIGHT = 0.12  # the mean change in the blocks' brightness, as a share of it


def alike(keyframes: aam.Keyframes, pixels: PixelMesh, expected: bool) -> bool:
    """Judge the last fit. Less is asked of a face that is `expected`: where this one just was, with no other near."""
    solver = keyframes.solver
    shown = keyframes.known * (1 - solver.confidence.cover.ravel()[solver.confidence.cell_of])
    before, after = pixels.neighbours[::2].ravel(), pixels.neighbours[1::2].ravel()
    both = shown[before] * shown[after]
    seen, learned = ((texture[after] - texture[before]) * both for texture in (solver.warped, solver.template))
    seen_detail, learned_detail = (np.sqrt(np.square(steps).sum()) for steps in (seen, learned))
    correlation = (seen * learned).sum() / (seen_detail * learned_detail + 1e-6)
    now, then = solver.texture.coefficients[:, 0], solver.texture.centres[:, 0]
    same_light = np.abs(now - then).sum() < _SAME_LIGHT * then.sum()
    gain = solver.texture.coefficients[:, LIGHTS:].sum(1).mean()
    lenient = _BLURRED if seen_detail * gain < 0.8 * learned_detail else _TURNED
    return bool(correlation > ((lenient if expected else _LIKELY) if same_light else _CERTAIN))
