from importlib import import_module

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import image as reference

import facecore_ext
from facecore_ext import image

LUMA = (0.2, 0.5, 0.3)
builds = pytest.mark.parametrize("build", facecore_ext.BUILDS)
anything = st.floats(width=32)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@builds
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("step", [0.4, 1, 1.37, 2, 2.9])
def test_sample_matches_the_reference(build, channels, step):
    frame, out = noise(90, 70, channels), np.empty((21, 37), np.float32)
    import_module(f"facecore_ext._image_{build}").sample(frame, LUMA, -4.3, 6.6, step, out)
    np.testing.assert_allclose(out, reference.sample(frame, LUMA, -4.3, 6.6, step, out.shape), atol=0.01)


@pytest.mark.parametrize("step", [3.5, 5, 8, 13])
def test_wide_steps_stay_centred(step):
    ramp, out = np.add.outer(np.arange(128), np.arange(128)).astype(np.uint8), np.empty((7, 7), np.float32)
    image.sample(ramp[..., None], LUMA, 20.3, 17.1, step, out)
    np.testing.assert_allclose(out, 37.4 + step * np.add.outer(np.arange(7), np.arange(7)), atol=0.2)


@given(st.integers(1, 40), st.integers(1, 40), anything, anything, st.floats(1e-5, 1e5), st.sampled_from([1, -1, 2]))
def test_sample_reads_only_the_frame(height, width, left, top, step, stride):
    frame, out = np.full((height, width, 3), 100, np.uint8)[::stride, ::stride], np.empty((9, 19), np.float32)
    image.sample(frame, LUMA, left, top, step, out)
    np.testing.assert_allclose(out, 100, rtol=1e-4)


@builds
@pytest.mark.parametrize("shape", [(2, 2), (33, 50), (112, 112)])
def test_halve_matches_the_reference(build, shape):
    picture, out = noise(*shape).astype(np.float32), np.empty((shape[0] // 2, shape[1] // 2), np.float32)
    import_module(f"facecore_ext._image_{build}").halve(picture, out)
    np.testing.assert_allclose(out, reference.halve(picture), atol=1e-3)


@builds
@pytest.mark.parametrize("floor", [-1, 2])
def test_crop_matches_the_reference(build, floor):
    picture, out, across = noise(60, 50).astype(np.float32), np.empty((40, 70), np.float32), 0.7 + 0.4j
    import_module(f"facecore_ext._image_{build}").crop(picture, 5 - 9j, across, 1j * across, out, floor)
    np.testing.assert_allclose(out, reference.crop(picture, 5 - 9j, across, 1j * across, out.shape, floor), atol=0.01)


@given(st.complex_numbers(allow_nan=True), st.complex_numbers(allow_nan=True))
def test_crop_reads_only_the_image(origin, across):
    out = np.empty((5, 5), np.float32)
    image.crop(np.full((4, 6), 7, np.float32), origin, across, 1j, out)
    assert (out == 7).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda out: image.sample(None, LUMA, 0, 0, 1, out),
        lambda out: image.sample(noise(4, 4, 2), LUMA, 0, 0, 1, out),
        lambda out: image.sample(noise(0, 4, 3), LUMA, 0, 0, 1, out),
        lambda out: image.sample(noise(4, 4, 3), LUMA, 0, 0, np.nan, out),
        lambda out: image.halve(out, out),
        lambda out: image.halve(None, out),
        lambda out: image.crop(out[:1], 0, 1, 1j, out),
        lambda out: image.crop(out, 0, 1, 1j, None),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(ValueError, match=r"\w+"):
        call(np.zeros((4, 4), np.float32))
