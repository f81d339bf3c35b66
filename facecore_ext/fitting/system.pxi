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
    cdef bint summed
    cdef float *slopes  # (2, row): the template's gradient
    cdef float *descent  # (12, row): 6 weighted steepest-descent images, 2 spare, 3 gradient products, 1 spare
    cdef float *pulls  # (4, row): the weighted residual times each slope, then by itself, and 1 spare
    cdef float *moments  # (T, 4, LANES): the gradient products summed against Mesh.moments
    cdef float *crosses  # (T, 8, m): steepest descent against the texture modes
    cdef float *squares  # (T or blocks, m, m): the texture modes against each other
    cdef float *weighted  # (64, m)
    cdef float *by_vertex  # (2V, n + blocks * m)
    cdef float *blocks  # (blocks, m, m + n): [U | inverse(U.T) @ H_texture,shape]
    cdef float *hessian  # (n, n): shape, with texture eliminated
    cdef float *factor  # (n, n): the Cholesky factor of that plus the prior
    cdef float *texture_step  # (blocks, m)
    cdef float *shape_step  # (shape.row,)

    def __cinit__(self, Texture texture not None, int active, Algorithm algorithm):
        cdef Mesh mesh = texture.mesh
        cdef Arena arena = Arena()
        if not 0 < active <= mesh.shape.count:
            raise ValueError(f"1 to {mesh.shape.count} shape parameters can be fitted, not {active}")
        self.arena, self.texture, self.mesh, self.shape = arena, texture, mesh, mesh.shape
        self.algorithm, self.active, self.n, self.m = algorithm, active, padded(active), texture.row
        n, m = self.n, self.m
        self.slopes, self.descent, self.pulls = arena.floats(2 * mesh.row), arena.floats(12 * mesh.row), arena.floats(4 * mesh.row)
        self.moments, self.crosses = arena.floats(mesh.triangles * 4 * LANES), arena.floats(mesh.triangles * 8 * m)
        self.squares = arena.floats((mesh.triangles if algorithm == PER_TRIANGLE else mesh.blocks) * m * m)
        self.weighted, self.by_vertex = arena.floats(64 * m), arena.floats(2 * mesh.shape.vertices * (n + mesh.blocks * m))
        self.blocks, self.hessian, self.factor = arena.floats(mesh.blocks * m * (m + n)), arena.floats(n * n), arena.floats(n * n)
        self.texture_step, self.shape_step = arena.floats(mesh.blocks * m), arena.floats(mesh.shape.row)

    cdef void descend(self, const float *template, const float *weights) noexcept nogil:
        """The weighted steepest-descent images of a template, in vertex coordinates."""
        cdef Py_ssize_t i, k, row = self.mesh.row
        cdef const float *across = self.slopes
        cdef const float *down = self.slopes + row
        self.mesh.gradient(template, self.slopes)
        for k in range(6):
            _multiply(self.descent + k * row, weights, self.slopes + k % 2 * row, self.mesh.barycentric + k // 2 * row, row)
        _multiply(self.descent + 8 * row, weights, across, across, row)
        _multiply(self.descent + 9 * row, weights, across, down, row)
        _multiply(self.descent + 10 * row, weights, down, down, row)

    cdef void accumulate(self, const float *weights) noexcept nogil:
        """Sum the steepest-descent images' products over each triangle."""
        cdef Py_ssize_t t, i, j, first, count, m = self.m, row = self.mesh.row
        cdef bint apart = self.algorithm == PER_TRIANGLE
        cdef const float *modes = self.texture.by_pixel
        cdef Py_ssize_t groups = self.mesh.triangles if apart else self.mesh.blocks, last
        clear(self.moments, self.mesh.triangles * 4 * LANES)
        clear(self.crosses, self.mesh.triangles * 8 * m)
        clear(self.squares, groups * m * m)
        for t in range(self.mesh.triangles):
            first, count = self.mesh.starts[t], self.mesh.starts[t + 1] - self.mesh.starts[t]
            add_product(
                4, LANES, rows_of(self.descent + 8 * row + first, row, count), self.mesh.moments + first * LANES, LANES,
                self.moments + t * 4 * LANES, LANES,
            )
            add_product(8, m, rows_of(self.descent + first, row, count), modes + first * m, m, self.crosses + t * 8 * m, m)
        for t in range(groups):
            first = self.mesh.starts[t] if apart else self.mesh.first(t)
            last = self.mesh.starts[t + 1] if apart else self.mesh.first(t + 1)
            while first < last:
                count = min(64, last - first)
                for i in range(count):
                    for j in range(0, m, 16):
                        _scale(self.weighted + i * m + j, weights[first + i], modes + (first + i) * m + j)
                add_product(
                    (self.texture.count + 3) // 4 * 4, m, columns_of(modes + first * m, m, count), self.weighted, m,
                    self.squares + t * m * m, m,
                )
                first += count
        self.summed = True

    cdef bint reduce(self, const float *scales) noexcept nogil:
        """Carry the sums, each triangle's times its scale if given, into the shape basis and eliminate texture."""
        cdef Py_ssize_t block, t, i, j, k, n = self.n, m = self.m, wide = n + self.mesh.blocks * m, row = self.shape.row
        cdef const float *basis = self.shape.transposed
        cdef const int *corner
        cdef const float *moment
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
                    target, moment = self.by_vertex + 2 * corner[i] * wide, self.moments + t * 4 * LANES + 3 + 3 * i
                    for k in range(0, n, 16):
                        _add_corner(target + k, target + wide + k, scale, moment, basis + k, corner, row)
                    for k in range(2):
                        for j in range(0, m, 16):
                            add_scaled(target + k * wide + n + block * m + j, scale, self.crosses + (t * 8 + 2 * i + k) * m + j, LANES)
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
            add_product(m, n, columns_of(self.by_vertex + n + block * m, wide, 2 * self.shape.vertices), basis, row, matrix + m, m + n)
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

    cdef void solve(self, const float *residual, const float *weights) noexcept nogil:
        """The steps for this residual. `shape_step` comes in holding the prior's pull."""
        cdef Py_ssize_t t, i, k, block, first, n = self.n, m = self.m, row = self.mesh.row
        cdef float sums[4 * LANES]
        cdef float away[512]
        cdef float *step
        cdef float *matrix
        cdef float *pulled = self.pulls + 2 * row
        cdef float *by_vertex = self.by_vertex
        _pull(self.pulls, self.pulls + row, pulled, residual, weights, self.slopes, row)
        clear(by_vertex, 2 * self.shape.vertices)
        for t in range(self.mesh.triangles):
            first = self.mesh.starts[t]
            clear(sums, 4 * LANES)
            _tile(
                4, min(WIDEST_TILE, LANES), rows_of(self.pulls + first, row, self.mesh.starts[t + 1] - first),
                self.mesh.moments + first * LANES, LANES, sums, LANES,
            )
            for k in range(3):
                i = 2 * self.mesh.corners[3 * t + k]
                by_vertex[i] += sums[k]
                by_vertex[i + 1] += sums[LANES + k]
        add_product(1, n, rows_of(by_vertex, 0, 2 * self.shape.vertices), self.shape.transposed, self.shape.row, self.shape_step, 0)
        for block in range(self.mesh.blocks):
            step, matrix, first = self.texture_step + block * m, self.blocks + block * m * (m + n), self.mesh.first(block)
            clear(step, m)
            for k in range(self.texture.count):
                step[k] = dot(pulled + first, self.texture.by_mode + k * row + first, self.mesh.first(block + 1) - first)
            for k in range(m):
                away[k] = self.texture.expected[block * m + k] - self.texture.values[block * m + k]
            add_product(1, m, rows_of(away, 0, m), self.texture.precision, m, step, 0)
            solve_lower(matrix, m, m + n, step)
            for k in range(m):
                away[k] = -step[k]
            add_product(1, n, rows_of(away, 0, m), matrix + m, m + n, self.shape_step, 0)
        solve_lower(self.factor, self.active, n, self.shape_step)
        clear(self.shape_step + self.active, self.shape.row - self.active)
        solve_upper(self.factor, self.active, n, self.shape_step)
        for block in range(self.mesh.blocks):
            step, matrix = self.texture_step + block * m, self.blocks + block * m * (m + n)
            if self.algorithm != NORMALISATION:
                for k in range(m):
                    step[k] -= dot(matrix + k * (m + n) + m, self.shape_step, n)
            solve_upper(matrix, m, m + n, step)


cdef inline void _multiply(alone out, const float *a, const float *b, const float *c, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = a[i] * b[i] * c[i]


cdef inline void _scale(alone out, float scale, const float *values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(LANES):
        out[i] = scale * values[i]


cdef inline void _pull(
    alone across, alone down, alone plain, const float *residual, const float *weights, const float *slopes, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(row):
        plain[i] = weights[i] * residual[i]
        across[i], down[i] = plain[i] * slopes[i], plain[i] * slopes[row + i]


cdef inline void _add_corner(
    alone xs, alone ys, float scale, const float *moment, const float *basis, const int *corner, Py_ssize_t row
) noexcept nogil:
    """LANES columns of one vertex's two rows of (a triangle's Hessian @ the basis)."""
    cdef const float *a = basis + 2 * corner[0] * row
    cdef const float *b = basis + 2 * corner[1] * row
    cdef const float *c = basis + 2 * corner[2] * row
    cdef float x[LANES]
    cdef float y[LANES]
    cdef Py_ssize_t k
    for k in range(LANES):
        x[k] = _mix(moment, a[k], b[k], c[k]) + _mix(moment + LANES, a[row + k], b[row + k], c[row + k])
        y[k] = _mix(moment + LANES, a[k], b[k], c[k]) + _mix(moment + 2 * LANES, a[row + k], b[row + k], c[row + k])
    add_scaled(xs, scale, x, LANES)
    add_scaled(ys, scale, y, LANES)


cdef inline float _mix(const float *weights, float a, float b, float c) noexcept nogil:
    return weights[0] * a + weights[1] * b + weights[2] * c
