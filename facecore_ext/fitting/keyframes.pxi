# A texture model that is learned while tracking.

cdef enum:
    LIGHTS = 3  # the first modes of a learned texture: an offset and two ramps. The rest are keyframes


cdef class Keyframes:
    """Keeps a solver's texture modes filled with past views, and its residual model up to date.

    Each block has keyframes of its own. `shifts` (P,) is how far from the solution each partition expects the
    points to be. `known` is 1 for the pixels that have been seen.

    `rate` is how fast the noise is learned, and `floor` the least variance. A pixel's precision is `gain` over its
    noise, evened out toward its block's by the share `evenness`. A view that differs from a keyframe by less than
    `novelty` times the noise replaces it.
    """

    cdef Arena arena
    cdef readonly Solver solver
    cdef readonly object known
    cdef public float rate, floor, evenness, novelty, gain
    cdef Mesh mesh
    cdef Texture texture
    cdef float *seen
    cdef float *power  # each pixel's mean squared residual
    cdef float *use  # (blocks, m): how much each keyframe has served of late
    cdef float *shifts
    cdef float *scratch  # (4, row): a new view, which of its pixels are clear, and its gradient

    def __cinit__(self, Solver solver not None, shifts):
        if solver.texture.count <= LIGHTS or solver.confidence.rule != POOLED:
            raise ValueError("keyframes need modes beyond the lights, and the pooled confidence rule")
        self.arena, self.solver, self.mesh, self.texture = Arena(), solver, solver.mesh, solver.texture
        self.shifts = self.arena.keep(checked(shifts, np.float32, (solver.confidence.partitions,), "the shifts"))
        self.seen, self.power = self.arena.floats(self.mesh.row), self.arena.floats(self.mesh.row)
        self.use = self.arena.floats(self.mesh.blocks * self.texture.row)
        self.scratch = self.arena.floats(4 * self.mesh.row)
        self.known = view_of(self.arena, self.seen, 1, self.mesh.pixels)[0]
        solver.confidence.precisions[:] = 0

    cdef void _find_clear(self, const float *hidden) noexcept nogil:
        cdef Py_ssize_t i, row = self.mesh.row
        cdef alone clear_pixels = self.scratch + row
        cdef const float *inside = self.solver.pixels + 5 * row
        cdef const int *cells = self.solver.confidence.cells
        for i in range(row):
            clear_pixels[i] = inside[i] if hidden[cells[i]] < <float>0.5 else 0

    cdef void note_residuals(self, const float *hidden) noexcept nogil:
        """Learn from the last fit's residuals, before the texture has seen that view."""
        cdef Py_ssize_t i, row = self.mesh.row
        cdef const float *residual = self.solver.pixels + 2 * row
        cdef const float *clear_pixels = self.scratch + row
        cdef const float *variance = self.solver.confidence.variance + (self.solver.confidence.partitions - 1) * row
        cdef alone power = self.power
        self._find_clear(hidden)
        for i in range(row):
            power[i] += self.rate * clear_pixels[i] * (min(residual[i] * residual[i], 5 * variance[i]) - power[i])

    cdef int _slot(self, int block, const float *view, float level) noexcept nogil:
        """The keyframe that a view replaces: one that is nearly the same, or else the least used."""
        cdef Py_ssize_t k, first = self.mesh.first(block), count = self.mesh.first(block + 1) - first
        cdef float *use = self.use + block * self.texture.row
        cdef const float *mode
        cdef float power = dot(view + first, view + first, count) - count * level * level, distance, least = 1e30
        cdef int nearest = LIGHTS, idlest = LIGHTS
        for k in range(LIGHTS, self.texture.count):
            mode = self.texture.by_mode + k * self.mesh.row + first
            distance = power - 2 * dot(view + first, mode, count) + dot(mode, mode, count)
            use[k] += <float>0.1 * (max(self.texture.values[block * self.texture.row + k], <float>0) - use[k])
            if distance < least:
                nearest, least = k, distance
            if use[k] < use[idlest]:
                idlest = k
        return nearest if least < self.novelty * dot(self.power + first, self.seen + first, count) else idlest

    cdef int learn(self, const Scene *scene, const float *points, const float *hidden, float least) noexcept nogil:
        """Store the view under `points` in each block that is clear by the share `least`, or shows unseen pixels.

        Pixels in `hidden` cells are never stored: the model's own picture of them stands in. Gives the blocks stored.
        """
        cdef Py_ssize_t block, i, k, first, count, row = self.mesh.row, m = self.texture.row
        cdef alone view = self.scratch
        cdef const float *clear_pixels = self.scratch + row
        cdef const float *warped = self.solver.pixels
        cdef const float *template = self.solver.pixels + row
        cdef float showing, unseen, level, contrast
        cdef int slot, stored = 0
        self.solver.sample(scene, points)
        self._find_clear(hidden)
        for block in range(self.mesh.blocks):
            first, count = self.mesh.first(block), self.mesh.first(block + 1) - self.mesh.first(block)
            showing = dot(clear_pixels + first, clear_pixels + first, count)
            unseen = showing - dot(clear_pixels + first, self.seen + first, count)
            if showing < count * (<float>0.25 if unseen > 0.1 * count else least):
                continue
            level = dot(clear_pixels + first, warped + first, count) / showing
            for i in range(first, first + count):
                view[i] = warped[i] if clear_pixels[i] > 0 else template[i] if self.seen[i] > 0 else level
            level = dot(view + first, self.texture.by_mode + first, count) / count
            contrast = max(dot(view + first, view + first, count) / count - level * level, <float>0)
            slot = self._slot(block, view, level)
            for k in range(LIGHTS, self.texture.count):
                if k == slot or unseen > 0:
                    self.texture.replace(block, k, view, level, NULL if k == slot else self.seen)
            clear(self.texture.expected + block * m, m)
            self.texture.expected[block * m], self.texture.expected[block * m + slot] = level, 1
            copy(self.texture.values + block * m, self.texture.expected + block * m, m)
            self.use[block * m + slot] = max(self.use[block * m + slot], <float>0.2)
            for i in range(first, first + count):
                self.power[i] = self.power[i] if self.seen[i] > 0 else <float>0.02 * contrast + 2
                self.seen[i] = max(self.seen[i], clear_pixels[i])
            stored += 1
        if stored:
            self.refresh()
        return stored

    cdef void settle(self) noexcept nogil:
        """Put the texture's coefficients back at their newest keyframes."""
        copy(self.texture.values, self.texture.expected, self.mesh.blocks * self.texture.row)

    cdef void refresh(self) noexcept nogil:
        """Derive the residual model and the pixels' precisions from the noise and the texture's gradient."""
        cdef Py_ssize_t block, p, i, first, count, row = self.mesh.row
        cdef const float *slopes = self.scratch + 2 * row
        cdef const float *power = self.power
        cdef const float *seen = self.seen
        cdef alone precision = self.solver.confidence.precision
        cdef alone variance
        cdef float typical, shift
        self.texture.render(self.scratch)
        self.mesh.gradient(self.scratch, self.scratch + 2 * row)
        for block in range(self.mesh.blocks):
            first, count = self.mesh.first(block), self.mesh.first(block + 1) - self.mesh.first(block)
            typical = dot(power + first, seen + first, count) / (dot(seen + first, seen + first, count) + 1)
            typical += self.floor
            for p in range(self.solver.confidence.partitions):
                variance, shift = self.solver.confidence.variance + p * row, self.shifts[p] * self.shifts[p]
                for i in range(first, first + count):
                    variance[i] = (
                        power[i] + <float>0.3 * typical + self.floor
                        + shift * (slopes[i] * slopes[i] + slopes[row + i] * slopes[row + i])
                    )
            for i in range(first, first + count):
                precision[i] = self.gain * seen[i] / (typical + (1 - self.evenness) * (power[i] - typical))
        self.solver.fresh = False
