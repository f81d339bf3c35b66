# Measuring `Shapes` in a picture. Needs prediction.pxi and search.pxi.

cdef struct Tuning:
    float spacing  # between samples along a probe, in the units of the mean shape
    float gate  # in standard deviations
    float outlier  # the scale of Cauchy's weights, in standard deviations
    float trust  # scales every precision, since neighbouring probes err together
    int coarse_passes, fine_passes
    bint by_profile


@cython.final
cdef class Observer:
    """Searches along the parts' normals and updates their filters: the pose from all probes, then each part."""

    cdef Shapes shapes
    cdef Search fine, coarse
    cdef Arena arena
    cdef Tuning tuning
    cdef int count
    cdef int starts[MOST_PARTS + 1]
    cdef float *maps[MOST_PARTS]
    cdef float *rows[MOST_PARTS]
    cdef float pose_rows[4 * MOST_PROBES]
    cdef float known[MOST_PROBES]  # how visible each probe was when its profile was learned
    cdef float seen[MOST_PROBES]
    cdef float doubt[MOST_PROBES]  # the variance that its part's prediction gives it
    cdef float weights[MOST_PROBES]

    def __cinit__(self, Shapes shapes not None, maps, along, Tuning tuning):
        """`maps[i]` is (size + 1, 4, probes): x, y and tangent for each state of part i, and last for the mean."""
        cdef int i, probes
        self.shapes, self.tuning, self.arena = shapes, tuning, Arena()
        self.fine, self.coarse, self.count = Search(along), Search(along), len(along)
        if len(maps) != shapes.count or sum([np.shape(each)[2] for each in maps]) != self.count:
            raise ValueError("each part needs a map, and each probe a place in one")
        for i in range(shapes.count):
            probes = np.shape(maps[i])[2]
            if probes % LANES or not probes:
                raise ValueError(f"a part's probes come in multiples of {LANES}")
            self.maps[i] = kept(self.arena, maps[i], (shapes.parts[i].size + 1, 4, probes))
            self.rows[i], self.starts[i + 1] = self.arena.floats(shapes.parts[i].size * probes), self.starts[i] + probes

    cdef void aim(self, Search search) noexcept nogil:
        """Place the probes on the current shapes, and find how each measurement depends on the states."""
        cdef int i, j, k, first, probes, size, count = self.count
        cdef const float *map
        cdef alone rows
        self.shapes.gather()
        for i in range(self.shapes.count):
            first, probes, size = self.starts[i], self.starts[i + 1] - self.starts[i], self.shapes.parts[i].size
            for j in range(4):
                copy(search.x + j * count + first, self.maps[i] + (4 * size + j) * probes, probes)
                add_product(
                    1, probes, rows_of(self.shapes.state + self.shapes.parts[i].first, 0, size),
                    self.maps[i] + j * probes, 4 * probes, search.x + j * count + first, 0,
                )
        search.aim()
        for i in range(self.shapes.count):
            first, probes = self.starts[i], self.starts[i + 1] - self.starts[i]
            for j in range(self.shapes.parts[i].size):
                map, rows = self.maps[i] + 4 * j * probes, self.rows[i] + j * probes
                for k in range(probes):
                    rows[k] = search.nx[first + k] * map[k] + search.ny[first + k] * map[probes + k]
        rows = self.pose_rows
        for k in range(count):
            rows[k] = search.nx[k] * search.x[k] + search.ny[k] * search.y[k]
        for k in range(count):
            rows[count + k] = search.ny[k] * search.x[k] - search.nx[k] * search.y[k]
        copy(rows + 2 * count, search.nx, 2 * count)

    cdef View posed(self, View view) noexcept nogil:
        """From a view of the frame to one of the shapes, under the pose as it now stands."""
        cdef float *p = self.shapes.pose.mean
        view.origin = view.origin + view.turn * (self.shapes.shift + self.shapes.turn * complex_of(p[2], p[3]))
        view.turn = view.turn * self.shapes.turn * complex_of(1 + p[0], p[1])
        return view

    cdef void look(self, Search search, View view, float spacing, bint pose_known) noexcept nogil:
        cdef int k
        if pose_known:
            clear(search.gates, self.count)
        else:
            self.shapes.pose.variances(self.pose_rows, self.count, search.gates)
        for k in range(self.count):
            search.gates[k] = self.tuning.gate * sqrtf(max(search.gates[k] + self.doubt[k], <float>0))
        if self.tuning.by_profile:
            search.match(self.posed(view), spacing)
        else:
            search.strongest(self.posed(view), spacing)
        for k in range(self.count):
            search.precisions[k] *= self.seen[k]

    cdef void fit(
        self, Filter filter, const float *rows, Search search, int first, int count, bint pose, int rounds
    ) noexcept nogil:
        """Update a filter by reweighted least squares, leaving what it does not explain in the search's offsets."""
        cdef float before[MOST_STATES]
        cdef float *errors = search.offsets + first
        cdef const float *precisions = search.precisions + first
        cdef const float *doubt = self.doubt + first
        cdef alone weights = self.weights + first
        cdef float loose, outlier = 1 / (self.tuning.outlier * self.tuning.outlier), trust = self.tuning.trust
        cdef int turn, j, k
        for turn in range(rounds):
            for k in range(count):
                loose = precisions[k] / (<float>1 + precisions[k] * doubt[k])
                weights[k] = trust * (loose if pose else precisions[k])
                weights[k] /= <float>1 + outlier * loose * errors[k] * errors[k]
            copy(before, filter.mean, filter.size)
            filter.absorb(rows, weights, errors, count)
            for j in range(filter.size):
                add_scaled(errors, before[j] - filter.mean[j], rows + j * count, count)

    cdef float likeness(self, View view) noexcept nogil:
        cdef int k
        self.look(self.coarse, view, 2 * self.tuning.spacing, False)
        for k in range(self.count):
            self.weights[k] = self.coarse.precisions[k] > 0
        cdef float inside = dot(self.weights, self.weights, self.count)
        return dot(self.weights, self.coarse.likeness, self.count) / (inside + LANES)

    cdef void check_leap(self, View view) noexcept nogil:
        """Take back mean shift's move if the profiles match better without it."""
        cdef float leapt = self.likeness(view)
        self.shapes.slide(-self.shapes.leap)
        if leapt > self.likeness(view):
            self.shapes.slide(self.shapes.leap)

    cdef float measure(self, View fine, View coarse) noexcept nogil:
        cdef int turn, i, k, first, probes, count = self.count
        cdef float error, spacing = self.tuning.spacing
        self.aim(self.coarse)
        for i in range(self.shapes.count):
            first, probes = self.starts[i], self.starts[i + 1] - self.starts[i]
            (<Filter>self.shapes.parts[i].filter).variances(self.rows[i], probes, self.doubt + first)
        if self.tuning.by_profile and self.shapes.leap != 0:
            self.check_leap(coarse)
        for turn in range(self.tuning.coarse_passes):
            self.look(self.coarse, coarse, 2 * spacing, False)
            self.fit(self.shapes.pose, self.pose_rows, self.coarse, 0, count, True, 3)
            if self.within(spacing):
                break
        copy(self.fine.x, self.coarse.x, 4 * count)
        for turn in range(self.tuning.fine_passes):
            if turn:
                self.aim(self.fine)
            self.look(self.fine, fine, spacing, turn > 0)
            if not turn:
                self.fit(self.shapes.pose, self.pose_rows, self.fine, 0, count, True, 2)
            for i in range(self.shapes.count):
                first = self.starts[i]
                probes = self.starts[i + 1] - first
                self.fit(<Filter>self.shapes.parts[i].filter, self.rows[i], self.fine, first, probes, False, 1)
        self.shapes.pose.settle()
        for i in range(self.shapes.count):
            (<Filter>self.shapes.parts[i].filter).settle()
        for k in range(count):
            error = self.fine.offsets[k] / spacing
            self.weights[k] = self.fine.likeness[k] / (<float>1 + error * error) if self.fine.precisions[k] > 0 else 0
        return dot(self.weights, self.seen, count) / max(dot(self.seen, self.seen, count), <float>(0.3 * count))

    cdef bint within(self, float spacing) noexcept nogil:
        """Whether the pose has stayed so near its prediction that the fine search will reach the rest."""
        cdef float moved = 0
        cdef int j
        for j in range(4):
            moved += (self.shapes.pose.mean[j] - self.shapes.pose.prior[j]) ** 2
        return moved < spacing * spacing

    cdef int see(self, const float[::1] visibility, float *out) except -1:
        cdef int k
        if visibility is not None and visibility.shape[0] != self.count:
            raise ValueError(f"there are {self.count} probes")
        for k in range(self.count):
            out[k] = 1 if visibility is None else clamp(visibility[k], 0, 1)
        return 0

    def learn(self, fine, coarse, const float[::1] visibility):
        """Remember the profiles in two pictures, each an (image, origin, step), the second half as fine."""
        cdef View near = view_of(fine), far = view_of(coarse)
        self.see(visibility, self.known)
        with nogil:
            self.aim(self.fine)
            copy(self.coarse.x, self.fine.x, 4 * self.count)
            self.fine.remember(self.posed(near), self.tuning.spacing)
            self.coarse.remember(self.posed(far), 2 * self.tuning.spacing)

    def update(self, fine, coarse, const unsigned char[:, :, :] frame, const float[::1] visibility, float[:, ::1] out):
        """Measure the predicted shapes, write their points and return the share of visible probes that agree."""
        cdef View near = view_of(fine), far = view_of(coarse)
        cdef Pixels pixels = optional_pixels(frame)
        cdef float quality = 0
        cdef int k
        self.shapes.check(out)
        self.see(visibility, self.seen)
        with nogil:
            for k in range(self.count if self.tuning.by_profile else 0):
                self.seen[k] *= self.known[k]
            if self.tuning.fine_passes > 0:
                quality = self.measure(near, far)
            self.shapes.elapsed = 0
            self.shapes.rebase()
            self.shapes.constrain()
            self.shapes.learn_colours(pixels)
            self.shapes.put_points(&out[0, 0])
        return quality

    def places(self):
        """Where the probes are now, as (count, 2)."""
        cdef float places[2 * MOST_PROBES]
        cdef double complex z
        cdef int k
        self.aim(self.fine)
        for k in range(self.count):
            z = self.shapes.shift + self.shapes.turn * complex_of(self.fine.x[k], self.fine.y[k])
            places[2 * k], places[2 * k + 1] = z.real, z.imag
        return floats_at(places, 2 * self.count).reshape(-1, 2)


cdef View view_of(patch) except *:
    """The caller's tuple keeps the image alive."""
    cdef double step = patch[2]
    return View(picture_of(patch[0]), <double complex>patch[1] * (-1 / step), 1 / step)
