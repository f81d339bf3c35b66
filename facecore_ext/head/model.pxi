# The frozen 3D point model, and the layout of its parameters and results.

cdef enum:
    # Parameters, in order: turn and shift in the model's frame, passing modes, lasting modes.
    RIGID = 6
    COARSE = 16
    PASSING = 32
    LASTING = 48
    ALL = 80
    JOINT = 112  # the previous lesson's passing modes, then all of this frame's parameters
    CHANNELS = 64
    NEVER = 1000000  # frames
    VIEWS = 15  # bins along each axis of the viewing direction
    # A result: rotation, translation, three angles, error; channels; their visibility; points.
    VALUES = 16
    SEEN = VALUES + CHANNELS
    POINTS = SEEN + CHANNELS


cdef class Model:
    """Frozen, so threads may share it.

    `mean` is (N, 3), `modes` (74, N, 3) in standard deviations, the 26 passing ones first, and `noise` (N,).
    `tilts` (48, 3) is the small turn that each lasting mode looks like from the front. It is added to a result's
    pose, so that learning a subject's shape leaves the pose of their frontal view where it was.
    Channels are read from two sets of (x, y). Flat ones are the picture's, less the similarity that carries the
    `anchor` (N,) points of the mean onto them. Pose-free ones are in units of the distance between two `ruler` points.
    `first` (2N + 1, H) makes rectified units from the flat set and a one. `second` (4N + 1 + H, 64) makes channels
    from the flat set, a one, those units and the pose-free set.
    `support` (N, 64) marks the points that each channel needs. The first L channels pass through a logistic and are
    rescaled: `levels` (4, L) holds the usual rest, the highest rest, the quantile that is rest, and the least range
    above the usual rest.
    """

    cdef Arena arena
    cdef readonly Py_ssize_t size
    cdef Py_ssize_t count, wide, units, scaled, ruler_a, ruler_b
    cdef float *mean
    cdef float *by_mode
    cdef float *by_point
    cdef float *tilts
    cdef float *precision
    cdef float *anchor
    cdef float *first
    cdef float *second
    cdef float *support
    cdef float *levels

    def __cinit__(self, mean, modes, tilts, noise, anchor, ruler, first, second, support, levels):
        count, units, scaled = len(mean), first.shape[1], levels.shape[1]
        shapes = [array.shape for array in (mean, modes, tilts, noise, anchor, first, second, support, levels)]
        wanted = [
            (count, 3), (ALL - RIGID, count, 3), (LASTING, 3), (count,), (count,), (2 * count + 1, units),
            (4 * count + 1 + units, CHANNELS), (count, CHANNELS), (4, scaled),
        ]
        if shapes != wanted or units % LANES or scaled > CHANNELS or not 0 <= ruler[0] < ruler[1] < count:
            raise ValueError(f"the model's arrays do not agree: {shapes}, with the ruler {ruler}")
        self.count, self.wide, self.units, self.scaled = count, padded(3 * count), units, scaled
        self.size = POINTS + 3 * count
        self.ruler_a, self.ruler_b = ruler
        rows = np.zeros((1 + ALL, self.wide), np.float32)
        rows[0, : 3 * count], rows[1 + RIGID :, : 3 * count] = mean.ravel(), modes.reshape(len(modes), -1)
        self.arena = Arena()
        self.mean, self.by_mode = self.arena.keep(rows[0]), self.arena.keep(rows[1:])
        self.by_point = self.arena.keep(rows[1:].T)
        self.tilts = self.arena.keep(tilts.T.astype(np.float32))
        self.precision = self.arena.keep((1 / noise).astype(np.float32))
        self.first, self.second = self.arena.keep(first.astype(np.float32)), self.arena.keep(second.astype(np.float32))
        share = anchor / anchor.sum()
        offsets = mean[:, :2] - share @ mean[:, :2]
        dual = share[:, None] * offsets / (share @ offsets**2).sum()
        self.anchor = self.arena.keep(np.column_stack([share, dual]).astype(np.float32))
        self.support = self.arena.keep(support.astype(np.float32))
        self.levels = self.arena.keep(levels.astype(np.float32))
