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
    cdef float *slopes  # (2, row): the template's gradient
    cdef float *descent  # (9, row): 6 weighted steepest-descent images, then 3 gradient products
    cdef float *pulls  # (4, row): the weighted residual times each slope, then by itself, and 1 of scratch
    cdef float *moments  # (T, 4, LANES): the gradient products summed against Mesh.moments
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
        self.slopes, self.descent, self.pulls = arena.floats(2 * mesh.row), arena.floats(9 * mesh.row), arena.floats(4 * mesh.row)
        self.moments, self.crosses = arena.floats(mesh.triangles * 4 * LANES), arena.floats(mesh.triangles * 6 * m)
        self.squares = arena.floats((mesh.triangles if algorithm == PER_TRIANGLE else mesh.blocks) * m * m)
        self.weighted, self.by_vertex = arena.floats(128 * m), arena.floats(2 * mesh.shape.vertices * (n + mesh.blocks * m))
        self.blocks, self.hessian, self.factor = arena.floats(mesh.blocks * m * (m + n)), arena.floats(n * n), arena.floats(n * n)
        self.texture_step, self.shape_step = arena.floats(mesh.blocks * m), arena.floats(mesh.shape.row)
        if fixed_modes and mesh.blocks == 1:
            self.whole = arena.floats(m * m)
            self._square(arena.keep(np.ones(mesh.pixels, np.float32)), 0, mesh.pixels, self.whole)

    cdef void descend(self, const float *template, const float *weights) noexcept nogil:
        """The weighted steepest-descent images of a template, in vertex coordinates."""
        cdef Py_ssize_t i, k, row = self.mesh.row
        cdef const float *across = self.slopes
        cdef const float *down = self.slopes + row
        self.mesh.gradient(template, self.slopes)
        for k in range(6):
            _multiply(self.descent + k * row, weights, self.slopes + k % 2 * row, self.mesh.barycentric + k // 2 * row, row)
        _multiply(self.descent + 6 * row, weights, across, across, row)
        _multiply(self.descent + 7 * row, weights, across, down, row)
        _multiply(self.descent + 8 * row, weights, down, down, row)

    cdef void accumulate(self, const float *weights) noexcept nogil:
        """Sum the steepest-descent images' products over each triangle."""
        cdef Py_ssize_t t, j, first, count, m = self.m, row = self.mesh.row
        for t in range(self.mesh.triangles):
            first, count = self.mesh.starts[t], self.mesh.starts[t + 1] - self.mesh.starts[t]
            _sum_rows(3, self.descent + 6 * row + first, row, count, self.mesh.moments + first * LANES, LANES, self.moments + t * 4 * LANES)
            if self.algorithm != NORMALISATION:
                for j in range(0, m, 16):
                    _sum_rows(6, self.descent + first, row, count, self.texture.by_pixel + first * m + j, m, self.crosses + t * 6 * m + j)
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
            add_product((self.texture.count + 3) // 4 * 4, m, columns_of(modes + first * m, m, count), self.weighted, m, out, m)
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
                    add_product((self.texture.count + 3) // 4 * 4, m, columns_of(chosen, m, count), self.weighted, m, self.squares, m)
                    count = 0
            i += 1
        return True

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
                            add_scaled(target + k * wide + n + block * m + j, scale, self.crosses + (t * 6 + 2 * i + k) * m + j, LANES)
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

    cdef void _pull_shape(self) noexcept nogil:
        """Add the steepest-descent images' products with the weighted residual to `shape_step`."""
        cdef Py_ssize_t t, i, k, first, n = self.n, row = self.mesh.row
        cdef float sums[2 * LANES]
        cdef float *by_vertex = self.by_vertex
        clear(by_vertex, 2 * self.shape.vertices)
        for t in range(self.mesh.triangles):
            first = self.mesh.starts[t]
            _sum_rows(2, self.pulls + first, row, self.mesh.starts[t + 1] - first, self.mesh.moments + first * LANES, LANES, sums)
            for k in range(3):
                i = 2 * self.mesh.corners[3 * t + k]
                by_vertex[i] += sums[k]
                by_vertex[i + 1] += sums[LANES + k]
        add_product(1, n, rows_of(by_vertex, 0, 2 * self.shape.vertices), self.shape.transposed, self.shape.row, self.shape_step, 0)

    cdef void solve(self, const float *residual, const float *weights) noexcept nogil:
        """The steps for this residual. `shape_step` comes in holding the prior's pull.

        NORMALISATION steps in texture first, and then in shape on the residual that is left.
        """
        cdef Py_ssize_t k, block, first, n = self.n, m = self.m, row = self.mesh.row
        cdef bint apart = self.algorithm == NORMALISATION
        cdef float away[512]
        cdef float *step
        cdef float *matrix
        cdef float *pulled = self.pulls + 2 * row
        cdef float *left = self.pulls + 3 * row
        _pull(self.pulls, self.pulls + row, pulled, residual, weights, self.slopes, row)
        if apart:
            copy(left, residual, row)
        for block in range(self.mesh.blocks):
            step, matrix, first = self.texture_step + block * m, self.blocks + block * m * (m + n), self.mesh.first(block)
            clear(step, m)
            for k in range(self.texture.count):
                step[k] = dot(pulled + first, self.texture.by_mode + k * row + first, self.mesh.first(block + 1) - first)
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
                    1, self.mesh.first(block + 1) - first, rows_of(away, 0, self.texture.count),
                    self.texture.by_mode + first, row, left + first, 0,
                )
            else:
                add_product(1, n, rows_of(away, 0, m), matrix + m, m + n, self.shape_step, 0)
        if apart:
            _pull(self.pulls, self.pulls + row, pulled, left, weights, self.slopes, row)
        self._pull_shape()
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


cdef inline void _sum_rows(
    const int rows, const float *a, Py_ssize_t a_row, Py_ssize_t count, const float *b, Py_ssize_t b_row, float *out
) noexcept nogil:
    """out = a @ b, for 2, 3 or 6 `rows` and LANES columns; `out` has the stride of `b`.

    Six sums are always under way, so that none waits for its last term: fewer rows take two pixels at a time.
    """
    cdef float s0[LANES]
    cdef float s1[LANES]
    cdef float s2[LANES]
    cdef float s3[LANES]
    cdef float s4[LANES]
    cdef float s5[LANES]
    cdef Py_ssize_t j, k, part, width = min(WIDEST_TILE, LANES)
    cdef const float *x
    cdef const float *y
    for part in range(LANES // width):
        x, y = a, b + part * width
        for j in range(width):
            s0[j] = s1[j] = s2[j] = s3[j] = s4[j] = s5[j] = 0
        if rows == 6:
            for k in range(count):
                for j in range(width):
                    s0[j] += x[0] * y[j]
                    s1[j] += x[a_row] * y[j]
                    s2[j] += x[2 * a_row] * y[j]
                    s3[j] += x[3 * a_row] * y[j]
                    s4[j] += x[4 * a_row] * y[j]
                    s5[j] += x[5 * a_row] * y[j]
                x, y = x + 1, y + b_row
        else:
            for k in range(count // 2):
                for j in range(width):
                    s0[j] += x[0] * y[j]
                    s1[j] += x[a_row] * y[j]
                    s3[j] += x[1] * y[b_row + j]
                    s4[j] += x[a_row + 1] * y[b_row + j]
                    if rows == 3:
                        s2[j] += x[2 * a_row] * y[j]
                        s5[j] += x[2 * a_row + 1] * y[b_row + j]
                x, y = x + 2, y + 2 * b_row
            for j in range(width):
                s0[j], s1[j], s2[j] = s0[j] + s3[j], s1[j] + s4[j], s2[j] + s5[j]
            if count % 2:
                for j in range(width):
                    s0[j] += x[0] * y[j]
                    s1[j] += x[a_row] * y[j]
                    if rows == 3:
                        s2[j] += x[2 * a_row] * y[j]
        copy(out + part * width, s0, width)
        copy(out + b_row + part * width, s1, width)
        if rows > 2:
            copy(out + 2 * b_row + part * width, s2, width)
        if rows == 6:
            copy(out + 3 * b_row + part * width, s3, width)
            copy(out + 4 * b_row + part * width, s4, width)
            copy(out + 5 * b_row + part * width, s5, width)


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
