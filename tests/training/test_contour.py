import numpy as np
import pytest

pytest.importorskip("numba")

from facecore.clips.demo import demo_clip
from facecore.contour import ContourModel, default_model
from facecore.geometry.scheme import INNER, eye_span
from facecore.training.contour import Clip, bootstrap, follow, learn_dynamics, untrained
from facecore.training.mixture import fit_mixture


def test_a_mixture_finds_two_clusters():
    rng = np.random.default_rng(0)
    samples = np.r_[rng.normal((0, 0), 0.5, (3000, 2)), rng.normal((6, 2), 1, (1000, 2))]
    mixture = fit_mixture(samples, 2)
    order = mixture.weights.argsort()
    np.testing.assert_allclose(mixture.weights[order], (0.25, 0.75), atol=0.01)
    np.testing.assert_allclose(mixture.means[order], [(6, 2), (0, 0)], atol=0.1)
    np.testing.assert_allclose(mixture.covariances[order], [np.eye(2), np.eye(2) / 4], atol=0.12)
    assert np.isfinite(fit_mixture(np.ones((20, 3))).log_density(np.ones((1, 3)))).all()


def test_bootstrapping_from_one_labelled_frame_gives_a_model_that_tracks(tmp_path):
    demo = demo_clip((320, 240))
    truth = np.array(demo.points[: int(2 * demo.fps)])
    labels = np.full_like(truth, np.nan)
    labels[0] = truth[0]
    clip = Clip(labels, demo.fps, lambda: demo.frames)
    bootstrap(untrained(truth), [clip]).save(tmp_path / "own.npz")
    model = ContourModel.load(tmp_path / "own.npz")
    assert model.network.mixtures.weights.shape == (6, 6, 8)
    errors = np.linalg.norm(follow(model, clip)[0].points - truth, axis=-1)
    assert errors[:, INNER].mean() < 0.03 * eye_span(truth[0])


def test_the_same_motion_gives_the_same_dynamics_at_any_frame_rate():
    model, momenta = default_model(), []
    for fps in (25, 60):
        points = model.space.mean * 80 + 30 * np.sin(12 * np.arange(0, 4, 1 / fps))[:, None, None]
        points[fps] = np.nan
        momenta.append(learn_dynamics(model, [Clip(points, fps)]).pose.a2)
    np.testing.assert_allclose(*momenta, atol=0.02)
    assert momenta[0][2, 2] < -0.7


@pytest.mark.parametrize(
    "clips",
    [[], [Clip(np.ones((99, 5, 2)), 25)], [Clip(np.ones((99, 68, 2)), 0)], [Clip(np.full((99, 68, 2), np.nan), 25)]],
)
def test_unusable_clips_are_refused(clips):
    with pytest.raises(ValueError, match="clip"):
        bootstrap(default_model(), clips)
