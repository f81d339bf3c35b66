# Comaniciu, Ramesh and Meer's mean shift on a colour histogram. Needs dense.pxi.

cdef enum:
    RINGS = 8  # the window is sampled on a square grid, this many cells from its centre to its rim
    MOST_CELLS = 4 * RINGS * RINGS
    BINS = 512
    MOST_SHIFTS = 12

cdef struct Pixels:
    const unsigned char *first
    Py_ssize_t down, across, plane
    int height, width


cdef inline Pixels pixels_of(const unsigned char[:, :, :] frame) except *:
    if frame is None or frame.shape[2] in (0, 2) or not (0 < frame.shape[0] <= 32768 and 0 < frame.shape[1] <= 32768):
        raise ValueError("a frame is 1 to 32768 pixels a side, with 1, 3 or 4 channels")
    cdef Py_ssize_t plane = frame.strides[2] if frame.shape[2] > 1 else 0
    return Pixels(&frame[0, 0, 0], frame.strides[0], frame.strides[1], plane, frame.shape[0], frame.shape[1])


@cython.final
cdef class MeanShift:
    """Remembers the histogram of a disc, and finds the place nearby that matches it best."""

    cdef int cells
    cdef float xs[MOST_CELLS]
    cdef float ys[MOST_CELLS]
    cdef float kernel[MOST_CELLS]
    cdef int bins[MOST_CELLS]
    cdef float target[BINS]
    cdef float found[BINS]
    cdef readonly float first_gap, last_gap  # 1 less Bhattacharyya's coefficient, where the last search began and ended

    def __cinit__(self):
        cdef int i
        cdef float x, y
        for i in range(MOST_CELLS):
            x, y = (i % (2 * RINGS) + 0.5) / RINGS - 1, (i // (2 * RINGS) + 0.5) / RINGS - 1
            if x * x + y * y < 1:
                self.xs[self.cells], self.ys[self.cells], self.kernel[self.cells] = x, y, 1 - x * x - y * y
                self.cells += 1

    cdef void count(self, Pixels frame, double complex centre, float radius, float *histogram) noexcept nogil:
        """Eight levels a channel, or 32 of grey, under Epanechnikov's kernel."""
        cdef int i
        cdef int columns[MOST_CELLS]
        cdef int rows[MOST_CELLS]
        cdef float x = centre.real + 0.5, y = centre.imag + 0.5
        cdef const unsigned char *p
        for i in range(self.cells):
            columns[i] = <int>clamp(x + radius * self.xs[i], 0, frame.width - 1)
            rows[i] = <int>clamp(y + radius * self.ys[i], 0, frame.height - 1)
        for i in range(self.cells):
            p = frame.first + rows[i] * frame.down + columns[i] * frame.across
            self.bins[i] = (
                (p[0] >> 5 << 6) + (p[frame.plane] >> 5 << 3) + (p[2 * frame.plane] >> 5) if frame.plane else p[0] >> 3
            )
        clear(histogram, BINS)
        for i in range(self.cells):
            histogram[self.bins[i]] += self.kernel[i]

    cdef double complex climb(self, Pixels frame, double complex centre, float radius) noexcept nogil:
        cdef int i, turn
        cdef float weights[MOST_CELLS]
        cdef float ones[MOST_CELLS]
        cdef float x, y, total
        for i in range(MOST_CELLS):
            weights[i], ones[i] = 0, 1
        for turn in range(MOST_SHIFTS):
            self.count(frame, centre, radius, self.found)
            for i in range(self.cells):
                weights[i] = sqrtf(self.target[self.bins[i]] / self.found[self.bins[i]])
            total = dot(weights, ones, MOST_CELLS)
            self.last_gap = 1 - dot(weights, self.kernel, MOST_CELLS) / dot(ones, self.kernel, MOST_CELLS)
            if turn == 0:
                self.first_gap = self.last_gap
            if not total > 0:
                break
            # The plain step falls short of the mode, so it is doubled.
            x, y = 2 * dot(weights, self.xs, MOST_CELLS) / total, 2 * dot(weights, self.ys, MOST_CELLS) / total
            centre = centre + complex_of(radius * x, radius * y)
            if x * x + y * y < 0.015 * 0.015:
                break
        return centre

    def learn(self, const unsigned char[:, :, :] frame, double complex centre, float radius):
        cdef Pixels pixels = pixels_of(frame)
        with nogil:
            self.count(pixels, centre, radius, self.target)

    def seek(self, const unsigned char[:, :, :] frame, double complex centre, float radius):
        cdef Pixels pixels = pixels_of(frame)
        with nogil:
            centre = self.climb(pixels, centre, radius)
        return centre
