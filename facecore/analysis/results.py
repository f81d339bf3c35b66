"""Results, as named views of the rows that the kernel writes."""

from typing import NamedTuple

import numpy as np

from facecore.analysis.channels import BLENDSHAPES, MEASURES
from facecore.geometry.scheme import POINT_COUNT

CHANNELS = 64


def _columns(start: int) -> tuple[slice, slice]:
    middle = start + len(BLENDSHAPES)
    return slice(start, middle), slice(middle, middle + len(MEASURES))


_ROTATION, _TRANSLATION, _ANGLES, _ERROR = slice(0, 9), slice(9, 12), slice(12, 15), 15
_BLENDSHAPES, _MEASURES = _columns(16)
_BLENDSHAPES_SEEN, _MEASURES_SEEN = _columns(16 + CHANNELS)
_POINTS = slice(16 + 2 * CHANNELS, None)


class Pose(NamedTuple):
    """A head point p is at `rotation @ p + translation`: x to the picture's right, y up, z toward the viewer."""

    rotation: np.ndarray  # (3, 3), head to camera
    yaw: float  # degrees, positive toward the subject's left
    pitch: float  # positive up
    roll: float  # positive anticlockwise in the picture
    translation: np.ndarray  # (3,) centimetres for a head of average size, to midway between the outer eye corners


class Measure(NamedTuple):
    value: float  # in eye spans: the distance between the person's outer eye corners is 1
    visibility: float  # of its least visible point; under 0.5 the value is inferred


Measures = dict[str, Measure]


class Fit:
    """The 3D head that fits one face in one frame. Each part is unpacked when it is asked for."""

    __slots__ = ("row",)

    def __init__(self, row: np.ndarray) -> None:
        self.row = row

    @property
    def pose(self) -> Pose:
        row = self.row
        yaw, pitch, roll = row[_ANGLES].tolist()
        return Pose(row[_ROTATION].reshape(3, 3), yaw, pitch, roll, row[_TRANSLATION])

    @property
    def measures(self) -> Measures:
        pairs = zip(self.row[_MEASURES].tolist(), self.row[_MEASURES_SEEN].tolist(), strict=True)
        return dict(zip(MEASURES, map(Measure._make, pairs), strict=True))

    @property
    def points(self) -> np.ndarray:
        """(68, 3) pose-free points in the head's frame, in centimetres. Posed and projected, they are the input."""
        return self.row[_POINTS].reshape(POINT_COUNT, 3)

    @property
    def error(self) -> float:
        """The root-mean-square distance from the 3D model to the points, in eye spans."""
        return float(self.row[_ERROR])


class Analysis(Fit):
    """A `Fit` with the face's blendshapes."""

    __slots__ = ()

    @property
    def blendshapes(self) -> dict[str, float]:
        """The supported ARKit channels: 0 on the person's neutral face, 1 at their fullest."""
        return dict(zip(BLENDSHAPES, self.row[_BLENDSHAPES].tolist(), strict=True))

    @property
    def blendshape_visibility(self) -> dict[str, float]:
        return dict(zip(BLENDSHAPES, self.row[_BLENDSHAPES_SEEN].tolist(), strict=True))


class TrackAnalysis(NamedTuple):
    """The parts of `Analysis` over T frames. Where the face is absent, values are NaN and visibility is 0."""

    rotation: np.ndarray  # (T, 3, 3)
    angles: np.ndarray  # (T, 3): yaw, pitch, roll
    translation: np.ndarray  # (T, 3)
    measures: np.ndarray  # (T, len(MEASURES)), inferred where their visibility is under 0.5
    measure_visibility: np.ndarray
    blendshapes: np.ndarray  # (T, len(BLENDSHAPES))
    blendshape_visibility: np.ndarray
    points: np.ndarray  # (T, 68, 3)
    error: np.ndarray  # (T,)

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "TrackAnalysis":
        return cls(
            rows[:, _ROTATION].reshape(-1, 3, 3),
            rows[:, _ANGLES],
            rows[:, _TRANSLATION],
            rows[:, _MEASURES],
            np.nan_to_num(rows[:, _MEASURES_SEEN]),
            rows[:, _BLENDSHAPES],
            np.nan_to_num(rows[:, _BLENDSHAPES_SEEN]),
            rows[:, _POINTS].reshape(-1, POINT_COUNT, 3),
            rows[:, _ERROR],
        )
