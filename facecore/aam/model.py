"""An appearance model: plain data that any number of threads may share."""

import os
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from facecore.aam.shape import ShapeModel
from facecore.geometry.mesh import PixelMesh
from facecore.io.archive import Source
from facecore_ext import aam

LIGHTS = 4
OFFSET_UNIT, GAIN_UNIT = 40.0, 0.3  # what a coefficient of 1 adds: grey levels, and a share of the contrast
_MARGIN = 0.4  # how far a fit may travel from its start, as a share of the mean shape's radius
_NEAR = 0.01  # the share of the pixels that speaks for each point


def mesh_kernel(shape: aam.Shape, pixels: PixelMesh) -> aam.Mesh:
    return aam.Mesh(shape, pixels.triangles, pixels.starts, pixels.blocks, pixels.barycentric, pixels.neighbours)


def reach_of(shape: ShapeModel) -> float:
    """How far from its centre a fit of this shape may need to look."""
    radii = np.hypot(*shape.mean.T)
    sway = np.sqrt(np.square(shape.modes * shape.deviations[:, None]).sum(0).reshape(-1, 2).sum(1))
    return float(min((radii + 2 * sway).max(), 2 * radii.max()) + _MARGIN * radii.max())


@dataclass(frozen=True, eq=False, repr=False)
class ResidualModel:
    """What each pixel's residual (image less model) does when nothing hides it, in P partitions from far to near."""

    lows: np.ndarray  # (P, N)
    highs: np.ndarray  # (P, N)
    variances: np.ndarray  # (P, N)
    distances: np.ndarray  # (P, 2): each partition's least and greatest distance from the solution, in model pixels

    def partition_at(self, distance: float) -> int:
        return min(int(np.count_nonzero(self.distances[:, 0] > distance)), len(self.distances) - 1)


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """The texture at one resolution: `mean + coefficients @ modes`, in grey levels, over `pixels`."""

    pixels: PixelMesh
    mean: np.ndarray  # (N,)
    modes: np.ndarray  # (m, N), each one standard deviation long
    residuals: ResidualModel | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A shape model in the finest level's pixels, and texture levels, coarsest first, that share their coefficients.

    The first `lights` texture modes are offset, gain, and ramps across and down.
    """

    shape: ShapeModel
    levels: tuple[Level, ...]
    lights: int = 0

    def __repr__(self) -> str:
        return (
            f"Model({len(self.shape.mean)} points, {len(self.shape.modes)} shape modes, "
            f"{len(self.levels[-1].modes)} texture modes, pixels {[len(level.mean) for level in self.levels]})"
        )

    def __getstate__(self) -> dict[str, object]:
        """Worker processes get the arrays, and make their own kernels."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def meshes(self) -> list[aam.Mesh]:
        shape = self.shape.kernel()
        return [mesh_kernel(shape, level.pixels) for level in self.levels]

    @cached_property
    def nearest(self) -> np.ndarray:
        """(V, K): the finest level's pixels around each point."""
        xs, ys = self.levels[-1].pixels.at_pixels(self.shape.mean).T.astype(np.float32, order="C")
        count = min(max(int(_NEAR * len(xs)), 4), len(xs))
        gaps = (np.square(xs - x) + np.square(ys - y) for x, y in self.shape.mean.tolist())
        return np.array([gap.argpartition(count - 1)[:count].copy() for gap in gaps])

    def picture(self, texture: np.ndarray | None = None) -> np.ndarray:
        """The mean shape filled with the texture of these coefficients, or with the mean. NaN lies outside it."""
        level = self.levels[-1]
        return level.pixels.picture(level.mean if texture is None else level.mean + texture @ level.modes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. The file holds a likeness of what it was trained on."""
        from facecore.aam.storage import save_model

        save_model(self, path)

    @classmethod
    def load(cls, source: Source) -> "Model":
        """Read a model from a path or from bytes."""
        from facecore.aam.storage import load_model

        return load_model(source)
