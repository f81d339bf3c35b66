from contextlib import suppress
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import aam as reference
from support import tiles

from facecore.aam.model import mesh_kernel
from facecore.aam.shape import rigid_kernel, similarity_vectors
from facecore.geometry.mesh import rasterise, triangulate
from facecore_ext import aam

SIZE = (tiles.SIDE, tiles.SIDE)
AXIS = np.arange(-40.0, 41)
SEEDS = st.integers(0, 2**32 - 1)
ODD = st.sampled_from([np.nan, np.inf, -np.inf, 3e38, -1e20, 1e-40, 0.0, -1.0])


def problem(shape_modes=3, texture_modes=5, roll=35):
    rng = np.random.default_rng(1)
    rest = 21 * tiles.REST + rng.normal(0, 1, tiles.REST.shape)
    rest -= rest.mean(0)
    rigid = similarity_vectors(rest)
    basis = np.r_[rigid, np.linalg.qr(np.r_[rigid, rng.normal(size=(shape_modes, rest.size))].T)[0].T[4:]]
    pixels = rasterise(rest, triangulate(rest), AXIS, AXIS)
    image, truth = tiles.draw(roll=roll)
    mean = reference.warp(image, pixels, reference.project(rest, basis, truth)[0])
    places = pixels.at_pixels(rest)
    modes = 6 * np.sin(rng.normal(0, 0.25, (texture_modes, 2)) @ places.T + rng.uniform(0, 6, (texture_modes, 1)))
    points = reference.project(rest, basis, truth + rng.normal(0, 1, truth.shape) + 0.5)[0]
    coefficients, variances = rng.normal(0, 0.3, texture_modes), rng.uniform(2, 14, (3, len(mean)))
    mesh, image = mesh_kernel(aam.Shape(rest, basis), pixels), image.astype(np.float32)
    return SimpleNamespace(**locals())


def solver_of(p, rule="NONE", algorithm="SIMULTANEOUS", prior=0.0):
    texture = aam.Texture(p.mesh, p.mean, p.modes, prior * np.eye(len(p.modes)))
    confidence = aam.Confidence(p.mesh, aam.Rule[rule], len(p.variances))
    texture.coefficients[0], confidence.variances[:] = p.coefficients, p.variances
    if rule == "Q1":
        confidence.lows[:], confidence.highs[:] = -p.variances, 0.5 * p.variances
    return aam.Solver(texture, confidence, len(p.basis), aam.Algorithm[algorithm])


def once(p, solver, **options):
    points = p.points.astype(np.float32)
    assert solver.fit(p.image, 0j, 1.0, SIZE, points, 1, **options) == aam.Stop.ITERATIONS
    return points


def weigher(p, rule, partition=0):
    variance = p.variances[partition]
    return lambda residual: reference.confidence(rule, residual, variance, -variance, 0.5 * variance)


def assert_near(ours, theirs, share=1e-4):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max(initial=1e-9))


@pytest.fixture(scope="module")
def p():
    return problem()


@given(SEEDS, st.integers(0, 9), st.integers(0, 600), st.integers(0, 90))
def test_product(seed, rows, depth, columns):
    rng = np.random.default_rng(seed)
    left, right = rng.normal(size=(rows, depth)), rng.normal(size=(depth, columns))
    np.testing.assert_allclose(aam.product(left, right), left @ right, atol=1e-3)


@pytest.mark.parametrize("shift", [0, 70, -500])
def test_warp_inside_and_outside_the_image(p, shift):
    out = np.empty(p.mesh.pixels, np.float32)
    p.mesh.warp(p.image, np.float32(p.points + shift), out)
    assert_near(out, reference.warp(p.image, p.pixels, p.points + shift))


def test_projection(p):
    points = np.float32(p.truth + p.rng.normal(0, 3, p.truth.shape))
    expected, parameters = reference.project(p.rest, p.basis, points.astype(float))
    assert_near(p.mesh.shape.project(points)[2], parameters)
    assert_near(points, expected, 1e-5)


def test_a_homography_shape_keeps_homographies_and_nothing_else(p):
    shape, matrix = rigid_kernel(p.rest, True), np.array([(1.2, 0.5, 60), (-0.3, 0.9, 70), (0.004, -0.003, 1)])
    seen = cv2.perspectiveTransform(p.rest[None], matrix)[0]
    shape.project(points := np.float32(seen))
    assert_near(points, seen)
    shape.project(points := np.float32(seen + p.rng.normal(0, 2, seen.shape)))
    assert_near(cv2.perspectiveTransform(p.rest[None], cv2.findHomography(p.rest, points)[0])[0], points)


