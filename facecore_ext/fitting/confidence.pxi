# Confidence maps: how far to trust each pixel, given its residual and a model of residuals with no occlusion.

from libc.math cimport expf

cpdef enum Rule:
    NONE, Q1, Q2, Q3, Q4, Q5, POOLED

cdef enum:
    CELLS = 32  # a side of the grids that POOLED works on
    GRID = CELLS * CELLS


cdef struct Affine:
    float xx, xy, x, yx, yy, y


cdef inline void smooth(float *grid) noexcept nogil:
    """Sum each cell's neighbourhood with the weights (1, 2, 1) each way. The outermost cells are left alone."""
    cdef float across[GRID]
    cdef int i
    across[0] = across[GRID - 1] = 0
    for i in range(1, GRID - 1):
        across[i] = grid[i - 1] + grid[i + 1] + <float>2 * grid[i]
    for i in range(CELLS, GRID - CELLS):
        grid[i] = across[i - CELLS] + across[i + CELLS] + <float>2 * across[i]


cdef class Confidence:
    """A rule, and a model of residuals in P partitions: (P, N) `variances`, and for Q1 `lows` and `highs`.

    POOLED averages squared residuals, in deviations, over neighbouring cells of a grid laid over the image.
    That is `surprise`, and a pixel's confidence halves where it equals `tolerance`. Confidence is also scaled by
    1 - `cover`, a grid that the caller fills. Under every rule it is scaled by the (N,) `precisions`.
    """

    cdef Arena arena
    cdef readonly Mesh mesh
    cdef readonly Rule rule
    cdef readonly int partitions
    cdef readonly object variances, lows, highs, precisions, cover, surprise, cell_of
    cdef public float tolerance
    cdef float *variance
    cdef float *low
    cdef float *high
    cdef float *precision
    cdef float *covered
    cdef float *pooled
    cdef float *counts
    cdef int *cells

    def __cinit__(self, Mesh mesh not None, Rule rule, int partitions=1, float tolerance=6):
        if not 0 <= <int>rule <= <int>POOLED:
            raise ValueError(f"{<int>rule} is no rule")
        if not 0 < partitions <= 256:
            raise ValueError("a residual model has 1 to 256 partitions")
        self.arena, self.mesh, self.rule, self.partitions, self.tolerance = Arena(), mesh, rule, partitions, tolerance
        self.variance, self.precision = self.arena.floats(partitions * mesh.row), self.arena.floats(mesh.row)
        self.variances = view_of(self.arena, self.variance, partitions, mesh.row)[:, : mesh.pixels]
        self.precisions = view_of(self.arena, self.precision, 1, mesh.row)[0, : mesh.pixels]
        self.variances[:] = self.precisions[:] = 1
        if rule == Q1:
            self.low, self.high = self.arena.floats(partitions * mesh.row), self.arena.floats(partitions * mesh.row)
            self.lows = view_of(self.arena, self.low, partitions, mesh.row)[:, : mesh.pixels]
            self.highs = view_of(self.arena, self.high, partitions, mesh.row)[:, : mesh.pixels]
        self.covered = self.arena.floats(GRID)
        self.pooled, self.counts = self.arena.floats(GRID), self.arena.floats(GRID)
        self.cover = view_of(self.arena, self.covered, CELLS, CELLS)
        self.surprise = view_of(self.arena, self.pooled, CELLS, CELLS)
        self.cells = self.arena.ints(mesh.row)
        self.cell_of = view_of(self.arena, <float *>self.cells, 1, mesh.pixels)[0].view(np.int32)
        self.cell_of.flags.writeable = False

    cdef void assign(self, const float *xs, const float *ys, Affine to_cell) noexcept nogil:
        """Find the cell of each pixel, given where it lies in the image."""
        cdef int i
        cdef int *cells = self.cells
        cdef float x, y
        for i in range(self.mesh.row):
            x = clamp(to_cell.xx * xs[i] + to_cell.xy * ys[i] + (to_cell.x + <float>0.5), 1, CELLS - 2)
            y = clamp(to_cell.yx * xs[i] + to_cell.yy * ys[i] + (to_cell.y + <float>0.5), 1, CELLS - 2)
            cells[i] = <int>y * CELLS + <int>x

    cdef void weigh(self, const float *residual, const float *inside, int partition, alone out) noexcept nogil:
        """Each pixel's confidence. `inside` is 1 for the pixels that lie in the image and 0 for the rest."""
        cdef Py_ssize_t i, count = self.mesh.pixels, start = partition * self.mesh.row
        cdef const float *variance = self.variance + start
        cdef float limit = 9 if self.rule == Q3 else 16
        if self.rule == NONE:
            copy(out, inside, count)
        elif self.rule == Q1:
            for i in range(count):
                out[i] = inside[i] if self.low[start + i] <= residual[i] <= self.high[start + i] else 0
        elif self.rule == Q3 or self.rule == Q4:
            for i in range(count):
                out[i] = inside[i] if residual[i] * residual[i] <= limit * variance[i] else 0
        elif self.rule == POOLED:
            self._pool(residual, inside, variance, out)
        else:
            for i in range(count):
                out[i] = inside[i] * expf(clamp(<float>-0.5 * residual[i] * residual[i] / variance[i], -30, 0))
            if self.rule == Q2:
                for i in range(count):
                    out[i] /= sqrtf(<float>6.2831853 * variance[i])

    cdef void _pool(self, const float *residual, const float *inside, const float *variance, alone out) noexcept nogil:
        cdef Py_ssize_t i, count = self.mesh.pixels
        cdef float sums[2 * GRID]
        cdef float trust[GRID]
        cdef float pair[2 * 64]
        cdef float used, ratio, scale = 1 / self.tolerance
        cdef Py_ssize_t start, size, at
        clear(sums, 2 * GRID)
        for start in range(0, count, 64):
            size = min(64, count - start)
            for i in range(size):
                used = inside[start + i] if self.precision[start + i] > 0 else 0
                pair[2 * i] = used * clamp(residual[start + i] * residual[start + i] / variance[start + i], 0, 100)
                pair[2 * i + 1] = used
            for i in range(size):
                at = 2 * self.cells[start + i]
                sums[at], sums[at + 1] = sums[at] + pair[2 * i], sums[at + 1] + pair[2 * i + 1]
        for i in range(GRID):
            self.pooled[i], self.counts[i] = sums[2 * i], sums[2 * i + 1]
        smooth(self.pooled)
        smooth(self.counts)
        for i in range(GRID):
            ratio = (self.pooled[i] + 4) / (self.counts[i] + 4)
            self.pooled[i], ratio = ratio, ratio * scale
            trust[i] = (1 - self.covered[i]) / (1 + ratio * ratio)
        for i in range(count):
            out[i] = inside[i] * trust[self.cells[i]]
