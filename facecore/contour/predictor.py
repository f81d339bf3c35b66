"""The fused prediction: dynamics propose, the network picks, mean shift places and the constraints bound."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

import facecore_ext
from facecore.contour.constraints import limits
from facecore.contour.features import as_points
from facecore.contour.model import REST_STEPS, STEP, ContourModel, default_model
from facecore.contour.network import even_grid
from facecore.contour.space import POSE_WEIGHTS
from facecore.contour.stages import Stages
from facecore.geometry.scheme import POINT_COUNT
from facecore.io.frames import as_frame
from facecore.stats.autoregression import Autoregression

if TYPE_CHECKING:
    from facecore_ext.contour import Shapes

WINDOW = 1.1  # the radius of mean shift's window, in eye spans: it takes in the head's outline
DEAD_ZONE = 0.07  # mean shift is rougher than the dynamics, so only its move beyond this is heeded
GAP_LEFT = 0.4  # and only if it leaves at most this share of the histograms' mismatch
AGILITY = 2.0  # the head may be this much livelier than the training clips' heads
_UNFILTERED = 10.0


def steps_in(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise ValueError(f"the time since the last frame is 0 or more seconds, not {seconds}")
    return seconds / STEP


def _adapted(process: Autoregression, stages: Stages, noise: float) -> Autoregression:
    if not stages.dynamics:
        process = replace(Autoregression.preset(process.size, 0), b0=process.b0)
    noise *= 1 if stages.kalman else _UNFILTERED
    return process if noise == 1 else replace(process, b0=noise * process.b0)


def moving_shapes(model: ContourModel, stages: Stages, *, searched: bool) -> "Shapes":
    """The compiled state of one face. If a search will check the predictions, mean shift may be bolder."""
    kernels, space = facecore_ext.contour, model.space
    pose = kernels.Filter(_adapted(model.pose, stages, AGILITY).table)
    parts = [kernels.Filter(_adapted(process, stages, 1).table) for process in model.dynamics]
    shapes = kernels.Shapes(pose, parts, space.mean, POSE_WEIGHTS, space.read, space.write, REST_STEPS)
    if stages.constraints:
        bounds = limits()
        shapes.use_limits(space.read @ bounds, model.floors - space.mean.ravel() @ bounds)
    if stages.network and model.network:
        nodes = []
        for axes, process in zip(model.network.axes, model.dynamics, strict=True):
            # Only the noise that shows in the node is drawn: the network could not judge the rest.
            directions, node_noise = np.linalg.qr((axes @ process.b0).T)
            nodes.append((axes, node_noise, (process.b0 @ directions).T))
        grid = None if stages.dynamics else even_grid(model.network.depth).T
        shapes.use_network(model.network.kernel(), nodes, stages.proposals, stages.seed % 2**64, grid)
    if stages.mean_shift:
        shapes.use_colours(WINDOW, DEAD_ZONE, 1 if searched else GAP_LEFT)
    return shapes


class Predictor:
    """Told where a face is in each frame, says where it will be in the next. One thread uses it at a time.

    Mean shift runs only if both calls are given their frames.
    """

    def __init__(self, model: ContourModel | None = None, stages: Stages | None = None) -> None:
        self._shapes = moving_shapes(model or default_model(), stages or Stages(), searched=False)
        self._started = False

    def reset(self) -> None:
        """Forget the face: the next points start a new one."""
        self._started = False

    def observe(self, points: ArrayLike, frame: Any = None) -> None:
        """Take the (68, 2) points of the frame that was last predicted, or of the first."""
        pixels = None if frame is None else as_frame(frame).pixels
        self._shapes.place(as_points(points), pixels, not self._started, True)
        self._started = True

    def predict(self, dt: float, frame: Any = None) -> np.ndarray:
        """The (68, 2) points `dt` seconds on. Calling it again with no `observe` between coasts further."""
        if not self._started:
            raise ValueError("nothing can be predicted before `observe` has been given a face")
        points = np.empty((POINT_COUNT, 2), np.float32)
        self._shapes.predict(steps_in(dt), None if frame is None else as_frame(frame).pixels, points)
        return points
