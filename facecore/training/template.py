"""Learn the generic face template: shape modes, mesh, and how shapes change from frame to frame."""

from pathlib import Path

import numpy as np

from facecore.aam.shape import similarity_vectors, train_shape
from facecore.geometry.mesh import triangulate
from facecore.geometry.scheme import MIRROR, eye_span
from facecore.geometry.similarity import align
from facecore.io.archive import save_archive
from facecore.tracking.template import KIND, VERSION, with_forehead
from facecore.training.faces import mean_face

MODES = 44
_LAG, _FPS = 2, 25.0

# Points that move by themselves, how far each goes, and the deviation of that move in face units.
_SOLO = (({37: 1, 38: 1, 40: -0.15, 41: -0.15}, 0.02), ({17: 0.6, 18: 0.9, 19: 1, 20: 1, 21: 0.9}, 0.008))


def _both_ways(shapes: np.ndarray) -> np.ndarray:
    return np.concatenate([shapes, shapes[..., MIRROR, :] * (-1, 1)])


def _solo_moves(rng: np.random.Generator, count: int) -> np.ndarray:
    """Random winks and single raised brows, which the training faces lack."""
    moves = np.zeros((count, len(MIRROR), 2))
    for shares, deviation in _SOLO:
        for points in (list(shares), MIRROR[list(shares)]):
            moves[:, points, 1] += rng.normal(0, deviation, (count, 1)) * list(shares.values())
    return moves


def _blocks(mean: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Which block each triangle is in: the eyes with their brows, the cheeks, the nose, the mouth, the chin."""
    x, y = mean[triangles].mean(1).T
    mouth = (triangles >= 48).any(1) & (triangles < 68).all(1) & (triangles >= 17).all(1) & (y > mean[33, 1])
    upper = y < mean[29, 1] - 0.02
    return np.select([upper, mouth, np.abs(x) > 0.3, y < mean[51, 1]], [x > 0, 5, 2 + (x > 0), 4], 6)


def train(data: Path, out: Path, unexplained: float = 0.004) -> None:
    rng = np.random.default_rng(0)
    labels = [np.load(path) for path in sorted(data.glob("faces/*.npz"))]
    stills, rotations = (np.concatenate([file[key] for file in labels]) for key in ("points", "rotation"))
    clips = [np.load(path)["points"] for path in sorted(data.glob("video/train/*.npz"))]
    pairs = np.concatenate([np.stack([clip[:-_LAG], clip[_LAG:]], 1) for clip in clips])
    face = mean_face(stills)
    stills, pairs = align(_both_ways(stills), face), align(_both_ways(pairs[np.isfinite(pairs).all((1, 2, 3))]), face)
    shapes = np.concatenate([stills + 0.3 * _solo_moves(rng, len(stills)), pairs[:, 0]])
    model = train_shape(with_forehead(shapes), 1.0, MODES)
    assert abs(eye_span(model.mean) - 1) < 0.05

    pairs[:, 1] += 0.5 * _solo_moves(rng, len(pairs))
    changes = np.diff(align(with_forehead(pairs), model.mean), axis=1).reshape(len(pairs), -1) @ model.modes.T
    # Modes go in the order of how much they move, so that a fit of the first few leaves little behind.
    turn, moves, _ = np.linalg.svd(np.cov(changes.T) + unexplained * np.diag(model.deviations**2))
    # The head may scale, roll and shift by about this much in the same time.
    reach = np.array([0.03, 0.04, 0.08, 0.08]) / np.abs(similarity_vectors(model.mean)).max(1)

    triangles = triangulate(model.mean + rng.normal(0, 1e-6, model.mean.shape))
    blocks = _blocks(model.mean, triangles)
    modes, sines = turn.T @ model.modes, np.r_[-rotations[:, 2, 0], rotations[:, 2, 0]]
    away = (stills - face).reshape(len(stills), -1)
    yaw = np.linalg.solve(away.T @ away + 0.03**2 * len(away) * np.eye(face.size), away.T @ sines)
    arrays = {
        "mean": model.mean,
        "modes": modes.astype(np.float32),
        "deviations": np.sqrt(turn.T**2 @ model.deviations**2),
        "triangles": triangles[np.argsort(blocks, kind="stable")],
        "blocks": np.r_[0, np.cumsum(np.bincount(blocks))],
        "steadiness": _LAG / _FPS / np.r_[reach**2, moves],
        "yaw": yaw.reshape(-1, 2),
    }
    save_archive(out / "template.npz", KIND, VERSION, arrays)
