# The pixels of a triangulated reference shape: the piecewise-affine warp, gradients and warp composition.

cdef class Mesh:
    """Pixels sorted by triangle, and triangles by block. Each block has texture coefficients of its own.

    `starts` (T + 1) bounds each triangle's pixels and `blocks` (B + 1) each block's triangles; a block's first
    pixel is a multiple of 16. `barycentric` is (N, 3). `neighbours` (4, N) names the pixel to the left, right,
    top and bottom, or the pixel itself where there is none. Threads may share it.
    """

    cdef Arena arena
    cdef readonly Shape shape
    cdef readonly int pixels, triangles, blocks
    cdef int row  # the padded length of a list of pixels
    cdef int *corners
    cdef int *starts
    cdef int *block_starts
    cdef int *neighbours  # (4, row)
    cdef int *breaks  # the pixels whose neighbours to the left and right are not those in the list
    cdef int break_count
    cdef float *slopes  # (2, row): 1 / the distance between a pixel's two neighbours, across and down
    cdef float *barycentric  # (3, row)
    cdef float *moments  # (N, LANES): b[i] * b[j] at 3i + j
    cdef float *inverses  # (T, 4): each rest triangle's inverse edge matrix times its area
    cdef float *shares  # (V,): 1 / the area of the triangles around each vertex

    def __cinit__(self, Shape shape not None, corners, starts, blocks, barycentric, neighbours):
        corners = checked(corners, np.int32, (None, 3), "the triangles")
        starts = checked(starts, np.int32, (len(corners) + 1,), "the triangles' starts")
        blocks = checked(blocks, np.int32, (None,), "the blocks' starts")
        barycentric = checked(barycentric, np.float32, (None, 3), "the barycentric coordinates")
        neighbours = checked(neighbours, np.int32, (4, len(barycentric)), "the neighbours")
        self.shape, self.pixels, self.triangles, self.blocks = shape, len(barycentric), len(corners), len(blocks) - 1
        if not (
            0 < self.pixels <= 1 << 20 and self.triangles > 0 and 0 < self.blocks <= 64
            and 0 <= corners.min() <= corners.max() < shape.vertices
            and 0 <= neighbours.min() <= neighbours.max() < self.pixels
            and starts[0] == 0 and starts[self.triangles] == self.pixels
            and (starts[1:] >= starts[: self.triangles]).all()
            and blocks[0] == 0 and blocks[self.blocks] == self.triangles and (blocks[1:] > blocks[: self.blocks]).all()
            and not (starts[blocks[: self.blocks]] % LANES).any()
        ):
            raise ValueError("the mesh's indices do not fit together")
        if np.abs(barycentric).max() > 2:
            raise ValueError("a pixel lies far outside its triangle")
        self.arena, self.row = Arena(), padded(self.pixels)
        self.corners, self.starts = <int *>self.arena.keep(corners), <int *>self.arena.keep(starts)
        self.block_starts = <int *>self.arena.keep(blocks)
        self.neighbours = <int *>self.arena.keep(widened(neighbours, self.row))
        breaks = np.flatnonzero((neighbours[:2] != np.arange(self.pixels) + [[-1], [1]]).any(0)).astype(np.int32)
        self.breaks, self.break_count = <int *>self.arena.keep(breaks), len(breaks)
        self.barycentric = self.arena.keep(widened(barycentric.T, self.row))
        products = (barycentric[:, :, None] * barycentric[:, None]).reshape(-1, 9)
        self.moments = self.arena.keep(widened(products, LANES))
        rest = view_of(shape.arena, shape.rest, shape.vertices, 2)[corners]
        xs, ys = np.einsum("nk,nkd->dn", barycentric, np.repeat(rest, np.diff(starts), axis=0))
        gaps = np.stack([xs[neighbours[1]] - xs[neighbours[0]], ys[neighbours[3]] - ys[neighbours[2]]])
        slopes = np.divide(1, gaps, out=np.zeros_like(gaps), where=gaps > 1e-20)
        self.slopes = self.arena.keep(widened(slopes, self.row))
        (ux, uy), (vx, vy) = (rest[:, 1] - rest[:, 0]).T, (rest[:, 2] - rest[:, 0]).T
        areas = ux * vy - uy * vx
        self.inverses = self.arena.keep((np.stack([vy, -vx, -uy, ux]) * np.sign(areas)).T)
        around = np.bincount(corners.ravel(), np.repeat(np.abs(areas), 3), shape.vertices)
        self.shares = self.arena.keep(np.float32(np.divide(1, around, out=np.zeros_like(around), where=around > 1e-20)))

    cdef inline int first(self, int block) noexcept nogil:
        """A block's first pixel. One past the last block, the padded number of pixels."""
        return self.starts[self.block_starts[block]] if block < self.blocks else self.row

    cdef void locate(self, const float *points, alone xs, alone ys) noexcept nogil:
        """Where each pixel lies under the warp onto `points`. `xs` and `ys` have LANES places to spare."""
        cdef const float *second = self.barycentric + self.row
        cdef const float *third = second + self.row
        cdef int t, i, j
        cdef const int *corner
        cdef float x, y, ux, uy, vx, vy
        for t in range(self.triangles):
            corner = self.corners + 3 * t
            x, y = points[2 * corner[0]], points[2 * corner[0] + 1]
            ux, uy = points[2 * corner[1]] - x, points[2 * corner[1] + 1] - y
            vx, vy = points[2 * corner[2]] - x, points[2 * corner[2] + 1] - y
            for i in range(self.starts[t], self.starts[t + 1], 16):  # the next triangle overwrites the excess
                for j in range(LANES):
                    xs[i + j] = x + ux * second[i + j] + vx * third[i + j]
                    ys[i + j] = y + uy * second[i + j] + vy * third[i + j]

    cdef void gradient(self, const float *texture, alone out) noexcept nogil:
        """(2, row) derivatives across and down: central, or one-sided at the rim."""
        cdef Py_ssize_t i, k, row = self.row
        cdef const int *around = self.neighbours
        cdef const float *slopes = self.slopes
        for i in range(1, row - 1):
            out[i] = (texture[i + 1] - texture[i - 1]) * slopes[i]
        out[row - 1] = 0
        for k in range(self.break_count):
            i = self.breaks[k]
            out[i] = (texture[around[row + i]] - texture[around[i]]) * slopes[i]
        for i in range(row, 2 * row):
            out[i] = (texture[around[2 * row + i]] - texture[around[row + i]]) * slopes[i]

    cdef void compose(self, float *points, const float *step, alone affines) noexcept nogil:
        """Compose the warp onto `points` with the inverse of the warp that displaces the rest shape by `step`.

        Each vertex moves by the mean affine map of the triangles around it. `affines` is (V, 4) of scratch.
        """
        cdef int t, k, v
        cdef const int *corner
        cdef const float *inverse
        cdef float ux, uy, vx, vy, x, y
        clear(affines, 4 * self.shape.vertices)
        for t in range(self.triangles):
            corner, inverse = self.corners + 3 * t, self.inverses + 4 * t
            x, y = points[2 * corner[0]], points[2 * corner[0] + 1]
            ux, uy = points[2 * corner[1]] - x, points[2 * corner[1] + 1] - y
            vx, vy = points[2 * corner[2]] - x, points[2 * corner[2] + 1] - y
            for k in range(3):
                v = 4 * corner[k]
                affines[v] += ux * inverse[0] + vx * inverse[2]
                affines[v + 1] += ux * inverse[1] + vx * inverse[3]
                affines[v + 2] += uy * inverse[0] + vy * inverse[2]
                affines[v + 3] += uy * inverse[1] + vy * inverse[3]
        for v in range(self.shape.vertices):
            x, y = step[2 * v] * self.shares[v], step[2 * v + 1] * self.shares[v]
            points[2 * v] -= affines[4 * v] * x + affines[4 * v + 1] * y
            points[2 * v + 1] -= affines[4 * v + 2] * x + affines[4 * v + 3] * y

    def warp(self, const float[:, ::1] image, const float[:, ::1] points, float[::1] out):
        """Fill `out` (N,) with the image's pixels under the piecewise-affine warp onto `points`."""
        cdef Picture picture = picture_of(image)
        cdef const float *vertices = self.shape.coordinates(points)
        cdef float[:, ::1] places = np.empty((2, self.row + LANES), np.float32)
        if out is None or out.shape[0] != self.pixels:
            raise ValueError(f"the output must hold {self.pixels} pixels")
        with nogil:
            self.locate(vertices, &places[0, 0], &places[1, 0])
            interpolate(picture, &places[0, 0], &places[1, 0], self.pixels, &out[0])
