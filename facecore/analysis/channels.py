"""What is read from a face: each measure's formula, and the points that each blendshape needs."""

from collections.abc import Mapping, Sequence

import numpy as np

from facecore.geometry.scheme import MIRROR, POINT_COUNT

_X, _Y = 0, 1

# A measure is the mean of some pose-free points less the mean of others, along one axis.
_WHOLE = {
    "mouth_opening": (_Y, [62], [66]),
    "mouth_width": (_X, [54], [48]),
    "upper_lip_thickness": (_Y, [50, 51, 52], [61, 62, 63]),
    "lower_lip_thickness": (_Y, [65, 66, 67], [56, 57, 58]),
}
_LEFT = {
    "inner_brow_height": (_Y, [22, 23], [42, 45]),
    "outer_brow_height": (_Y, [25, 26], [42, 45]),
    "eye_opening": (_Y, [43, 44], [46, 47]),
    "mouth_opening": (_Y, [63], [65]),
    "mouth_width": (_X, [54], [33]),
    "lip_thickness": (_Y, [52, 65], [63, 56]),
    "mouth_corner_lift": (_Y, [54], [62, 66]),
}


def _mirrored(axis: int, plus: list[int], minus: list[int]) -> tuple[int, list[int], list[int]]:
    plus, minus = MIRROR[plus].tolist(), MIRROR[minus].tolist()
    return (axis, minus, plus) if axis == _X else (axis, plus, minus)


_FORMULAS = {
    f"{side}_{name}": formula if side == "left" else _mirrored(*formula)
    for name, formula in _LEFT.items()
    for side in ("left", "right")
} | _WHOLE

MEASURES = tuple(_FORMULAS)


def measure_weights() -> np.ndarray:
    """(68, 2, measures): each measure as a weighted sum of the points' x and y."""
    weights = np.zeros((POINT_COUNT, 2, len(MEASURES)), np.float32)
    for column, (axis, plus, minus) in enumerate(_FORMULAS.values()):
        weights[plus, axis, column], weights[minus, axis, column] = 1 / len(plus), -1 / len(minus)
    return weights


def _sided(*names: str) -> list[str]:
    return [name + side for name in names for side in ("Left", "Right")]


ANCHOR = [*range(27, 37), 39, 42, 45]  # points that expressions hardly move

_LIPS = [*range(48, 68)]
_LIP_SHAPES = [
    *("jawOpen", "mouthFunnel", "mouthPucker", "mouthLeft", "mouthRight"),
    *("mouthRollLower", "mouthRollUpper", "mouthShrugLower"),
    *_sided("mouthSmile", "mouthFrown", "mouthLowerDown", "mouthUpperUp", "mouthPress", "mouthStretch"),
]
_BROW_SHAPES = {
    **dict.fromkeys(["browDownLeft", "browOuterUpLeft"], (*range(22, 27), 42, 45)),
    **dict.fromkeys(["browDownRight", "browOuterUpRight"], (*range(17, 22), 36, 39)),
    "browInnerUp": (20, 21, 22, 23, 39, 42),
}

# Groups of blendshapes: the points that the group is read from, and those that each channel cannot do without.
BLENDSHAPE_GROUPS: tuple[tuple[Sequence[int], Mapping[str, Sequence[int]]], ...] = (
    (range(17, 48), _BROW_SHAPES),
    (
        [27, 30, 33, 36, 39, *range(42, 48)],
        dict.fromkeys(["eyeBlinkLeft", "eyeSquintLeft", "eyeWideLeft"], range(42, 48)),
    ),
    (
        [27, 30, 33, 42, 45, *range(36, 42)],
        dict.fromkeys(["eyeBlinkRight", "eyeSquintRight", "eyeWideRight"], range(36, 42)),
    ),
    ([*range(2, 15, 2), *ANCHOR, *_LIPS], dict.fromkeys(_LIP_SHAPES, _LIPS)),
)

BLENDSHAPES = tuple(name for _, names in BLENDSHAPE_GROUPS for name in names)

# Those that are also read from the picture. It ties the two eyes together, so they are read from their points alone.
CUED = [column for column, name in enumerate(BLENDSHAPES) if not name.startswith("eye")]

UNSUPPORTED_BLENDSHAPES = (
    *_sided("eyeLookDown", "eyeLookIn", "eyeLookOut", "eyeLookUp", "cheekSquint", "noseSneer", "mouthDimple"),
    *("cheekPuff", "jawForward", "jawLeft", "jawRight", "mouthClose", "mouthShrugUpper", "tongueOut"),
)


def support() -> np.ndarray:
    """(68, blendshapes + measures) bools: the points that must be visible for each channel to be."""
    columns = [np.isin(range(POINT_COUNT), points) for _, group in BLENDSHAPE_GROUPS for points in group.values()]
    return np.column_stack([*columns, measure_weights().any(1)])
