"""When the default method asks the finder for a second opinion."""

import math

from facecore_ext import aam

T = dict(share=0.19, alarm=1.8, occalarm=3.0, vac=1.5, occgap=0.15, deform=0.02, gap=2.0, partgap=0.12, drop=0.1)


class Schedule:
    """Asks when the picture holds something new. On a clear face the bar floats, to keep the finder to its share."""

    def __init__(self) -> None:
        self.covered = False  # as of the last look
        self._bar = 1.0
        self._since_look = self._since_close = math.inf
        self._support = 0.0  # the most since the last look

    def hurry(self) -> None:
        """Ask on the next frame, whatever it holds."""
        self._since_look = self._since_close = math.inf

    def wants_look(self, pursuit: aam.Pursuit, dt: float) -> bool:
        """Call once a frame, after the fit."""
        self._since_look += dt
        self._since_close += dt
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

    def wants_close_look(self) -> bool:
        """Whether this look goes on to the eyes and the mouth. Under a moving hand, most only renew the map."""
        wanted = not self.covered or self._since_close > T["partgap"]
        if wanted:
            self._since_close = 0.0
        return wanted
