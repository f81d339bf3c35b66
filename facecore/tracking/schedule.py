"""When the default method asks the finder for a second opinion, and for how close a look."""

import math

import numpy as np

from facecore.finder.landmarks import CLOSER
from facecore.geometry.scheme import POINT_COUNT
from facecore.tracking.sight import Sight
from facecore_ext import aam

# On a clear face: the surprise, the deformation (in face units) and the loss of support that earn a look. All three
# are multiplied by a bar that floats, to keep the finder to its share of the frames.
_ALARM, _DEFORMED, _DROP = 1.8, 0.012, 0.13
_SHARE, _HIGHEST_BAR = 0.2, 8.0
# On a covered face: the surprise beside the cover, and the number of points that it has left.
_COVERED_ALARM, _VACATED = 6.5, 2.5
_SWEEP = 6.0  # points that were covered or uncovered between two looks
# The most seconds between looks; then, on a covered face, between looks, and the least between close and jaw looks.
_WAIT, _COVERED_WAIT, _CLOSE_WAIT, _JAW_WAIT = 2.0, 0.25, 0.3, 0.7
# A flat mesh slips on a head that turns while one side is out of sight. Beyond the first sine of the turn, a change
# by the second earns a look.
_FAR_TURN, _TURN_STEP = 0.4, 0.02


class Schedule:
    """Asks when the picture holds something new, so a still face or a resting hand costs little."""

    def __init__(self, sight: Sight) -> None:
        self._sight, self._yaw = sight, 0.0  # the sine of the turn after the last look
        self.covered = False  # as of the last look
        self.sweeping = False  # the cover changed so much at the last look that the next frame needs one too
        self._covers: np.ndarray | float = 0.0
        self._bar = 1.0
        self._since_look = self._since_close = self._since_jaw = math.inf
        self._support = 0.0  # the most since the last look

    def hurry(self) -> None:
        """Ask on the next frame, whatever it holds."""
        self._since_look = self._since_close = math.inf

    def wants_look(self, pursuit: aam.Pursuit, dt: float) -> bool:
        """Call once a frame, after the fit."""
        self._since_look += dt
        self._since_close += dt
        self._since_jaw += dt
        support = pursuit.support
        wanted = (
            support < max(self._support - min(_DROP * self._bar, 0.3), 0.15) or pursuit.relit > 0.4 or self.sweeping
        )
        if self.covered:
            left = pursuit.vacated > 0.1 and pursuit.vacated > min(_VACATED, 0.15 * pursuit.covers.sum())
            wanted |= left or pursuit.alarm > _COVERED_ALARM or self._since_look > _COVERED_WAIT
        else:
            wanted |= max(pursuit.alarm / _ALARM, pursuit.deformed / _DEFORMED) > self._bar or self._since_look > _WAIT
            self._bar = min(max(self._bar * math.exp(0.12 * (wanted - _SHARE)), 1), _HIGHEST_BAR)
        if abs(self._yaw) > _FAR_TURN and not wanted:
            wanted = abs(self._turn(pursuit) - self._yaw) > _TURN_STEP
        self._support = 0.0 if wanted else max(self._support, support)
        if wanted:
            self._since_look = 0.0
        return wanted

    def _turn(self, pursuit: aam.Pursuit) -> float:
        return self._sight.locate(pursuit.points[:POINT_COUNT])[1]

    def note_turn(self, pursuit: aam.Pursuit) -> None:
        """Take the head's turn, after a look has corrected it."""
        self._yaw = self._turn(pursuit)

    def note_cover(self, covers: np.ndarray) -> None:
        """Take how covered each point is, after a look."""
        self.sweeping = np.abs(covers - self._covers).sum() > _SWEEP and covers.sum() > _SWEEP / 2
        self._covers = covers.copy()

    def parts(self, covers: list[float], urgent: bool) -> tuple[bool, ...]:
        """Which of the finder's parts get a closer look, given how covered each is.

        Under a moving hand, most looks only renew the occlusion map, and the jaw line waits longest.
        """
        if self.covered and not urgent and self._since_close < _CLOSE_WAIT:
            return (False,) * len(covers)
        jaw = not self.covered or self._since_jaw > _JAW_WAIT
        self._since_close, self._since_jaw = 0.0, 0.0 if jaw else self._since_jaw
        return tuple(cover < 0.6 and (jaw or name != "jaw") for cover, (name, _) in zip(covers, CLOSER, strict=True))
