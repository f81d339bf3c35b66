# Channels read off a fitted shape, and one subject's ranges for them.

from libc.math cimport expf, isfinite

cdef enum:
    LEVELS = 64  # of each channel's histogram

cdef float PRIOR_FRAMES = 24  # after which a subject's resting level counts as much as the population's
cdef float CUE_SHARE = 0.5  # of a cue in its channel, while the channel's points are visible
cdef float MEMORY = 20000  # frames in a histogram before it is halved


cdef class Channels:
    cdef Model model
    cdef Arena arena
    cdef float histogram[CHANNELS * LEVELS]
    cdef float totals[CHANNELS]
    cdef float peaks[CHANNELS]
    cdef float *features

    def __cinit__(self, Model model not None):
        self.model, self.arena = model, Arena()
        self.features = self.arena.floats(4 * model.count + 1 + model.units)

    cdef void _flatten(self, const float *rays) noexcept nogil:
        """Write the flat features, in the model's units."""
        cdef Py_ssize_t i
        cdef const float *anchor
        cdef float x = 0, y = 0, along = 0, around = 0, u, v, size
        for i in range(self.model.count):
            anchor, u, v = self.model.anchor + 3 * i, rays[2 * i], rays[2 * i + 1]
            x, y = x + anchor[0] * u, y + anchor[0] * v
            along, around = along + anchor[1] * u + anchor[2] * v, around + anchor[1] * v - anchor[2] * u
        size = max(along * along + around * around, <float>1e-20)
        for i in range(self.model.count):
            u, v = (rays[2 * i] - x) / size, (rays[2 * i + 1] - y) / size
            self.features[2 * i], self.features[2 * i + 1] = u * along + v * around, v * along - u * around

    cdef void read(self, const float *rays, const float *free, float ruler, float *out) noexcept nogil:
        """Write a result's channels, from the points' (N, 2) rays and their (N, 3) pose-free places times `ruler`."""
        cdef Py_ssize_t i, k, count = self.model.count, inputs = 2 * count + 1, units = self.model.units
        cdef Py_ssize_t features = inputs + units + 2 * count
        for i in range(count):
            for k in range(2):
                self.features[inputs + units + 2 * i + k] = free[3 * i + k] * ruler
        self._flatten(rays)
        self.features[inputs - 1] = 1
        clear(self.features + inputs, units)
        add_product(1, units, rows_of(self.features, 0, inputs), self.model.first, units, self.features + inputs, 0)
        for k in range(inputs, inputs + units):
            self.features[k] = max(self.features[k], <float>0)
        clear(out + VALUES, CHANNELS)
        add_product(1, CHANNELS, rows_of(self.features, 0, features), self.model.second, CHANNELS, out + VALUES, 0)

    cdef void observe(self, float *out, const float *cues) noexcept nogil:
        cdef Py_ssize_t k, level
        cdef float logit
        for k in range(self.model.scaled):
            logit = clamp(out[VALUES + k], -30, 30)
            if isfinite(cues[k]):
                logit += CUE_SHARE * clamp(2 * out[SEEN + k] - 1, 0, 1) * (clamp(cues[k], -30, 30) - logit)
            out[VALUES + k] = 1 / (1 + expf(-logit))
            if out[SEEN + k] >= 0.5:
                self.histogram[k * LEVELS + <int>clamp(out[VALUES + k] * LEVELS, 0, LEVELS - 1)] += 1
                self.totals[k] += 1
                self.peaks[k] = max(self.peaks[k], out[VALUES + k])
                if self.totals[k] > MEMORY:
                    self.totals[k] /= 2
                    for level in range(LEVELS):
                        self.histogram[k * LEVELS + level] /= 2

    cdef void rescale(self, float *out) noexcept nogil:
        cdef Py_ssize_t k, level, scaled = self.model.scaled
        cdef const float *levels = self.model.levels
        cdef const float *counts
        cdef float rest, wanted, least
        for k in range(scaled):
            counts, wanted, level = &self.histogram[k * LEVELS], levels[2 * scaled + k] * self.totals[k], 0
            while level < LEVELS - 1 and counts[level] < wanted:
                wanted, level = wanted - counts[level], level + 1
            rest = min((level + wanted / max(counts[level], <float>1e-6)) / LEVELS, levels[scaled + k])
            rest += (levels[k] - rest) / (1 + self.totals[k] * self.totals[k] / (PRIOR_FRAMES * PRIOR_FRAMES))
            least = levels[3 * scaled + k] * (1 - rest) / (1 - levels[k])  # a high rest leaves less room above it
            out[VALUES + k] = clamp((out[VALUES + k] - rest) / max(self.peaks[k] - rest, least), 0, 1)
