# A linear shape model under a similarity: points = turn * (rest + basis.T @ parameters) + shift.

from libc.math cimport fabsf


cdef struct Place:
    float a, b, x, y  # turn = a + ib, shift = x + iy


cdef object checked(values, dtype, tuple shape, str name):
    """`values` as a finite contiguous array of this shape, in which None is any length."""
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.ascontiguousarray(values, dtype)
    if array.ndim != len(shape) or any([want not in (None, have) for want, have in zip(shape, array.shape)]):
        raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds values that are not finite")
    return array


cdef object widened(array, Py_ssize_t width):
    """A matrix with columns of zeros added."""
    wide = np.zeros((len(array), width), array.dtype)
    wide[:, : array.shape[1]] = array
    return wide


cdef object view_of(Arena arena, float *at, Py_ssize_t rows, Py_ssize_t columns):
    """A (rows, columns) array over an arena's memory, which keeps that memory alive."""
    for block in arena.blocks:
        block = np.asarray(block)
        offset = (<Py_ssize_t>at - block.ctypes.data) // 4
        if 0 <= offset < len(block):
            return block[offset : offset + rows * columns].reshape(rows, columns)


def product(left, right):
    """`left @ right` in float32, on the calling thread alone."""
    cdef const float[:, ::1] a = checked(left, np.float32, (None, None), "the left factor")
    right = checked(right, np.float32, (a.shape[1], None), "the right factor")
    cdef const float[:, ::1] b = widened(right, padded(right.shape[1]))
    out = np.zeros((a.shape[0], b.shape[1]), np.float32)
    cdef float[:, ::1] c = out
    cdef Py_ssize_t k, depth = a.shape[1], width = b.shape[1]
    if out.size:
        with nogil:
            for k in range(0, depth, 256):  # runs this short stay in the cache, and round less
                add_product(
                    a.shape[0], width, rows_of(&a[0, k], depth, min(256, depth - k)), &b[k, 0], width, &c[0, 0], width
                )
    return out[:, : right.shape[1]]


