# The normal equations of one Gauss-Newton step in shape and texture.
#
# A pixel's steepest-descent row touches only its triangle's three vertices, so sums run triangle by triangle
# in vertex coordinates and are carried into the shape basis afterwards. Texture is eliminated block by block.

cpdef enum Algorithm:
    SIMULTANEOUS, NORMALISATION, PROJECT_OUT, PER_TRIANGLE


cdef class System:
    """Scratch memory for steps in a texture's coefficients and the first `active` parameters of its shape."""

    cdef Arena arena
    cdef Texture texture
    cdef Mesh mesh
    cdef Shape shape
    cdef Algorithm algorithm
    cdef int active, n, m  # n and m are the padded numbers of shape and texture parameters
    cdef bint projected  # `texture_step` holds the texture modes times the weighted residual
    cdef float *slopes  # (2, row): the template's gradient
    cdef float *descent  # (9, RUN)
    cdef float *pulls  # (2, row): the weighted residual, and what NORMALISATION leaves of the residual
    cdef float *lanes  # (2V, LANES): partial sums
    cdef float *moments  # (T, 3, LANES): the gradient products summed against Mesh.moments
    cdef float *crosses  # (T, 6, m): steepest descent against the texture modes
    cdef float *squares  # (T or blocks, m, m): the texture modes against each other
    cdef float *whole  # (m, m): the same with weights of 1, if the modes are fixed and there is one block
    cdef float *weighted  # (2, 64, m)
    cdef float *by_vertex  # (2V, n + blocks * m)
    cdef float *blocks  # (blocks, m, m + n): [U | inverse(U.T) @ H_texture,shape]
    cdef float *hessian  # (n, n): shape, with texture eliminated
    cdef float *factor  # (n, n): the Cholesky factor of that plus the prior
    cdef float *texture_step  # (blocks, m)
    cdef float *shape_step  # (shape.row,)

    def __cinit__(self, Texture texture not None, int active, Algorithm algorithm, bint fixed_modes):
        cdef Mesh mesh = texture.mesh
        cdef Arena arena = Arena()
        if not 0 <= <int>algorithm <= <int>PER_TRIANGLE:
            raise ValueError(f"{<int>algorithm} is no algorithm")
        if not 0 < active <= mesh.shape.count:
            raise ValueError(f"1 to {mesh.shape.count} shape parameters can be fitted, not {active}")
        self.arena, self.texture, self.mesh, self.shape = arena, texture, mesh, mesh.shape
        self.algorithm, self.active, self.n, self.m = algorithm, active, padded(active), texture.row
        n, m = self.n, self.m
        self.slopes, self.pulls = arena.floats(2 * mesh.row), arena.floats(2 * mesh.row)
        self.lanes = arena.floats(2 * mesh.shape.vertices * LANES)
        self.descent, self.weighted = arena.floats(9 * RUN), arena.floats(128 * m)
        self.moments, self.crosses = arena.floats(mesh.triangles * 3 * LANES), arena.floats(mesh.triangles * 6 * m)
        self.squares = arena.floats((mesh.triangles if algorithm == PER_TRIANGLE else mesh.blocks) * m * m)
        self.by_vertex = arena.floats(2 * mesh.shape.vertices * (n + mesh.blocks * m))
        self.blocks = arena.floats(mesh.blocks * m * (m + n))
        self.hessian, self.factor = arena.floats(n * n), arena.floats(n * n)
        self.texture_step, self.shape_step = arena.floats(mesh.blocks * m), arena.floats(mesh.shape.row)
        if fixed_modes and mesh.blocks == 1:
            self.whole = arena.floats(m * m)
            self._square(arena.keep(np.ones(mesh.pixels, np.float32)), 0, mesh.pixels, self.whole)

    cdef void descend(self, const float *weights, Py_ssize_t first, Py_ssize_t count, alone out) noexcept nogil:
        """For a run of pixels, (9, RUN): 6 weighted steepest-descent images in vertex coordinates, then 3 products
        of the slopes."""
        cdef Py_ssize_t i, row = self.mesh.row
        cdef const float *across = self.slopes + first
        cdef const float *share = self.mesh.barycentric + first
        cdef float x, y
        for i in range(count):
            x, y = weights[first + i] * across[i], weights[first + i] * across[row + i]
            out[i], out[RUN + i] = x * share[i], y * share[i]
            out[2 * RUN + i], out[3 * RUN + i] = x * share[row + i], y * share[row + i]
            out[4 * RUN + i], out[5 * RUN + i] = x * share[2 * row + i], y * share[2 * row + i]
            out[6 * RUN + i], out[7 * RUN + i] = x * across[i], x * across[row + i]
            out[8 * RUN + i] = y * across[row + i]

    cdef void accumulate(self, const float *weights) noexcept nogil:
        """Sum the steepest-descent images' products over each triangle. The images never leave the nearest cache.

        The same pass over the texture modes multiplies them by the residual that `take` was given.
        """
        cdef Py_ssize_t t, j, first, block = 0, run = -RUN, m = self.m
        cdef Stretch pixels
        cdef bint more
        for t in range(self.mesh.triangles):
            first, more = self.mesh.starts[t], False
            block += t == self.mesh.block_starts[block + 1]
            while not more or first < self.mesh.starts[t + 1]:
                if first == run + RUN:
                    run = first
                    self.descend(weights, run, min(RUN, self.mesh.row - run), self.descent)
                pixels = Stretch(
                    min(self.mesh.starts[t + 1], run + RUN) - first, m, self.descent + first - run, self.pulls + first,
                    self.texture.by_pixel + first * m, self.mesh.moments + first * LANES, self.crosses + t * 6 * m,
                    self.texture_step + block * m, self.moments + t * 3 * LANES, more,
                )
                if self.algorithm == NORMALISATION:
                    _sum_rows(False, True, pixels, 0)
                else:
                    _sum_rows(True, True, pixels, 0)
                    for j in range(LANES, m, 16):
                        _sum_rows(True, False, pixels, j)
                first, more = first + pixels.count, True
        # The others keep sums from earlier fits, and a fit's rounding must not depend on whether it had to make them.
        self.projected = self.algorithm == SIMULTANEOUS
        if self.algorithm == PER_TRIANGLE:
            clear(self.squares, self.mesh.triangles * m * m)
            for t in range(self.mesh.triangles):
                self._square(weights, self.mesh.starts[t], self.mesh.starts[t + 1], self.squares + t * m * m)
        elif not (self.whole and self._correct(weights)):
            clear(self.squares, self.mesh.blocks * m * m)
            for t in range(self.mesh.blocks):
                self._square(weights, self.mesh.first(t), self.mesh.first(t + 1), self.squares + t * m * m)

    cdef void _square(self, const float *weights, Py_ssize_t first, Py_ssize_t last, float *out) noexcept nogil:
        """Add the texture modes' weighted products over a run of pixels."""
        cdef Py_ssize_t i, j, count, m = self.m
        cdef const float *modes = self.texture.by_pixel
        while first < last:
            count = min(64, last - first)
            for i in range(count):
                for j in range(0, m, 16):
                    _scale(self.weighted + i * m + j, weights[first + i], modes + (first + i) * m + j)
            add_product(self.texture.filled, m, columns_of(modes + first * m, m, count), self.weighted, m, out, m)
            first += count

    cdef bint _correct(self, const float *weights) noexcept nogil:
        """Get `squares` from `whole` and the pixels whose weight is not 1. False if those are too many."""
        cdef Py_ssize_t i, j, m = self.m, count = 0
        cdef int others = 0
        cdef float *chosen = self.weighted + 64 * m
        cdef const float *modes = self.texture.by_pixel
        for i in range(self.mesh.pixels):
            others += weights[i] != 1
        if 3 * others > self.mesh.pixels:
            return False
        copy(self.squares, self.whole, m * m)
        for i in range(m):  # outweighs the rounding error of a mode that is all taken away
            self.squares[i * m + i] *= <float>1.00001
        i = 0
        while others:
            if weights[i] != 1:
                for j in range(0, m, 16):
                    _scale(chosen + count * m + j, 1, modes + i * m + j)
                    _scale(self.weighted + count * m + j, weights[i] - 1, modes + i * m + j)
                count, others = count + 1, others - 1
                if count == 64 or not others:
                    add_product(
                        self.texture.filled, m, columns_of(chosen, m, count), self.weighted, m, self.squares, m
                    )
                    count = 0
            i += 1
        return True

    cdef bint reduce(self, const float *scales) noexcept nogil:
        """Carry the sums, each triangle's times its scale if given, into the shape basis and eliminate texture."""
        cdef Py_ssize_t block, t, i, j, k, n = self.n, m = self.m, wide = n + self.mesh.blocks * m, row = self.shape.row
        cdef const float *basis = self.shape.transposed
        cdef const int *corner
        cdef const float *moment
        cdef const float *cross
        cdef float *target
        cdef float *matrix
        cdef float scale
        clear(self.by_vertex, 2 * self.shape.vertices * wide)
        clear(self.blocks, self.mesh.blocks * m * (m + n))
        for block in range(self.mesh.blocks):
            matrix = self.blocks + block * m * (m + n)
            for t in range(self.mesh.block_starts[block], self.mesh.block_starts[block + 1]):
                corner, scale = self.mesh.corners + 3 * t, scales[t] if scales else 1
                for i in range(3):
                    target, moment = self.by_vertex + 2 * corner[i] * wide, self.moments + t * 3 * LANES + 3 * i
                    for k in range(0, n, 16):
                        _add_corner(target + k, target + wide + k, scale, moment, basis + k, corner, row)
                    for k in range(2):
                        for j in range(0, m, 16):
                            cross = self.crosses + (t * 6 + 2 * i + k) * m + j
                            add_scaled(target + k * wide + n + block * m + j, scale, cross, LANES)
                if scales:
                    for i in range(m):
                        add_scaled(matrix + i * (m + n), scale, self.squares + (t * m + i) * m, m)
            for i in range(m):
                if not scales:
                    copy(matrix + i * (m + n), self.squares + (block * m + i) * m, m)
                add_scaled(matrix + i * (m + n), 1, self.texture.precision + i * m, m)
                matrix[i * (m + n) + i] = matrix[i * (m + n) + i] * <float>1.00001 + <float>1e-12
        clear(self.hessian, n * n)
        for block in range(self.mesh.blocks):
            matrix = self.blocks + block * m * (m + n)
            cross = self.by_vertex + n + block * m
            add_product(m, n, columns_of(cross, wide, 2 * self.shape.vertices), basis, row, matrix + m, m + n)
            if not eliminate(matrix, m, m + n, m + n):
                return False
            if self.algorithm != NORMALISATION:
                add_product(n, n, columns_of(matrix + m, m + n, m), matrix + m, m + n, self.hessian, n)
        for i in range(n * n):
            self.hessian[i] = -self.hessian[i]
        add_product(n, n, columns_of(basis, row, 2 * self.shape.vertices), self.by_vertex, wide, self.hessian, n)
        return True

    cdef bint factorise(self, const float *prior, float strength) noexcept nogil:
        """Add `strength` times the (shape.row, shape.row) precision `prior` to the shape's Hessian, and factor it."""
        cdef Py_ssize_t i, n = self.n
        copy(self.factor, self.hessian, n * n)
        for i in range(self.active):
            add_scaled(self.factor + i * n, strength, prior + i * self.shape.row, n)
            self.factor[i * n + i] *= <float>1.00001
        return eliminate(self.factor, self.active, n, n)

    cdef void _pull_shape(self, const float *pulled) noexcept nogil:
        """Add the steepest-descent images' products with the weighted residual to `shape_step`."""
        cdef Py_ssize_t t, i, k, count = 2 * self.shape.vertices
        cdef const int *starts = self.mesh.starts
        cdef float *lanes = self.lanes
        cdef float sums[6 * LANES]
        clear(lanes, count * LANES)
        for t in range(self.mesh.triangles):
            i = starts[t]
            _pull(pulled + i, self.slopes + i, self.mesh.barycentric + i, self.mesh.row, starts[t + 1] - i, sums)
            for k in range(3):
                add_scaled(lanes + 2 * LANES * self.mesh.corners[3 * t + k], 1, sums + 2 * LANES * k, 2 * LANES)
        for i in range(count):
            self.by_vertex[i] = _total(lanes + i * LANES)
        add_product(
            1, self.n, rows_of(self.by_vertex, 0, count), self.shape.transposed, self.shape.row, self.shape_step, 0
        )

    cdef void take(self, const float *residual, const float *weights) noexcept nogil:
        """Begin a step for this residual."""
        _multiply(self.pulls, residual, weights, self.mesh.row)
        clear(self.texture_step, self.mesh.blocks * self.m)
        self.projected = False

    cdef void solve(self, const float *residual, const float *weights) noexcept nogil:
        """The steps for the residual that `take` was given. `shape_step` comes in holding the prior's pull.

        NORMALISATION steps in texture first, and then in shape on the residual that is left.
        """
        cdef Py_ssize_t k, block, first, count, n = self.n, m = self.m, row = self.mesh.row
        cdef bint apart = self.algorithm == NORMALISATION
        cdef float away[512]
        cdef float *step
        cdef float *matrix
        cdef float *pulled = self.pulls
        cdef float *left = self.pulls + row
        if apart:
            copy(left, residual, row)
        for block in range(self.mesh.blocks):
            step, matrix = self.texture_step + block * m, self.blocks + block * m * (m + n)
            first, count = self.mesh.first(block), self.mesh.first(block + 1) - self.mesh.first(block)
            for k in range(0, 0 if self.projected else self.texture.count, 4):
                _four_dots(pulled + first, self.texture.by_mode + k * row + first, row, count, step + k)
            for k in range(m):
                away[k] = self.texture.expected[block * m + k] - self.texture.values[block * m + k]
            add_product(1, m, rows_of(away, 0, m), self.texture.precision, m, step, 0)
            solve_lower(matrix, m, m + n, step)
            if apart:
                solve_upper(matrix, m, m + n, step)
            for k in range(m):
                away[k] = -step[k]
            if apart:
                add_product(
                    1, count, rows_of(away, 0, self.texture.count), self.texture.by_mode + first, row, left + first, 0
                )
            else:
                add_product(1, n, rows_of(away, 0, m), matrix + m, m + n, self.shape_step, 0)
        if apart:
            _multiply(pulled, left, weights, row)
        self._pull_shape(pulled)
        solve_lower(self.factor, self.active, n, self.shape_step)
        clear(self.shape_step + self.active, self.shape.row - self.active)
        solve_upper(self.factor, self.active, n, self.shape_step)
        if apart:
            return
        for block in range(self.mesh.blocks):
            step, matrix = self.texture_step + block * m, self.blocks + block * m * (m + n)
            for k in range(m):
                step[k] -= dot(matrix + k * (m + n) + m, self.shape_step, n)
            solve_upper(matrix, m, m + n, step)
