# Dense float32 linear algebra on raw pointers, shared by the kernel modules. Rows that are written in
# vectors have a length that is a multiple of LANES.

from libc.math cimport sqrtf
from libc.string cimport memcpy, memset

import numpy as np

cdef extern from *:
    """
    #if defined(__AVX512F__)
    #define WIDEST_TILE 64
    #elif defined(__AVX2__) || defined(__aarch64__)
    #define WIDEST_TILE 16
    #else
    #define WIDEST_TILE 8
    #endif
    #if defined(_MSC_VER)
    #define FORCE_INLINE __forceinline
    #define PREFETCH(address)
    #else
    #define FORCE_INLINE inline __attribute__((always_inline))
    #define PREFETCH(address) __builtin_prefetch(address)
    #endif
    #undef CYTHON_INLINE
    #define CYTHON_INLINE FORCE_INLINE
    typedef float *__restrict alone;
    """
    const int WIDEST_TILE
    void PREFETCH(const void *address) nogil
    ctypedef float *alone  # the only pointer through which its memory is reached

cdef enum:
    LANES = 16


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + LANES - 1) // LANES * LANES


cdef inline float clamp(float value, float low, float high) noexcept nogil:
    """NaN becomes `low`, so the result is safe to cast to an index."""
    value = value if value > low else low
    return value if value < high else high


