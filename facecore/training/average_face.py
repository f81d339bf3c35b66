"""Average the training photos into the demo's face, which is no real person. Run the head's recipe first."""

import zipfile
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import Delaunay

from facecore.analysis.head import FILE as HEAD_FILE
from facecore.analysis.head import Head
from facecore.clips.puppet import FILE, KIND, LOOKS, VERSION, mesh_map
from facecore.geometry.scheme import POINT_COUNT, eye_span
from facecore.geometry.similarity import fit_similarity
from facecore.io.archive import save_archive

_SIZE, _ORIGIN, _SCALE = (192, 240), (95.5, 112), 9.0  # the texture, its pixel between the eyes, pixels a centimetre
_FACES = 250  # in each average
_JAW_RIM = slice(-18, -9)  # the rim's vertices that lie outside every second jaw point


def _vertices(mean: np.ndarray) -> np.ndarray:
    """The 68 points, an arc on the forehead, an arc over the crown, and a rim around the whole head."""
    brow, crown = np.linspace(0.4, np.pi - 0.4, 7), np.linspace(0.25, np.pi - 0.25, 9)
    forehead = np.c_[6.2 * np.cos(brow), 2.4 + 3.9 * np.sin(brow), -3.6 + 4.6 * np.sin(brow)]
    top = np.c_[8.3 * np.cos(crown), 0.6 + 9.4 * np.sin(crown), np.full(9, -5.0)]
    outline = np.vstack([mean[:17:2], top])
    return np.vstack([mean, forehead, top, outline * (1.15, 1.1, 1) - (0, 0, 1.5)])


def _moves(data: Path, count: int) -> np.ndarray:
    ict = np.load(data / "face3d.npz")
    named = dict(zip(ict["expression_names"], ict["expression"][:, :POINT_COUNT], strict=True))
    brows = [0.8 * (named[f"browInnerUp_{side}"] + named[f"browOuterUp_{side}"]) for side in "LR"]
    moves = np.pad([0.5 * named["jawOpen"], *brows], ((0, 0), (0, count - POINT_COUNT), (0, 0)))
    moves[1:, 36:48] = 0
    moves[:, _JAW_RIM] = moves[:, :17:2]
    return moves


def _average(archive: Path, scores: np.ndarray, texels: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The mean of the best-scored faces and their mirror images, each warped onto the texels, and sharpened."""
    labels, total = dict(np.load(archive.with_suffix(".npz"))), np.zeros((*_SIZE[::-1], 3))
    with zipfile.ZipFile(archive) as pictures:
        for index in np.argsort(-np.nan_to_num(scores, nan=-np.inf), kind="stable")[:_FACES]:
            picture = cv2.imdecode(np.frombuffer(pictures.read(labels["names"][index]), np.uint8), cv2.IMREAD_COLOR)
            if picture is None:
                raise ValueError(f"{labels['names'][index]} in {archive} is not a picture")
            points = labels["points"][index]
            outer = fit_similarity(texels[:48], points[:48]).apply(texels[POINT_COUNT:])
            outer[_JAW_RIM] = points[:17:2] + 0.12 * (points[:17:2] - points[27])
            where = mesh_map(np.vstack([points, outer]), texels, triangles, _SIZE)
            total += cv2.remap(picture, where[..., 0], where[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    mean = 0.75 * total + 0.25 * total[:, ::-1]
    x, y = texels[28].astype(int)
    mean *= (122, 145, 188) / mean[y : y + 20, x - 35 : x + 36].mean((0, 1))  # one skin colour for every average
    return mean + 1.1 * (mean - cv2.GaussianBlur(mean, (0, 0), 2.0)) + 0.25 * (mean - cv2.GaussianBlur(mean, (0, 0), 8))


def _with_hair(texture: np.ndarray) -> np.ndarray:
    """Hairlines differ too much to average, so one is painted."""
    x, y = (np.arange(_SIZE[0]) - _ORIGIN[0]) / _SCALE, (_ORIGIN[1] - np.arange(_SIZE[1])[:, None]) / _SCALE
    outside = (np.abs(x / 7.1) ** 3 + np.abs(y / 7.0) ** 3) ** (1 / 3) - 1
    hair = (np.clip(12 * outside + 0.5, 0, 1) * np.clip(y / 2 + 0.3, 0, 1))[..., None]
    return texture + hair * ((34, 38, 48) - texture)


def _scores(data: Path, archive: Path) -> dict[str, np.ndarray]:
    """How well each face of the archive suits each look."""
    labels = np.load(archive.with_suffix(".npz"))
    points, span = labels["points"], eye_span(labels["points"])
    named = dict(zip((data / "blendshape_names.txt").read_text().split(), labels["blendshapes"].T, strict=True))
    eyes, mouth = ((points[:, a, 1] - points[:, b, 1]).mean(1) / span for a, b in (([41, 46], [37, 44]), ([66], [62])))
    plain = 6 * labels["rotation"][:, 2, 2] - named["mouthSmileLeft"] - 20 * labels["disagreement"]
    return {
        "calm": plain - 12 * np.abs(eyes - 0.115) - 8 * mouth - named["eyeLookInLeft"] - named["eyeLookOutLeft"],
        "shut": plain - 40 * eyes,
        "open": plain + 10 * np.minimum(mouth, 0.22),
    }


def train(data: Path, out: Path) -> None:
    """Write the average face into the folder `out`, which holds the head model, from the folder `data`."""
    vertices = _vertices(Head.load(out / HEAD_FILE).mean)
    moves = _moves(data, len(vertices))
    texels = (vertices + 0.6 * moves[0])[:, :2] * (_SCALE, -_SCALE) + _ORIGIN  # lips apart, so the mouth has an inside
    triangles = Delaunay(texels).simplices
    arrays = {"vertices": vertices, "texels": texels, "triangles": triangles, "moves": moves}
    for look in LOOKS:
        archive = data / "faces" / ("wide.zip" if look == "calm" else "tight.zip")
        texture = _with_hair(_average(archive, _scores(data, archive)[look], texels, triangles))
        texture = np.clip(texture, 0, 255).astype(np.uint8)
        arrays[look] = cv2.imencode(".jpg", texture, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].ravel()
    save_archive(out / FILE, KIND, VERSION, arrays)
