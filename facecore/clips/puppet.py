"""Draw an average face, of no real person, in any pose and expression, with its true points."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from facecore.analysis import Camera, rotation_from_angles
from facecore.analysis.head import EXPRESSION_MODES, Head
from facecore.geometry.scheme import MIRROR, POINT_COUNT, eye_span
from facecore.io.archive import MODELS, Archive

FILE, KIND, VERSION = "average_face.npz", "average face", 1
LOOKS = ("calm", "shut", "open")

_FINEST = 80.0  # larger eye spans are drawn at this many pixels and enlarged: the texture holds no more
_UPPER_LIDS, _LOWER_LIDS = np.array([[43, 44], [37, 38]]), np.array([[47, 46], [41, 40]])  # left, right
_OUTER_LIPS, _INNER_LIPS = [49, 50, 51, 52, 53, 55, 56, 57, 58, 59], [61, 61, 62, 63, 63, 65, 65, 66, 67, 67]
_HEAD = 84  # vertices before the rim
_SKULL, _NECK = np.array([0, 1.6, -6.0]), np.array([0, -6.0, -6.5])  # centimetres


class AverageFace(NamedTuple):
    vertices: np.ndarray  # (V, 3): the 68 points, 7 on the forehead, 9 over the crown, then a rim
    texels: np.ndarray  # (V, 2): each vertex's place in the textures
    triangles: np.ndarray
    moves: np.ndarray  # (3, V, 3): the mouth opening, the left brow rising, the right brow rising
    textures: np.ndarray  # (3, height, width, 3): calm, eyes shut, mouth open


@cache
def average_face() -> AverageFace:
    archive = Archive(MODELS / FILE, KIND, VERSION)
    vertices = archive.array("vertices", np.float64, (None, 3))
    return AverageFace(
        vertices,
        archive.array("texels", np.float64, (len(vertices), 2)),
        archive.indices("triangles", (None, 3), len(vertices)),
        archive.array("moves", np.float64, (3, len(vertices), 3)),
        np.array([cv2.imdecode(archive.array(look, np.uint8, (None,)), cv2.IMREAD_COLOR) for look in LOOKS]),
    )


class Drawing(NamedTuple):
    frame: np.ndarray  # (height, width, 3) uint8, BGR
    points: np.ndarray  # (68, 2) float32
    hand: np.ndarray  # (height, width) bools

    @property
    def covered(self) -> np.ndarray:
        """(68,) bools: the points under the hand."""
        pixels = self.points.round().astype(int)
        inside = np.clip(pixels, 0, np.array(self.hand.shape[::-1]) - 1)
        return self.hand[inside[:, 1], inside[:, 0]] & (inside == pixels).all(1)


def _fixed(points: np.ndarray) -> np.ndarray:
    """Coordinates for OpenCV's drawing with `shift=4`."""
    return np.round(16 * points).astype(np.int32)