cdef class Shape:
    """(V, 2) centred `rest` points and an orthonormal (n, 2V) `basis` whose first four rows span the similarities.

    With `homography`, points are kept to homographies of `rest` and the basis serves only for steps.
    Threads may share it.
    """

    cdef Arena arena
    cdef readonly int vertices, count
    cdef int row, column  # the padded lengths of a parameter vector and of a list of coordinates
    cdef bint homography
    cdef float power
    cdef float *rest
    cdef float *basis  # (count, column)
    cdef float *transposed  # (2V, row)

    def __cinit__(self, rest, basis, bint homography=False):
        rest = checked(rest, np.float32, (None, 2), "the rest shape")
        basis = checked(basis, np.float32, (None, rest.size), "the shape basis")
        self.vertices, self.count, self.homography = len(rest), len(basis), homography
        self.power = np.square(rest, dtype=float).sum()
        if not (3 <= self.vertices <= 2048 and 4 <= self.count <= 512 and 1e-20 < self.power < 1e20):
            raise ValueError("a shape has 3 to 2048 points that are not all equal, and 4 to 512 basis vectors")
        self.arena, self.row, self.column = Arena(), padded(self.count), padded(rest.size)
        self.rest = self.arena.keep(rest)
        self.basis = self.arena.keep(widened(basis, self.column))
        self.transposed = self.arena.keep(widened(basis.T, self.row))

    cdef Place place(self, const float *points) noexcept nogil:
        """The similarity that best carries the rest shape onto `points`."""
        cdef double a = 0, b = 0, x = 0, y = 0, u, v
        cdef int i
        for i in range(self.vertices):
            u, v = points[2 * i] - points[0], points[2 * i + 1] - points[1]
            a += self.rest[2 * i] * u + self.rest[2 * i + 1] * v
            b += self.rest[2 * i] * v - self.rest[2 * i + 1] * u
            x, y = x + u, y + v
        return Place(a / self.power, b / self.power, points[0] + x / self.vertices, points[1] + y / self.vertices)

    cdef void measure(self, const float *points, const float *origin, Place place, float *out) noexcept nogil:
        """The parameters of the displacement from `origin` (or the placed rest shape) to `points`, turned upright."""
        cdef float local[4096]
        cdef float x, y, norm = 1 / (place.a * place.a + place.b * place.b)
        cdef int i
        for i in range(self.vertices):
            x = points[2 * i] - (origin[2 * i] if origin else place.x)
            y = points[2 * i + 1] - (origin[2 * i + 1] if origin else place.y)
            local[2 * i], local[2 * i + 1] = (place.a * x + place.b * y) * norm, (place.a * y - place.b * x) * norm
        if not origin:
            add_scaled(local, -1, self.rest, 2 * self.vertices)
        clear(out, self.row)
        add_product(1, self.row, rows_of(local, 0, 2 * self.vertices), self.transposed, self.row, out, 0)

    cdef void expand(self, const float *parameters, int count, float *out) noexcept nogil:
        """The displacement that the first `count` parameters stand for; `out` has `column` places."""
        clear(out, self.column)
        add_product(1, self.column, rows_of(parameters, 0, count), self.basis, self.column, out, 0)

    cdef void build(self, const float *parameters, Place place, float *points) noexcept nogil:
        cdef float local[4096]
        cdef float x, y
        cdef int i
        self.expand(parameters, self.count, local)
        for i in range(self.vertices):
            x, y = local[2 * i] + self.rest[2 * i], local[2 * i + 1] + self.rest[2 * i + 1]
            points[2 * i], points[2 * i + 1] = place.a * x - place.b * y + place.x, place.b * x + place.a * y + place.y

    cdef Place constrain(self, float *points, float *parameters) noexcept nogil:
        """Move `points` to the nearest shape of the model, and give its parameters and place."""
        cdef Place place = self.place(points)
        self.measure(points, NULL, place, parameters)
        if self.homography:
            self._to_homography(points, place)
        else:
            self.build(parameters, place, points)
        return place

    cdef void _to_homography(self, float *points, Place place) noexcept nogil:
        cdef float normal[8 * LANES]
        cdef float equation[LANES]
        cdef float h[LANES]
        cdef float x, y, target, depth, unit = sqrtf(self.vertices / self.power)
        cdef float size = sqrtf(place.a * place.a + place.b * place.b) / unit
        cdef int i, j, axis
        clear(normal, 8 * LANES)
        for i in range(2 * self.vertices):
            axis, x, y = i % 2, self.rest[i // 2 * 2] * unit, self.rest[i // 2 * 2 + 1] * unit
            target = (points[i] - (place.y if axis else place.x)) / size
            clear(equation, LANES)
            equation[3 * axis], equation[3 * axis + 1], equation[3 * axis + 2] = x, y, 1
            equation[6], equation[7], equation[8] = -x * target, -y * target, target
            for j in range(8):
                add_scaled(normal + j * LANES, equation[j], equation, LANES)
        if not eliminate(normal, 8, LANES, LANES):
            return
        clear(h, LANES)
        for j in range(8):
            h[j] = normal[j * LANES + 8]
        solve_upper(normal, 8, LANES, h)
        for i in range(self.vertices):
            x, y = self.rest[2 * i] * unit, self.rest[2 * i + 1] * unit
            depth = size / (h[6] * x + h[7] * y + 1)
            points[2 * i] = place.x + depth * (h[0] * x + h[1] * y + h[2])
            points[2 * i + 1] = place.y + depth * (h[3] * x + h[4] * y + h[5])

    cdef float *coordinates(self, const float[:, ::1] points) except NULL:
        if points is None or points.shape[0] != self.vertices or points.shape[1] != 2:
            raise ValueError(f"the points must have the shape ({self.vertices}, 2)")
        return <float *>&points[0, 0]

    def project(self, float[:, ::1] points):
        """Move float32 `points` to the nearest shape of the model. Gives the turn, the shift and the parameters."""
        cdef float[::1] parameters = np.empty(self.row, np.float32)
        cdef Place place = self.constrain(self.coordinates(points), &parameters[0])
        return complex(place.a, place.b), complex(place.x, place.y), np.asarray(parameters)[: self.count]
