"""The kernels of the default method take any argument without harm to the host."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references.image import crop
from scenes import draw

from facecore.finder import Finder
from facecore.finder.model import default_model
from facecore.geometry.cover import COVER_CELLS
from facecore.io.frames import as_frame
from facecore.tracking.appearance import new_pursuit
from facecore.tracking.template import default_template, with_forehead
from facecore_ext import aam, motion, network

DRAWING = draw()
PICTURE = as_frame(DRAWING.frame).whole().pixels
POINTS, ONES = DRAWING.points.astype(np.float32), np.ones(68, np.float32)
VERTICES = with_forehead(POINTS).astype(np.float32)
CLEAR = np.zeros((COVER_CELLS, COVER_CELLS), np.uint8)


def put(pursuit):
    pursuit.restart(VERTICES)
    pursuit.show(PICTURE, 0j, 1.0, PICTURE.shape[::-1])
    pursuit.lay(*pursuit.place())
    pursuit.hide(CLEAR)


def learned():
    pursuit = new_pursuit(default_template(), Finder().landmarker.placer)
    put(pursuit)
    pursuit.learn(False)
    return pursuit


def calls(pursuit):
    """Each call, with arguments that it accepts."""
    runner, count, exact = network.Runner(default_model().networks["face"], 64, 64), len(VERTICES), POINTS.astype(float)
    settings = default_model().mean, 2.2, 0.1, 0.02, 2.0
    locator, every = network.Locator(runner, *settings), np.arange(68, dtype=np.int32)
    placer, sources = np.ones((2, count), np.complex64), np.arange(count, dtype=np.int32)
    return [
        (aam.Pursuit, pursuit.coarse, pursuit.fine, placer, np.ones(count), sources, 0.07),
        (aam.Keyframes, learned().fine.solver, np.array([0.008])),
        (pursuit.restart, VERTICES),
        (pursuit.expect, POINTS),
        (pursuit.show, PICTURE, 0j, 1.0, np.array(PICTURE.shape[::-1])),
        (pursuit.lay, *pursuit.place()),
        (pursuit.hide, CLEAR),
        (pursuit.fit, 20.0),
        (pursuit.correct, exact, ONES),
        (pursuit.thumbnail, 0.04 + 0j, -0.8 - 1j, 40),
        (network.Locator, runner, *settings),
        (locator.locate, PICTURE, 0j, 1.0, 60 + 0j, every, False, 1.0, exact.copy(), ONES.copy()),
        (motion.Steadier, np.array([0, 17, 68])),
        (motion.Steadier([0, 17, 68]).update, POINTS, 0.2, 0.003),
        (motion.Arbiter, 68),
        (motion.Arbiter(68).weigh, exact, ONES, POINTS, ONES, 60.0, 0.1, 0.2),
    ]


def oddities(good):
    if not isinstance(good, np.ndarray):
        return [None, "text", 0, -1, np.nan, np.inf, 1e30, -1e30, 1e-30]
    fills = [0, np.nan, np.inf, 1e30, -1e30] if good.dtype.kind in "fc" else [0, np.iinfo(good.dtype).max]
    cuts = good[:0], good[:1], good[:3], good[:-1], good[..., :1], good[..., :0], good[None], good.T
    return [None, *map(np.ascontiguousarray, cuts), np.concatenate([good] * 2), *(np.full_like(good, x) for x in fills)]


def carry_on(pursuit):
    with suppress(ValueError):
        pursuit.fit(20.0)
        pursuit.learn(True)
    assert pursuit.cover_map()[0].shape == CLEAR.shape


@pytest.mark.parametrize("index", range(16))
def test_one_odd_argument_is_refused_or_harmless(index):
    pursuit = learned()
    call, *good = calls(pursuit)[index]
    call(*good)
    for at, argument in enumerate(good):
        for odd in oddities(argument):
            put(pursuit)
            with suppress(ValueError, TypeError, OverflowError), np.errstate(all="ignore"):
                call(*good[:at], odd, *good[at + 1 :])
            carry_on(pursuit)


@given(st.data())
def test_calls_in_any_order_are_refused_or_harmless(data):
    pursuit = new_pursuit(default_template(), Finder().landmarker.placer)
    for call, *good in data.draw(st.lists(st.sampled_from(calls(pursuit)[2:10]), max_size=8)):
        arguments = [data.draw(st.just(value) | st.sampled_from(oddities(value))) for value in good]
        with suppress(ValueError, TypeError):
            call(*arguments)
        carry_on(pursuit)


def test_a_refused_picture_leaves_the_last_one_whole():
    pursuit, other = learned(), learned()
    with pytest.raises(ValueError, match="4 pixels a side"):
        pursuit.show(np.zeros((3, 3), np.float32), 0j, 1.0, (3, 3))
    assert pursuit.fit(20.0) == other.fit(20.0)
    assert (pursuit.points == other.points).all()


def test_a_shifted_start_is_drawn_back_to_the_learned_view():
    pursuit = learned()
    start = pursuit.points[:68].copy()
    pursuit.expect(start + 2)
    pursuit.fit(1.0)
    assert np.abs(pursuit.points[:68] - start).mean() < 0.5
    assert pursuit.support > 0.9


def test_a_thumbnail_is_cut_in_the_frame_of_the_shape():
    pursuit, pixel, corner = learned(), 0.04 + 0.01j, -0.8 - 1j
    turn, shift = pursuit.place()
    expected = crop(PICTURE, shift + turn * corner, turn * pixel, 1j * turn * pixel, (40, 40))
    np.testing.assert_allclose(
        np.frombuffer(pursuit.thumbnail(pixel, corner, 40), np.uint8), expected.ravel(), atol=0.6
    )
