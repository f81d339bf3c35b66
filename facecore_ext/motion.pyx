"""Kalman-like gains for a stream of points: against sensor noise, and toward a second opinion."""

import numpy as np


cdef class Steadier:
    """A Kalman filter for points at rest, whose process noise is the movement that measurement noise cannot explain.

    The points from `starts[g]` to `starts[g + 1]` form a group with one gain, so that a blink does not unsteady
    the mouth. A clear move passes in full, in the same frame.
    """

    cdef int[::1] starts
    cdef float[::1] variances  # of each group's estimate, as a share of the measurement's
    cdef float[:, ::1] state

    def __cinit__(self, starts):
        starts = np.array(starts, np.int32)
        if starts.ndim != 1 or len(starts) < 2 or starts[0] != 0 or (np.diff(starts) <= 0).any():
            raise ValueError("the groups' starts must rise from 0")
        self.starts, self.variances = starts, np.zeros(len(starts) - 1, np.float32)
        self.state = np.zeros((starts[len(starts) - 1], 2), np.float32)
        self.reset()

    def reset(self):
        self.variances[:] = 1e9

    def update(self, const float[:, ::1] points, float noise, float drift):
        """New, filtered points. `noise` is the measurement's RMS error; `drift` the least process noise."""
        cdef int group, i, first, last
        cdef float moved, dx, dy, gain, variance
        if points is None or points.shape[0] < self.state.shape[0] or points.shape[1] != 2:
            raise ValueError(f"there must be at least {self.state.shape[0]} points")
        out = np.empty((self.state.shape[0], 2), np.float32)
        cdef float[:, ::1] view = out
        for group in range(self.variances.shape[0]):
            first, last, moved = self.starts[group], self.starts[group + 1], 0
            for i in range(first, last):
                dx, dy = points[i, 0] - self.state[i, 0], points[i, 1] - self.state[i, 1]
                moved += dx * dx + dy * dy
            moved = moved / ((last - first) * noise * noise)
            variance = self.variances[group] + drift + moved * moved * moved / 8
            self.variances[group] = gain = variance / (variance + 1) if variance < 1e6 else 1
            for i in range(first, last):
                dx, dy = self.state[i, 0] - points[i, 0], self.state[i, 1] - points[i, 1]
                view[i, 0] = self.state[i, 0] = points[i, 0] + (1 - gain) * dx if gain < 1 else points[i, 0]
                view[i, 1] = self.state[i, 1] = points[i, 1] + (1 - gain) * dy if gain < 1 else points[i, 1]
        return out


cdef class Arbiter:
    """How far to move each of `count` fitted points toward a second opinion that comes with a spread for each.

    The opinion is trusted where it is as sure as it usually is. `gains` is the answer of the last `weigh`.
    """

    cdef readonly object gains
    cdef float[::1] usual, shares

    def __cinit__(self, int count):
        self.gains, self.usual = np.zeros(count, np.float32), np.ones(count, np.float32)
        self.shares = self.gains

    def weigh(
        self, const double[:, ::1] opinion not None, const float[::1] spreads not None,
        const float[:, ::1] fitted not None, const float[::1] covers not None, float unit, float wariness, float rate,
    ):
        """Gives how many fitted points lie over three spreads from the opinion.

        A point's gain is 1 / (1 + wariness * (spread / usual) ** 4 + 10 * cover). Its usual spread, in multiples
        of `unit`, falls at once, and rises at `rate` while the point is not covered.
        """
        cdef int i, astray = 0, count = self.usual.shape[0]
        cdef float spread, dx, dy
        if not (opinion.shape[0] == spreads.shape[0] == fitted.shape[0] == covers.shape[0] == count
                and opinion.shape[1] == fitted.shape[1] == 2):
            raise ValueError(f"every argument must describe {count} points")
        for i in range(count):
            spread, dx, dy = spreads[i] / unit, opinion[i, 0] - fitted[i, 0], opinion[i, 1] - fitted[i, 1]
            astray += dx * dx + dy * dy > 9 * spreads[i] * spreads[i]
            self.usual[i] += (
                (1 if spread < self.usual[i] else rate if covers[i] < 0.05 else 0) * (spread - self.usual[i])
            )
            spread /= self.usual[i]
            self.shares[i] = 1 / (1 + wariness * spread * spread * spread * spread + 10 * covers[i])
        return astray
