# Bilinear sampling and halving of a float32 image. Needs dense.pxi.

from libc.stdlib cimport free, malloc


cdef struct Picture:
    const float *pixels
    int height, width


cdef inline Picture picture_of(const float[:, ::1] image) except *:
    if image is None or not (2 <= image.shape[0] <= 32768 and 2 <= image.shape[1] <= 32768):
        raise ValueError("an image to sample is 2 to 32768 pixels a side")
    return Picture(&image[0, 0], image.shape[0], image.shape[1])


cdef void interpolate(Picture image, const float *xs, const float *ys, Py_ssize_t count, alone out) noexcept nogil:
    """The image at each (x, y). Points outside it, or not finite, read its rim."""
    cdef int at[64]
    cdef float u[64]
    cdef float v[64]
    cdef float upper[128]
    cdef float lower[128]
    cdef Py_ssize_t i, size
    cdef int column, row
    cdef float x, y, top, bottom
    while count > 0:
        size = min(count, 64)
        for i in range(size):
            x, y = clamp(xs[i], 0, image.width - 1), clamp(ys[i], 0, image.height - 1)
            column, row = min(<int>x, image.width - 2), min(<int>y, image.height - 2)
            at[i], u[i], v[i] = row * image.width + column, x - column, y - row
        for i in range(size):  # the only scalar loop: two pixels come in each load
            copy(upper + 2 * i, image.pixels + at[i], 2)
            copy(lower + 2 * i, image.pixels + at[i] + image.width, 2)
        for i in range(size):
            top = upper[2 * i] + u[i] * (upper[2 * i + 1] - upper[2 * i])
            bottom = lower[2 * i] + u[i] * (lower[2 * i + 1] - lower[2 * i])
            out[i] = top + v[i] * (bottom - top)
        count, xs, ys, out = count - size, xs + size, ys + size, out + size


cdef bint shrink(Picture image, alone out) noexcept nogil:
    """The next level of a pyramid. False if there is no memory for a row."""
    cdef Py_ssize_t x, y, width = image.width, columns = image.width // 2
    cdef alone line = <float *>malloc(sizeof(float) * (2 * columns + 2))
    cdef const float *upper
    cdef const float *above
    cdef const float *below
    if not line:
        return False
    for y in range(image.height // 2):
        upper, above = image.pixels + 2 * y * width, image.pixels + max(2 * y - 1, 0) * width
        below = image.pixels + min(2 * y + 2, image.height - 1) * width
        for x in range(2 * columns):
            line[x + 1] = above[x] + below[x] + <float>3 * (upper[x] + upper[width + x])
        line[0], line[2 * columns + 1] = line[1], line[2 * columns]
        for x in range(columns):
            out[y * columns + x] = (line[2 * x] + line[2 * x + 3] + <float>3 * (line[2 * x + 1] + line[2 * x + 2])) / 64
    free(line)
    return True


cdef void standardise(float *pixels, int rows, int columns, Py_ssize_t stride, float contrast_floor) noexcept nogil:
    """Subtract the mean of the middle half, and divide by the deviation there plus a floor. For up to 256 columns."""
    cdef int x, y, count = (rows - rows // 4 * 2) * (columns - columns // 4 * 2)
    cdef float sums[256]
    cdef float squares[256]
    cdef float mean = 0, power = 0
    cdef float *row
    clear(sums, columns)
    clear(squares, columns)
    for y in range(rows // 4, rows - rows // 4):
        row = pixels + y * stride
        for x in range(columns):
            sums[x] += row[x]
            squares[x] += row[x] * row[x]
    for x in range(columns // 4, columns - columns // 4):
        mean += sums[x] / count
        power += squares[x] / count
    power = 1 / (sqrtf(max(power - mean * mean, <float>1e-12)) + contrast_floor)
    for y in range(rows):
        row = pixels + y * stride
        for x in range(columns):
            row[x] = (row[x] - mean) * power


cdef void cut(
    Picture image, double complex origin, double complex across, double complex down,
    float *out, int rows, int columns, Py_ssize_t stride, float contrast_floor,
) noexcept nogil:
    """`image.crop`, for up to 256 columns."""
    cdef int x, y
    cdef float xs[256]
    cdef float ys[256]
    cdef float x0, y0, dx = across.real, dy = across.imag
    for y in range(rows):
        x0, y0 = origin.real + y * down.real, origin.imag + y * down.imag
        for x in range(columns):
            xs[x], ys[x] = x0 + x * dx, y0 + x * dy
        interpolate(image, xs, ys, columns, out + y * stride)
    if contrast_floor >= 0:
        standardise(out, rows, columns, stride, contrast_floor)
