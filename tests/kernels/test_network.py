from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import network as reference
from references.image import crop

import facecore_ext
from facecore_ext import network

TABLE = np.array(
    [
        (0, 16, 4, 2, 1, -1, 1),
        (1, 112, 3, 2, 1, -1, 1),
        (2, 16, 1, 1, 0, -1, 0),
        (1, 16, 3, 1, 1, 3, 1),
        (4, 4, 3, 1, 0, -1, 0),
    ]
)
VALUES = np.random.default_rng(0).normal(0, 0.15, 30_000).astype(np.float32)


def ran(kernels, picture):
    runner = kernels.Runner(kernels.Weights(TABLE, VALUES), *picture.shape)
    runner.outputs[0][..., 0] = picture
    runner.run()
    return runner


@pytest.mark.parametrize("build", facecore_ext.BUILDS)
@pytest.mark.parametrize("shape", [(6, 6), (16, 16), (22, 37), (24, 12), (6, 20), (6, 26), (6, 40)])
def test_every_layer_matches_the_reference(build, shape):
    picture = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    runner = ran(import_module(f"facecore_ext._network_{build}"), picture)
    for ours, theirs in zip(runner.outputs, reference.run(TABLE, VALUES, picture), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_an_image_given_as_bytes_is_standardised():
    grey = np.random.default_rng(1).integers(0, 256, (16, 20), np.uint8)
    runner, expected = ran(network, 0 * grey), ran(network, crop(grey, 0, 1, 1j, grey.shape, 2.0))
    runner.run_on(grey.tobytes(), 2.0)
    np.testing.assert_allclose(runner.outputs[-1], expected.outputs[-1], atol=1e-3)
    with pytest.raises(ValueError, match="319 bytes"):
        runner.run_on(grey.tobytes()[1:], 2.0)


def test_chances_unfold_the_channels():
    runner = ran(network, np.random.default_rng(1).normal(size=(16, 20)))
    logits = runner.outputs[5].reshape(6, 8, 2, 2).transpose(0, 2, 1, 3).reshape(12, 16)
    np.testing.assert_allclose(runner.chances(5), 255 / (1 + np.exp(-logits)), atol=1)


@given(st.integers(0, 4), st.integers(0, 6), st.integers(-3, 40), st.integers(-2, 20))
def test_a_changed_table_is_refused_or_runs(row, column, value, side):
    table = TABLE.copy()
    table[row, column] = value
    try:
        runner = network.Runner(network.Weights(table, VALUES), side, side)
    except ValueError:
        return
    runner.run()
    assert np.isfinite(runner.outputs[-1]).all()
