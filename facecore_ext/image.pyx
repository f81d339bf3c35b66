"""Resampling: a region of a frame into a grey patch, pyramids, and turned crops."""

include "dense.pxi"
include "sampling.pxi"

from libc.math cimport fabsf, floorf

cdef enum:
    MOST_TAPS = 4


cdef void _taps(float start, float step, int count, int limit, int taps, int *index, float *weight) noexcept nogil:
    """For each of `count` outputs `step` apart, `taps` source indices and weights, each tap's run contiguous.

    Up to a step of 2 they are a tent filter. Beyond it they are a box, which skips pixels once it is wider
    than the taps, so that the cost of a patch stops growing with the region.
    """
    cdef int i, k, gap = max(<int>(step / taps + 0.5), 1)
    cdef float centre, first, total, reach = max(step, 1) if step <= 2 else 0.5 * (min(step, (taps - 1) * gap) + gap)
    for i in range(count):
        centre, total = clamp(start + i * step, 0, limit - 1), 0
        first = floorf(centre / gap + 1 - 0.5 * taps) * gap
        for k in range(taps):
            weight[k * count + i] = clamp((reach - fabsf(first + k * gap - centre)) / gap, 0, 2 if step <= 2 else 1)
            index[k * count + i] = <int>clamp(first + k * gap, 0, limit - 1)
            total += weight[k * count + i]
        for k in range(taps):
            weight[k * count + i] /= total


cdef inline void _blend_rows(
    const int taps, const unsigned char **rows, const float *weight, Py_ssize_t count, alone out
) noexcept nogil:
    cdef Py_ssize_t j
    cdef const unsigned char *a = rows[0]
    cdef const unsigned char *b = rows[1]
    cdef const unsigned char *c = rows[taps - 2]
    cdef const unsigned char *d = rows[taps - 1]
    for j in range(count):
        out[j] = weight[0] * a[j] + weight[1] * b[j] + (weight[2] * c[j] + weight[3] * d[j] if taps == 4 else 0)


