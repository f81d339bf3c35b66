"""Copies of a training face with its head pitched and its brows moved, made by warping the picture over a 3D head."""

from functools import cache

import cv2
import numpy as np
from scipy.spatial import Delaunay

from facecore.analysis import Analyser, Camera, Fit, rotation_from_angles
from facecore.analysis.head import EXPRESSION_MODES, Head
from facecore.clips.puppet import average_face, mesh_map
from facecore.geometry.scheme import POINT_COUNT
from facecore.training.faces import Labelled

_STEEPEST, _NOD, _WIDEST_YAW = 35, 25, 30  # degrees
_REACH, _DISTANCE = 1.2, 4  # from a face's middle to the copy's edge, and to the camera, in the face's lengths
_EDGE = np.array([(-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)])


@cache
def _depth_modes() -> np.ndarray:
    return Head.load().modes[EXPRESSION_MODES:, :, 2]


def _nod(fit: Fit, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The whole head's vertices in the camera's frame, before and after."""
    rotation, _, pitch, _, shift = fit.pose
    head, modes, centre = average_face(), _depth_modes(), fit.points.mean(0)
    before = np.vstack([fit.points, head.vertices[POINT_COUNT:]]) @ rotation.T + shift
    # One picture does not tell depth, so each copy gets its own, and a network cannot learn it by heart.
    before[:POINT_COUNT] *= (1 + 0.7 * rng.standard_normal(len(modes)) @ modes / shift[2])[:, None]
    lifts = rng.uniform(-0.25, 0.7) * (rng.random() < 0.5) + rng.normal(0, 0.07, 2)
    shape = (before - shift) @ rotation + np.tensordot(lifts, head.moves[1:], 1)
    nod = rotation_from_angles(0, rng.uniform(max(-_NOD, -_STEEPEST - pitch), min(_NOD, _STEEPEST - pitch)), 0)
    return before, ((shape - centre) @ nod.T + centre) @ rotation.T + shift


def nodded(face: Labelled, count: int, rng: np.random.Generator) -> list[Labelled]:
    """`count` copies, or none if the head is turned too far for a warp to look right."""
    image, points = face
    size, middle = float(np.ptp(points, axis=0).max()), points.mean(0)
    camera = Camera(_DISTANCE * size, _DISTANCE * size, *middle)
    fit = Analyser().fit(points, np.ones(POINT_COUNT), camera)
    if abs(fit.pose.yaw) > _WIDEST_YAW or abs(fit.pose.pitch) > _STEEPEST:
        return []
    edge, side, copies = middle + _REACH * size * _EDGE, int(2 * _REACH * size), []
    for _ in range(count):
        before, after = _nod(fit, rng)
        source, target = np.vstack([camera.project(before), edge]), np.vstack([camera.project(after), edge]) - edge[0]
        triangles = Delaunay(source).simplices
        nearness = np.r_[after[:, 2], np.full(len(edge), -np.inf)][triangles].sum(1)
        where = mesh_map(source, target, triangles[np.argsort(nearness)], (side, side))
        copy = cv2.remap(image, where[..., 0], where[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        copies.append((copy, target[:POINT_COUNT]))
    return copies


def with_nods(faces: list[Labelled], rng: np.random.Generator) -> list[Labelled]:
    """Faces to draw from, of which about a third are nodding copies.

    Photos seldom show a steep nod or a full raise, so from photos alone a network pulls both toward the usual face.
    """
    return 3 * faces + [copy for face in faces for copy in nodded(face, 2, rng)]
