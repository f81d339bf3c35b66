"""Whether a face that the finder has found is the one that the appearance model learned."""

import numpy as np

from facecore.geometry.mesh import PixelMesh
from facecore.geometry.similarity import Similarity
from facecore_ext import aam

# Least correlations of fine detail. Few strangers in one studio reach the second; a face on the move falls to the last.
_ELSEWHERE, _IN_PLACE, _AFTER_A_GAP, _ON_THE_MOVE = 0.86, 0.81, 0.68, 0.45
_SAME_LIGHT = 0.1  # a change in the blocks' brightness beyond this share is added to the correlation asked for
_CERTAIN = 0.92
_BRISK = 0.06  # face units in a frame


class Likeness:
    """Asks less of a face with a reason to look different: a cut has no warning, but blur comes with motion."""

    def __init__(self, keyframes: aam.Keyframes, pixels: PixelMesh) -> None:
        self._keyframes, self._neighbours = keyframes, pixels.neighbours
        self.place = Similarity(0j, 0j)  # where the face last was
        self.crowded = False  # another face overlapped it
        self.covered = self.gap = False  # it was under something; its frames are far apart
        self._stride = 0.0

    def move(self, place: Similarity) -> None:
        self._stride = max(abs((place.shift - self.place.shift) / place.turn), 0.8 * self._stride)
        self.place = place

    def holds(self, place: Similarity) -> bool:
        """Judge the last fit, which was made at `place`."""
        far = abs(place.shift - self.place.shift) > 2.5 * abs(place.turn)
        if far or self.crowded or not 0.65 < abs(self.place.turn / place.turn) < 1.5:
            least = _ELSEWHERE
        else:
            least = _ON_THE_MOVE if self._stride > _BRISK or self.covered else _AFTER_A_GAP if self.gap else _IN_PLACE
        texture = self._keyframes.solver.texture
        now, then = texture.coefficients[:, 0], texture.centres[:, 0]
        relit = np.abs(now - then).sum() / (then.sum() + 1)
        return bool(self._correlation() > min(least + max(relit - _SAME_LIGHT, 0), _CERTAIN))

    def _correlation(self) -> float:
        """Of the picture's gradients with the model's, over the pixels that are known and not covered."""
        solver = self._keyframes.solver
        shown = self._keyframes.known * (1 - solver.confidence.cover.ravel()[solver.confidence.cell_of])
        before, after = self._neighbours[::2].ravel(), self._neighbours[1::2].ravel()
        both = shown[before] * shown[after]
        seen, learned = ((texture[after] - texture[before]) * both for texture in (solver.warped, solver.template))
        return (seen * learned).sum() / (np.sqrt(np.square(seen).sum()) * np.sqrt(np.square(learned).sum()) + 1e-6)
