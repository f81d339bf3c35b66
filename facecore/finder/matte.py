"""A sharp occlusion map, from comparing a face with a clear view of the same person."""

from typing import NamedTuple

import cv2
import numpy as np

from facecore.finder import views
from facecore.finder.model import shipped_network
from facecore.geometry.cover import Cover
from facecore.geometry.similarity import Similarity
from facecore.io.frames import Patch
from facecore_ext import image, network

FILE, KIND, VERSION = "matte.npz", "matte", 1

_SIDE = views.MATTE.pixels


class Shot(NamedTuple):
    patch: Patch
    place: Similarity  # of the face, in the frame


class Matte:
    """Owns the network's scratch memory, so one thread uses it at a time."""

    def __init__(self) -> None:
        self._runner = network.Runner(shipped_network(FILE, KIND, VERSION, planes=2), _SIDE, _SIDE)
        self._crops = np.empty((2, _SIDE, _SIDE), np.float32)

    def __call__(self, shot: Shot, clear: Shot) -> Cover:
        """What hides the face in `shot`."""
        for ((pixels, origin, step), place), crop in zip((shot, clear), self._crops, strict=True):
            pixel, corner = views.MATTE.grid(place, _SIDE)
            image.crop(np.asarray(pixels, np.float32), (corner - origin) / step, pixel / step, 1j * pixel / step, crop)
        self._runner.outputs[0][:] = views.matte_input(self._crops.transpose(1, 2, 0))
        self._runner.run()
        logits = self._runner.outputs[-1].reshape(_SIDE // 4, -1, 4, 4).swapaxes(1, 2).reshape(_SIDE, _SIDE)
        chances = cv2.convertScaleAbs(np.tanh(logits / 2), alpha=127.5, beta=127.5)
        return Cover(chances, views.MATTE.grid(shot.place, _SIDE).matrix())
