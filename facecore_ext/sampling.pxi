# Bilinear sampling of a float32 image. Needs dense.pxi.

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
