"""Which stages of the tracker run."""

from dataclasses import dataclass
from typing import Literal

SEARCHES = ("profile", "edge", None)


@dataclass(frozen=True)
class Stages:
    dynamics: bool = True  # the learned autoregression; without it, nothing is expected to move
    network: bool = True  # picks among the dynamics' proposals, or without them from an even grid
    mean_shift: bool = True
    constraints: bool = True
    search: Literal["profile", "edge"] | None = "profile"  # the remembered grey profile, or the strongest edge
    gating: bool = True  # searches only as far as the prediction is unsure, and discounts outliers
    kalman: bool = True  # without it, each frame's measurements all but overrule the prediction
    proposals: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        if self.search not in SEARCHES:
            raise ValueError(f"search is {self.search!r}; accepted are {', '.join(map(repr, SEARCHES))}")
        if not 1 <= self.proposals <= 1024:
            raise ValueError(f"proposals is {self.proposals}; accepted are 1 to 1024")