cdef inline void _to_grey(
    const int stride, const float *mixed, float a, float b, float c, Py_ssize_t count, alone out
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        out[x] = a * mixed[stride * x] + b * mixed[stride * x + 1] + c * mixed[stride * x + 2]


cdef inline void _blend_columns(
    const int taps, const float *line, const int *index, const float *weight, Py_ssize_t count, alone out
) noexcept nogil:
    cdef Py_ssize_t x, k
    cdef float total
    for x in range(count):
        total = 0
        for k in range(taps):
            total += weight[k * count + x] * line[index[k * count + x]]
        out[x] = total


def sample(const unsigned char[:, :, :] frame, luma, float left, float top, float step, float[:, ::1] out):
    """Fill `out` with the grey picture around (left + x * step, top + y * step), repeating the frame's rim.

    `frame` may have any strides. It has one channel, or at least three that the three weights `luma` mix.
    """
    cdef int height = frame.shape[0], width = frame.shape[1], channels = 1 if frame.shape[2] == 1 else 3
    cdef int rows = out.shape[0], columns = out.shape[1], across = 2 if step <= 1 else 4
    cdef int down = 2 if step <= 1 or step > 6 else 4, x, y, k, first, count
    cdef Py_ssize_t j, pixel = frame.strides[1], plane = frame.strides[2]
    cdef float mix[3]
    cdef float blend[MOST_TAPS]
    cdef const unsigned char *sources[MOST_TAPS]
    if min(height, width, rows, columns) < 1 or frame.shape[2] in (0, 2) or not 1e-6 < step < 1e6:
        raise ValueError("sampling needs a frame of 1, 3 or 4 channels, a patch and a positive step")
    mix[:] = luma
    cdef bint packed = pixel == 1 if channels == 1 else 3 <= pixel <= 4 and plane == 1
    cdef int stride = pixel if packed else channels
    cdef float *memory = <float *>malloc(sizeof(float) * (2 * MOST_TAPS * (rows + columns) + 5 * <size_t>width))
    if not memory:
        raise MemoryError
    cdef float *x_weight = memory
    cdef float *y_weight = x_weight + MOST_TAPS * columns
    cdef int *x_index = <int *>(y_weight + MOST_TAPS * rows)
    cdef int *y_index = x_index + MOST_TAPS * columns
    cdef float *mixed = <float *>(y_index + MOST_TAPS * rows)
    cdef float *line = mixed if channels == 1 else mixed + 4 * width
    with nogil:
        _taps(left, step, columns, width, across, x_index, x_weight)
        _taps(top, step, rows, height, down, y_index, y_weight)
        first = x_index[0]
        count = x_index[across * columns - 1] + 1 - first
        for y in range(rows):
            for k in range(down):
                sources[k], blend[k] = &frame[y_index[k * rows + y], first, 0], y_weight[k * rows + y]
            if not packed:
                clear(mixed, count * channels)
                for k in range(down):
                    for x in range(count):
                        for j in range(channels):
                            mixed[x * channels + j] += blend[k] * sources[k][x * pixel + j * plane]
            elif down == 2:
                _blend_rows(2, sources, blend, (count - 1) * stride + channels, mixed)
            else:
                _blend_rows(4, sources, blend, (count - 1) * stride + channels, mixed)
            if stride == 3:
                _to_grey(3, mixed, mix[0], mix[1], mix[2], count, line)
            elif stride == 4:
                _to_grey(4, mixed, mix[0], mix[1], mix[2], count, line)
            if across == 2:
                _blend_columns(2, line - first, x_index, x_weight, columns, &out[y, 0])
            else:
                _blend_columns(4, line - first, x_index, x_weight, columns, &out[y, 0])
    free(memory)


def halve(const float[:, ::1] image, float[:, ::1] out):
    """Blur by (1, 3, 3, 1) / 8 and shrink by two: out[y, x] is centred on image[2y + 0.5, 2x + 0.5]."""
    cdef Picture picture = picture_of(image)
    cdef bint done
    if out is None or out.shape[0] != image.shape[0] // 2 or out.shape[1] != image.shape[1] // 2:
        raise ValueError("the output must be half the image's size, rounded down")
    with nogil:
        done = shrink(picture, &out[0, 0])
    if not done:
        raise MemoryError


def crop(
    const float[:, ::1] image, double complex origin, double complex across, double complex down,
    float[:, :] out, float contrast_floor=-1,
):
    """out[y, x] = image at origin + x * across + y * down, bilinear, with points written as x + iy.

    With a `contrast_floor` of 0 or more, the mean over the middle half of `out` is then subtracted and the
    result divided by the deviation there plus that floor.
    """
    cdef int x, y, rows = out.shape[0], columns = out.shape[1], count
    cdef float xs[256]
    cdef float ys[256]
    cdef float sums[256]
    cdef float squares[256]
    cdef float x0, y0, dx = across.real, dy = across.imag, mean = 0, power = 0
    cdef float *row
    cdef Picture picture = picture_of(image)
    if not 0 < columns <= 256 or rows < 1 or (columns > 1 and out.strides[1] != sizeof(float)):
        raise ValueError("a crop has contiguous rows of 1 to 256 pixels")
    with nogil:
        clear(sums, columns)
        clear(squares, columns)
        for y in range(rows):
            x0, y0, row = origin.real + y * down.real, origin.imag + y * down.imag, &out[y, 0]
            for x in range(columns):
                xs[x], ys[x] = x0 + x * dx, y0 + x * dy
            interpolate(picture, xs, ys, columns, row)
            if rows // 4 <= y < rows - rows // 4:
                for x in range(columns):
                    sums[x] += row[x]
                    squares[x] += row[x] * row[x]
        if contrast_floor >= 0:
            count = (rows - rows // 4 * 2) * (columns - columns // 4 * 2)
            for x in range(columns // 4, columns - columns // 4):
                mean += sums[x] / count
                power += squares[x] / count
            power = 1 / (sqrtf(max(power - mean * mean, <float>1e-12)) + contrast_floor)
            for y in range(rows):
                row = &out[y, 0]
                for x in range(columns):
                    row[x] = (row[x] - mean) * power
