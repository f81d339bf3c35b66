"""What the tracker knows of faces in general, before it has seen this one."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from facecore.aam.shape import ShapeModel
from facecore.geometry.mesh import PixelMesh, rasterise
from facecore.geometry.scheme import POINT_COUNT
from facecore.geometry.similarity import to_complex, to_points
from facecore.io.archive import MODELS, Archive
from facecore_ext import aam

KIND, VERSION = "face template", 1
FOREHEAD = np.array([17, 19, 21, 22, 24, 26])  # the brow point under each forehead vertex
VERTICES = POINT_COUNT + len(FOREHEAD)

# Reference pixels to a face unit, at some places across and down: dense over the brows, eyes and lips.
_ACROSS = ((-0.9, -0.55, 0.55, 0.9), (16, 31, 31, 16))
_DOWN = ((-0.9, -0.7, -0.3, -0.15, 0.1, 0.25, 0.6, 0.75), (26, 42, 42, 24, 24, 38, 38, 20))
_LEVELS = (0.42, 0.78)  # the coarse level's share of that density, and the fine level's


def _lattice(places: tuple[float, ...], densities: tuple[int, ...], share: float) -> np.ndarray:
    axis = np.linspace(-1.5, 1.5, 301)
    passed = np.cumsum(np.interp(axis, places, densities)) * share * (axis[1] - axis[0])
    return np.interp(np.arange(1, passed[-1]), passed, axis)


def with_forehead(points: np.ndarray) -> np.ndarray:
    """(..., 68, 2) points with the forehead's vertices added, so that both edges of a brow lie inside the mesh."""
    z = to_complex(points)
    up = -0.17j * (z[..., 45:46] - z[..., 36:37])
    return to_points(np.concatenate([z, z[..., FOREHEAD] + up], -1))


@dataclass(frozen=True)
class Template:
    """A shape model of all faces, in face units, with its mesh. Threads may share it."""

    shape: ShapeModel
    triangles: np.ndarray  # (T, 3), sorted by block
    blocks: np.ndarray  # (B + 1,) each block's first triangle
    steadiness: np.ndarray  # the precision of each shape parameter's change over one second
    yaw: np.ndarray  # (68, 2) weights on an upright face's points: the sine of its turn toward the picture's right

    @cached_property
    def pixels(self) -> list[PixelMesh]:
        lattices = [(_lattice(*_ACROSS, share), _lattice(*_DOWN, share)) for share in _LEVELS]
        return [rasterise(self.shape.mean, self.triangles, xs, ys, self.blocks) for xs, ys in lattices]

    @cached_property
    def meshes(self) -> list[aam.Mesh]:
        shape = self.shape.kernel()
        return [aam.Mesh(shape, p.triangles, p.starts, p.blocks, p.barycentric, p.neighbours) for p in self.pixels]


@cache
def default_template() -> Template:
    archive = Archive(MODELS / "template.npz", KIND, VERSION)
    modes = archive.array("modes", np.float64, (None, 2 * VERTICES))
    mean, deviations = (
        archive.array("mean", np.float64, (VERTICES, 2)),
        archive.array("deviations", np.float64, (len(modes),)),
    )
    triangles = archive.indices("triangles", (None, 3), VERTICES)
    blocks = archive.indices("blocks", (None,), len(triangles) + 1)
    steadiness = archive.array("steadiness", np.float32, (len(modes) + 4,))
    yaw = archive.array("yaw", np.float64, (POINT_COUNT, 2))
    return Template(ShapeModel(mean, modes, deviations), triangles, blocks, steadiness, yaw)
