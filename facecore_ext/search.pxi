# Searches along the normals of curves. Needs dense.pxi and sampling.pxi.

cdef enum:
    TAPS = 9  # samples in a remembered profile
    REACH = 4  # the farthest shift, in samples
    LINE = TAPS + 2 * REACH
    FAINTEST_EDGE = 4  # grey levels across two samples

cdef struct View:
    # The picture shows the probes' point z at origin + turn * z.
    Picture picture
    double complex origin, turn


@cython.final
cdef class Search:
    """Probes that each look along one line, for the strongest edge or for a remembered grey profile.

    Every array holds a value for each probe side by side, so that all probes are searched at once.
    """

    cdef int count
    cdef Arena arena
    cdef float floor  # the squared grey difference that noise explains
    cdef float *along
    cdef float *x
    cdef float *y
    cdef float *nx
    cdef float *ny
    cdef float *lines
    cdef float *profiles
    cdef float *slopes
    cdef float *gates
    cdef float *offsets
    cdef float *precisions
    cdef float *likeness

    def __cinit__(self, const float[::1] along not None):
        """A probe looks along its curve's normal, or along the tangent where `along` is 1."""
        cdef int count = along.shape[0]
        if count % LANES or not 0 < count <= MOST_PROBES:
            raise ValueError(f"probes come in multiples of {LANES}, at most {MOST_PROBES}")
        self.count, self.arena, self.floor = count, Arena(), 1
        self.along, self.lines = self.arena.keep(along), self.arena.floats(LINE * count)
        self.profiles, self.slopes = self.arena.floats(TAPS * count), self.arena.floats(TAPS * count)
        self.x, self.offsets = self.arena.floats(4 * count), self.arena.floats(3 * count)
        self.gates = self.arena.floats(count)
        self.y, self.nx, self.ny = self.x + count, self.x + 2 * count, self.x + 3 * count
        self.precisions, self.likeness = self.offsets + count, self.offsets + 2 * count

    cdef void aim(self) noexcept nogil:
        """Turn the tangents that the caller left in (nx, ny) into unit directions."""
        cdef int k
        cdef float a, b, scale
        cdef alone nx = self.nx
        cdef alone ny = self.ny
        for k in range(self.count):
            a, b = nx[k], ny[k]
            scale = 1 / sqrtf(a * a + b * b + <float>1e-20)
            nx[k], ny[k] = scale * (a if self.along[k] else b), scale * (b if self.along[k] else -a)

    cdef void read(self, View view, float spacing, int reach) noexcept nogil:
        """Sample each line from -reach to reach. `precisions` becomes 1 where the probe is in the picture."""
        cdef float xs[MOST_PROBES]
        cdef float ys[MOST_PROBES]
        cdef float dx[MOST_PROBES]
        cdef float dy[MOST_PROBES]
        cdef float a = view.turn.real, b = view.turn.imag, left = view.origin.real, top = view.origin.imag, x, y
        cdef float right = view.picture.width - 1, bottom = view.picture.height - 1
        cdef int k, i, count = self.count
        for k in range(count):
            dx[k], dy[k] = spacing * (a * self.nx[k] - b * self.ny[k]), spacing * (b * self.nx[k] + a * self.ny[k])
            x, y = left + a * self.x[k] - b * self.y[k], top + b * self.x[k] + a * self.y[k]
            xs[k], ys[k] = x - reach * dx[k], y - reach * dy[k]
            self.precisions[k] = (x >= 0) & (x <= right) & (y >= 0) & (y <= bottom)
        for i in range(2 * reach + 1):
            interpolate(view.picture, xs, ys, count, self.lines + i * count)
            for k in range(count):
                xs[k] += dx[k]
                ys[k] += dy[k]

    cdef void remember(self, View view, float spacing) noexcept nogil:
        cdef int i, k, count = self.count
        cdef float level[MOST_PROBES]
        cdef float tilt[MOST_PROBES]
        cdef float *lines = self.lines
        cdef alone profiles = self.profiles
        cdef alone slopes = self.slopes
        self.read(view, spacing, TAPS // 2 + 1)
        clear(level, count)
        clear(tilt, count)
        for i in range(TAPS):
            for k in range(count):
                profiles[i * count + k] = lines[(i + 1) * count + k] * self.precisions[k]
                slopes[i * count + k] = (lines[(i + 2) * count + k] - lines[i * count + k]) * self.precisions[k] / 2
            add_scaled(level, 1.0 / TAPS, profiles + i * count, count)
            add_scaled(tilt, 1.0 / TAPS, slopes + i * count, count)
        for i in range(TAPS):
            add_scaled(profiles + i * count, -1, level, count)
            add_scaled(slopes + i * count, -1, tilt, count)
        self.floor = 0.1 + 0.01 * dot(profiles, profiles, TAPS * count) / (TAPS * count)

    cdef void match(self, View view, float spacing) noexcept nogil:
        """The shift within each gate that best matches the profile, refined by one Gauss-Newton step."""
        cdef int block, shift, i, k, count = self.count
        cdef float total[LANES]
        cdef float squares[LANES]
        cdef float pull[LANES]
        cdef float least[LANES]
        cdef float best[LANES]
        cdef float best_pull[LANES]
        cdef float error, cost, step, distance, floor = self.floor
        cdef bint better
        cdef const float *lines
        cdef const float *profiles
        cdef const float *slopes
        cdef const float *gates
        cdef alone out
        self.read(view, spacing, LINE // 2)
        for block in range(count // LANES):
            lines, gates = self.lines + block * LANES, self.gates + block * LANES
            profiles, slopes = self.profiles + block * LANES, self.slopes + block * LANES
            for k in range(LANES):
                least[k], best[k], best_pull[k] = 1e30, 0, 0
            for shift in range(2 * REACH + 1):
                for k in range(LANES):
                    total[k] = squares[k] = pull[k] = 0
                for i in range(TAPS):
                    for k in range(LANES):
                        error = lines[(shift + i) * count + k] - profiles[i * count + k]
                        total[k] += error
                        squares[k] += error * error
                        pull[k] += error * slopes[i * count + k]
                distance = (abs(shift - REACH) - 0.5) * spacing
                for k in range(LANES):
                    cost = squares[k] - total[k] * total[k] * <float>(1.0 / TAPS)
                    better = (cost < least[k]) & (distance <= gates[k])
                    least[k] = cost if better else least[k]
                    best[k] = <float>(shift - REACH) if better else best[k]
                    best_pull[k] = pull[k] if better else best_pull[k]
            for k in range(LANES):
                total[k] = squares[k] = 0
            for i in range(TAPS):
                for k in range(LANES):
                    total[k] += slopes[i * count + k] * slopes[i * count + k]
                    squares[k] += profiles[i * count + k] * profiles[i * count + k]
            out = self.offsets + block * LANES
            for k in range(LANES):
                step = clamp(-best_pull[k] / (total[k] + <float>1e-3), -0.7, 0.7)
                cost = max(least[k] + step * (<float>2 * best_pull[k] + step * total[k]), <float>0)
                best[k] = (best[k] + step) * spacing
                pull[k] = total[k] / ((cost + <float>TAPS * floor) * spacing * spacing)
                least[k] = clamp(<float>1 - cost / (squares[k] + <float>1e-3), 0, 1)
            for k in range(LANES):
                out[k] = best[k]
            for k in range(LANES):
                out[count + k] *= pull[k]
            copy(out + 2 * count, least, LANES)

    cdef void strongest(self, View view, float spacing) noexcept nogil:
        """The steepest change of grey within each gate, placed by a parabola. Its variance is one spacing squared."""
        cdef int i, k, count = self.count
        cdef float before, here, after, distance
        cdef float best[MOST_PROBES]
        cdef float peak[MOST_PROBES]
        cdef float *lines = self.lines
        cdef bint better
        self.read(view, spacing, REACH + 2)
        for k in range(count):
            best[k], peak[k] = 0, FAINTEST_EDGE
        for i in range(2, 2 * REACH + 3):
            distance = (abs(i - REACH - 2) - 0.5) * spacing
            for k in range(count):
                before = fabsf(lines[i * count + k] - lines[(i - 2) * count + k])
                here = fabsf(lines[(i + 1) * count + k] - lines[(i - 1) * count + k])
                after = fabsf(lines[(i + 2) * count + k] - lines[i * count + k])
                better = (here > peak[k]) & (here >= before) & (here > after) & (distance <= self.gates[k])
                peak[k] = here if better else peak[k]
                here = <float>(i - REACH - 2) + <float>0.5 * (after - before) / (<float>2 * here - before - after)
                best[k] = here if better else best[k]
        for k in range(count):
            self.offsets[k], self.likeness[k] = best[k] * spacing, peak[k] > FAINTEST_EDGE
            self.precisions[k] *= self.likeness[k] / (spacing * spacing)

    cdef View take(
        self, const float[:, ::1] image, double complex origin, float step, const float[:, ::1] probes
    ) except *:
        cdef int k, count = self.count
        if probes is None or probes.shape[0] != 2 * count or probes.shape[1] != 2:
            raise ValueError(f"the probes are {count} places and then as many tangents, each an x and a y")
        for k in range(count):
            self.x[k], self.y[k] = probes[k, 0], probes[k, 1]
            self.nx[k], self.ny[k] = probes[count + k, 0], probes[count + k, 1]
        self.aim()
        return View(picture_of(image), -origin * (1.0 / step), 1.0 / step)

    def learn(
        self, const float[:, ::1] image, double complex origin, float step, const float[:, ::1] probes, float spacing
    ):
        """Remember each probe's profile. The image's pixel z shows the place `origin + step * z`."""
        cdef View view = self.take(image, origin, step, probes)
        with nogil:
            self.remember(view, spacing)

    def find(
        self, const float[:, ::1] image, double complex origin, float step, const float[:, ::1] probes, float spacing,
        float gate, bint by_profile, float[:, ::1] out not None,
    ):
        """Fill the five rows of `out`: a direction's x and y, the offset on it, its precision, a likeness."""
        cdef int k
        cdef View view = self.take(image, origin, step, probes)
        if out.shape[0] != 5 or out.shape[1] != self.count:
            raise ValueError(f"the results need 5 rows of {self.count}")
        with nogil:
            for k in range(self.count):
                self.gates[k] = gate
            if by_profile:
                self.match(view, spacing)
            else:
                self.strongest(view, spacing)
            copy(&out[0, 0], self.nx, 2 * self.count)
            copy(&out[2, 0], self.offsets, 3 * self.count)
