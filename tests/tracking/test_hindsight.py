import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import draw, noisy

import facecore
from facecore.geometry.cover import COVER_CELLS, Cover
from facecore.geometry.scheme import INNER
from facecore.geometry.similarity import Similarity


def overlap(track, drawings):
    masks = np.array([track.occlusion_mask(t) for t in range(len(drawings))])
    xs, ys = drawings[0].points[INNER].astype(int).T
    inner = np.s_[:, ys.min() : ys.max(), xs.min() : xs.max()]
    hands = np.array([drawing.hand for drawing in drawings])
    return (masks & hands)[inner].sum() / (masks | hands)[inner].sum()


@pytest.mark.parametrize("seed", [0, 3])
def test_a_whole_clip_outlines_a_hand_more_closely_than_live_tracking(seed):
    drawings = [draw(seed)] * 8 + [draw(seed, hand=(x, 175)) for x in range(100, 220, 6)] + [draw(seed)] * 8
    raw, whole = (facecore.track(noisy(drawings), fps=30, smooth=smooth).tracks[0] for smooth in (False, True))
    assert overlap(whole, drawings) > max(overlap(raw, drawings), 0.8)
    assert (whole.visibility[np.r_[:8, -8:0]] > 0.5).all()


def test_an_expression_that_no_clear_frame_shows_is_no_cover():
    drawings = [draw()] * 8 + [draw(mouth=1, eyes=(1, 1), hand=(110, 160))] * 8
    (track,) = facecore.track(noisy(drawings), fps=30).tracks
    covered = drawings[-1].covered
    assert covered.any() and not covered[42:].any()
    assert (track.visibility[8:, 42:] > 0.5).all()
    assert (track.visibility[8:, covered] < 0.5).mean() > 0.7


def test_a_hand_that_never_leaves_is_still_flagged():
    drawing = draw(hand=(160, 185))
    (track,) = facecore.track(noisy([drawing] * 12), fps=30).tracks
    assert (track.visibility[:, drawing.covered] < 0.5).mean() > 0.7


def test_points_outside_the_frame_stay_hidden_beside_a_hand():
    clear, covered = draw(centre=(160, 205)), draw(centre=(160, 205), hand=(110, 230))
    (track,) = facecore.track(noisy([clear] * 8 + [covered] * 6), fps=30).tracks
    outside = track.points[..., 1] > 240
    assert outside[8:].any()
    assert (track.visibility[outside] == 0).all()


@given(st.integers(COVER_CELLS, 100), st.floats(-3, 3), st.floats(0.2, 0.8), st.floats(0.2, 0.8))
def test_a_coarsened_cover_lies_where_the_fine_one_did(side, roll, across, down):
    place, ramp = Similarity(2 * np.exp(1j * roll), 50 + 70j), np.linspace(0, 127, side)
    fine = Cover((ramp + ramp[:, None]).round().astype(np.uint8), place.matrix())
    coarse, point = fine.coarsened(), place.apply(side * np.array([[across, down]]))
    assert coarse.grid.shape == (COVER_CELLS, COVER_CELLS)
    assert coarse.at(point) == pytest.approx(fine.at(point), abs=0.01)
