# Products of conditional Gaussian mixtures, in the log domain. Needs dense.pxi.

cdef enum:
    MOST_NODE = 8  # coordinates of one node
    MOST_COMPONENTS = 32

cdef union Bits:
    float real
    int whole


cdef inline float exp_below_zero(float x) noexcept nogil:
    """Good to about 1e-5, and unlike the C library's it vectorises."""
    cdef Bits power
    x = clamp(x, -60, 0) * <float>1.44269504
    cdef int whole = <int>(x - <float>0.5)
    x, power.whole = (x - whole) * <float>0.69314718, (whole + 127) << 23
    cdef float tail = <float>0.1666667 + x * (<float>0.0418 + x * <float>0.00836)
    return power.real * (<float>1 + x * (<float>1 + x * (<float>0.5 + x * tail)))


cdef inline float log_of_positive(float x) noexcept nogil:
    cdef Bits bits
    bits.real = x
    cdef int power = (bits.whole - 0x3F3504F3) >> 23  # leaves a factor between the roots of 1/2 and 2
    bits.whole -= power * 0x800000
    x = (bits.real - 1) / (bits.real + 1)
    return power * <float>0.69314718 + x * (<float>2 + x * x * (<float>0.6666667 + x * x * <float>0.4085))


cdef inline void add_log_sum(const float *terms, int count, alone total) noexcept nogil:
    """total += log(sum(exp(terms))) over `count` rows of LANES."""
    cdef float most[LANES]
    cdef float summed[LANES]
    cdef int c, k
    for k in range(LANES):
        most[k], summed[k] = terms[k], 0
    for c in range(1, count):
        for k in range(LANES):
            most[k] = max(most[k], terms[c * LANES + k])
    for c in range(count):
        for k in range(LANES):
            summed[k] += exp_below_zero(terms[c * LANES + k] - most[k])
    for k in range(LANES):
        total[k] += most[k] + log_of_positive(summed[k])


@cython.final
cdef class Mixtures:
    """A Gaussian mixture over [parent, child] for each ordered pair of nodes.

    The last axis of each array runs over (component, child, parent), with the pairs padded to 16.
    `whitening[:, :-1]` is the inverse of a covariance's lower Cholesky factor and `whitening[:, -1]` takes the
    mean out. `constants` are the logs of the weighted normalisers of the parent, and of the child given it.
    """

    cdef int nodes, depth, components, pairs, total
    cdef const float[:, :, ::1] whitening
    cdef const float[:, ::1] constants
    cdef Arena arena
    cdef float *white
    cdef float *shares
    cdef float *parents

    def __cinit__(self, int nodes, const float[:, :, ::1] whitening not None, const float[:, ::1] constants not None):
        if not 0 < nodes <= 64:
            raise ValueError("a network has 1 to 64 nodes")
        self.nodes, self.whitening, self.constants, self.pairs = nodes, whitening, constants, padded(nodes * nodes)
        self.depth, self.total = whitening.shape[0] // 2, whitening.shape[2]
        self.components = self.total // self.pairs
        if not (0 < self.depth <= MOST_NODE and 0 < self.components <= MOST_COMPONENTS):
            raise ValueError(f"a network has 1 to {MOST_NODE} coordinates a node and 1 to {MOST_COMPONENTS} components")
        if whitening.shape[1] != 2 * self.depth + 1 or self.total % self.pairs or (
            constants.shape[0] != 2 or constants.shape[1] != self.total
        ):
            raise ValueError("the network's arrays do not agree in shape")
        self.arena = Arena()
        self.white, self.shares = self.arena.floats(2 * self.depth * self.total), self.arena.floats(self.total)
        self.parents = self.arena.floats(self.total)

    cdef void condition(self, const float *previous) noexcept nogil:
        """Fix the parents at (nodes, depth) values: each mixture becomes one over its child."""
        cdef int r, k, m, c, block, d = self.depth, total = self.total, pairs = self.pairs
        cdef float terms[MOST_COMPONENTS * LANES]
        cdef float marginal[LANES]
        cdef float *white = self.white
        cdef float *shares = self.shares
        cdef float *parents = self.parents
        cdef const float *factor
        for r in range(2 * d):
            copy(white + r * total, &self.whitening[r, 2 * d, 0], total)
        for k in range(d):
            for c in range(self.nodes):
                for m in range(self.nodes):
                    parents[c * self.nodes + m] = previous[m * d + k]
            for c in range(1, self.components):
                copy(parents + c * pairs, parents, pairs)
            for r in range(k, 2 * d):
                factor = &self.whitening[r, k, 0]
                for m in range(total):
                    white[r * total + m] += factor[m] * parents[m]
        copy(shares, &self.constants[0, 0], total)
        for r in range(d):
            for m in range(total):
                shares[m] -= <float>0.5 * white[r * total + m] * white[r * total + m]
        for block in range(pairs // LANES):
            for c in range(self.components):
                copy(terms + c * LANES, shares + c * pairs + block * LANES, LANES)
            clear(marginal, LANES)
            add_log_sum(terms, self.components, marginal)
            for c in range(self.components):
                add_scaled(shares + c * pairs + block * LANES, -1, marginal, LANES)
        add_scaled(shares, 1, &self.constants[1, 0], total)

    cdef inline void _score(self, const int d, int child, const float *candidates, float *out) noexcept nogil:
        cdef float terms[MOST_COMPONENTS * LANES]
        cdef float z, term
        cdef int parent, c, m, r, k, lane, total = self.total
        cdef const float *factor
        cdef const float *white
        clear(out, LANES)
        for parent in range(self.nodes):
            for c in range(self.components):
                m = c * self.pairs + child * self.nodes + parent
                factor, white = &self.whitening[d, d, m], self.white + d * total + m
                for lane in range(LANES):
                    term = self.shares[m]
                    for r in range(d):
                        z = white[r * total]
                        for k in range(d):
                            if k <= r:
                                z += factor[(r * (2 * d + 1) + k) * total] * candidates[k * LANES + lane]
                        term -= <float>0.5 * z * z
                    terms[c * LANES + lane] = term
            add_log_sum(terms, self.components, out)

    cdef void score(self, int child, const float *candidates, float *out) noexcept nogil:
        """The sum over the parents of log p(candidate | parent), for (depth, LANES) candidates."""
        if self.depth == 4:  # a constant lets the compiler unroll the usual case
            self._score(4, child, candidates, out)
        else:
            self._score(self.depth, child, candidates, out)

    def log_density(
        self, const float[:, ::1] previous not None, const float[:, :, ::1] candidates not None,
        float[:, ::1] out not None,
    ):
        """Score (nodes, count, depth) candidates, given the (nodes, depth) values one step before."""
        cdef Py_ssize_t child, block, lane, k, used, count = candidates.shape[1]
        cdef float lanes[MOST_NODE * LANES]
        cdef float scores[LANES]
        if not (previous.shape[0] == candidates.shape[0] == out.shape[0] == self.nodes and out.shape[1] == count) or (
            not previous.shape[1] == candidates.shape[2] == self.depth
        ):
            raise ValueError(f"this network has {self.nodes} nodes of {self.depth} coordinates")
        with nogil:
            self.condition(&previous[0, 0])
            for child in range(self.nodes):
                for block in range(padded(count) // LANES):
                    used = min(<Py_ssize_t>LANES, count - block * LANES)
                    for lane in range(LANES):
                        for k in range(self.depth):
                            lanes[k * LANES + lane] = candidates[child, block * LANES + min(lane, used - 1), k]
                    self.score(child, lanes, scores)
                    copy(&out[child, block * LANES], scores, used)
