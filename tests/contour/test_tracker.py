import cv2
import numpy as np
import pytest

from facecore.contour import ContourTracker, EdgeMeasurer, Stages
from facecore.geometry.cover import Cover
from facecore.geometry.scheme import INNER, eye_span
from facecore.geometry.similarity import Similarity
from facecore.io.frames import as_frame


def error(points, truth):
    return np.linalg.norm(points - truth, axis=-1)[..., INNER].mean() / eye_span(truth).mean()


def run(frames, start, dt, stages=None):
    tracker = ContourTracker(stages=stages)
    return np.array([tracker.start(frames[0], start).points, *(tracker.step(frame, dt).points for frame in frames[1:])])


@pytest.mark.parametrize("off", ["dynamics", "network", "mean_shift", "constraints", "gating"])
def test_a_turning_talking_face_is_held_without_any_one_stage(calm, off):
    frames, points, dt = calm
    assert error(run(frames, points[0], dt, Stages(**{off: False})), points) < 0.04


@pytest.mark.parametrize("every", [1, 2, 4])
def test_other_rates_grey_frames_and_a_rolled_head(calm, every):
    frames, points, dt = calm
    turn = Similarity(np.exp(1j), 150 - 60j)
    frames = [cv2.warpAffine(frame[..., 1], turn.matrix(), (320, 320)) for frame in frames[::every]]
    truth = turn.apply(points[::every])
    assert error(run(frames, truth[0], dt * every), truth) < 0.04


def test_the_search_and_the_filter_each_help(calm):
    frames, points, dt = calm
    whole, *rest = (
        error(run(frames, points[0], dt, stages), points)
        for stages in (None, Stages(search=None), Stages(kalman=False))
    )
    assert whole < min(rest)


def test_the_strongest_edge_finds_drawn_contours(calm):
    tracker, points, frame = (
        ContourTracker(stages=Stages(search="edge")),
        calm[1][0] * 2,
        np.full((480, 640), 200, "u1"),
    )
    for curve in tracker.start(frame, points + np.array([2, 3])).contours.values():
        cv2.fillPoly(frame, [((curve.sample() - (2, 3)) * 16).astype(np.int32)], 60, cv2.LINE_AA, 4)
    assert error(tracker.step(frame, 0.04).points, points) < 0.012


@pytest.mark.parametrize("grey", [False, True])
def test_mean_shift_catches_a_jump_beyond_the_search(calm, grey):
    frame, points = calm[0][0][..., 1] if grey else calm[0][0], calm[1][0]
    frames, truth = [frame, np.roll(frame, 35, 1)], points + np.array([35, 0])
    assert error(run(frames, points, 0.04)[1], truth) < 0.02
    assert error(run(frames, points, 0.04, Stages(mean_shift=False))[1], truth) > 0.2


def test_a_cover_gates_the_search(calm):
    frame, points = calm[0][0], calm[1][0]
    row, moved = int(points[33, 1]) + 2, frame.copy()
    moved[row:] = np.roll(frame, 2, 0)[row:]
    grid = np.zeros((32, 32), np.uint8)
    grid[16:] = 255
    falls = []
    for cover in (None, Cover(grid, np.array([[10.0, 0, 0], [0, 4, row - 64]]))):
        tracker = ContourTracker()
        tracker.start(frame, points)
        falls.append(([tracker.step(moved, 0.04, cover) for _ in range(5)][-1].points - points)[48:60, 1].mean())
    assert falls[0] > 1.4
    assert abs(falls[1]) < 0.4


def test_corrections_count_by_their_spread_and_last(calm):
    frame, points, tracker = calm[0][0], calm[1][0], ContourTracker()
    tracker.start(frame, points)
    spread = np.where(np.arange(68) < 48, 0, np.inf)
    corrected = tracker.correct(frame, points + 2, spread).points
    np.testing.assert_allclose(corrected - points, np.tile(2 * (spread == 0)[:, None], 2), atol=1e-3)
    assert error(tracker.step(frame, 0.04).points, corrected) < 0.005


def test_quality_falls_when_the_face_goes_and_nothing_breaks(calm):
    frame, points, tracker, rng = calm[0][0], calm[1][0], ContourTracker(), np.random.default_rng(0)
    tracker.start(frame, points)
    assert tracker.step(frame, 0.04).quality > 0.9
    others = [np.zeros((1, 1), "u1"), np.zeros_like(frame), *rng.integers(0, 256, (5, 240, 320), "u1")]
    for _ in range(3000):
        estimate = tracker.step(others[rng.integers(len(others))], rng.choice([0, 1e-3, 0.04, 50]))
        assert np.isfinite(estimate.points).all()
        assert estimate.quality < 0.5
    tracker.start(frame, points)
    assert error(tracker.step(frame, 0.04).points, points) < 0.003


def test_bad_input_is_refused(calm):
    frame, points, tracker = calm[0][0], calm[1][0], ContourTracker()
    with pytest.raises(ValueError, match="start"):
        tracker.step(frame, 0.04)
    tracker.start(frame, points)
    for call in (
        lambda: tracker.correct(frame, points, -1),
        lambda: tracker.correct(frame, points, [1, 2]),
        lambda: tracker.start(frame, points, np.ones(5)),
        lambda: EdgeMeasurer().measure(as_frame(frame).whole(), points * np.nan),
    ):
        with pytest.raises(ValueError):
            call()


def test_measured_edges_give_the_move_in_both_forms(calm):
    points, measurer = calm[1][0], EdgeMeasurer()
    patch = as_frame(calm[0][0]).patch(60 + 30j, 1.3, np.empty((150, 150), np.float32))
    measurer.learn(patch, points)
    edges = measurer.measure(patch, points - (0.5, 0.8), visibility=np.arange(68) < 48)
    assert edges.precisions[-32:].max() == 0
    design = edges.design() @ np.tile(np.eye(2), (68, 1))
    weighted = design.T * edges.precisions
    np.testing.assert_allclose(np.linalg.solve(weighted @ design, weighted @ edges.offsets), (0.5, 0.8), atol=0.2)
    precisions, pulls = edges.by_point()
    np.testing.assert_allclose(precisions.sum(0), weighted @ design, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(pulls.sum(0), weighted @ edges.offsets, rtol=1e-3)
