"""The Bayesian network: what all the features did one step ago, as evidence on where each goes next."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

import facecore_ext
from facecore.stats.mixture import Mixture

if TYPE_CHECKING:
    from facecore_ext.contour import Mixtures


def even_grid(depth: int, reach: float = 2.0, most: int = 2500) -> np.ndarray:
    """Up to `most` evenly spaced (N, depth) points within `reach` of zero on each axis, zero among them."""
    side = np.linspace(-reach, reach, max(int(most ** (1 / depth) - 1) // 2, 1) * 2 + 1)
    return np.stack(np.meshgrid(*[side] * depth), -1).reshape(-1, depth)


@dataclass(frozen=True, eq=False)
class Network:
    """A node is a feature's `depth` leading coordinates: `axes[j] @ (state - resting state)`.

    `mixtures[j, i]` is the joint density of [node i one step ago, node j now], for every ordered pair.
    """

    axes: tuple[np.ndarray, ...]  # for each feature, (depth, size) orthonormal rows
    mixtures: Mixture  # stacked as (nodes, nodes)

    @property
    def depth(self) -> int:
        return len(self.axes[0])

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray]:
        maps, factors = self.mixtures.whitening()
        parent, child = factors[..., : self.depth].sum(-1), factors[..., self.depth :].sum(-1)
        return _in_lanes(maps), _in_lanes(np.stack([np.log(self.mixtures.weights) + parent, child], -1))

    def kernel(self) -> "Mixtures":
        """A compiled scorer, with scratch memory of its own."""
        return facecore_ext.contour.Mixtures(len(self.axes), *self._packed)

    def log_density(self, previous: ArrayLike, candidates: ArrayLike) -> np.ndarray:
        """The log of the product over i of p(candidate for node j | node i), as (nodes, N).

        `previous` is (nodes, depth), and `candidates` is (nodes, N, depth).
        """
        previous, candidates = np.ascontiguousarray(previous, np.float32), np.ascontiguousarray(candidates, np.float32)
        if not (np.isfinite(previous).all() and np.isfinite(candidates).all()):
            raise ValueError("the network scores finite values only")
        scores = np.empty(candidates.shape[:2], np.float32)
        self.kernel().log_density(previous, candidates, scores)
        return scores

    def most_probable(self, previous: ArrayLike, candidates: ArrayLike) -> np.ndarray:
        """Each node's best candidate, as (nodes, depth)."""
        best = self.log_density(previous, candidates).argmax(1)
        return np.asarray(candidates)[np.arange(len(best)), best]


def _in_lanes(array: np.ndarray) -> np.ndarray:
    """(nodes, nodes, components, ...) as (..., components * pairs), with the pairs padded to 16."""
    pairs = array.reshape(-1, *array.shape[2:])
    pairs = np.concatenate([pairs, np.zeros((-len(pairs) % 16, *pairs.shape[1:]))])
    return np.ascontiguousarray(np.moveaxis(pairs, (0, 1), (-1, -2)).reshape(*array.shape[3:], -1), np.float32)