def mesh_map(source: np.ndarray, target: np.ndarray, triangles: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """For each pixel of `size`, where it lies among the `source` vertices. Later triangles cover earlier ones."""
    owner = np.full(size[::-1], len(triangles), np.uint16)
    corners = np.dstack([target[triangles], np.ones(triangles.shape)])
    solid = np.abs(np.linalg.det(corners)) > 0.5
    for index, triangle in zip(np.flatnonzero(solid).tolist(), _fixed(corners[solid, :, :2]), strict=True):
        cv2.fillConvexPoly(owner, triangle, (index,), cv2.LINE_8, 4)
    affine = np.zeros((len(triangles) + 1, 3, 2), np.float32)
    affine[:-1][solid] = np.linalg.solve(corners[solid], source[triangles[solid]])
    along_x, along_y, origin = np.ascontiguousarray(affine.transpose(1, 0, 2)).view(np.complex64)[..., 0].take(owner, 1)
    x, y = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    return (along_x * x + along_y * y + origin)[..., None].view(np.float32)


def _areas(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    return np.linalg.det(vertices[triangles[:, 1:]] - vertices[triangles[:, :1]])


def _follow_silhouette(shape: np.ndarray, eye: np.ndarray) -> None:
    """Slide the far jaw line forward around the cheek, to where a camera at `eye` sees the face's edge."""
    half = shape[:17, 0] - shape[8, 0]
    bulge = 0.7 * np.maximum(shape[8, 2] - shape[:17, 2], 0)
    away = np.maximum(np.sign(half) * (shape[:17, 0] - eye[0]), 0)
    angle = np.arctan2(bulge * away, np.abs(half) * np.maximum(eye[2] - shape[:17, 2], 1))
    shape[:17, 0] -= half * (1 - np.cos(angle))
    shape[:17, 2] += bulge * np.sin(angle)


def _lay(frame: np.ndarray, layer: np.ndarray, to_frame: np.ndarray) -> tuple[tuple[slice, slice], np.ndarray]:
    """Lay a premultiplied BGRA picture over the frame. Gives the region touched and the opacity there."""
    height, width = layer.shape[:2]
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ to_frame.T
    low, high = np.clip([corners.min(0), corners.max(0) + 1], 0, frame.shape[1::-1]).astype(int)
    region = slice(low[1], high[1]), slice(low[0], high[0])
    if not (high > low).all():
        return region, np.zeros(frame[region].shape[:2], np.uint8)
    placed = cv2.warpAffine(layer, to_frame - np.c_[np.zeros((2, 2)), low], (high - low).tolist())
    alpha = cv2.extractChannel(placed, 3)
    behind = cv2.multiply(frame[region], cv2.cvtColor(255 - alpha, cv2.COLOR_GRAY2BGR), scale=1 / 255)
    frame[region] = cv2.add(behind, cv2.cvtColor(placed, cv2.COLOR_BGRA2BGR))
    return region, alpha


def _layer(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return np.clip(np.dstack([colour * alpha[..., None], 255 * alpha]), 0, 255).astype(np.uint8)


def _mottle(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    noise = cv2.GaussianBlur(rng.standard_normal(shape[:2], np.float32), (0, 0), grain)
    return noise / noise.std()


def _limbs(size: tuple[int, int], strokes: list[tuple[int, int, int, int, int]]) -> tuple[np.ndarray, np.ndarray]:
    """The shading and opacity of rounded strokes (x, y, x, y, width), lit from the upper left."""
    mask = np.zeros(size[::-1], np.uint8)
    for x0, y0, x1, y1, width in strokes:
        cv2.line(mask, (x0, y0), (x1, y1), (255,), width)
    height = cv2.GaussianBlur(np.sqrt(cv2.distanceTransform(mask, cv2.DIST_L2, 5)), (0, 0), 1.5)
    down, right = np.gradient(height)
    shade = 0.62 + 0.42 * np.tanh(height / 2) + 0.3 * right + 0.15 * down
    return shade, cv2.GaussianBlur(mask, (0, 0), 0.8) / np.float32(255)


def _hand(skin: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The back of a hand and its arm, at 60 pixels to the eye span, with the knuckles at (60, 70)."""
    fingers = [(40, 75, 34, 22, 13), (54, 72, 51, 11, 14), (68, 73, 68, 16, 13), (81, 80, 85, 35, 11)]
    palm = [(50, 82, 53, 115, 36), (70, 84, 67, 115, 34), (42, 118, 22, 96, 19), (22, 96, 12, 72, 14)]
    shade, alpha = _limbs((110, 420), [*fingers, *palm, (60, 120, 62, 200, 40), (62, 200, 64, 385, 50)])
    marks = np.zeros_like(shade)
    for x0, y0, x1, y1, _ in fingers:
        cv2.ellipse(marks, (x1, y1 + 1), (4, 5), 0, 0, 360, (0.14,), -1)
        cv2.line(marks, (x0, y0), ((x0 + 120) // 3, 120), (0.07,), 2)
        for share in (0.42, 0.48, 0.74):
            x, y = round(x0 + share * (x1 - x0)), round(y0 + share * (y1 - y0))
            cv2.line(marks, (x - 4, y), (x + 4, y), (-0.16,))
    shade += (
        cv2.GaussianBlur(marks, (0, 0), 0.8) + 0.02 * _mottle(rng, shade.shape, 1) + 0.02 * _mottle(rng, shade.shape, 5)
    )
    layer = _layer(shade[..., None] * skin, alpha)
    layer[..., 3] = 255 * (1 - (1 - alpha) * (1 - 0.25 * cv2.GaussianBlur(alpha, (0, 0), 4)))  # its shadow
    return layer


def _body(skin: np.ndarray, cloth: np.ndarray) -> np.ndarray:
    """A neck and shoulders, at 30 pixels to the eye span, with the top of the neck at (80, 15)."""
    shade, alpha = _limbs(
        (160, 200), [(80, 19, 80, 60, 35), (80, 72, 40, 82, 52), (80, 72, 120, 82, 52), (80, 115, 80, 135, 124)]
    )
    y, x = np.ogrid[:200, :160]
    bare = np.clip(28 - np.hypot(1.05 * (x - 80), 0.9 * np.maximum(y - 36, 0)), 0, 1)[..., None]
    colour = bare * skin * np.clip(0.3 + y[..., None] / 90, 0.6, 0.92) + (1 - bare) * cloth
    return _layer(shade[..., None] * colour, alpha)


def backdrop(size: tuple[int, int]) -> np.ndarray:
    """A softly lit wall, as a BGR frame of (width, height) `size`."""
    corners = np.array([[(176, 170, 160), (150, 146, 138)], [(150, 142, 132), (122, 118, 112)]], np.uint8)
    return cv2.resize(corners, size)


class Puppet:
    """Seed 0 is the average face. Any other changes its shape, tint and markings."""

    def __init__(self, seed: int = 0) -> None:
        face, rng = average_face(), np.random.default_rng(seed)
        self._face, self._vertices, textures = face, face.vertices.copy(), face.textures.astype(np.float32)
        if seed:
            modes = Head.load().modes[EXPRESSION_MODES:][:12]
            change = np.tensordot(rng.standard_normal(len(modes)), modes, 1)
            self._vertices[:POINT_COUNT] += 0.5 * (change + change[MIRROR] * (-1, 1, 1))
            markings = 1 + 0.06 * _mottle(rng, textures.shape[1:], 9) + 0.025 * _mottle(rng, textures.shape[1:], 1.5)
            tint = rng.uniform(0.65, 1.12) * (1 + rng.uniform(-0.04, 0.12) * np.array([1, 0.3, 0]))
            textures = 150 * (textures / 150) ** rng.uniform(0.9, 1.2) * markings[..., None] * tint
        self._calm, shut, opened = np.clip(textures, 0, 255).astype(np.float32)
        parts = (shut, slice(42, 48)), (shut, slice(36, 42)), (opened, slice(48, 60))
        self._changes = [(look - self._calm) * self._around(points) for look, points in parts]
        x, y = face.texels[[31, 41]].mean(0).astype(int)
        skin = self._calm[y - 4 : y + 5, x - 4 : x + 5].mean((0, 1))
        self._hand, self._body = _hand(1.03 * skin, rng), _body(skin, rng.uniform(40, 110, 3))
        self._hair = self._calm[int(face.texels[79, 1]) + 6, int(face.texels[79, 0])].tolist()

    def _around(self, points: slice) -> np.ndarray:
        mask, hull = (
            np.zeros(self._calm.shape[:2], np.float32),
            cv2.convexHull(self._face.texels[points].astype(np.int32)),
        )
        cv2.polylines(cv2.fillConvexPoly(mask, hull, (1,)), [hull], True, (1,), 13)
        return cv2.GaussianBlur(mask, (0, 0), 2.5)[..., None]

    def _shape(self, mouth: float, press: float, eyes: tuple[float, float], brows: tuple[float, float]) -> np.ndarray:
        shape = self._vertices + np.tensordot([mouth, *brows], self._face.moves, 1)
        shape[_OUTER_LIPS, 1] += 0.55 * press * (shape[_INNER_LIPS, 1] - shape[_OUTER_LIPS, 1])
        closing = np.array(eyes)[:, None] * (shape[_UPPER_LIDS, 1] - shape[_LOWER_LIDS, 1])
        shape[_UPPER_LIDS, 1] -= 0.75 * closing
        shape[_LOWER_LIDS, 1] += 0.1 * closing
        return shape

    def _draw_head(
        self, frame: np.ndarray, texture: np.ndarray, pixels: np.ndarray, depth: np.ndarray, span: float
    ) -> None:
        """`pixels` are the vertices' and then the skull's centre."""
        zoom, low = min(1, _FINEST / span), np.floor(np.minimum(pixels.min(0), pixels[-1] - span)) - 2
        local = (pixels - low) * zoom
        width, height = (np.maximum(local.max(0), local[-1] + span * zoom) + 3).astype(int).tolist()
        triangles = self._face.triangles
        order = depth[triangles].sum(1) - 100 * (triangles.max(1) >= _HEAD) - 200 * (_areas(local, triangles) < 0)
        triangles = triangles[np.argsort(order)]  # those turned away, the rim, then from far to near
        texels = mesh_map(self._face.texels, local, triangles, (width, height))
        if span < 0.6 * _FINEST:
            texture = cv2.GaussianBlur(texture, (0, 0), min(0.35 * _FINEST / span, 5))
        face = cv2.cvtColor(cv2.remap(texture, texels, None, cv2.INTER_LINEAR), cv2.COLOR_BGR2BGRA)  # type: ignore[call-overload]
        layer, outline = np.zeros_like(face), np.zeros((height, width), np.uint8)
        cv2.circle(
            layer, _fixed(local[-1]).tolist(), int(16 * 0.9 * span * zoom), (*self._hair, 255), -1, cv2.LINE_AA, 4
        )
        cv2.fillConvexPoly(outline, cv2.convexHull(_fixed(local[:_HEAD])), (255,), cv2.LINE_AA, 4)
        weight = cv2.GaussianBlur(outline, (0, 0), max(0.012 * span * zoom, 0.5)) / np.float32(255)
        _lay(frame, cv2.blendLinear(face, layer, weight, 1 - weight), np.c_[np.eye(2) / zoom, low])

    def render(
        self,
        size: tuple[int, int] = (320, 240),
        centre: tuple[float, float] | None = None,
        span: float = 64.0,
        yaw: float = 0.0,
        pitch: float = 0.0,
        roll: float = 0.0,
        *,
        mouth: float = 0.0,
        press: float = 0.0,
        eyes: tuple[float, float] = (0.0, 0.0),
        brows: tuple[float, float] = (0.0, 0.0),
        hand: tuple[float, float] | None = None,
        onto: np.ndarray | None = None,
    ) -> Drawing:
        """Draw a frame of (width, height) `size`, or onto a copy of the BGR frame `onto`, with the default camera.

        `centre` is the pixel of the points' mean, and `span` the outer eye corners' distance on a frontal face.
        Angles are degrees, as in `Pose`. The mouth's opening, the lips' press, and the (left, right) eyes' closure and
        brows' raise run from 0 to 1. `hand` is the pixel of the knuckles: the fingers reach one span above it.
        """
        frame = backdrop(size) if onto is None else onto.copy()
        camera = Camera.from_size((frame.shape[1], frame.shape[0]))
        if not 4 <= span <= camera.fx:
            raise ValueError(f"span must be from 4 pixels to the frame's longer side, not {span}")
        x, y = (camera.cx, camera.cy) if centre is None else centre
        scale = span / eye_span(self._vertices)
        shape = np.vstack([self._shape(mouth, press, eyes, brows), _SKULL, _NECK]) - self._vertices[:POINT_COUNT].mean(
            0
        )
        rotation, place = (
            rotation_from_angles(yaw, pitch, roll),
            np.array([x - camera.cx, camera.cy - y, -camera.fx]) / scale,
        )
        _follow_silhouette(shape, -place @ rotation)
        posed = shape @ rotation.T + place
        pixels = camera.project(posed)
        _lay(frame, self._body, _placing((80, 15), pixels[-1], span / 32, 0.5 * roll))
        texture = self._calm.copy()
        for change, share in zip(self._changes, (eyes[0] ** 2, eyes[1] ** 2, min(4 * mouth, 1)), strict=True):
            if share:
                texture += np.float32(share) * change
        self._draw_head(frame, cv2.convertScaleAbs(texture), pixels[:-1], posed[:, 2], span)
        mask = np.zeros(frame.shape[:2], bool)
        if hand is not None:
            region, alpha = _lay(frame, self._hand, _placing((60, 70), np.array(hand), span / 60, 20))
            mask[region] = alpha > 150
        return Drawing(frame, pixels[:POINT_COUNT].astype(np.float32), mask)


def _placing(anchor: tuple[int, int], target: np.ndarray, scale: float, degrees: float) -> np.ndarray:
    placing = cv2.getRotationMatrix2D(anchor, degrees, float(scale))
    placing[:, 2] += target - anchor
    return placing
