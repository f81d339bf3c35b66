"""Microbenchmarks of the contour kernels."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

import facecore_ext
from facecore.contour import Basis, ContourTracker, EdgeMeasurer, Predictor, default_model
from facecore.io.frames import as_frame
from facecore.stats.autoregression import Autoregression

Case = tuple[str, str, Callable[[], object]]


def _floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _picture(width: int, height: int) -> np.ndarray:
    return cv2.resize(np.random.default_rng(0).integers(0, 256, (36, 48, 3), np.uint8), (width, height))


def _splines() -> Iterator[Case]:
    basis = Basis(20, True, (0, 10))
    for count in (32, 4096):
        at = basis.spread(count).astype(np.float32)
        arrays = basis.knots, _floats(basis.size, 2), at, *_floats(2, count, 2)
        yield "spline", f"{count} points", partial(facecore_ext.contour.spline, *arrays)


def _searches() -> Iterator[Case]:
    image = as_frame(_picture(160, 160)).whole().pixels
    for count in (16, 512):
        search, probes = facecore_ext.contour.Search(np.zeros(count, np.float32)), 80 + 20 * _floats(2 * count, 2)
        search.learn(image, 0j, 1.0, probes, 1.0)
        for name, by_profile in (("profile search", True), ("edge search", False)):
            call = partial(search.find, image, 0.3j, 1.0, probes, 1.0, 4.0, by_profile, _floats(5, count))
            yield name, f"{count} normals", call


def _mixtures() -> Iterator[Case]:
    network = default_model().network
    assert network is not None
    nodes = len(network.axes)
    for count in (16, 2401):
        arrays = 0.01 * _floats(nodes, network.depth), 0.01 * _floats(nodes, count, network.depth)
        yield (
            "mixture score",
            f"{count} proposals",
            partial(network.kernel().log_density, *arrays, _floats(nodes, count)),
        )


def _filter_step(size: int, count: int) -> Callable[[], None]:
    kalman = facecore_ext.contour.Filter(Autoregression.preset(size, 0.1, 0.5, 0.9).table)
    rows, weights, errors = _floats(size, count), np.ones(count, np.float32), _floats(count)

    def step() -> None:
        kalman.predict(1.0)
        kalman.update(rows, weights, errors)

    return step


def _faces(width: int, height: int) -> Iterator[Case]:
    frame, size = as_frame(_picture(width, height)), f"{width}x{height}"
    centre, span = complex(width, height) / 2, height / 5
    points = (default_model().space.mean * span + (centre.real, centre.imag)).astype(np.float32)
    colours, tracker, predictor = facecore_ext.contour.MeanShift(), ContourTracker(), Predictor()
    colours.learn(frame.pixels, centre, span)
    yield "mean shift", size, partial(colours.seek, frame.pixels, centre + 0.2 * span, span)
    predictor.observe(points, frame)

    def predict() -> None:
        predictor.predict(0.04, frame)
        predictor.observe(points, frame)

    yield "contour prediction", size, predict
    patch, measurer = frame.patch(centre - span * (1 + 1j), span / 40, np.empty((80, 80), np.float32)), EdgeMeasurer()
    measurer.learn(patch, points)
    yield "contour measurement", size, partial(measurer.measure, patch, points)
    tracker.start(frame, points)
    yield "contour step", size, partial(tracker.step, frame, 0.04)


def cases() -> Iterator[Case]:
    """A kernel's name, the size of its input, and a call to time."""
    yield from _splines()
    yield from _searches()
    yield from _mixtures()
    for size, count in ((4, 16), (32, 512)):
        yield "filter step", f"{size} states, {count} measurements", _filter_step(size, count)
    for width, height in ((320, 240), (1920, 1080)):
        yield from _faces(width, height)
