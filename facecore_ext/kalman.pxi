# The Kalman filter of a second-order autoregressive process. Needs dense.pxi.

cdef enum:
    MOST_STATES = 48


@cython.final
cdef class Filter:
    """The estimate of [the current state, the state one step earlier], and its covariance.

    `transitions[k]`, `offsets[k]` and `noises[k]` carry that pair k steps on. Fractions of a step lie between
    them on a straight line, and longer gaps count as the last.
    """

    cdef Arena arena
    cdef int size, pair, row, wide, horizon
    cdef float steps
    cdef bint measured
    cdef const float[:, :, ::1] table
    cdef float *law  # at `steps`: the transposed transition, the noise, then the offset
    cdef float *mean
    cdef float *prior
    cdef float *spread
    cdef float *product
    cdef float *information  # [S | g] of the measurements, with rows of `wide`
    cdef float *gain

    def __cinit__(self, const float[:, :, ::1] table not None):
        """`table[k]` stacks the transposed transition, the noise and the offset of k steps, in rows padded to 16."""
        self.table, self.horizon, self.size = table, table.shape[0] - 1, table.shape[1] // 4
        self.pair, self.row, self.wide = 2 * self.size, padded(2 * self.size), padded(self.size + 1)
        if not 0 < self.size <= MOST_STATES or self.horizon < 1:
            raise ValueError(f"a filter has 1 to {MOST_STATES} states and a table of at least one step")
        if table.shape[1] != 2 * self.pair + 1 or table.shape[2] != self.row:
            raise ValueError("the filter's table has the wrong shape")
        self.arena, self.steps = Arena(), -1
        self.law = self.arena.floats((2 * self.pair + 1) * self.row)
        self.mean, self.prior = self.arena.floats(self.row), self.arena.floats(self.row)
        self.spread, self.product = self.arena.floats(self.pair * self.row), self.arena.floats(self.pair * self.row)
        self.information = self.arena.floats(self.size * self.wide)
        self.gain = self.arena.floats(self.size * (self.wide + self.row))

    cdef void restart(self) noexcept nogil:
        clear(self.mean, self.row)
        clear(self.spread, self.pair * self.row)
        self.measured = False

    cdef void look_ahead(self, float *current) noexcept nogil:
        """The expected state after one whole step."""
        cdef int i
        copy(current, &self.table[1, 2 * self.pair, 0], self.size)
        for i in range(self.pair):
            add_scaled(current, self.mean[i], &self.table[1, i, 0], self.size)

    cdef void advance(self, float steps, bint with_spread) noexcept nogil:
        cdef int i, pair = self.pair, row = self.row, whole
        cdef float part
        steps = clamp(steps, 0, self.horizon)
        if not -1e-4 < steps - self.steps < 1e-4:
            whole = min(<int>steps, self.horizon - 1)
            self.steps, part = steps, steps - whole
            clear(self.law, (2 * pair + 1) * row)
            add_scaled(self.law, 1 - part, &self.table[whole, 0, 0], (2 * pair + 1) * row)
            add_scaled(self.law, part, &self.table[whole + 1, 0, 0], (2 * pair + 1) * row)
        copy(self.prior, self.law + 2 * pair * row, row)
        add_product(1, row, rows_of(self.mean, row, pair), self.law, row, self.prior, row)
        copy(self.mean, self.prior, row)
        if with_spread:
            clear(self.product, pair * row)
            add_product(pair, row, rows_of(self.spread, row, pair), self.law, row, self.product, row)
            copy(self.spread, self.law + pair * row, pair * row)
            add_product(pair, row, columns_of(self.product, row, pair), self.law, row, self.spread, row)

    cdef void nudge(self, int index, float change, float carry) noexcept nogil:
        """Move one coordinate. The earlier state moves by the share `carry`: at 1, the velocity is kept."""
        self.mean[index] += change
        self.mean[self.size + index] += carry * change

    cdef void loosen(self, int index, float variance) noexcept nogil:
        self.spread[index * self.row + index] += variance

    cdef void absorb(self, const float *rows, const float *weights, const float *errors, int count) noexcept nogil:
        """Set the mean from the prior and `count` measurements, a multiple of LANES, taken against the mean.

        `rows` is the transposed design matrix. Calling this again, with new measurements, iterates the update.
        """
        cdef int i, j, k, n = self.size, wide = self.wide, row = self.row, both = self.wide + self.row
        cdef float weighted[MOST_PROBES]
        cdef float *s = self.information
        cdef float *w = self.gain
        if not self.measured:
            copy(self.prior, self.mean, row)
        clear(s, n * wide)
        for i in range(n):
            for k in range(count):
                weighted[k] = weights[k] * rows[i * count + k]
            for j in range(i, n):
                s[i * wide + j] = s[j * wide + i] = dot(weighted, rows + j * count, count)
            s[i * wide + n] = dot(weighted, errors, count)
        for i in range(n):
            for j in range(n):
                s[i * wide + n] += s[i * wide + j] * (self.mean[j] - self.prior[j])
            s[i * wide + i] += <float>2e-5 * s[i * wide + i] + <float>1e-6  # too few measurements leave S singular
        # With U.T @ U = S, the measurements amount to n of unit variance whose design matrix is U.
        self.measured = eliminate(s, n, wide, wide)
        if self.measured:
            clear(w, n * both)
            add_product(n, row, rows_of(s, wide, n), self.spread, row, w + wide, both)
            clear(self.product, n * wide)
            for i in range(n):
                for j in range(i, n):
                    self.product[j * wide + i] = s[i * wide + j]
            add_product(n, wide, rows_of(w + wide, both, n), self.product, wide, w, both)
            for i in range(n):
                w[i * both + i] += 1
                w[i * both + n] = s[i * wide + n]
            self.measured = eliminate(w, n, both, both)
        copy(self.mean, self.prior, row)
        if self.measured:
            add_product(1, row, Left(w + n, 0, both, n, 1, 0), w + wide, both, self.mean, row)

    cdef void settle(self) noexcept nogil:
        """Take what the last `absorb` told out of the covariance."""
        cdef int i, j, row = self.row, both = self.wide + self.row
        cdef float *w = self.gain + self.wide
        if self.measured:
            for i in range(self.size):
                for j in range(row):
                    self.product[i * row + j] = -w[i * both + j]
            add_product(self.pair, row, columns_of(w, both, self.size), self.product, row, self.spread, row)
        self.measured = False

    cdef void variances(self, const float *rows, int count, alone out) noexcept nogil:
        """The variance that the current state gives to each of `count` measurements."""
        cdef float mixed[MOST_STATES * LANES]
        cdef int i, k, block
        clear(out, count)
        for block in range(count // LANES):
            clear(mixed, self.size * LANES)
            add_product(self.size, LANES, rows_of(self.spread, self.row, self.size), rows, count, mixed, LANES)
            for i in range(self.size):
                for k in range(LANES):
                    out[k] += mixed[i * LANES + k] * rows[i * count + k]
            rows, out = rows + LANES, out + LANES

    def reset(self, const float[::1] state not None, const float[:, ::1] covariance not None):
        cdef int i
        if not state.shape[0] == covariance.shape[0] == covariance.shape[1] == self.pair:
            raise ValueError(f"the filter's state has {self.pair} values, and its covariance as many rows and columns")
        copy(self.mean, &state[0], self.pair)
        for i in range(self.pair):
            copy(self.spread + i * self.row, &covariance[i, 0], self.pair)

    def predict(self, float steps):
        with nogil:
            self.advance(steps, True)

    def update(
        self, const float[:, ::1] rows not None, const float[::1] weights not None, const float[::1] errors not None
    ):
        """Take in measurements: `rows.T @ current` was off by `errors`, whose inverse variances are `weights`."""
        cdef int count = rows.shape[1]
        if rows.shape[0] != self.size or not weights.shape[0] == errors.shape[0] == count:
            raise ValueError("each measurement needs a column of the state's size, a weight and an error")
        if count % LANES or not 0 < count <= MOST_PROBES:
            raise ValueError(f"measurements come in multiples of {LANES}, at most {MOST_PROBES} at once")
        with nogil:
            self.absorb(&rows[0, 0], &weights[0], &errors[0], count)
            self.settle()

    @property
    def state(self):
        return floats_at(self.mean, self.pair)

    @property
    def covariance(self):
        return floats_at(self.spread, self.pair * self.row).reshape(self.pair, self.row)[:, : self.pair]