def test_gradients_and_steepest_descent(p):
    once(p, solver := solver_of(p, "Q5"))
    slopes = reference.gradient(p.pixels, p.mean + p.coefficients @ p.modes)
    expected = np.einsum("p,pk,pd->kdp", solver.confidences, p.pixels.barycentric, slopes)
    assert_near(solver.steepest_descent(), expected.reshape(6, -1))


@pytest.mark.parametrize("rule", ["NONE", "Q4", "Q5"])  # the stored sums, corrected sums and fresh sums
@pytest.mark.parametrize("modes", [(0, 0), (3, 5), (17, 21)])
def test_weighted_hessian(rule, modes):
    p = problem(*modes)
    once(p, solver := solver_of(p, rule))
    assert rule != "Q4" or 2 / 3 < solver.confidences.mean() < 1
    descent, n = reference.steepest_descent(p.pixels, p.mean + p.coefficients @ p.modes, p.basis), len(p.basis)
    whole = reference.hessian(np.c_[descent, p.modes.T], solver.confidences)
    assert_near(solver.hessian(), np.linalg.inv(np.linalg.inv(whole)[:n, :n]), 1e-3)


@pytest.mark.parametrize("rule", ["NONE", "Q1", "Q2", "Q3", "Q4", "Q5"])
@pytest.mark.parametrize("partition", [0, 2])
def test_rules(p, rule, partition):
    once(p, solver := solver_of(p, rule), partition=partition)
    assert_near(solver.residual, reference.warp(p.image, p.pixels, p.points) - p.mean - p.coefficients @ p.modes)
    assert_near(solver.confidences, weigher(p, rule, partition)(solver.residual.astype(float)))
    assert rule == "NONE" or np.ptp(solver.confidences) > 0.1


def test_pooled_rule(p):
    once(p, solver := solver_of(p, "POOLED"))
    assert_near(solver.confidences, reference.pooled(solver.residual, p.variances[0], solver.confidence.cell_of, 6))


def test_pixels_outside_the_frame_have_no_weight(p):
    solver = solver_of(p)
    solver.fit(p.image, 0j, 1.0, (81, 160), np.float32(p.points), 1)
    xs = p.pixels.at_pixels(p.points)[:, 0]
    assert (solver.confidences == (xs <= 80))[np.abs(xs - 80) > 1e-3].all()


@pytest.mark.parametrize("algorithm", [algorithm.name for algorithm in aam.Algorithm])
@pytest.mark.parametrize(("rule", "prior", "modes"), [("NONE", 0, (3, 5)), ("Q5", 50, (3, 5)), ("Q4", 20, (17, 21))])
def test_one_iteration(algorithm, rule, prior, modes):
    p = problem(*modes)
    solver, precision = solver_of(p, rule, algorithm, 40 * prior), np.diag(np.r_[0, 0, 0, 0, np.ones(modes[0])])
    solver.prior[:] = precision
    points = once(p, solver, strength=prior)
    model = p.image, p.pixels, p.rest, p.basis, p.mean, p.modes
    priors = prior * precision, 40 * prior * np.eye(modes[1])
    expected, coefficients = reference.iterate(algorithm, *model, p.points, p.coefficients, weigher(p, rule), *priors)
    assert_near(points - p.points, expected - p.points, 3e-3)
    assert_near(solver.texture.coefficients[0], coefficients, 3e-3)


@pytest.mark.parametrize("algorithm", [algorithm.name for algorithm in aam.Algorithm])
def test_scaling_every_precision_changes_nothing(p, algorithm):
    plain, scaled = solver_of(p, "Q4", algorithm), solver_of(p, "Q4", algorithm)
    scaled.confidence.precisions[:] = 0.1
    assert_near(once(p, scaled) - p.points, once(p, plain) - p.points, 1e-3)


@pytest.mark.parametrize(("mean_limit", "max_limit", "count"), [(0.01, 1e9, 4), (1e9, 0.01, 4), (1e9, 1e9, 9)])
def test_divergence_is_tested_only_after_the_patience(p, mean_limit, max_limit, count):
    solver = solver_of(p)
    solver.deviations[:], solver.patience, solver.mean_limit, solver.max_limit = 1, 6, mean_limit, max_limit
    stop = solver.fit(p.image, 0j, 1.0, SIZE, np.float32(p.points), 9, done=2)
    assert (solver.iterations, stop == aam.Stop.DIVERGED, solver.diverged()) == (count, count < 9, count < 9)