cdef class Arena:
    """Owns zeroed scratch memory, aligned to cache lines."""

    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    cdef float *floats(self, Py_ssize_t count) except NULL:
        cdef float[::1] block = np.zeros(count + 2 * LANES, np.float32)
        self.blocks.append(block)
        return <float *>((<size_t>&block[0] + 63) & ~<size_t>63)

    cdef int *ints(self, Py_ssize_t count) except NULL:
        return <int *>self.floats(count)

    cdef float *keep(self, values) except NULL:
        """A copy of an array of float32 or int32."""
        cdef const unsigned char[::1] raw = np.ascontiguousarray(values).ravel().view(np.uint8)
        cdef float *copy = self.floats(raw.shape[0] // 4)
        if raw.shape[0]:
            memcpy(copy, &raw[0], raw.shape[0])
        return copy


cdef struct Left:
    # Element (i, k) of a product's left factor is at[i * row + k * step]. Its columns come in `runs`
    # runs of `depth`, `jump` apart, which lets a convolution read its windows in place.
    const float *at
    Py_ssize_t row, step, depth, runs, jump


cdef inline void _tile(
    const int rows, const int width, Left a, const float *b, Py_ssize_t b_row, float *c, Py_ssize_t c_row
) noexcept nogil:
    """1, 3 to 6, or 8 rows. The sizes are constants at each call, so the sums stay in vector registers."""
    cdef float s0[64]
    cdef float s1[64]
    cdef float s2[64]
    cdef float s3[64]
    cdef float s4[64]
    cdef float s5[64]
    cdef float s6[64]
    cdef float s7[64]
    cdef Py_ssize_t j, k, run
    cdef const float *x
    for j in range(width):
        s0[j] = s1[j] = s2[j] = s3[j] = 0
        if rows >= 5:
            s4[j] = s5[j] = s6[j] = s7[j] = 0
    for run in range(a.runs):
        x = a.at + run * a.jump
        for k in range(a.depth):
            for j in range(width):
                s0[j] += x[0] * b[j]
                if rows >= 3:
                    s1[j] += x[a.row] * b[j]
                    s2[j] += x[2 * a.row] * b[j]
                if rows >= 4:
                    s3[j] += x[3 * a.row] * b[j]
                if rows >= 5:
                    s4[j] += x[4 * a.row] * b[j]
                if rows >= 6:
                    s5[j] += x[5 * a.row] * b[j]
                if rows == 8:
                    s6[j] += x[6 * a.row] * b[j]
                    s7[j] += x[7 * a.row] * b[j]
            x += a.step
            b += b_row
    _add(c, s0, width)
    if rows >= 3:
        _add(c + c_row, s1, width)
        _add(c + 2 * c_row, s2, width)
    if rows >= 4:
        _add(c + 3 * c_row, s3, width)
    if rows >= 5:
        _add(c + 4 * c_row, s4, width)
    if rows >= 6:
        _add(c + 5 * c_row, s5, width)
    if rows == 8:
        _add(c + 6 * c_row, s6, width)
        _add(c + 7 * c_row, s7, width)


cdef inline void _add(float *c, const float *sums, const int width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        c[j] += sums[j]


cdef inline void _strip(
    Py_ssize_t rows, const int width, Left a, const float *b, Py_ssize_t b_row, float *c, Py_ssize_t c_row
) noexcept nogil:
    # AVX-512 has the registers for tall tiles, whose sums do not wait on each other.
    while WIDEST_TILE == 64 and width < 64 and rows >= 8 and rows != 10 and rows != 12:
        _tile(8, width, a, b, b_row, c, c_row)
        rows, a.at, c = rows - 8, a.at + 8 * a.row, c + 8 * c_row
    while WIDEST_TILE == 64 and rows > 0 and rows % 6 == 0:
        _tile(6, width, a, b, b_row, c, c_row)
        rows, a.at, c = rows - 6, a.at + 6 * a.row, c + 6 * c_row
    while WIDEST_TILE == 64 and rows > 0 and rows % 5 == 0:
        _tile(5, width, a, b, b_row, c, c_row)
        rows, a.at, c = rows - 5, a.at + 5 * a.row, c + 5 * c_row
    while rows >= 4 and rows != 6:
        _tile(4, width, a, b, b_row, c, c_row)
        rows, a.at, c = rows - 4, a.at + 4 * a.row, c + 4 * c_row
    while rows >= 3:
        _tile(3, width, a, b, b_row, c, c_row)
        rows, a.at, c = rows - 3, a.at + 3 * a.row, c + 3 * c_row
    while rows > 0:
        _tile(1, width, a, b, b_row, c, c_row)
        rows, a.at, c = rows - 1, a.at + a.row, c + c_row


cdef void add_product(
    Py_ssize_t rows, Py_ssize_t columns, Left a, const float *b, Py_ssize_t b_row, float *c, Py_ssize_t c_row
) noexcept nogil:
    """c += a @ b. `columns` is a multiple of LANES."""
    cdef Py_ssize_t j = 0
    while j < columns:
        if WIDEST_TILE == 64 and columns - j >= 64:
            _strip(rows, 64, a, b + j, b_row, c + j, c_row)
            j += 64
        elif WIDEST_TILE == 64 and columns - j >= 32:
            _strip(rows, 32, a, b + j, b_row, c + j, c_row)
            j += 32
        else:
            _strip(rows, min(WIDEST_TILE, 16), a, b + j, b_row, c + j, c_row)
            j += min(WIDEST_TILE, 16)


cdef inline Left rows_of(const float *at, Py_ssize_t row, Py_ssize_t depth) noexcept nogil:
    """A row-major matrix with `depth` columns, as a left factor."""
    return Left(at, row, 1, depth, 1, 0)


cdef inline Left columns_of(const float *at, Py_ssize_t row, Py_ssize_t depth) noexcept nogil:
    """The transpose of a row-major matrix with `depth` rows, as a left factor."""
    return Left(at, 1, row, depth, 1, 0)


cdef inline void clear(float *values, Py_ssize_t count) noexcept nogil:
    memset(values, 0, count * sizeof(float))


cdef inline void copy(float *target, const float *source, Py_ssize_t count) noexcept nogil:
    memcpy(target, source, count * sizeof(float))


cdef inline void add_scaled(alone y, float scale, const float *x, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        y[i] += scale * x[i]


cdef inline float dot(const float *x, const float *y, Py_ssize_t count) noexcept nogil:
    """`count` is a multiple of LANES."""
    cdef float lanes[LANES]
    cdef Py_ssize_t i, j
    for j in range(LANES):
        lanes[j] = 0
    for i in range(count // LANES):
        for j in range(LANES):
            lanes[j] += x[i * LANES + j] * y[i * LANES + j]
    for j in range(4):
        lanes[j] += lanes[j + 4] + (lanes[j + 8] + lanes[j + 12])
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef bint eliminate(float *a, Py_ssize_t pivots, Py_ssize_t columns, Py_ssize_t row) noexcept nogil:
    """Cholesky in place on the rows of [A | B], A symmetric: leaves [U | inverse(U.T) @ B] with U.T @ U = A.

    `columns` is a multiple of LANES. False if A is not positive definite.
    """
    cdef Py_ssize_t i, j, start, block
    cdef float scale
    cdef float negated[4 * 512]
    for block in range(0, pivots, 4):
        start = block // LANES * LANES
        for j in range(0, block, 512):
            for i in range(4 * min(512, block - j)):
                negated[i] = -a[(j + i // 4) * row + block + i % 4]
            add_product(
                min(4, pivots - block), columns - start, columns_of(negated, 4, min(512, block - j)),
                a + j * row + start, row, a + block * row + start, row,
            )
        for i in range(block, min(block + 4, pivots)):
            for j in range(block, i):
                add_scaled(a + i * row + start, -a[j * row + i], a + j * row + start, columns - start)
            if not 0 < a[i * row + i] < 1e30:
                return False
            scale = 1 / sqrtf(a[i * row + i])
            for j in range(start, columns):
                a[i * row + j] *= scale
            clear(a + i * row, i)
    return True


cdef void solve_lower(const float *u, Py_ssize_t size, Py_ssize_t row, float *x) noexcept nogil:
    """x = inverse(U.T) @ x, for U from `eliminate`. x is padded to LANES."""
    cdef Py_ssize_t i
    cdef float value
    for i in range(size):
        value = x[i] / u[i * row + i]
        add_scaled(x, -value, u + i * row, padded(size))
        x[i] = value


cdef void solve_upper(const float *u, Py_ssize_t size, Py_ssize_t row, float *x) noexcept nogil:
    """x = inverse(U) @ x. x is padded to LANES with zeros."""
    cdef Py_ssize_t i
    cdef float value
    for i in range(size - 1, -1, -1):
        value, x[i] = x[i], 0
        x[i] = (value - dot(u + i * row, x, padded(size))) / u[i * row + i]
