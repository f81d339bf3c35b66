# A region of a uint8 frame as a grey patch. Needs dense.pxi and sampling.pxi.

from libc.math cimport fabsf, floorf

cdef enum:
    MOST_TAPS = 4
    BATCH = 8  # rows of a patch that are made together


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


cdef void _band(float start, float step, int count, int limit, int depth, int *first, float *weight) noexcept nogil:
    """For up to LANES outputs, the (depth, LANES) weights of the source pixels from `first`: a tent, or a box."""
    cdef int j, k
    cdef float centres[LANES]
    cdef float totals[LANES]
    cdef float reach = max(step, 1) if step <= 2 else 0.5 * (step + 1), top = 2 if step <= 2 else 1
    for j in range(LANES):
        centres[j], totals[j] = clamp(start + min(j, count - 1) * step, 0, limit - 1), 0
    first[0] = <int>clamp(centres[0] - reach + 1, 0, limit - depth)
    for k in range(depth):
        for j in range(LANES):
            weight[k * LANES + j] = clamp(reach - fabsf(first[0] + k - centres[j]), 0, top)
            totals[j] += weight[k * LANES + j]
    for j in range(LANES):
        totals[j] = 1 / totals[j]
    for k in range(depth):
        for j in range(LANES):
            weight[k * LANES + j] *= totals[j]


cdef struct Source:
    const unsigned char *pixels  # the top row's first pixel, or the first that is needed
    Py_ssize_t row, pixel, plane
    int height, count, channels, taps
    float luma[3]


cdef void _grey_line(
    const Source *frame, const int *rows, const float *weights, Py_ssize_t jump, float *mixed, float *line
) noexcept nogil:
    """Blend `taps` rows of the frame, whose indices and weights lie `jump` apart, into one grey line."""
    cdef const unsigned char *sources[MOST_TAPS]
    cdef float blend[MOST_TAPS]
    cdef Py_ssize_t j, k, x, channels = frame.channels, count = frame.count
    cdef bint packed = frame.pixel == 1 if channels == 1 else 3 <= frame.pixel <= 4 and frame.plane == 1
    cdef Py_ssize_t stride = frame.pixel if packed else channels
    if channels == 1:
        mixed = line
    for k in range(frame.taps):
        sources[k], blend[k] = frame.pixels + rows[k * jump] * frame.row, weights[k * jump]
    if not packed:
        clear(mixed, count * channels)
        for k in range(frame.taps):
            for j in range(channels):
                for x in range(count):
                    mixed[x * channels + j] += blend[k] * sources[k][x * frame.pixel + j * frame.plane]
    elif frame.taps == 2:
        _blend_rows(2, sources, blend, (count - 1) * stride + channels, mixed)
    else:
        _blend_rows(4, sources, blend, (count - 1) * stride + channels, mixed)
    if stride == 3:
        _to_grey(3, mixed, frame.luma[0], frame.luma[1], frame.luma[2], count, line)
    elif stride == 4:
        _to_grey(4, mixed, frame.luma[0], frame.luma[1], frame.luma[2], count, line)


cdef Source source_of(const unsigned char[:, :, :] frame, luma, float step, const float[:, ::1] out) except *:
    """Check all that `resample` relies on."""
    cdef Source source
    if frame is None or out is None or frame.shape[2] in (0, 2) or not 1e-6 < step < 1e6:
        raise ValueError("sampling needs a frame of 1, 3 or 4 channels, a patch and a positive step")
    if not (0 < min(frame.shape[0], frame.shape[1], out.shape[0], out.shape[1])
            and max(frame.shape[0], frame.shape[1], out.shape[0], out.shape[1]) <= 32768):
        raise ValueError("frames and patches are 1 to 32768 pixels a side")
    source.pixels, source.height, source.count = &frame[0, 0, 0], frame.shape[0], frame.shape[1]
    source.row, source.pixel, source.plane = frame.strides[0], frame.strides[1], frame.strides[2]
    source.channels, source.taps = 1 if frame.shape[2] == 1 else 3, 2 if step <= 1 or step >= 4 else 4
    source.luma[:] = luma
    return source


cdef bint resample(Source source, float left, float top, float step, float *out, int rows, int columns) noexcept nogil:
    """`image.sample`. False if there is no memory for its tables."""
    cdef int width = source.count, bands = padded(columns) // LANES
    cdef int depth = <int>min((LANES + 1) * step + 3, width), band, y, i, k, first, height
    cdef Py_ssize_t x, length = padded(width)
    cdef float tile[BATCH * LANES]
    cdef const unsigned char *ahead
    cdef float *memory = <float *>malloc(
        sizeof(float) * (<size_t>bands * (depth * LANES + 1) + (BATCH + 4) * length + 2 * MOST_TAPS * rows + LANES)
    )
    if not memory:
        return False
    cdef float *mixed = <float *>((<size_t>memory + 63) & ~<size_t>63)
    cdef float *lines = mixed + 4 * length
    cdef float *x_weight = lines + BATCH * length
    cdef float *y_weight = x_weight + <size_t>bands * depth * LANES
    cdef int *y_index = <int *>(y_weight + MOST_TAPS * rows)
    cdef int *firsts = y_index + MOST_TAPS * rows
    _taps(top, step, rows, source.height, source.taps, y_index, y_weight)
    for band in range(bands):
        _band(
            left + band * LANES * step, step, columns - band * LANES, width, depth, firsts + band,
            x_weight + band * depth * LANES,
        )
    first = firsts[0]
    source.pixels, source.count = source.pixels + first * source.pixel, firsts[bands - 1] + depth - first
    length, y = padded(source.count), 0
    while y < rows:
        height = min(BATCH, rows - y)
        for i in range(y, y + height):
            for k in range(source.taps if i + BATCH < rows and source.pixel <= 4 else 0):
                if y_index[k * rows + i + BATCH] > y_index[(source.taps - 1) * rows + i + BATCH - 1]:
                    ahead = source.pixels + y_index[k * rows + i + BATCH] * source.row
                    for x in range(0, min(source.count * source.pixel, 4096), 64):
                        PREFETCH(ahead + x)
            _grey_line(&source, y_index + i, y_weight + i, rows, mixed, lines + (i - y) * length)
        for band in range(bands):
            clear(tile, BATCH * LANES)
            add_product(
                height, LANES, rows_of(lines + firsts[band] - first, length, depth),
                x_weight + band * depth * LANES, LANES, tile, LANES,
            )
            for i in range(height):
                if columns - band * LANES >= LANES:
                    copy(out + (y + i) * columns + band * LANES, tile + i * LANES, LANES)
                else:
                    copy(out + (y + i) * columns + band * LANES, tile + i * LANES, columns - band * LANES)
        y += height
    free(memory)
    return True
