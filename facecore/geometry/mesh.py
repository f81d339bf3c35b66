"""The pixels inside a triangulated shape."""

from dataclasses import dataclass

import numpy as np

_BLOCK_MULTIPLE = 16


def triangulate(points: np.ndarray) -> np.ndarray:
    """The (T, 3) Delaunay triangles of (V, 2) points."""
    from scipy.spatial import Delaunay, QhullError

    try:
        return Delaunay(points).simplices.astype(np.int32)
    except QhullError:
        raise ValueError("the points cannot be triangulated: there are under three, or they lie on a line") from None


@dataclass(frozen=True)
class PixelMesh:
    """The pixels of a lattice that lie in a mesh, sorted by triangle."""

    triangles: np.ndarray  # (T, 3) vertices
    starts: np.ndarray  # (T + 1,) each triangle's first pixel
    blocks: np.ndarray  # (B + 1,) each block's first triangle
    barycentric: np.ndarray  # (N, 3)
    neighbours: np.ndarray  # (4, N) left, right, up and down; the pixel itself at the rim
    cells: np.ndarray  # (N, 2) column and row in the lattice

    def picture(self, values: np.ndarray) -> np.ndarray:
        """(N,) values as an image, NaN outside the mesh."""
        image = np.full(self.cells.max(0)[::-1] + 1, np.nan, np.float32)
        image[self.cells[:, 1], self.cells[:, 0]] = values
        return image

    def at_pixels(self, values: np.ndarray) -> np.ndarray:
        """(V, ...) values at the vertices, interpolated at each pixel."""
        corners = np.repeat(self.triangles, np.diff(self.starts), axis=0)
        return np.einsum("nk,nk...->n...", self.barycentric, values[corners])


def rasterise(
    points: np.ndarray, triangles: np.ndarray, xs: np.ndarray, ys: np.ndarray, blocks: np.ndarray | None = None
) -> PixelMesh:
    """Lay a lattice with columns at `xs` and rows at `ys`, both ascending, over a mesh.

    `blocks` bounds runs of triangles; each run is trimmed to a multiple of 16 pixels.
    """
    corners = points[triangles]
    low, high = (
        np.stack([xs.searchsorted(bound[:, 0]), ys.searchsorted(bound[:, 1])], 1)
        for bound in (corners.min(1), corners.max(1) + 1e-9)
    )
    extent = high - low
    counts = extent.prod(1)
    owner = np.repeat(np.arange(len(triangles)), counts)
    row, column = np.divmod(np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner], extent[owner, 0])
    cells = low[owner] + np.stack([column, row], 1)
    (ux, uy), (vx, vy) = (corners[:, 1] - corners[:, 0])[owner].T, (corners[:, 2] - corners[:, 0])[owner].T
    x, y, area = xs[cells[:, 0]] - corners[owner, 0, 0], ys[cells[:, 1]] - corners[owner, 0, 1], ux * vy - uy * vx
    with np.errstate(divide="ignore", invalid="ignore"):
        second, third = (x * vy - y * vx) / area, (ux * y - uy * x) / area
        barycentric = np.stack([1 - second - third, second, third], 1)
    inside = np.flatnonzero((barycentric >= -1e-9).all(1))
    if not inside.size:
        raise ValueError("the mesh holds no pixel at this resolution")
    width = cells[:, 0].max() + 3
    keys = (cells[:, 1] + 1) * width + cells[:, 0] + 1
    kept = inside[np.sort(np.unique(keys[inside], return_index=True)[1])]  # a shared edge goes to its first triangle
    if blocks is None:
        blocks = np.array([0, len(triangles)])
    else:
        runs = np.split(kept, np.searchsorted(owner[kept], blocks[1:-1]))
        kept = np.concatenate([run[len(run) % _BLOCK_MULTIPLE :] for run in runs])
    index, own = np.full(keys.max() + width + 1, -1), np.arange(len(kept))
    index[keys[kept]] = own
    neighbours = index[keys[kept] + np.array([-1, 1, -width, width])[:, None]]
    starts = np.searchsorted(owner[kept], np.arange(len(triangles) + 1))
    neighbours = np.where(neighbours < 0, own, neighbours)
    return PixelMesh(triangles, starts, blocks, barycentric[kept], neighbours, cells[kept])
