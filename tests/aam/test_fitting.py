import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import tiles

from facecore.aam import PAPER, Fitter, Fitting, RobustTracker, Training, train
from facecore.aam.fitter import mean_distance

POSE = {"bends": (0.7, -0.6, 0.5), "marks": (0.5, -0.4)}
IMAGE, TRUTH = tiles.draw(**POSE)
START = tiles.draw(centre=(82.5, 78), roll=3)[1]


def covered(image):
    """White over the tile's top left corner, which holds point 0."""
    image = image.copy()
    image[35:72, 35:72] = 255
    return image


@pytest.mark.parametrize("algorithm", ["simultaneous", "normalisation", "project_out", "per_triangle"])
def test_every_algorithm_finds_a_new_pose_under_cover(model, algorithm):
    result = Fitter(model, Fitting(algorithm)).fit(covered(IMAGE), START)
    assert not result.failed and mean_distance(result.points, TRUTH) < 0.4


@pytest.mark.parametrize("rule", ["q1", "q2", "q3", "q4", "q5", "pooled"])
def test_every_rule_sees_the_cover_that_misleads_a_plain_fit(model, rule):
    plain, result = (Fitter(model, Fitting(rule=name)).fit(covered(IMAGE), START) for name in ("none", rule))
    bar = mean_distance(plain.points, TRUTH)
    assert bar > 2 and mean_distance(result.points, TRUTH) < (bar if rule == "q1" else 0.5)  # extremes are noisy
    assert result.visibility[0] < 0.1 and result.visibility[[3, 10, 12, 15]].mean() > 0.5
    picture = result.confidence_map()
    assert np.nanmean(picture[:12, :12]) < 0.1 and np.nanmin(picture) >= 0 and np.nanmax(picture) <= 1


@pytest.mark.parametrize(("roll", "radius"), [(60, 32), (-150, 32), (0, 16), (20, 48)])
def test_roll_and_scale(model, roll, radius):
    image, truth = tiles.draw(**POSE, roll=roll, radius=radius)
    result = Fitter(model).fit(image, tiles.draw(roll=roll + 4, radius=radius * 1.03, centre=(81, 79))[1])
    assert result.stop == "converged" and mean_distance(result.points, truth) < 0.01 * radius
    np.testing.assert_allclose(result.shape, Fitter(model).fit(IMAGE, START).shape, atol=0.15)
    assert mean_distance(result.place.apply(model.shape.mean), truth) < 0.1 * radius


def test_light_modes_follow_a_darker_picture(model):
    result = Fitter(model).fit((IMAGE * np.linspace(0.45, 0.55, tiles.SIDE)).astype(np.uint8), START)
    assert result.support > 0.9 and mean_distance(result.points, TRUTH) < 0.3 and result.error < 3


def test_stronger_priors_shrink_the_modes(model):
    def sizes(name, part):
        fitters = (Fitter(model, Fitting(rule="none", **{f"{name}_prior": value})) for value in (0, 100, 1000, 1e6))
        return np.array([np.linalg.norm(getattr(fitter.fit(IMAGE, START), name)[part]) for fitter in fitters])

    for found in (sizes("shape", slice(None)), sizes("texture", slice(model.lights, None))):
        assert (np.diff(found) < 0).all() and found[-1] < 0.05 * found[0]


@pytest.mark.parametrize("settings", [Fitting(), Fitting(reuse=0.3), Fitting("normalisation"), Fitting("project_out")])
def test_fitting_twice_agrees(model, settings):
    fitter = Fitter(model, settings)
    first = fitter.fit(IMAGE, START)
    kept = first.confidence.copy()
    fitter.fit(covered(IMAGE), START + 4)
    assert (first.confidence == kept).all()
    np.testing.assert_array_equal(fitter.fit(IMAGE, START).points, first.points)
    assert mean_distance(fitter.fit(IMAGE, first.points, first.texture).points, first.points) < 0.05


def test_a_path_is_the_same_fit_step_by_step(model):
    plain, traced = (Fitter(model).fit(covered(IMAGE), START, path=path) for path in (False, True))
    assert plain.path is None and len(traced.path) == traced.iterations + 1 == plain.iterations + 1
    np.testing.assert_allclose(traced.path[-1], plain.points, atol=1e-2)


@pytest.mark.parametrize(
    ("selection", "iterations", "partition"),
    [("first", 3, 0), ("middle", 3, 6), ("last", 3, 14), (1, 3, 1), ("iteration", 3, 2), ("iteration", 20, 14)],
)
def test_selections_use_the_papers_partitions(model, selection, iterations, partition):
    result = Fitter(model, Fitting(rule="q5", selection=selection, iterations=iterations, tolerance=0)).fit(
        IMAGE, START
    )
    variance = model.levels[-1].residuals.variances[partition]
    np.testing.assert_allclose(result.confidence, np.exp(-(result.residual**2) / (2 * variance)), atol=1e-5)


def test_the_real_selection_follows_the_distance_to_the_truth(model):
    fitter = Fitter(model, Fitting(rule="q5", selection="real"))
    far, first = fitter.fit(IMAGE, START, truth=TRUTH + 50), Fitter(model, Fitting(rule="q5", selection="first"))
    np.testing.assert_allclose(far.confidence, first.fit(IMAGE, START).confidence, atol=1e-2)
    residuals = model.levels[-1].residuals
    assert [residuals.partition_at(middle) for middle in residuals.distances.mean(1)] == list(range(15))
    with pytest.raises(ValueError, match="needs the true points"):
        fitter.fit(IMAGE, START)


