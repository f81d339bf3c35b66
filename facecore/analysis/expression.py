"""Read blendshapes from a small picture of the face, which shows what 68 points do not: wrinkles, teeth, lips."""

import numpy as np

from facecore.analysis.channels import BLENDSHAPES, CUED
from facecore.finder import views
from facecore.finder.model import shipped_network
from facecore_ext import network

FILE, KIND, VERSION = "expression.npz", "expression", 1
LOGIT_UNIT = 2.0  # of the network's outputs
NO_CUES = np.full(len(BLENDSHAPES), np.nan, np.float32)

_SIDE = views.PORTRAIT.pixels


class ExpressionReader:
    """Owns the network's scratch memory, so one thread uses it at a time."""

    def __init__(self) -> None:
        self._runner = network.Runner(shipped_network(FILE, KIND, VERSION), _SIDE, _SIDE)
        self._logits, self._columns = self._runner.outputs[-1][0, 0], np.array(CUED)

    def __call__(self, portrait: bytes | None) -> np.ndarray:
        """The cues of a `views.PORTRAIT`: a logit for each of BLENDSHAPES, or NaN for those that it does not tell."""
        cues = NO_CUES.copy()
        if portrait is not None:
            self._runner.run_on(portrait, views.CONTRAST_FLOOR)
            cues[self._columns] = LOGIT_UNIT * self._logits
        return cues
