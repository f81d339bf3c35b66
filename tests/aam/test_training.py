from dataclasses import replace

import numpy as np
import pytest
from support import tiles

from facecore.aam import Fitter, Fitting, Training, train
from facecore.aam.fitter import mean_distance
from facecore.aam.residuals import Trial, partition
from facecore.aam.texture import leading_mixtures
from facecore.io.annotations import write_pts
from facecore.io.images import write_image
from facecore.stats.pca import principal_components

QUICK = Training(diagonal=50, trials=12, partitions=4)


def miss(model, image, truth):
    return mean_distance(Fitter(model).fit(image, truth + 1).points, truth)


def test_the_shape_basis_is_orthonormal_and_has_the_tiles_three_modes(model):
    np.testing.assert_allclose(model.shape.basis @ model.shape.basis.T, np.eye(7), atol=1e-9)
    assert model.shape.diagonal == pytest.approx(70)
    assert np.nanmean(model.picture(np.eye(len(model.levels[0].modes))[0]) - model.picture()) == pytest.approx(40)


@pytest.mark.parametrize("variance", [0.5, 0.95, 1.0])
def test_texture_modes_are_the_principal_components(variance):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(14, 300)) * 0.8 ** np.arange(14)[:, None]
    mean, components, deviations = principal_components(rows, variance)
    modes = leading_mixtures(rows - mean, variance, 99) @ (rows - mean) / 13**0.5
    np.testing.assert_allclose(np.abs(modes), np.abs(components * deviations[:, None]), atol=1e-3)


def test_deviation_falls_by_partition(model):
    deviations = np.sqrt(model.levels[0].residuals.variances).mean(1)
    assert len(deviations) == 15 and deviations[0] > 3 * deviations[7:].max()


def test_partitions_hold_only_fits_that_converged():
    def trial(miss, values):
        return Trial(miss, [[(abs(value), np.float32([value, 2 * value])) for value in values]])

    trials = [trial(1, [8, -2]), trial(0.5, [-6, 1]), trial(3, [99, 50])]
    model = partition(trials, 0, Training(partitions=2, evenness=0, floor=0))
    assert model.distances.tolist() == [[6, 8], [1, 2]]
    assert (model.lows.tolist(), model.highs.tolist()) == ([[-6, -12], [-2, -4]], [[8, 16], [1, 2]])
    assert model.variances.tolist() == [[50, 200], [2.5, 10]]


def test_residuals_learned_on_unseen_images_do_not_flag_new_ones():
    rng = np.random.default_rng(0)
    noisy = [(np.uint8((image + rng.normal(0, 6, image.shape)).clip(0, 255)), p) for image, p in tiles.examples(7)]
    settings = replace(QUICK, variance=1.0, trials=24, floor=0)
    held, seen = (Fitter(train(noisy[1:], replace(settings, folds=folds))).fit(*noisy[0]) for folds in (3, 1))
    assert held.support > 0.97 > 0.8 > seen.support


@pytest.mark.parametrize("levels", [1, 3])
@pytest.mark.parametrize("chosen", [[0, 3, 13], [0, 3, 12, 15], [*range(16), 5]])  # the last has a point twice
def test_any_points_and_levels(examples, levels, chosen):
    pairs = [(image, points[chosen]) for image, points in examples]
    assert miss(train(pairs, replace(QUICK, levels=levels, diagonal=80)), *pairs[0]) < 1.2


def test_one_image_is_enough(examples):
    model = train(examples[:1], replace(QUICK, lights=False))
    assert (len(model.shape.modes), len(model.levels[0].modes)) == (0, 0) and miss(model, *examples[0]) < 0.1


def test_training_from_a_folder_equals_training_from_arrays(examples, tmp_path):
    pairs = [(image, points.round(2)) for image, points in examples[:4]]
    for number, (image, points) in enumerate(pairs):
        write_image(tmp_path / f"{number}.png", image)
        write_pts(tmp_path / f"{number}.pts", points)
    np.testing.assert_allclose(train(tmp_path, QUICK).picture(), train(iter(pairs), QUICK).picture(), atol=0.01)


def test_missing_points_are_inferred(examples):
    gaps = [(image, points.copy()) for image, points in examples]
    gaps[0][1][[0, 6]] = gaps[5][1][12:] = np.nan
    whole, mended = (train(pairs, replace(QUICK, partitions=0)) for pairs in (examples, gaps))
    np.testing.assert_allclose(mended.shape.mean, whole.shape.mean, atol=0.03)
    np.testing.assert_allclose(mended.shape.deviations, whole.shape.deviations, rtol=0.03)


def test_own_triangles_leave_a_hole(examples):
    corners = (0, 1, 2, 4, 6, 8, 9, 10)
    triangles = [(c, c + side, c + 5) for c in corners for side in (1, 4)]
    model = train(examples, QUICK, triangles=triangles)
    assert np.isnan(model.picture()[18, 18]) and miss(model, *examples[0]) < 0.6
    with pytest.raises(ValueError, match="each of the points"):
        train(examples, QUICK, triangles=triangles[2:])


IMAGE, POINTS = tiles.draw()
GAP = np.r_[[(np.nan, np.nan)], POINTS[1:]]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "no annotated images"),
        ([IMAGE], "a pair"),
        ([(IMAGE, POINTS), (IMAGE, POINTS[1:])], "example 1 has 15 points, but example 0 has 16"),
        ([(IMAGE, POINTS[:2])], "3 to 2048"),
        ([(IMAGE, GAP)], "no example has them all"),
        ([(IMAGE, POINTS), (IMAGE, POINTS * np.nan)], "example 1: 16 of its 16 points are missing"),
        ([(IMAGE, POINTS / 160)], "within two pixels"),
        ([(IMAGE, POINTS * np.inf)], "infinite"),
        ([(IMAGE, POINTS + 500)], "outside the image"),
        ([(IMAGE, POINTS[:4])], "on a line"),
        ([(IMAGE * 0, POINTS)], "too little texture"),
        ([("absent.png", POINTS)], "absent.png"),
    ],
)
def test_bad_examples(pairs, message):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        train(pairs, QUICK)


def test_bad_settings(examples):
    with pytest.raises(ValueError, match="fewer levels"):
        train(examples, Training(diagonal=20, levels=4))
    with pytest.raises(ValueError, match="variance is a number from 0 to 1"):
        Training(variance=95)
    with pytest.raises(TypeError, match="a Training"):
        train(examples, Fitting())
