# The fitting loop.

cpdef enum Stop:
    CONVERGED, ITERATIONS, DIVERGED, SINGULAR


cdef struct Scene:
    Picture picture
    float x, y, step  # the picture's pixel (0, 0) lies at (x, y) in the points' coordinates, and is `step` wide
    float width, height  # points outside (0, 0) to (width - 1, height - 1) show nothing
    Affine to_cell  # from the points' coordinates to the confidence's grid


cdef class Solver:
    """Fits one texture and the first `active` parameters of its shape. One thread uses it at a time.

    `prior` is the (n, n) precision of the shape's parameters around the points that `fit` is told to expect.
    The Hessian is kept, across fits too, while the pixels' weights differ from its own by less than the share
    `reuse`. A fit has converged once a step moves the points by less than `tolerance` (RMS, in the shape's units).
    After `patience` iterations, it has diverged if its parameters over their `deviations` (n,) pass
    `mean_limit` on average or `max_limit` at most.

    `warped`, `template`, `residual` and `confidences` are the last iteration's, before its step.
    """

    cdef Arena arena
    cdef readonly Texture texture
    cdef readonly Confidence confidence
    cdef readonly object warped, template, residual, confidences, parameters, prior, deviations
    cdef readonly int iterations
    cdef public float reuse, tolerance, mean_limit, max_limit
    cdef public int patience
    cdef Mesh mesh
    cdef Shape shape
    cdef System system
    cdef bint fresh  # the Hessian belongs to the present texture
    cdef float factored  # the prior's strength in the present Cholesky factor
    cdef float *xs
    cdef float *ys
    cdef float *pixels  # rows: warped, template, residual, confidence, weight, inside, the Hessian's weight
    cdef float *scales
    cdef float *values
    cdef float *precision
    cdef float *deviation
    cdef float *scratch

    def __cinit__(
        self, Texture texture not None, Confidence confidence not None, int active, Algorithm algorithm=SIMULTANEOUS
    ):
        cdef Mesh mesh = texture.mesh
        cdef Shape shape = mesh.shape
        cdef Arena arena = Arena()
        if confidence.mesh is not mesh:
            raise ValueError("the texture and the confidence belong to different meshes")
        self.arena, self.texture, self.confidence, self.mesh, self.shape = arena, texture, confidence, mesh, shape
        self.system, self.patience = System(texture, active, algorithm, confidence.rule != POOLED), 1 << 30
        self.xs, self.ys = arena.floats(mesh.row + LANES), arena.floats(mesh.row + LANES)
        self.pixels = arena.floats(7 * mesh.row)
        self.scales, self.scratch = arena.floats(mesh.triangles), arena.floats(3 * shape.column + shape.row)
        self.values, self.deviation = arena.floats(shape.row), arena.floats(shape.row)
        self.precision = arena.floats(shape.row * shape.row)
        shown = view_of(arena, self.pixels, 4, mesh.row)[:, : mesh.pixels]
        self.warped, self.template, self.residual, self.confidences = shown
        self.parameters = view_of(arena, self.values, 1, shape.count)[0]
        self.deviations = view_of(arena, self.deviation, 1, shape.count)[0]
        self.prior = view_of(arena, self.precision, shape.row, shape.row)[: shape.count, : shape.count]

    cdef void sample(self, const Scene *scene, const float *points) noexcept nogil:
        """Warp the picture, and find each pixel's residual and whether it lies in the frame."""
        cdef Py_ssize_t i, row = self.mesh.row
        cdef float scale = 1 / scene.step
        cdef float left = -scene.x * scale, right = left + (scene.width - 1) * scale
        cdef float top = -scene.y * scale, bottom = top + (scene.height - 1) * scale
        cdef alone inside = self.pixels + 5 * row
        cdef float *residual = self.pixels + 2 * row
        cdef const float *xs = self.xs
        cdef const float *ys = self.ys
        left, right = max(left, <float>-0.5), min(right, scene.picture.width - <float>0.5)
        top, bottom = max(top, <float>-0.5), min(bottom, scene.picture.height - <float>0.5)
        for i in range(self.shape.vertices):
            self.scratch[2 * i] = (points[2 * i] - scene.x) * scale
            self.scratch[2 * i + 1] = (points[2 * i + 1] - scene.y) * scale
        self.mesh.locate(self.scratch, self.xs, self.ys)
        interpolate(scene.picture, xs, ys, self.mesh.pixels, self.pixels)
        for i in range(self.mesh.pixels):
            inside[i] = 1 if (xs[i] >= left) & (xs[i] <= right) & (ys[i] >= top) & (ys[i] <= bottom) else 0
        self.texture.render(self.pixels + row)
        for i in range(row):
            residual[i] = self.pixels[i] - self.pixels[row + i]
        if self.confidence.rule == POOLED:
            self.confidence.assign(xs, ys, _after(scene.to_cell, scene.x, scene.y, scene.step))

    cdef void weigh(self, int partition) noexcept nogil:
        cdef Py_ssize_t i, t, row = self.mesh.row
        cdef alone weights = self.pixels + 4 * row
        cdef const float *confidences = self.pixels + 3 * row
        cdef const float *precisions = self.confidence.precision
        cdef float total, most
        self.confidence.weigh(self.pixels + 2 * row, self.pixels + 5 * row, partition, self.pixels + 3 * row)
        for i in range(row):
            weights[i] = confidences[i] * precisions[i]
        if self.system.algorithm == PER_TRIANGLE:
            for t in range(self.mesh.triangles):
                total = most = 0
                for i in range(self.mesh.starts[t], self.mesh.starts[t + 1]):
                    total, most = total + weights[i], most + precisions[i]
                self.scales[t] = total / most if most > 0 else 0

    cdef bint _outdated(self) noexcept nogil:
        """Whether any block's weights have moved from the Hessian's by more than `reuse`. Rises count double."""
        cdef Py_ssize_t block, i, j, row = self.mesh.row
        cdef const float *now = self.pixels + 4 * row
        cdef const float *then = self.pixels + 6 * row
        cdef float lanes[LANES]
        cdef float change, total
        for block in range(self.mesh.blocks):
            clear(lanes, LANES)
            for i in range(self.mesh.first(block), self.mesh.first(block + 1), 16):
                for j in range(LANES):
                    change = now[i + j] - then[i + j]
                    lanes[j] += fabsf(change) + change / 3 - self.reuse * then[i + j]
            total = 0
            for j in range(LANES):
                total += lanes[j]
            if total > 0:
                return True
        return False

    cdef bint prepare(self, float strength) noexcept nogil:
        """Bring the Hessian and its factor up to date, as far as the algorithm asks."""
        cdef Py_ssize_t i, row = self.mesh.row
        cdef Algorithm algorithm = self.system.algorithm
        cdef float *weights = self.pixels + 6 * row
        cdef bint stored = algorithm == PROJECT_OUT or algorithm == PER_TRIANGLE
        cdef bint rebuild = not self.fresh or not stored and (self.reuse <= 0 or self._outdated())
        if rebuild:
            copy(weights, self.confidence.precision if stored else self.pixels + 4 * row, row)
            self.mesh.gradient(
                self.pixels + row if algorithm == SIMULTANEOUS else self.texture.mean, self.system.slopes
            )
            self.system.accumulate(weights)
        if rebuild or algorithm == PER_TRIANGLE:
            self.fresh, self.factored = self.system.reduce(self.scales if algorithm == PER_TRIANGLE else NULL), -1
        if self.fresh and not fabsf(self.factored - strength) <= <float>0.1 * strength:
            self.fresh, self.factored = self.system.factorise(self.precision, strength), strength
        return self.fresh

    cdef bint _diverged(self) noexcept nogil:
        cdef float ratio, total = 0, largest = 0
        cdef int i
        for i in range(4, self.shape.count):
            ratio = fabsf(self.values[i]) / self.deviation[i]
            total, largest = total + ratio, max(largest, ratio)
        return total > self.mean_limit * (self.shape.count - 4) or largest > self.max_limit

    cdef Stop run(
        self, const Scene *scene, float *points, const float *expected, float strength, int done, int count,
        int partition, bint advance,
    ) noexcept nogil:
        """Up to `count` iterations, numbered from `done`. With no points `expected`, the prior is on the rest shape."""
        cdef Py_ssize_t i, row = self.mesh.row, n = self.shape.row, column = self.shape.column
        cdef float *step = self.system.shape_step
        cdef float *moved = self.scratch + column
        cdef float size, change
        cdef Place place = self.shape.constrain(points, self.values)
        self.iterations = 0
        while self.iterations < count:
            self.sample(scene, points)
            self.weigh(max(min(partition + advance * self.iterations, self.confidence.partitions - 1), 0))
            self.system.take(self.pixels + 2 * row, self.pixels + 4 * row)
            if not self.prepare(strength):
                return SINGULAR
            clear(step, n)
            if strength > 0:
                self.shape.measure(points, expected, place, moved)
                for i in range(n):
                    moved[i] *= strength
                add_product(1, n, rows_of(moved, 0, self.shape.count), self.precision, n, step, 0)
            self.system.solve(self.pixels + 2 * row, self.pixels + 4 * row)
            size = dot(step, step, n)
            change = dot(self.system.texture_step, self.system.texture_step, self.mesh.blocks * self.texture.row)
            if not (size < self.shape.power and change < 1e30):
                self.fresh = False
                return DIVERGED
            self.shape.expand(step, self.system.active, self.scratch)
            self.mesh.compose(points, self.scratch, moved)
            place = self.shape.constrain(points, self.values)
            add_scaled(self.texture.values, 1, self.system.texture_step, self.mesh.blocks * self.texture.row)
            self.iterations += 1
            if done + self.iterations >= self.patience and self._diverged():
                return DIVERGED
            if size < self.tolerance * self.tolerance * self.shape.vertices:
                return CONVERGED
        return ITERATIONS

    def fit(
        self, const float[:, ::1] image, double complex origin, float step, size, float[:, ::1] points, int count,
        const float[:, ::1] expected=None, float strength=0, int done=0, int partition=0, bint advance=True,
    ):
        """Move `points` for up to `count` iterations, and say why they stopped: a value of `Stop`.

        The image's pixel (0, 0) lies at `origin` in the points' coordinates and is `step` wide; `size` is the width and
        height of the frame that it was cut from. The first iteration uses `partition`, and with `advance` each
        later one the next. `done` iterations have gone before. POOLED's grid is laid over the starting points.
        """
        cdef float *moving = self.shape.coordinates(points)
        cdef const float *prior = NULL if expected is None else self.shape.coordinates(expected)
        width, height = size
        cdef Affine to_cell = _over(moving, self.shape.vertices)
        cdef Scene scene = Scene(picture_of(image), origin.real, origin.imag, step, width, height, to_cell)
        cdef Stop stop
        if not (0 <= count < 1 << 24 and 0 <= done < 1 << 24 and 0 <= partition < 1 << 24):
            raise ValueError(f"iterations and partitions are counted from 0 to {1 << 24}")
        with nogil:
            stop = self.run(&scene, moving, prior, strength, done, count, partition, advance)
        return <int>stop

    def diverged(self):
        """Whether the last fit's parameters are past their limits, however few its iterations."""
        return self._diverged()

    def forget(self):
        """Drop the kept Hessian. Call it after changing `prior` or the confidence's `precisions`."""
        self.fresh = False

    def steepest_descent(self):
        """Compute the last iteration's weighted steepest-descent images: (6, N), x and y for each corner."""
        cdef Py_ssize_t k, count, first = 0, row = self.mesh.row
        cdef float[:, ::1] images = np.empty((6, row), np.float32)
        with nogil:
            self.mesh.gradient(self.pixels + row, self.system.slopes)
            while first < row:
                count = min(RUN, row - first)
                self.system.descend(self.pixels + 4 * row, first, count, self.system.descent)
                for k in range(6):
                    copy(&images[k, first], self.system.descent + k * RUN, count)
                first += count
        self.fresh = False
        return np.asarray(images)[:, : self.mesh.pixels]

    def hessian(self):
        """Compute the last iteration's weighted Hessian of the shape, with texture eliminated unless normalising."""
        cdef System system = self.system
        with nogil:
            self.mesh.gradient(self.pixels + self.mesh.row, system.slopes)
            system.accumulate(self.pixels + 4 * self.mesh.row)
            system.reduce(NULL)
        self.fresh = False
        return view_of(system.arena, system.hessian, system.n, system.n)[: system.active, : system.active].copy()


