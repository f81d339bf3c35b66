"""Fit a deformable 3D point model under perspective, learn its lasting shape, and read channels off the result.

The camera looks down -z, with x to the picture's right and y up.
"""

include "dense.pxi"
include "head/model.pxi"
include "head/channels.pxi"

from libc.math cimport asinf, atan2f, fabsf, hypotf

cdef float DEGREES = 57.29578
cdef float HIDDEN_WEIGHT = 0.3  # inferred points steady a fit, but never teach
cdef float LESSON_WEIGHT = 0.7  # errors last for several frames, so a frame is less than a fresh observation
cdef int LESSONS = 8  # for each bin of viewing direction
cdef int STILL_LESSONS = 3  # of those, how many may come while the view does not change
cdef int LESSON_GAP = 15  # and the frames between them
cdef float LESSON_TURN = 0.04  # radians of change in the view that earn a lesson at once
cdef float CREEP = 0.0001  # the variance that a resting passing mode gains in a frame
cdef float LEAP = 1  # and that a moving one gains, as a multiple of its squared change
cdef float PARALLAX = 0.7  # deviations a radian: a faster change is more and more surely not an error of depth
cdef float WILDEST = 150  # a lesson that moves the lasting modes further, in squared deviations, is refused


cdef inline void _jacobian_rows(
    const int columns, const float *modes, const float *g, const float *h, alone across, alone up
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(columns):
        across[k] = g[0] * modes[k] + g[1] * modes[ALL + k] + g[2] * modes[2 * ALL + k]
        up[k] = h[0] * modes[k] + h[1] * modes[ALL + k] + h[2] * modes[2 * ALL + k]


cdef inline void _rigid_row(const float *x, const float *g, float *row) noexcept nogil:
    row[0], row[1], row[2] = x[1] * g[2] - x[2] * g[1], x[2] * g[0] - x[0] * g[2], x[0] * g[1] - x[1] * g[0]
    row[3], row[4], row[5] = g[0], g[1], g[2]


cdef inline float _row_times(const float *row, const float *x) noexcept nogil:
    return row[0] * x[0] + row[1] * x[1] + row[2] * x[2]


cdef void _turn(float *rows, Py_ssize_t count, float x, float y, float z) noexcept nogil:
    """rows = (count, 3) rows @ the turn whose quaternion is (1, x, y, z), normalised."""
    cdef float s = 2 / (1 + x * x + y * y + z * z)
    cdef float a, b, c
    cdef Py_ssize_t i
    for i in range(0, 3 * count, 3):
        a, b, c = rows[i], rows[i + 1], rows[i + 2]
        rows[i] = a + s * (b * (x * y + z) + c * (x * z - y) - a * (y * y + z * z))
        rows[i + 1] = b + s * (a * (x * y - z) + c * (y * z + x) - b * (x * x + z * z))
        rows[i + 2] = c + s * (a * (x * z + y) + b * (y * z - x) - c * (x * x + y * y))


cdef class Fitter:
    """One subject's lasting shape and channel ranges, and scratch memory. For one thread at a time."""

    cdef Model model
    cdef Arena arena
    cdef Channels channels
    cdef float rotation[9]
    cdef float shift[3]
    cdef float tilt[3]  # of the lasting shape
    cdef float passing[PASSING]
    cdef float taught[PASSING]  # at the previous lesson: the passing modes,
    cdef float view[2]  # the viewing direction,
    cdef float information[ALL * ALL]  # and what was known of the passing and lasting modes
    cdef int lessons[VIEWS * VIEWS]
    cdef int waited
    cdef float *base
    cdef float *shape
    cdef float *rays
    cdef float *weights
    cdef float *residuals
    cdef float *jacobian
    cdef float *normal

    def __cinit__(self, Model model not None):
        cdef Py_ssize_t i
        self.model, self.arena, self.channels = model, Arena(), Channels(model)
        self.base, self.shape = self.arena.floats(model.wide), self.arena.floats(model.wide)
        self.rays, self.residuals = self.arena.floats(2 * model.count), self.arena.floats(2 * model.count)
        self.weights = self.arena.floats(model.count)
        self.jacobian, self.normal = self.arena.floats(2 * model.count * ALL), self.arena.floats(JOINT * JOINT)
        copy(self.base, model.mean, model.wide)
        for i in range(ALL):
            self.information[i * ALL + i] = 1
        self.waited = NEVER

    @property
    def lasting_shape(self):
        """The (N, 3) shape learnt so far."""
        return np.array(<float[:self.model.count, :3]>self.base)

    def fit(
        self, const float[:, ::1] points not None, const float[::1] visibility not None,
        (float, float, float, float) camera, float[::1] out not None, bint learn,
    ):
        """Write one result to `out`, of `Model.size`. False, with nothing learnt, if the points admit no fit.

        `camera` is (fx, fy, cx, cy). With `learn` the frame teaches the lasting shape. The logistic channels are
        left as logits.
        """
        cdef Py_ssize_t count = self.model.count
        cdef bint fitted
        if points.shape[0] != count or points.shape[1] != 2 or visibility.shape[0] != count:
            raise ValueError(f"points must have the shape ({count}, 2) and visibility ({count},)")
        self._check(out)
        with nogil:
            self._weigh(&visibility[0], 1, HIDDEN_WEIGHT)
            fitted = self._start(&points[0, 0], camera) and self._settle()
            fitted = fitted and self._step(PASSING) >= 0
            if fitted and learn and self._learn(&visibility[0]):
                fitted = self._step(PASSING) >= 0
            fitted = fitted and self._read(&visibility[0], &out[0])
        return fitted

    def observe(self, float[::1] out not None, const float[::1] cues not None):
        """Turn a result's logits into values, which teach the ranges. `cues` are second opinions on them, or NaN."""
        self._check(out)
        if cues.shape[0] != self.model.scaled:
            raise ValueError(f"there must be {self.model.scaled} cues, not {cues.shape[0]}")
        self.channels.observe(&out[0], &cues[0])

    def rescale(self, float[::1] out not None):
        """Map an observed result's logistic channels so that the subject's rest is 0 and their peak is 1."""
        self._check(out)
        self.channels.rescale(&out[0])

    cdef int _check(self, float[::1] out) except -1:
        if out.shape[0] != self.model.size:
            raise ValueError(f"a result has {self.model.size} values, not {out.shape[0]}")
        return 0

    cdef Py_ssize_t _weigh(self, const float *visibility, float shown, float hidden) noexcept nogil:
        """Set each point's weight, and count the visible ones."""
        cdef Py_ssize_t i, seen = 0
        for i in range(self.model.count):
            seen += visibility[i] >= 0.5
            self.weights[i] = self.model.precision[i] * (hidden + (shown - hidden) * clamp(4 * visibility[i] - 2, 0, 1))
        return seen

    cdef bint _start(self, const float *points, (float, float, float, float) camera) noexcept nogil:
        """Face the camera, placed by a similarity. No pose is carried over, so an earlier frame cannot trap a fit."""
        cdef Py_ssize_t i, count = self.model.count
        cdef float u = 0, v = 0, x = 0, y = 0, z = 0, along = 0, around = 0, spread = 0, dx, dy, du, dv, scale
        cdef float *r = self.rotation
        for i in range(count):
            self.rays[2 * i] = (points[2 * i] - camera[2]) / camera[0]
            self.rays[2 * i + 1] = (camera[3] - points[2 * i + 1]) / camera[1]
            u, v = u + self.rays[2 * i], v + self.rays[2 * i + 1]
            x, y, z = x + self.base[3 * i], y + self.base[3 * i + 1], z + self.base[3 * i + 2]
        u, v, x, y, z = u / count, v / count, x / count, y / count, z / count
        for i in range(count):
            dx, dy = self.base[3 * i] - x, self.base[3 * i + 1] - y
            du, dv = self.rays[2 * i] - u, self.rays[2 * i + 1] - v
            along, around, spread = along + dx * du + dy * dv, around + dx * dv - dy * du, spread + dx * dx + dy * dy
        scale = hypotf(along, around) / spread
        if not 1e-6 < scale < 1e3:
            return False
        clear(r, 9)
        r[0] = r[4] = r[8] = 1
        du = 1 + sqrtf(1 + u * u + v * v)
        _turn(r, 3, v / du, -u / du, 0)
        if along < 0:
            r[0], r[1], r[3], r[4], r[6], r[7] = -r[0], -r[1], -r[3], -r[4], -r[6], -r[7]
            along, around = -along, -around
        _turn(r, 3, 0, 0, around / (along + scale * spread))
        self.shift[0], self.shift[1], self.shift[2] = u / scale, v / scale, -1 / scale
        for i in range(3):
            self.shift[i] -= r[3 * i] * x + r[3 * i + 1] * y + r[3 * i + 2] * z
        clear(self.passing, PASSING)
        copy(self.shape, self.base, self.model.wide)
        return True

    cdef bint _settle(self) noexcept nogil:
        """Fit the pose and the largest modes, until one more step will do."""
        cdef float turned = 0
        cdef int _
        for _ in range(10):
            turned = self._step(COARSE)
            if turned < 0.06:
                break
        return turned >= 0

    cdef inline void _linearise(self, const int columns) noexcept nogil:
        """Weighted residuals and their Jacobian, in the model's units at the model's distance."""
        cdef Py_ssize_t i, k
        cdef float r[9]
        cdef float g[3]
        cdef float h[3]
        cdef float near, u, v, weight, distance = fabsf(self.shift[2])
        cdef const float *x
        cdef float *row
        copy(r, self.rotation, 9)
        for i in range(self.model.count):
            x, row, weight = self.shape + 3 * i, self.jacobian + 2 * i * columns, self.weights[i] * distance
            near = 1 / max(-_row_times(r + 6, x) - self.shift[2], <float>0.1 * distance)
            u, v = (_row_times(r, x) + self.shift[0]) * near, (_row_times(r + 3, x) + self.shift[1]) * near
            self.residuals[2 * i] = weight * (self.rays[2 * i] - u)
            self.residuals[2 * i + 1] = weight * (self.rays[2 * i + 1] - v)
            for k in range(3):
                g[k], h[k] = weight * near * (r[k] + u * r[6 + k]), weight * near * (r[3 + k] + v * r[6 + k])
            _jacobian_rows(columns, self.model.by_point + 3 * i * ALL, g, h, row, row + columns)
            _rigid_row(x, g, row)
            _rigid_row(x, h, row + columns)

    cdef void _accumulate(self, Py_ssize_t columns, float *normal, Py_ssize_t row, float *gradient) noexcept nogil:
        """Add the points' part of the normal equations for the first `columns` parameters: the upper blocks only."""
        cdef Py_ssize_t i, rows = 2 * self.model.count
        if columns == COARSE:
            self._linearise(COARSE)
        elif columns == PASSING:
            self._linearise(PASSING)
        else:
            self._linearise(ALL)
        for i in range(0, columns, 16):
            add_product(
                16, columns - i, columns_of(self.jacobian + i, columns, rows), self.jacobian + i, columns,
                normal + i * row + i, row,
            )
        add_product(1, columns, rows_of(self.residuals, 0, rows), self.jacobian, columns, gradient, 0)
        for i in range(RIGID):
            normal[i * row + i] += 1e-4

    cdef bint _solve(self, Py_ssize_t size, float *step) noexcept nogil:
        if not eliminate(self.normal, size, size, size):
            return False
        solve_lower(self.normal, size, size, step)
        solve_upper(self.normal, size, size, step)
        return dot(step, step, size) < 1e20

    cdef float _move(self, const float *step) noexcept nogil:
        """Apply a step of the pose and passing modes, shortened if it is wild. Gives its turn in radians."""
        cdef Py_ssize_t i, wide = self.model.wide
        cdef float turned = sqrtf(_row_times(step, step)), shifted = sqrtf(_row_times(step + 3, step + 3))
        cdef float share = 1 / max(<float>1, 2 * turned, 3 * shifted / fabsf(self.shift[2]))
        for i in range(3):
            self.shift[i] += share * _row_times(&self.rotation[3 * i], step + 3)
        _turn(self.rotation, 3, share * step[0] / 2, share * step[1] / 2, share * step[2] / 2)
        add_scaled(&self.passing[RIGID], share, step + RIGID, PASSING - RIGID)
        copy(self.shape, self.base, wide)
        add_product(1, wide, rows_of(self.passing, 0, PASSING), self.model.by_mode, wide, self.shape, 0)
        return turned

    cdef float _step(self, Py_ssize_t columns) noexcept nogil:
        """One Gauss-Newton step on the first `columns` parameters. Gives the turn in radians, or -1 on failure."""
        cdef Py_ssize_t i
        cdef float step[PASSING]
        clear(self.normal, columns * columns)
        clear(step, PASSING)
        self._accumulate(columns, self.normal, columns, step)
        for i in range(RIGID, columns):
            self.normal[i * columns + i] += 1
            step[i] -= self.passing[i]
        return self._move(step) if self._solve(columns, step) else -1

    cdef bint _learn(self, const float *visibility) noexcept nogil:
        """Take a lesson from this frame if one is due, and say whether it did.

        Each viewing direction teaches only so often, so that a long stare cannot outweigh a brief turn, and a
        movement that always comes with a turn is not, by repetition, taken for depth.
        """
        cdef Py_ssize_t i, cell = 0
        cdef float *r = self.rotation
        cdef float view[2]
        cdef float turned, distance = sqrtf(_row_times(self.shift, self.shift))
        cdef bint learnt
        for i in range(2):
            view[i] = (r[i] * self.shift[0] + r[3 + i] * self.shift[1] + r[6 + i] * self.shift[2]) / distance
            cell = cell * VIEWS + <int>clamp((view[i] + 1) * VIEWS / 2, 0, VIEWS - 1)
        self.waited = min(self.waited + 1, NEVER)
        turned = hypotf(view[0] - self.view[0], view[1] - self.view[1])
        if self.lessons[cell] >= LESSONS:
            return False
        if turned < LESSON_TURN and (self.waited < LESSON_GAP or self.lessons[cell] >= STILL_LESSONS):
            return False
        learnt = 3 * self._weigh(visibility, LESSON_WEIGHT, 0) >= 2 * self.model.count
        learnt = learnt and self._lesson(max(turned, LESSON_TURN))
        if learnt:
            self.lessons[cell], self.waited = self.lessons[cell] + 1, 0
            copy(self.view, view, 2)
        self._weigh(visibility, 1, HIDDEN_WEIGHT)
        return learnt

    cdef bint _lesson(self, float turned) noexcept nogil:
        """One step of an information filter on the passing and lasting modes, with the pose marginalised.

        A passing mode mostly holds its value from one lesson to the next, and sometimes leaps. So a small change
        that comes with a turn is put down to depth, and a large one is not.
        """
        cdef Py_ssize_t i, j, wide = self.model.wide
        cdef float step[JOINT]
        cdef float *lasting = step + 2 * PASSING
        cdef float change, fresh, kept, surprise
        cdef float *normal = self.normal
        cdef float *now = normal + PASSING * JOINT + PASSING
        clear(normal, JOINT * JOINT)
        clear(step, JOINT)
        for i in range(PASSING):
            copy(normal + i * JOINT, &self.information[i * ALL], PASSING)
        for i in range(ALL):
            j = i if i < PASSING else PASSING + i
            copy(normal + j * JOINT + 2 * PASSING, &self.information[i * ALL + PASSING], LASTING)
        self._accumulate(ALL, now, JOINT, step + PASSING)
        for i in range(RIGID, PASSING):
            j = PASSING + i
            change = (self.passing[i] - self.taught[i]) ** 2
            fresh = min(CREEP * self.waited + LEAP * change * (1 + change / (PARALLAX * turned) ** 2), <float>1)
            kept = sqrtf(1 - fresh)
            surprise = (self.passing[i] - kept * self.taught[i]) / fresh
            normal[i * JOINT + i] += kept * kept / fresh
            normal[i * JOINT + j] -= kept / fresh
            normal[j * JOINT + j] += 1 / fresh
            step[i] += kept * surprise
            step[j] -= surprise
        if not (self._solve(JOINT, step) and dot(lasting, lasting, LASTING) < WILDEST):
            return False
        add_product(1, wide, rows_of(lasting, 0, LASTING), self.model.by_mode + PASSING * wide, wide, self.base, 0)
        for i in range(3):
            self.tilt[i] += dot(lasting, self.model.tilts + i * LASTING, LASTING)
        self._move(step + PASSING)
        copy(self.taught, self.passing, PASSING)
        clear(self.information, ALL * ALL)
        now += RIGID * JOINT
        add_product(ALL, ALL, columns_of(now, JOINT, ALL - RIGID), now, JOINT, self.information, ALL)
        for i in range(RIGID):
            self.information[i * ALL + i] = 1
        return True

    cdef bint _read(self, const float *visibility, float *out) noexcept nogil:
        """Put each point on its ray at the fitted depth, so the model limits no channel, and read the channels."""
        cdef Py_ssize_t i, k, count = self.model.count
        cdef const float *r = self.rotation
        cdef const float *x
        cdef float *free = out + POINTS
        cdef float hidden[CHANNELS]
        cdef float depth, du, dv, unseen, error = 0, ruler = 0
        for k in range(3):
            ruler += (self.base[3 * self.model.ruler_a + k] - self.base[3 * self.model.ruler_b + k]) ** 2
        ruler = 1 / sqrtf(ruler)
        clear(hidden, CHANNELS)
        for i in range(count):
            x = self.shape + 3 * i
            depth = -_row_times(r + 6, x) - self.shift[2]
            du = self.rays[2 * i] * depth - _row_times(r, x) - self.shift[0]
            dv = self.rays[2 * i + 1] * depth - _row_times(r + 3, x) - self.shift[1]
            error += du * du + dv * dv
            for k in range(3):
                free[3 * i + k] = x[k] + r[k] * du + r[3 + k] * dv
            unseen = 1 - clamp(visibility[i], 0, 1)
            for k in range(CHANNELS):
                hidden[k] = max(hidden[k], unseen * self.model.support[i * CHANNELS + k])
        self.channels.read(self.rays, free, ruler, out)
        for k in range(CHANNELS):
            out[SEEN + k] = 1 - hidden[k]
        copy(out, r, 9)
        _turn(out, 3, self.tilt[0] / 2, self.tilt[1] / 2, self.tilt[2] / 2)
        _turn(free, count, self.tilt[0] / 2, self.tilt[1] / 2, self.tilt[2] / 2)
        copy(out + 9, self.shift, 3)
        out[12], out[13] = -DEGREES * asinf(clamp(out[6], -1, 1)), -DEGREES * atan2f(out[7], out[8])
        out[14], out[15] = DEGREES * atan2f(out[3], out[0]), ruler * sqrtf(error / count)
        return isfinite(out[15])