def test_a_homography_follows_a_turn_that_a_similarity_cannot(model):
    image, points = tiles.draw()
    matrix = cv2.getPerspectiveTransform(
        *(np.float32(points[[0, 3, 12, 15]] + move) for move in (0, [(4, 5), (-2, -2), (4, -5), (-2, 2)]))
    )
    image, truth = cv2.warpPerspective(image, matrix, image.shape), cv2.perspectiveTransform(points[None], matrix)[0]
    flat, turned = (Fitter(model, Fitting().rigid(warp)).fit(image, points) for warp in ("similarity", "homography"))
    assert mean_distance(turned.points, truth) < 1 < 2 < mean_distance(flat.points, truth)
    assert mean_distance(flat.place.apply(model.shape.mean), flat.points) < 1e-3 and not flat.shape.size


def test_a_fit_says_why_it_stopped(model):
    assert Fitter(model, Fitting(iterations=1)).fit(IMAGE, START).stop == "iterations"
    assert Fitter(model, Fitting(max_limit=0.3)).fit(IMAGE, START).stop == "diverged"
    assert Fitter(model, Fitting(mean_limit=0.3, patience=1000)).fit(IMAGE, START).stop == "diverged"
    assert Fitter(model, Fitting(scale_limit=1.01)).fit(IMAGE, tiles.draw(radius=33.5)[1]).stop == "diverged"
    assert Fitter(model).fit(IMAGE, START + 1000).stop == "hidden"
    assert Fitter(model, Fitting().unchecked()).fit(IMAGE, START + 1000).stop == "singular"


@pytest.mark.parametrize("rule", ["none", "q4"])
@pytest.mark.parametrize("grey", [0, 120, 255])
def test_a_blank_picture_is_no_success(model, rule, grey):
    assert Fitter(model, Fitting(rule=rule)).fit(np.full_like(IMAGE, grey), START).failed


def test_a_shape_partly_outside_the_image(model):
    result = Fitter(model).fit(IMAGE[:, :100], START)
    assert mean_distance(result.points, TRUTH) < 0.4 and result.visibility[3] == 0 and result.visibility[5] > 0.9


def test_threads_and_processes_share_a_model(model):
    expected = Fitter(model).fit(IMAGE, START).points
    with ThreadPoolExecutor(3) as pool:
        models = [model] * 8 + [pickle.loads(pickle.dumps(model))]
        assert all(
            (points == expected).all() for points in pool.map(lambda m: Fitter(m).fit(IMAGE, START).points, models)
        )


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([1e-30, 1e-3, 1, 40, 3000, 1e5]),
    st.sampled_from(["deformable", "homography"]),
)
def test_any_start_gives_finite_points_or_a_clear_error(model, seed, spread, warp):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, rng.integers(1, 90, 2), np.uint8)
    try:
        result = Fitter(model, Fitting(warp=warp, iterations=4)).fit(image, rng.normal(0, spread, (16, 2)))
    except ValueError as error:
        assert "one place" in str(error)
    else:
        assert np.isfinite(result.points).all() and ((result.visibility >= 0) & (result.visibility <= 1)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((IMAGE, START[1:]), r"not \(16, 2\)"),
        ((IMAGE, None), r"not \(16, 2\)"),
        ((IMAGE, START * np.nan), "missing"),
        ((IMAGE, START * 0), "one place"),
        ((IMAGE, START, [1]), "finite coefficients"),
        ((None, START), "a frame is"),
    ],
)
def test_bad_arguments(model, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Fitter(model).fit(*arguments)


@pytest.mark.parametrize(
    "options",
    [
        {"rule": "Q9"},
        {"selection": -1},
        {"iterations": 2.5},
        {"reuse": np.nan},
        {"algorithm": "project_out", "rule": "q2"},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Fitting(**options)


def test_a_rule_needs_residual_models(examples):
    with pytest.raises(ValueError, match="needs residual models"):
        Fitter(train(examples, Training(partitions=0)))


@pytest.mark.parametrize("restart", ["similarity", "homography"])
def test_the_robust_strategy_outlives_a_cover_that_loses_the_naive_one(model, restart):
    rng = np.random.default_rng(0)
    blots = [cv2.resize(rng.integers(0, 256, (9, 9), np.uint8), IMAGE.shape) for _ in range(25)]
    image, truth = tiles.draw(**POSE, centre=(84, 77))
    robust = RobustTracker(model, START, restart=restart)
    naive = RobustTracker(model, START, Fitting().unchecked(), None)
    for tracker in (robust, naive):
        results = [tracker.update(frame) for frame in (IMAGE, *blots, image)]
        assert tracker is naive or [result.failed for result in results] == [False, *[True] * 25, False]
    assert mean_distance(robust.points, truth) < 0.3 and robust.failures == 0
    assert mean_distance(naive.points, truth) > 5


def test_a_rigid_fit_comes_only_after_a_failure(model, monkeypatch):
    warps, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda self, *given: warps.append(self.settings.warp[0]) or fit(self, *given))
    tracker = RobustTracker(model, START)
    for image in (IMAGE, IMAGE, IMAGE * 0, IMAGE, IMAGE):
        tracker.update(image)
    assert "".join(warps) == "dddsdd"


def test_the_preset_is_the_papers(examples):
    training, fitting = PAPER
    rigid = fitting.rigid()
    assert (training.variance, training.partitions, training.trial.iterations, training.noise) == (
        0.95,
        15,
        15,
        (5, 30),
    )
    assert (fitting.rule, fitting.mean_limit, fitting.max_limit, fitting.patience) == ("q4", 2.5, 7, 10)
    assert (rigid.iterations, rigid.selection, rigid.warp) == (5, 1, "similarity")
    model, (image, truth) = train(examples, replace(training, trials=36)), examples[0]
    result = Fitter(model, fitting).fit(covered(image), truth + 1.5)
    assert (len(model.levels), model.lights, result.iterations) == (1, 0, 20)
    assert mean_distance(result.points, truth) < 1
