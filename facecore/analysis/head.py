"""The 3D head model and its blendshape network, as plain data."""

from functools import cache
from typing import NamedTuple

import numpy as np

from facecore.analysis.channels import ANCHOR, BLENDSHAPES, MEASURES, measure_weights, support
from facecore.analysis.results import CHANNELS
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.archive import MODELS, Archive, Source
from facecore_ext import pose

FILE, KIND, VERSION = "head.npz", "head model", 1
EXPRESSION_MODES, IDENTITY_MODES = 26, 48
INPUTS = 2 * POINT_COUNT + 1
WIDE_GAIN = 20  # the labels hardly ever show wide eyes, so that channel's logit is this times the eye's opening


def similarity_moves(mean: np.ndarray) -> np.ndarray:
    """(7, 68, 3): a shape's scaling, three small turns and three shifts."""
    return np.array([mean, *(np.cross(axis, mean) for axis in np.eye(3)), *(axis + 0 * mean for axis in np.eye(3))])


class Head(NamedTuple):
    mean: np.ndarray  # (68, 3) centimetres
    modes: np.ndarray  # (74, 68, 3) in standard deviations: expression, then identity
    noise: np.ndarray  # (68,) each point's expected error
    first: np.ndarray  # (INPUTS, units): x and y in the picture, aligned at ANCHOR, and a one, to rectified units
    second: np.ndarray  # (INPUTS + units, blendshapes): the same and those units, to logits
    levels: np.ndarray  # (4, blendshapes): usual rest, highest rest, the quantile that is rest, least range

    @classmethod
    def load(cls, source: Source = MODELS / FILE) -> "Head":
        archive = Archive(source, KIND, VERSION)
        first = archive.array("first", np.float32, (INPUTS, None))
        return cls(
            archive.array("mean", np.float32, (POINT_COUNT, 3)),
            archive.array("modes", np.float32, (EXPRESSION_MODES + IDENTITY_MODES, POINT_COUNT, 3)),
            archive.array("noise", np.float32, (POINT_COUNT,)),
            first,
            archive.array("second", np.float32, (INPUTS + first.shape[1], len(BLENDSHAPES))),
            archive.array("levels", np.float32, (4, len(BLENDSHAPES))),
        )

    def _tilts(self) -> np.ndarray:
        """(48, 3): the turn that the mean head would take to match a frontal view of each identity mode."""
        expression, identity = np.split(self.modes, [EXPRESSION_MODES])
        explaining, modes = (
            (each[..., :2] / self.noise[:, None]).reshape(len(each), -1)
            for each in (np.r_[similarity_moves(self.mean)[:6], expression], identity)
        )
        prior = np.diag(np.r_[np.zeros(6), np.ones(EXPRESSION_MODES)])
        return np.linalg.solve(explaining @ explaining.T + prior, explaining @ modes.T)[1:4].T

    def compiled(self) -> pose.Model:
        """The kernel's model, whose channels are the blendshapes and then the measures."""
        measures, count = measure_weights().reshape(INPUTS - 1, -1), len(BLENDSHAPES)
        second = np.zeros((len(self.second) + len(measures), CHANNELS), np.float32)
        learnt, pose_free = np.split(second, [len(self.second)])
        learnt[:, :count], pose_free[:, count : count + len(MEASURES)] = self.second, measures
        for side in ("Left", "Right"):
            opening = measures[:, MEASURES.index(f"{side.lower()}_eye_opening")]
            pose_free[:, BLENDSHAPES.index(f"eyeWide{side}")] = WIDE_GAIN * opening
        needed, anchor = (
            np.pad(support(), ((0, 0), (0, CHANNELS - count - len(MEASURES)))),
            np.isin(range(POINT_COUNT), ANCHOR),
        )
        return pose.Model(
            self.mean, self.modes, self._tilts(), self.noise, anchor, (36, 45), self.first, second, needed, self.levels
        )


@cache
def shipped_model() -> pose.Model:
    return Head.load().compiled()
