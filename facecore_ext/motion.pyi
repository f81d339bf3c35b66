from collections.abc import Sequence

import numpy as np

class Steadier:
    def __init__(self, starts: Sequence[int]) -> None: ...
    def reset(self) -> None: ...
    def update(self, points: np.ndarray, noise: float, drift: float) -> np.ndarray: ...

class Arbiter:
    gains: np.ndarray
    def __init__(self, count: int) -> None: ...
    def weigh(
        self,
        opinion: np.ndarray,
        spreads: np.ndarray,
        fitted: np.ndarray,
        covers: np.ndarray,
        unit: float,
        wariness: float,
        rate: float,
    ) -> int: ...
