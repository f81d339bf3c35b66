# The vector loops of `System`: sums over pixels that stay in registers.

cdef enum:
    RUN = 272  # pixels whose steepest descent is held at a time


cdef struct Stretch:  # pixels of one triangle within one run, and where their sums go
    Py_ssize_t count, m
    const float *descent  # (9, RUN)
    const float *pulled  # (count,)
    const float *modes  # (count, m)
    const float *products  # (count, LANES), of the barycentric coordinates
    float *crosses  # (6, m)
    float *step  # (m,)
    float *moments  # (3, LANES)
    bint more  # `crosses` and `moments` already hold the triangle's earlier pixels


cdef inline void _sum_rows(const bint crossed, const bint squared, Stretch pixels, Py_ssize_t mode) noexcept nogil:
    """If `crossed`, the `crosses` and the `step` of LANES modes from `mode` on; if `squared`, the `moments`."""
    cdef float s0[LANES]
    cdef float s1[LANES]
    cdef float s2[LANES]
    cdef float s3[LANES]
    cdef float s4[LANES]
    cdef float s5[LANES]
    cdef float s6[LANES]
    cdef float s7[LANES]
    cdef float s8[LANES]
    cdef float s9[LANES]
    cdef Py_ssize_t j, k, part, at, m = pixels.m, width = min(WIDEST_TILE // 2, LANES)
    cdef float product, zero = 0
    cdef const float *x = pixels.descent
    cdef const float *y
    cdef const float *z
    for part in range(LANES // width):
        at = mode + part * width
        y, z = pixels.modes + at, pixels.products + part * width
        for j in range(width):
            s0[j] = s1[j] = s2[j] = s3[j] = s4[j] = s5[j] = s6[j] = s7[j] = s8[j] = s9[j] = 0
        for k in range(pixels.count):
            for j in range(width):
                if crossed:
                    s0[j] += x[k] * y[j]
                    s1[j] += x[RUN + k] * y[j]
                    s2[j] += x[2 * RUN + k] * y[j]
                    s3[j] += x[3 * RUN + k] * y[j]
                    s4[j] += x[4 * RUN + k] * y[j]
                    s5[j] += x[5 * RUN + k] * y[j]
                    s9[j] += pixels.pulled[k] * y[j]
                if squared:
                    product = z[j] + zero  # a sum stays in a register, where a plain load is repeated for each use
                    s6[j] += x[6 * RUN + k] * product
                    s7[j] += x[7 * RUN + k] * product
                    s8[j] += x[8 * RUN + k] * product
            y, z = y + m, z + LANES
        if crossed:
            _store(pixels.crosses + at, s0, width, pixels.more)
            _store(pixels.crosses + m + at, s1, width, pixels.more)
            _store(pixels.crosses + 2 * m + at, s2, width, pixels.more)
            _store(pixels.crosses + 3 * m + at, s3, width, pixels.more)
            _store(pixels.crosses + 4 * m + at, s4, width, pixels.more)
            _store(pixels.crosses + 5 * m + at, s5, width, pixels.more)
            _store(pixels.step + at, s9, width, True)
        if squared:
            _store(pixels.moments + part * width, s6, width, pixels.more)
            _store(pixels.moments + LANES + part * width, s7, width, pixels.more)
            _store(pixels.moments + 2 * LANES + part * width, s8, width, pixels.more)


cdef inline void _store(alone out, const float *sums, const int width, bint more) noexcept nogil:
    if more:
        add_scaled(out, 1, sums, width)
    else:
        copy(out, sums, width)


cdef inline void _scale(alone out, float scale, const float *values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(LANES):
        out[i] = scale * values[i]


cdef inline void _multiply(alone out, const float *a, const float *b, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = a[i] * b[i]


cdef inline float _total(float *lanes) noexcept nogil:
    """The sum of LANES values, which it overwrites."""
    cdef Py_ssize_t j
    for j in range(4):
        lanes[j] += lanes[j + 4] + (lanes[j + 8] + lanes[j + 12])
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline void _four_dots(
    const float *x, const float *rows, Py_ssize_t row, Py_ssize_t count, float *out
) noexcept nogil:
    """`x` times each of four rows. `count` is a multiple of LANES."""
    cdef float a[LANES]
    cdef float b[LANES]
    cdef float c[LANES]
    cdef float d[LANES]
    cdef Py_ssize_t i, j
    for j in range(LANES):
        a[j] = b[j] = c[j] = d[j] = 0
    for i in range(0, count, 16):
        for j in range(LANES):
            a[j] += x[i + j] * rows[i + j]
            b[j] += x[i + j] * rows[row + i + j]
            c[j] += x[i + j] * rows[2 * row + i + j]
            d[j] += x[i + j] * rows[3 * row + i + j]
    out[0], out[1], out[2], out[3] = _total(a), _total(b), _total(c), _total(d)


cdef inline void _pull(
    const float *pulled, const float *slopes, const float *shares, Py_ssize_t row, int count, alone out
) noexcept nogil:
    """(6, LANES) partial sums of a triangle's steepest descent times `pulled`. It reads up to LANES places too far."""
    cdef Py_ssize_t i
    cdef int j, left
    cdef float value, x, y
    clear(out, 6 * LANES)
    for i in range(0, count, 16):
        left = count - i
        for j in range(LANES):
            value = pulled[i + j]
            value = value if j < left else 0
            x, y = value * slopes[i + j], value * slopes[row + i + j]
            out[j] += x * shares[i + j]
            out[LANES + j] += y * shares[i + j]
            out[2 * LANES + j] += x * shares[row + i + j]
            out[3 * LANES + j] += y * shares[row + i + j]
            out[4 * LANES + j] += x * shares[2 * row + i + j]
            out[5 * LANES + j] += y * shares[2 * row + i + j]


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
