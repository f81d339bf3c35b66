"""OpenSeeFace's UDP packet, with its points, its axes and its camera."""

import itertools
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from facecore.analysis import BLENDSHAPES, Analysis
from facecore.export.stream import Sender, Streamed, analysed, quaternion

PACKET = np.dtype(
    [
        ("time", "<f8"),
        ("id", "<i4"),
        ("size", "<f4", 2),
        ("eyes", "<f4", 2),
        ("fitted", "u1"),
        ("error", "<f4"),
        ("quaternion", "<f4", 4),
        ("euler", "<f4", 3),
        ("translation", "<f4", 3),
        ("confidence", "<f4", 68),
        ("points", "<f4", (68, 2)),
        ("points_3d", "<f4", (70, 3)),
        ("features", "<f4", 14),
    ]
)
_MOST_FACES = 5  # in a datagram; macOS sends up to 9,216 bytes

# Its 66 points among ours. Then come two pupils and two eyeball centres, for which the middle of each eye stands in.
_ORDER = [*range(48), *range(49, 54), *range(55, 60), 48, 61, 62, 63, 54, 65, 66, 67]
_EYES = [np.isin(range(68), range(first, first + 6)) / 6 for first in (36, 42)]
_POINTS = np.vstack([np.eye(68)[_ORDER], _EYES, _EYES]).astype(np.float32)
_NOSE_TIP, _EYE_SPAN, _EYEBALL_DEPTH = 30, 0.655, 0.08  # lengths in its model's units

# It fits a mirrored head to (row, column) points, and so finds one behind the camera and reversed in depth.
_FROM_MODEL = np.diag([-1.0, 1, 1])
_TO_CAMERA = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, -1]])


def _feature_weights() -> np.ndarray:
    """(14, blendshapes). The steepness and the quirk of the brows have no blendshape, and stay at 0."""
    eyes, brows, corners = list[dict[str, float]](), list[dict[str, float]](), list[dict[str, float]]()
    for side in ("Left", "Right"):
        eyes.append({f"eyeWide{side}": 1, f"eyeBlink{side}": -1})
        brows += [{}, {"browInnerUp": 0.5, f"browOuterUp{side}": 0.5, f"browDown{side}": -1}, {}]
        corners.append({f"mouthSmile{side}": 1, f"mouthFrown{side}": -1})
        corners.append({f"mouthSmile{side}": 1, f"mouthStretch{side}": 1, "mouthPucker": -1})
    features: list[dict[str, float]] = [*eyes, *brows, *corners, {"jawOpen": 1}]
    weights = np.array([[feature.get(name, 0) for name in BLENDSHAPES] for feature in features])
    return np.vstack([weights, weights[[9, 11]].mean(0)])


_FEATURES = _feature_weights()


def _facing(ray: np.ndarray) -> np.ndarray:
    """The least rotation that turns the axis (0, 0, -1) onto `ray`."""
    x, y, z = (ray / -np.sqrt(ray @ ray)).tolist()
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])


def packet(face: Streamed, analysis: Analysis, id: int) -> bytes:
    """The 1,785 bytes of one face."""
    pose, head, shapes, (width, height) = analysis.pose, analysis.points, analysis.blendshapes, face.size
    span = head[45] - head[36]
    model = _POINTS @ (head - head[_NOSE_TIP]) * (-_EYE_SPAN / np.sqrt(span @ span))
    model[68:, 2] += _EYEBALL_DEPTH
    # Its camera has the frame's width as focal length, and the centre's column and row the wrong way round.
    column, row = face.points[_NOSE_TIP].tolist()
    ray = np.array([(width / 2 - row) / width, (height / 2 - column) / width, -1])
    seen = _facing(pose.translation).T @ pose.rotation
    rotation = _facing(ray) @ _TO_CAMERA @ seen @ _FROM_MODEL
    # The depth at which that camera shows the eyes and the nose at the size that they have.
    upper = model[27:48] * (1, -1, -1) @ rotation.T
    across = upper[:, :2] - upper[:, 2:] * -ray[:2]
    pixels = face.points[27:48] - face.points[27:48].mean(0)
    across -= across.mean(0)
    depth = width * np.sqrt(np.vdot(across, across) / max(np.vdot(pixels, pixels), 1e-6)) + upper[:, 2].mean()
    x, y, z, w = quaternion(rotation.T)
    fields = (
        time.time(),
        id,
        (width, height),
        (1 - shapes["eyeBlinkRight"], 1 - shapes["eyeBlinkLeft"]),
        face.state != "coasting",
        100 * analysis.error,
        (x, y, z, w) if x + y > 0 else (-x, -y, -z, -w),
        cv2.RQDecomp3x3(rotation)[0],
        depth * ray,
        np.append(face.visibility[_ORDER], (0, 0)),
        _POINTS[:68] @ face.points,
        model,
        (_FEATURES @ list(shapes.values())).clip(-1, 1),
    )
    return np.array(fields, PACKET).tobytes()


class OpenSeeFaceSender(Sender):
    """Streams every face. Receivers follow one id, so a new face takes the lowest id that is free."""

    def __init__(self, host: str, port: int) -> None:
        super().__init__(host, port)
        self._ids: dict[int, int] = {}

    def datagrams(self, faces: Sequence[Streamed]) -> Iterator[bytes]:
        ids = self._ids = {face.id: self._ids[face.id] for face in faces if face.id in self._ids}
        for face in faces:
            ids.setdefault(face.id, next(id for id in itertools.count() if id not in ids.values()))
        packets = [packet(face, analysis, ids[face.id]) for face, analysis in analysed(faces)]
        for start in range(0, len(packets), _MOST_FACES):
            yield b"".join(packets[start : start + _MOST_FACES])
