# Several shapes under one similarity, and their prediction. Needs kalman.pxi, mixture.pxi and meanshift.pxi.

cdef enum:
    MOST_PARTS = 16
    MOST_TOTAL = 256  # states of all parts together
    MOST_VALUES = 512  # coordinates of all points
    MOST_LIMITS = 64
    POOL = 2048  # normal deviates, drawn once
    SMALLEST = 1  # the similarity's scale
    LARGEST = 100000

cdef struct Part:
    void *filter
    int size, first
    float *to_node  # (depth, size)
    float *node_noise  # (depth, depth): what a unit of each noise adds to the node
    float *state_noise  # (depth, size): and to the state


cdef inline double next_uniform(unsigned long long *seed) noexcept nogil:
    """Knuth's linear congruential generator."""
    seed[0] = seed[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return (seed[0] >> 11) / 9007199254740992.0


@cython.final
cdef class Shapes:
    """Points `turn * (mean + state @ read + offset) + shift`, whose state is split among parts with a filter each.

    A part's filter holds its departure from a slowly following rest state. The filter `pose` holds a small change
    of the similarity: the real and imaginary parts of its factor less 1, then of its shift.
    """

    cdef Arena arena
    cdef list filters
    cdef Filter pose
    cdef Mixtures network
    cdef MeanShift colours
    cdef Part parts[MOST_PARTS]
    cdef int count, total, points, limit_count, proposals
    cdef unsigned long long seed
    cdef bint coloured
    cdef float elapsed, rest_steps, window, dead_zone, gap_left
    cdef readonly double complex turn, shift
    cdef double complex leap  # what mean shift added to the last prediction of the pose's shift
    cdef float state[MOST_TOTAL]
    cdef float rest[MOST_TOTAL]
    cdef float offset[MOST_VALUES]
    cdef float slack[MOST_LIMITS]
    cdef float *mean
    cdef float *weights
    cdef float *read
    cdef float *write
    cdef float *limits
    cdef float *floors
    cdef float *pool
    cdef float *grid

    def __cinit__(self, Filter pose not None, filters, mean, weights, read, write, float rest_steps):
        """`mean` is (points, 2) and centred under the `weights` that fit the similarity. `write` undoes `read`."""
        cdef Filter part
        self.arena, self.pose, self.filters, self.rest_steps, self.turn = Arena(), pose, list(filters), rest_steps, 1
        self.points = len(mean)
        if pose.size != 4 or not 0 < len(self.filters) <= MOST_PARTS or not 0 < 2 * self.points <= MOST_VALUES:
            raise ValueError(f"shapes have 4 pose states, 1 to {MOST_PARTS} parts and 1 to {MOST_VALUES // 2} points")
        for each in self.filters:
            part = <Filter?>each
            self.parts[self.count] = Part(<void *>part, part.size, self.total, NULL, NULL, NULL)
            self.count, self.total = self.count + 1, self.total + part.size
        if self.total > MOST_TOTAL:
            raise ValueError(f"the parts have at most {MOST_TOTAL} states in all")
        self.mean = kept(self.arena, mean, (self.points, 2))
        self.weights = kept(self.arena, weights, (self.points,))
        self.read = kept(self.arena, read, (self.total, 2 * self.points), True)
        self.write = kept(self.arena, write, (2 * self.points, self.total), True)

    def use_limits(self, limits, floors):
        """Keep `state @ limits >= floors`."""
        if len(floors) > MOST_LIMITS:
            raise ValueError(f"there are at most {MOST_LIMITS} limits")
        self.limit_count = 0
        self.limits = kept(self.arena, limits, (self.total, len(floors)), True)
        self.floors, self.limit_count = kept(self.arena, floors, (len(floors),)), len(floors)

    def use_network(self, Mixtures network not None, nodes, int proposals, unsigned long long seed, grid=None):
        """Let the network pick each part's noise, among `proposals` draws or the columns of a (depth, N) `grid`.

        `nodes` holds `to_node`, `node_noise` and `state_noise` for each part.
        """
        cdef int i, depth = network.depth
        cdef double u, v, radius
        if not network.nodes == len(nodes) == self.count or not 0 < proposals <= 1024:
            raise ValueError("the network needs one node for each part, and 1 to 1024 proposals")
        self.network = None
        for i, (to_node, node_noise, state_noise) in enumerate(nodes):
            self.parts[i].to_node = kept(self.arena, to_node, (depth, self.parts[i].size))
            self.parts[i].node_noise = kept(self.arena, node_noise, (depth, depth))
            self.parts[i].state_noise = kept(self.arena, state_noise, (depth, self.parts[i].size))
        self.seed, self.proposals, self.grid = seed, proposals, NULL
        if grid is not None:
            self.grid, self.proposals = kept(self.arena, grid, (depth, len(grid[0])), True), len(grid[0])
        self.pool, i = self.arena.floats(POOL + MOST_NODE * LANES), 0
        while i < POOL + MOST_NODE * LANES:  # Marsaglia's rejection sampler of the normal distribution
            u, v = 2 * next_uniform(&self.seed) - 1, 2 * next_uniform(&self.seed) - 1
            radius = u * u + v * v
            if 0 < radius < 1:
                self.pool[i] = u * sqrt(-2 * log(radius) / radius)
                i += 1
        self.network = network

    def use_colours(self, float window, float dead_zone, float gap_left):
        """Follow a disc of radius `window` by mean shift, heeding only what it moves beyond `dead_zone`.

        A move counts if it leaves at most the share `gap_left` of the histograms' mismatch, as new light would not.
        """
        self.gap_left = gap_left
        self.colours, self.window, self.dead_zone, self.coloured = MeanShift(), window, dead_zone, False

    cdef inline float scale(self) noexcept nogil:
        return hypot(self.turn.real, self.turn.imag)

    cdef inline float carry(self) noexcept nogil:
        """The share of a surprise that had already happened one step ago."""
        return max(1 - 1 / max(self.elapsed, <float>1), <float>0)

    cdef void gather(self) noexcept nogil:
        """Fill `state` from the filters."""
        cdef int i, j
        for i in range(self.count):
            for j in range(self.parts[i].size):
                self.state[self.parts[i].first + j] = (<Filter>self.parts[i].filter).mean[j]
        add_scaled(self.state, 1, self.rest, self.total)

    cdef void scatter(self, float carry) noexcept nogil:
        """Move the filters to `state`."""
        cdef int i, j, k
        cdef float change
        for i in range(self.count):
            for j in range(self.parts[i].size):
                k = self.parts[i].first + j
                change = self.state[k] - self.rest[k] - (<Filter>self.parts[i].filter).mean[j]
                (<Filter>self.parts[i].filter).nudge(j, change, carry)

    cdef void rebase(self) noexcept nogil:
        """Move the pose filter's current state into the similarity."""
        cdef float *p = self.pose.mean
        cdef double complex factor = complex_of(1 + clamp(p[0], -0.5, 1), clamp(p[1], -1, 1))
        cdef double complex move = complex_of(clamp(p[2], -100, 100), clamp(p[3], -100, 100))
        cdef double complex earlier = complex_of(1 + p[4], p[5]) / factor
        cdef double complex back = (complex_of(p[6], p[7]) - move) / factor
        self.turn, self.shift = self.turn * factor, self.shift + self.turn * move
        self.turn = self.turn * (clamp(self.scale(), SMALLEST, LARGEST) / self.scale())
        p[0] = p[1] = p[2] = p[3] = 0
        p[4], p[5] = clamp(earlier.real - 1, -0.3, 0.3), clamp(earlier.imag, -0.3, 0.3)
        p[6], p[7] = clamp(back.real, -2, 2), clamp(back.imag, -2, 2)

    cdef void margins(self, float *out) noexcept nogil:
        cdef int row = padded(self.limit_count)
        clear(out, row)
        add_product(1, row, rows_of(self.state, 0, self.total), self.limits, row, out, row)
        add_scaled(out, -1, self.floors, self.limit_count)

    cdef void constrain(self) noexcept nogil:
        """Project the state onto the limit that it breaks most, again and again."""
        cdef float margins[MOST_LIMITS]
        cdef float length
        cdef int sweep, i, worst, row = padded(self.limit_count)
        self.gather()
        for sweep in range(2 * self.limit_count):
            self.margins(margins)
            add_scaled(margins, 1, self.slack, self.limit_count)
            worst, length = 0, 1e-12
            for i in range(self.limit_count):
                worst = i if margins[i] < margins[worst] else worst
            if not margins[worst] < -1e-4:
                break
            for i in range(self.total):
                length += self.limits[i * row + worst] * self.limits[i * row + worst]
            for i in range(self.total):
                self.state[i] -= margins[worst] / length * self.limits[i * row + worst]
            self.scatter(1)

    cdef void choose(self, float *noises) noexcept nogil:
        """For each part, the noise of the next whole step that the network finds most probable."""
        cdef int i, j, k, lane, block, depth = self.network.depth
        cdef float previous[MOST_PARTS * MOST_NODE]
        cdef float ahead[MOST_STATES]
        cdef float centre[MOST_NODE]
        cdef float drawn[MOST_NODE * LANES]
        cdef float candidates[MOST_NODE * LANES]
        cdef float scores[LANES]
        cdef float best
        cdef Part part
        for i in range(self.count):
            part = self.parts[i]
            for k in range(depth):
                previous[i * depth + k] = short_dot(part.to_node + k * part.size, (<Filter>part.filter).mean, part.size)
        self.network.condition(previous)
        for i in range(self.count):
            part, best = self.parts[i], -1e30
            (<Filter>part.filter).look_ahead(ahead)
            for k in range(depth):
                centre[k], noises[i * depth + k] = short_dot(part.to_node + k * part.size, ahead, part.size), 0
            for block in range(padded(self.proposals) // LANES):
                if self.grid:
                    for k in range(depth):
                        copy(drawn + k * LANES, self.grid + k * padded(self.proposals) + block * LANES, LANES)
                else:
                    copy(drawn, self.pool + <int>(POOL * next_uniform(&self.seed)), depth * LANES)
                    for k in range(depth if block == 0 else 0):
                        drawn[k * LANES] = 0  # the dynamics' own expectation is always on offer
                for k in range(depth):
                    for lane in range(LANES):
                        candidates[k * LANES + lane] = centre[k]
                add_product(depth, LANES, columns_of(part.node_noise, depth, depth), drawn, LANES, candidates, LANES)
                self.network.score(i, candidates, scores)
                for lane in range(min(<int>LANES, self.proposals - block * LANES)):
                    if scores[lane] > best:
                        best = scores[lane]
                        for k in range(depth):
                            noises[i * depth + k] = drawn[k * LANES + lane]

    cdef void slide(self, double complex move) noexcept nogil:
        self.pose.nudge(2, move.real, self.carry())
        self.pose.nudge(3, move.imag, self.carry())

    cdef void follow_colours(self, Pixels frame) noexcept nogil:
        cdef double complex found = self.colours.climb(frame, self.shift, self.window * self.scale())
        cdef double complex move = (found - self.shift) / self.turn
        cdef float length = hypot(move.real, move.imag), beyond = length - self.dead_zone
        if beyond > 0 and self.colours.last_gap < self.gap_left * self.colours.first_gap:
            self.leap = move * (beyond / length)
            self.slide(self.leap)
            self.pose.loosen(2, beyond * beyond)
            self.pose.loosen(3, beyond * beyond)
            self.rebase()

    cdef void advance(self, float steps, Pixels frame, bint with_spread) noexcept nogil:
        cdef int i, j, k
        cdef float noises[MOST_PARTS * MOST_NODE]
        cdef float change, rate = 0 if self.elapsed else steps / (steps + self.rest_steps)  # coasting teaches nothing
        cdef Part part
        for i in range(self.count):
            part = self.parts[i]
            for j in range(part.size):
                change = rate * (<Filter>part.filter).mean[j]
                self.rest[part.first + j] += change
                (<Filter>part.filter).nudge(j, -change, 1)
        if self.network is not None:
            self.choose(noises)
        for i in range(self.count):
            part = self.parts[i]
            (<Filter>part.filter).advance(steps, with_spread)
            if self.network is not None:
                for k in range(self.network.depth):
                    change = min(steps, <float>1) * noises[i * self.network.depth + k]
                    add_scaled((<Filter>part.filter).mean, change, part.state_noise + k * part.size, part.size)
        self.pose.advance(steps, with_spread)
        self.elapsed, self.leap = self.elapsed + steps, 0
        self.rebase()
        if self.coloured and frame.first:
            self.follow_colours(frame)
        self.constrain()

    cdef void flat_points(self, float *flat) noexcept nogil:
        """The points before the similarity and without the offset."""
        cdef int row = padded(2 * self.points)
        copy(flat, self.mean, row)
        add_product(1, row, rows_of(self.state, 0, self.total), self.read, row, flat, row)

    cdef void put_points(self, float *out) noexcept nogil:
        cdef int i
        cdef float flat[MOST_VALUES]
        cdef float a = self.turn.real, b = self.turn.imag, left = self.shift.real, top = self.shift.imag
        self.flat_points(flat)
        add_scaled(flat, 1, self.offset, 2 * self.points)
        for i in range(self.points):
            out[2 * i] = left + a * flat[2 * i] - b * flat[2 * i + 1]
            out[2 * i + 1] = top + b * flat[2 * i] + a * flat[2 * i + 1]

    cdef bint take_points(self, const float *points, bint fresh, float carry) noexcept nogil:
        cdef int i, row = padded(self.total)
        cdef double complex z, m, turn = 0, shift = 0
        cdef double weight, mass = 0, moment = 0, scale
        cdef float flat[MOST_VALUES]
        for i in range(self.points):
            z, m = complex_of(points[2 * i], points[2 * i + 1]), complex_of(self.mean[2 * i], -self.mean[2 * i + 1])
            weight = self.weights[i]
            shift, turn = shift + weight * z, turn + weight * m * z
            mass, moment = mass + weight, moment + weight * (m.real * m.real + m.imag * m.imag)
            if not (fabsf(points[2 * i]) < 1e6 and fabsf(points[2 * i + 1]) < 1e6):
                return False
        turn, shift = turn * (1 / moment), shift * (1 / mass)
        scale = hypot(turn.real, turn.imag)
        if not SMALLEST < scale < LARGEST:
            return False
        if fresh:
            self.pose.restart()
        else:
            z, m = turn / self.turn, (shift - self.shift) / self.turn
            self.pose.nudge(0, z.real - 1, carry)
            self.pose.nudge(1, z.imag, carry)
            self.pose.nudge(2, m.real, carry)
            self.pose.nudge(3, m.imag, carry)
            self.rebase()
        self.turn, self.shift, self.elapsed, m = turn, shift, 0, 1 / turn
        for i in range(self.points):
            z = (complex_of(points[2 * i], points[2 * i + 1]) - shift) * m
            self.offset[2 * i], self.offset[2 * i + 1] = z.real, z.imag
        copy(flat, self.offset, 2 * self.points)
        add_scaled(flat, -1, self.mean, 2 * self.points)
        clear(self.state, row)
        add_product(1, row, rows_of(flat, 0, 2 * self.points), self.write, row, self.state, row)
        self.flat_points(flat)
        add_scaled(self.offset, -1, flat, 2 * self.points)
        if fresh:
            self.coloured = False
            copy(self.rest, self.state, self.total)
            for i in range(self.count):
                (<Filter>self.parts[i].filter).restart()
        self.scatter(carry)
        if self.limit_count:  # no limit may forbid a shape that the caller has seen
            self.margins(self.slack)
            for i in range(self.limit_count):
                self.slack[i] = max(-self.slack[i], <float>0)
        return True

    cdef void learn_colours(self, Pixels frame) noexcept nogil:
        if self.colours is not None and frame.first:
            self.colours.count(frame, self.shift, self.window * self.scale(), self.colours.target)
            self.coloured = True

    cdef int check(self, const float[:, ::1] points) except -1:
        if points is None or points.shape[0] != self.points or points.shape[1] != 2:
            raise ValueError(f"the points have the shape ({self.points}, 2)")
        return 0

    def place(self, const float[:, ::1] points, const unsigned char[:, :, :] frame, bint fresh, bint moved):
        """Take the state from `points`. Unless `fresh`, the change is motion if `moved`, and else a correction."""
        cdef Pixels pixels = optional_pixels(frame)
        cdef bint taken
        self.check(points)
        taken = self.take_points(&points[0, 0], fresh, self.carry() if moved else 1)
        if taken:
            self.learn_colours(pixels)
        if not taken:
            raise ValueError("the points must be finite, under a million, and spread over more than a pixel")

    def predict(self, float steps, const unsigned char[:, :, :] frame, float[:, ::1] out):
        """Move `steps` on. With an `out` for the points, the covariances stay as they are.

        This and `place` take microseconds, less than letting go of the GIL would cost a second thread.
        """
        cdef Pixels pixels = optional_pixels(frame)
        cdef bint wanted = out is not None
        if wanted:
            self.check(out)
        self.advance(clamp(steps, 0, 1e6), pixels, not wanted)
        if wanted:
            self.put_points(&out[0, 0])


cdef inline Pixels optional_pixels(const unsigned char[:, :, :] frame) except *:
    return Pixels(NULL, 0, 0, 0, 0, 0) if frame is None else pixels_of(frame)
