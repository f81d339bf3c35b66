"""Time the main kernels beside their NumPy references, and as a share of this core's measured arithmetic peak.

OPENBLAS_NUM_THREADS=1 taskset -c 0 python bench/kernels.py

Operations are the multiplications and additions that the kernel's own algorithm needs. With the `train` extra, the
training recipe's Numba loops are timed too.
"""

import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import facecore_ext
from facecore.finder import views
from facecore.io.archive import MODELS
from facecore.stats.autoregression import Autoregression
from facecore.tracking.template import default_template
from facecore_ext import aam, contour, image, network

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import references.aam
import references.contour
import references.image
import references.network

Call = Callable[[], object]
Rows = Iterator[tuple[str, Call, Call, float]]  # a name, the kernel, its reference, and its operations

RNG = np.random.default_rng(0)


def floats(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape, np.float32)


def seconds(call: Call) -> float:
    call()
    return min(timeit.repeat(call, number=1, repeat=50))


def sampling() -> Rows:
    frame, patch, half = RNG.integers(0, 256, (226, 226, 3), np.uint8), floats(112, 112), floats(56, 56)
    where = frame, (0.1, 0.6, 0.3), 1.0, 1.0, 2.0
    ours, theirs = partial(image.sample, *where, patch), partial(references.image.sample, *where, patch.shape)
    yield "sample, 224 to 112 px", ours, theirs, 112 * (224 * (3 * 7 + 5) + 112 * 7)
    yield "halve, 112 px", partial(image.halve, patch, half), partial(references.image.halve, patch), 56 * 168 * 4


def networks() -> Rows:
    stored = np.load(MODELS / "finder.npz")
    for name in ("face", "eye"):
        table, values, side = (
            stored[f"{name}_layers"],
            stored[f"{name}_weights"].astype(np.float32),
            views.VIEWS[name].pixels,
        )
        runner = network.Runner(network.Weights(table, values), side, side)
        sizes = zip(table, runner.outputs[1:], strict=True)
        count = sum(2 * out.size * int(row[2]) ** 2 * runner.outputs[row[0]].shape[2] for row, out in sizes)
        yield f"{name} network", runner.run, partial(references.network.run, table, values, floats(side, side)), count


def fitting() -> Rows:
    template = default_template()
    pixels, mesh, basis = template.pixels[1], template.meshes[1], template.shape.basis[:32]
    picture, points, count = floats(112, 112), (template.shape.mean * 46 + 56).astype(np.float32), mesh.pixels
    ours = partial(mesh.warp, picture, points, floats(count))
    yield f"warp, {count} pixels", ours, partial(references.aam.warp, picture, pixels, points), 17 * count
    mean, modes = floats(count), floats(16, count)
    solver = aam.Solver(aam.Texture(mesh, mean, modes, np.eye(16)), aam.Confidence(mesh, aam.Rule.Q5), len(basis))
    solver.fit(picture, 0j, 1.0, (112, 112), points.copy(), 1)
    dense = partial(references.aam.steepest_descent, pixels, mean, basis)
    yield "steepest descent", solver.steepest_descent, dense, 22 * count
    theirs = partial(references.aam.hessian, np.c_[dense(), modes.T], np.abs(floats(count)))
    by_vertex = 2 * mesh.shape.vertices * 32 * (32 + 16 * mesh.blocks)
    yield "weighted Hessian, 32 + 16 modes", solver.hessian, theirs, 2 * (count * (18 + 6 * 16 + 16 * 16) + by_vertex)


def contours() -> Rows:
    picture, probes, found = 50 * floats(160, 160), 80 + 15 * floats(224, 2), floats(5, 112)
    search = contour.Search(np.zeros(112, np.float32))

    def searched() -> None:
        for place in probes[:112]:
            references.contour.strongest_edge(picture, place, np.array([0.6, 0.8]), 4)

    yield (
        "normal search, 112 normals",
        partial(search.find, picture, 0j, 1.0, probes, 1.0, 4.0, False, found),
        searched,
        112 * 13 * 16,
    )
    process, rows, weights, errors = (
        Autoregression.preset(16, 0.1, 0.5, 0.9),
        floats(16, 64),
        np.ones(64, np.float32),
        floats(64),
    )
    kalman = contour.Filter(process.table)

    def step() -> None:
        kalman.predict(1.0)
        kalman.update(rows, weights, errors)

    def dense_step() -> None:
        state = references.contour.kalman_predict(process, np.zeros(32), np.eye(32))
        references.contour.kalman_update(*state, rows.T, errors, weights)

    yield "filter step, 16 states", step, dense_step, 2 * (16 * 16 * 64 + 2 * 32 * 32 * 16 + 32 * 32 * 16)


def training() -> None:
    from facecore.training import augment, occluders

    crop, field, sprite = 128 + 30 * floats(64, 64), np.zeros((64, 64), complex), occluders.rendered_hand(RNG)
    calls = {
        "resample": (augment.resample, RNG.integers(0, 256, (176, 176), np.uint8), 2 + 0.2j, 20j, field, crop),
        "paste": (augment.paste, crop, 0 * crop, sprite, 32 + 32j, 29.0, 128.0, False, RNG),
        "degrade": (augment.degrade, crop, 29.0, floats(10_000), RNG),
    }
    print("\n| Training loop, 64 px | Numba, µs |\n|---|--:|")
    for name, call in calls.items():
        print(f"| {name} | {1e6 * seconds(partial(*call)):.0f} |")


def main() -> None:
    square, table = floats(768, 768), np.array([[0, 64, 1, 1, 0, -1, 0], [1, 64, 3, 1, 1, -1, 0]])
    convolution = network.Runner(network.Weights(table, floats(40_000)), 32, 32)
    peak = max(
        2 * 768**3 / seconds(partial(np.matmul, square, square.T.copy())),
        2 * 9 * 64**2 * 32**2 / seconds(convolution.run),
    )
    print(f"The {facecore_ext.BUILD} build. Peak, of BLAS or a large convolution: {peak / 1e9:.0f} GFLOP/s\n")
    print("| Kernel | µs | NumPy, µs | Share of peak, % |\n|---|--:|--:|--:|")
    for name, ours, theirs, operations in (*sampling(), *networks(), *fitting(), *contours()):
        spent = seconds(ours)
        print(f"| {name} | {1e6 * spent:.1f} | {1e6 * seconds(theirs):.0f} | {100 * operations / spent / peak:.0f} |")
    if find_spec("numba"):
        training()


if __name__ == "__main__":
    main()
