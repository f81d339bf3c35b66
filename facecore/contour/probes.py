"""Where on the contours the picture is searched."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facecore.contour.features import FEATURES, Feature, control_maps
from facecore.geometry.scheme import POINT_COUNT

SPACING = 0.025  # between the samples along a probe, in eye spans
_COUNTS = {"mouth": 32}  # the others have 16
_ALONG = 4  # of each feature's probes, those that look along the curve


class Probes(NamedTuple):
    curves: tuple[np.ndarray, ...]  # for each feature, the (2, N, controls) maps to places and to tangents
    along: np.ndarray  # (K,) float32: 1 where the probe looks along the tangent, 0 along the normal
    from_points: np.ndarray  # (2 * K, 68) float32: the map from a face's points to all places, then all tangents
    shares: np.ndarray  # (K, 68) float32: each probe's nearest points, with weights that sum to 1


def _probes_of(feature: Feature) -> tuple[np.ndarray, np.ndarray]:
    """Normals say nothing of a slide along a curve, so some probes look along it, at its ends or corners."""
    basis, count = feature.basis, _COUNTS.get(feature.name, 16)
    across = (np.arange(count - _ALONG) + 0.5) * basis.spans / (count - _ALONG)
    normal = np.stack(basis.matrices(across))
    ends = basis.matrices(basis.corners or (0, basis.spans))[0]
    chord = ends[1] - ends[0]
    if feature.name == "nose":
        places = basis.matrices([0.3 * basis.spans, 0.7 * basis.spans, 0.4 * basis.spans, 0.6 * basis.spans])[0]
        places = 0.7 * places + 0.3 * ends.mean(0)
    else:
        inset = 0.1 if basis.closed else 0.15
        places = np.stack([ends[0], ends[1], ends[0] + inset * chord, ends[1] - inset * chord])
    lengthwise = np.stack([places, np.tile(chord, (_ALONG, 1))])
    return np.concatenate([normal, lengthwise], 1), np.arange(count) >= count - _ALONG


@cache
def probes() -> Probes:
    curves, along = zip(*map(_probes_of, FEATURES), strict=True)
    from_points = np.concatenate([curve @ to for curve, to in zip(curves, control_maps(), strict=True)], 1)
    shares = from_points[0].clip(0) ** 2
    return Probes(
        curves,
        np.concatenate(along).astype(np.float32),
        np.concatenate(from_points).astype(np.float32),
        (shares / shares.sum(1, keepdims=True)).astype(np.float32),
    )


def seen_by_probes(visibility: ArrayLike | None) -> np.ndarray | None:
    """The (K,) visibility of the probes, from that of the 68 points."""
    if visibility is None:
        return None
    visibility = np.asarray(visibility, np.float32)
    if visibility.shape != (POINT_COUNT,):
        raise ValueError(f"visibility has the shape ({POINT_COUNT},), not {visibility.shape}")
    return probes().shares @ visibility
