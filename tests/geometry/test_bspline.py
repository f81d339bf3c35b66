import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import contour as reference

from facecore.geometry.bspline import Basis, Spline


@st.composite
def splines(draw):
    spans, closed = draw(st.integers(3, 12)), draw(st.booleans())
    basis = Basis(spans, closed, tuple(draw(st.sets(st.integers(0 if closed else 1, spans - 1), max_size=3))))
    return Spline(basis, np.random.default_rng(draw(st.integers(0, 999))).normal(size=(basis.size, 2)))


@given(splines())
def test_values_and_tangents_match_the_recursion(curve):
    at = np.arange(0.05, curve.basis.spans, 0.1)
    values = [reference.spline(curve.basis.knots, curve.controls, at + shift) for shift in (0, -1e-3, 1e-3)]
    np.testing.assert_allclose(curve(at), values[0], atol=1e-4)
    np.testing.assert_allclose(curve.tangents(at), (values[2] - values[1]) / 2e-3, atol=1e-3)
    np.testing.assert_allclose((curve.normals(at) * curve.tangents(at)).sum(1), 0, atol=1e-5)


@given(splines())
def test_fitting_recovers_a_curve_from_its_samples(curve):
    fitted = Spline.fit(curve.basis, curve.sample(), smoothing=0)
    np.testing.assert_allclose(fitted.controls, curve.controls, atol=1e-3)


@given(splines())
def test_closed_curves_wrap_and_open_ones_end_on_their_controls(curve):
    if curve.closed:
        np.testing.assert_allclose(curve([-0.25, -1e-9]), curve([curve.basis.spans - 0.25, 0]), atol=1e-5)
    else:
        np.testing.assert_allclose(curve([-1, curve.basis.spans]), curve.controls[[0, -1]], atol=1e-5)


def test_only_a_double_knot_makes_a_corner():
    curve = Spline(Basis(6, True, (3,)), np.random.default_rng(0).normal(size=(7, 2)))
    bends = np.linalg.norm(curve.tangents(np.arange(6) - 1e-4) - curve.tangents(np.arange(6)), axis=1)
    assert (bends > 0.01).tolist() == [False, False, False, True, False, False]


def test_normals_point_out_of_a_clockwise_curve():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    curve = Spline.fit(Basis(8, True), circle)
    np.testing.assert_allclose(curve.normals(curve.basis.spread(24)), circle, atol=0.03)


def test_smoothing_settles_more_controls_than_points():
    curve = Spline.fit(Basis(10), [(0, 0), (5, 10)])
    np.testing.assert_allclose(curve(5), (2.5, 5), atol=1e-3)
    with pytest.raises(ValueError, match="do not settle"):
        Spline.fit(Basis(10), [(0, 0), (5, 10)], smoothing=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: Basis(0),
        lambda: Basis(2, True),
        lambda: Basis(4, False, (0,)),
        lambda: Basis(4, True, (1, 1)),
        lambda: Spline(Basis(4), np.zeros((5, 2)))(1),
        lambda: Spline(Basis(4), np.zeros((6, 2)))(np.nan),
        lambda: Spline.fit(Basis(4), np.full((9, 2), np.nan)),
        lambda: Spline.fit(Basis(4), np.zeros((9, 2)), at=[0, 1, 2]),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(ValueError):
        call()