@given(SEEDS, ODD, st.sampled_from(aam.Rule), st.sampled_from(aam.Algorithm), st.integers(0, 5))
def test_odd_numbers_end_a_fit_with_a_reason(p, seed, odd, rule, algorithm, where):
    rng, solver = np.random.default_rng(seed), solver_of(p, rule.name, algorithm.name)
    image, points, numbers = p.image.copy(), np.float32(p.points), np.array([0.0, 1, 160, 0])
    target = (image, points, numbers, solver.confidence.variances, solver.texture.coefficients, solver.prior)[where]
    target[rng.random(target.shape) < rng.random()] = odd
    origin, step, side, strength = numbers
    assert aam.Stop(solver.fit(image, origin, step, (side, side), points, 3, None, strength)).name
    assert solver.iterations <= 3


@given(SEEDS, st.integers(3, 7), st.booleans(), st.sampled_from(aam.Algorithm))
def test_degenerate_meshes_are_refused_or_fitted(seed, count, homography, algorithm):
    """Points coincide, triangles are flat or empty, and pixels have any neighbours."""
    rng = np.random.default_rng(seed)
    rest, size = rng.integers(-1, 2, (count, 2)), int(rng.integers(1, 40))
    starts = np.r_[0, np.sort(rng.integers(0, size + 1, 3)), size]
    if not rest.any():
        with pytest.raises(ValueError, match="not all equal"):
            aam.Shape(rest, np.eye(4, 2 * count))
        return
    shape = aam.Shape(rest, rng.normal(size=(5, 2 * count)), homography)
    corners, neighbours = rng.integers(0, count, (4, 3)), rng.integers(0, size, (4, size))
    mesh = aam.Mesh(shape, corners, starts, [0, 4], rng.dirichlet((1, 1, 1), size), neighbours)
    texture = aam.Texture(mesh, rng.random(size), rng.random((2, size)), np.eye(2))
    solver = aam.Solver(texture, aam.Confidence(mesh, aam.Rule.Q4), 5, algorithm)
    image, points = rng.random((2, 3), np.float32), rng.random((count, 2), np.float32)
    assert aam.Stop(solver.fit(image, 0j, 1.0, (3, 2), points, 4)).name


def calls(p):
    """Every entry to the kernels, with arguments that it accepts."""
    px, solver, points, out = p.pixels, solver_of(p), np.float32(p.points), np.empty(p.mesh.pixels, np.float32)
    return [
        (aam.product, [p.modes, p.modes.T]),
        (aam.Shape, [p.rest, p.basis, False]),
        (p.mesh.shape.project, [points]),
        (aam.Mesh, [p.mesh.shape, px.triangles, px.starts, px.blocks, px.barycentric, px.neighbours]),
        (p.mesh.warp, [p.image, points, out]),
        (aam.Texture, [p.mesh, p.mean, p.modes, np.eye(len(p.modes))]),
        (aam.Confidence, [p.mesh, aam.Rule.Q1, 2, 6.0]),
        (aam.Solver, [solver.texture, solver.confidence, 4, aam.Algorithm.PER_TRIANGLE]),
        (solver.fit, [p.image, 0j, 1.0, SIZE, points, 2, points.copy(), 1.0, 0, 0, True]),
    ]


def test_no_argument_crashes_a_kernel(p):
    for call, arguments in calls(p):
        call(*arguments)
        for place, good in enumerate(arguments):
            others = [None, "text", -1, 2**31 - 1, 2**70, np.nan, (), np.zeros((0, 2), np.float32)]
            if isinstance(good, np.ndarray):
                with pytest.raises((ValueError, TypeError)):
                    call(*arguments[:place], None if place != 6 else good[1:], *arguments[place + 1 :])
                others += [good[1:], good[..., :1].copy(), good.T, good + 10**6, -good - 1, good * np.nan]
            for bad in others:
                with suppress(ValueError, TypeError, OverflowError, IndexError):
                    call(*arguments[:place], bad, *arguments[place + 1 :])


@pytest.mark.parametrize(("place", "change"), [(1, 16), (1, -16), (2, 1), (3, 1), (5, 10**6), (5, -1)])
def test_a_mesh_checks_its_indices(p, place, change):
    arguments = calls(p)[3][1]
    arguments[place] = arguments[place] + change
    with pytest.raises(ValueError, match="do not fit together"):
        aam.Mesh(*arguments)
