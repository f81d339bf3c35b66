"""Microbenchmarks of the sampling, network and pose kernels."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

import numpy as np

from facecore.analysis import Camera, rotation_from_angles
from facecore.analysis.expression import ExpressionReader
from facecore.analysis.head import Head
from facecore.finder import views
from facecore.finder.landmarks import PATCH_SIDE
from facecore.finder.model import default_model
from facecore.io.frames import as_frame
from facecore_ext import image, network, pose

Case = tuple[str, str, Callable[[], object]]


def _grey(side: int) -> np.ndarray:
    return 255 * np.random.default_rng(0).random((side, side), np.float32)


def _sampling() -> Iterator[Case]:
    frame = as_frame(np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8))
    for side in (PATCH_SIDE, 8 * PATCH_SIDE):
        call = partial(image.sample, frame.pixels, frame.luma, 10.3, 10.3, side / PATCH_SIDE, _grey(PATCH_SIDE))
        yield "sample", f"{side} to {PATCH_SIDE} px", call
    for side in (PATCH_SIDE, 1024):
        yield "halve", f"{side} px", partial(image.halve, _grey(side), _grey(side // 2))
    for side in (32, 256):
        call = partial(image.crop, _grey(2 * side), side / 2, 1 + 0.2j, 1j - 0.2, _grey(side), views.CONTRAST_FLOOR)
        yield "crop", f"{side} px", call


def _networks() -> Iterator[Case]:
    for name, weights in default_model().networks.items():
        for side in (64, 256) if name == "detector" else (views.VIEWS[name].pixels,):
            runner = network.Runner(weights, side, side)
            runner.outputs[0][..., 0] = _grey(side) / 128 - 1
            yield f"{name} network", f"{side} px", runner.run
    portrait = _grey(views.PORTRAIT.pixels).astype(np.uint8).tobytes()
    yield "expression network", f"{views.PORTRAIT.pixels} px", partial(ExpressionReader(), portrait)


def _pose_fit(visible: int, learn: bool) -> Callable[[], object]:
    head, camera = Head.load(), Camera.from_size((640, 480))
    model, visibility = head.compiled(), (np.arange(len(head.mean)) < visible).astype(np.float32)
    fitter, row = pose.Fitter(model), np.empty(model.size, np.float32)
    turns = (rotation_from_angles(20 * np.sin(at), 10 * np.cos(at), 0) for at in np.linspace(0, 2 * np.pi, 60))
    shapes = cycle([camera.project(head.mean @ turn.T - (0, 0, 50)).astype(np.float32) for turn in turns])
    return lambda: fitter.fit(next(shapes), visibility, camera, row, learn)


def cases() -> Iterator[Case]:
    """A kernel's name, the size of its input, and a call to time."""
    yield from _sampling()
    yield from _networks()
    yield "pose fit", "48 points", _pose_fit(48, False)
    yield "pose fit", "68 points, learning", _pose_fit(68, True)
