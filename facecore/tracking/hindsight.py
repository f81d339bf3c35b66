"""Judge again what hides a face, now that clear views of it are known from before and after."""

from collections.abc import Sequence

import cv2
import numpy as np

from facecore.finder.matte import Matte, Shot
from facecore.geometry.cover import Cover
from facecore.geometry.similarity import Similarity, to_complex
from facecore.io.frames import Patch
from facecore.tracking.face import Face, state_of
from facecore.tracking.sight import Sight

_AROUND = 2  # frames before and after a cover, in which a fingertip may have been missed
_AGEING = 0.004  # how much less alike, in face units, a view counts for each e-fold of frames between
# Where it is unsure, the matte fills the gaps between fingers and rounds off their tips. So it counts for this share
# less where the square of this many pixels around a point is all covered.
_CONTRAST, _HAND_WIDTH = 0.6, 23
# The chance of a cover, and the visibility that it gives. A missed hand spoils a measure and a needless flag only
# loses one, so a point is flagged well before even odds. Visibilities from 0.8 up are plain chances.
_CHANCES, _VISIBILITIES = (0, 0.2, 0.3, 1), (1, 0.8, 0.5, 0)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log((chances + 0.004) / (1.004 - chances))


def _judge(face: Face, cover: Cover, sight: Sight) -> None:
    around = cover._replace(grid=cv2.blur(cover.grid, (_HAND_WIDTH, _HAND_WIDTH))).at(face.points)
    odds = (_log_odds(cover.at(face.points) * (1 - _CONTRAST * around)) + _log_odds(1 - face.visibility)) / 2
    face.visibility = np.interp(1 / (1 + np.exp(-odds)), _CHANCES, _VISIBILITIES).astype(np.float32)
    sight.dim(face.visibility, face.points, *sight.locate(face.points), face.size)
    face.state, face.cover = state_of(face.visibility), cover.coarsened()


def reconsider(faces: Sequence[Face], patches: Sequence[Patch], sight: Sight) -> None:
    """Give the covered ones of consecutive faces a new visibility and cover, if any of the others is clear."""
    seen = np.array([face.state != "coasting" for face in faces])
    covered = np.array([face.cover is not None for face in faces])
    doubtful = np.convolve(covered, np.ones(2 * _AROUND + 1))[_AROUND:-_AROUND] > 0
    clear = np.flatnonzero(seen & ~doubtful)
    if not len(clear):
        clear = np.flatnonzero([face.state == "tracked" for face in faces])
    if not (len(clear) and covered.any()):
        return
    places: list[Similarity] = [sight.locate(face.points)[0] for face in faces]
    turns, shifts = np.array(places).T[..., None]
    shapes, matte = (to_complex(np.array([face.points for face in faces])) - shifts) / turns, Matte()
    known = shapes[clear]
    for t in np.flatnonzero(seen & doubtful).tolist():
        like = clear[(np.abs(known - shapes[t]).mean(1) + _AGEING * np.log1p(np.abs(clear - t))).argmin()]
        _judge(faces[t], matte(Shot(patches[t], places[t]), Shot(patches[like], places[like])), sight)