cdef inline Affine _after(Affine outer, float x, float y, float step) noexcept nogil:
    """`outer` after the map that scales by `step` and then shifts by (x, y)."""
    return Affine(
        outer.xx * step, outer.xy * step, outer.xx * x + outer.xy * y + outer.x,
        outer.yx * step, outer.yy * step, outer.yx * x + outer.yy * y + outer.y,
    )


cdef Affine _grid(double complex cell, double complex corner) noexcept nogil:
    """The map to a grid whose cell z lies at `cell * z + corner`."""
    cdef double complex turn = 1 / cell, shift = -corner * turn
    return Affine(turn.real, -turn.imag, shift.real, turn.imag, turn.real, shift.imag)


cdef Affine _over(const float *points, int count) noexcept nogil:
    """The map from the points' coordinates to an upright grid that holds them with a margin."""
    cdef float left = points[0], right = left, top = points[1], bottom = top, scale
    cdef int i
    for i in range(count):
        left, right = min(left, points[2 * i]), max(right, points[2 * i])
        top, bottom = min(top, points[2 * i + 1]), max(bottom, points[2 * i + 1])
    scale = 0.75 * CELLS / max(right - left, bottom - top)
    return Affine(
        scale, 0, (CELLS - 1 - scale * (left + right)) / 2, 0, scale, (CELLS - 1 - scale * (top + bottom)) / 2
    )
