import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facecore.geometry.mesh import rasterise, triangulate

SQUARE = np.array([(0, 0), (8, 0), (8, 6), (0, 6)], float)
AXIS = np.arange(-2.0, 23)


def test_a_rectangle_holds_each_of_its_pixels_once():
    pixels = rasterise(SQUARE, triangulate(SQUARE), AXIS, AXIS)
    assert sorted(map(tuple, AXIS[pixels.cells])) == [(x, y) for x in range(9) for y in range(7)]
    picture = pixels.picture(AXIS[pixels.cells[:, 0]])
    assert np.isnan(picture[:2]).all() and (picture[2:, 2:] == np.arange(9)).all()


def test_blocks_start_at_multiples_of_sixteen():
    pixels = rasterise(2 * SQUARE, triangulate(SQUARE), AXIS, AXIS, np.array([0, 1, 2]))
    assert pixels.starts[1] > 0 and not (pixels.starts % 16).any()


@pytest.mark.parametrize("points", [SQUARE[:2], np.outer(range(5), (1, 2)), np.zeros((4, 2))])
def test_points_that_enclose_nothing_are_refused(points):
    with pytest.raises(ValueError, match="cannot be triangulated"):
        triangulate(points)


def test_a_mesh_between_the_pixels_is_refused():
    with pytest.raises(ValueError, match="no pixel"):
        rasterise(SQUARE / 100 + 0.3, triangulate(SQUARE), AXIS, AXIS)


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.booleans())
def test_pixels_fill_the_hull_and_know_their_neighbours(seed, count, uneven):
    rng = np.random.default_rng(seed)
    points = np.r_[SQUARE + 0.25, rng.uniform(0, 20, (count, 2))]
    xs = np.cumsum(rng.uniform(0.5, 1.5, 45)) - 1 if uneven else AXIS
    flat = [(0, 0, 1), (2, 2, 2)]  # triangles with no area own no pixel
    pixels = rasterise(points, np.r_[flat, triangulate(points)], xs, AXIS)
    assert pixels.starts[2] == 0
    np.testing.assert_allclose(
        pixels.at_pixels(points), np.c_[xs[pixels.cells[:, 0]], AXIS[pixels.cells[:, 1]]], atol=1e-6
    )
    hull, index = cv2.convexHull(np.float32(points)), {tuple(cell): i for i, cell in enumerate(pixels.cells.tolist())}
    assert len(index) == len(pixels.cells)
    for column, row in np.ndindex(len(xs), len(AXIS)):
        depth = cv2.pointPolygonTest(hull, (xs[column], AXIS[row]), True)
        assert abs(depth) < 1e-3 or (depth > 0) == ((column, row) in index)
    for (x, y), i in index.items():
        beside = [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]
        assert pixels.neighbours[:, i].tolist() == [index.get(cell, i) for cell in beside]
