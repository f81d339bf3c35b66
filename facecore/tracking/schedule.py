"""When the default method asks the finder for a second opinion."""

import math

from facecore.finder.landmarks import CLOSER
from facecore_ext import aam

T = dict(share=0.2, alarm=1.8, occalarm=3.0, vac=1.5, occgap=0.15, deform=0.012, jawgap=0.25, gap=2.0, partgap=0.12, drop=0.1)


class Schedule:
    """Asks when the picture holds something new. On a clear face the bar floats, to keep the finder to its share."""

    def __init__(self) -> None:
        self.covered = False  # as of the last look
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
        wanted = support < max(self._support - T["drop"] * self._bar, 0.15) or pursuit.relit > 0.4
        if self.covered:
            wanted |= pursuit.alarm > T["occalarm"] or pursuit.vacated > T["vac"] or self._since_look > T["occgap"]
        else:
            novelty = max(pursuit.alarm / T["alarm"], pursuit.deformed / T["deform"])
            wanted |= novelty > self._bar or self._since_look > T["gap"]
            self._bar = max(self._bar * math.exp(0.12 * (wanted - T["share"])), 1) if self._bar < 8 or not wanted else 8
        self._support = 0.0 if wanted else max(self._support, support)
        if wanted:
            self._since_look = 0.0
        return wanted

    def parts(self, covers: list[float], urgent: bool) -> tuple[bool, ...]:
        """Which of the finder's parts get a closer look, given how covered each is.

        Under a moving hand, most looks only renew the occlusion map, and the jaw line waits longest.
        """
        if self.covered and not urgent and self._since_close < T["partgap"]:
            return (False,) * len(covers)
        jaw = not self.covered or self._since_jaw > T["jawgap"]
        self._since_close, self._since_jaw = 0.0, 0.0 if jaw else self._since_jaw
        return tuple(cover < 0.6 and (jaw or name != "jaw") for cover, (name, _) in zip(covers, CLOSER, strict=True))
