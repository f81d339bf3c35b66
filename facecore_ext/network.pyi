import numpy as np

class Weights:
    def __init__(self, table: np.ndarray, values: np.ndarray, planes: int = 1) -> None: ...

class Runner:
    outputs: tuple[np.ndarray, ...]
    def __init__(self, weights: Weights, height: int, width: int) -> None: ...
    def run(self) -> None: ...
    def run_on(self, grey: bytes, contrast_floor: float) -> None: ...
    def chances(self, layer: int) -> np.ndarray: ...

class Locator:
    runner: Runner
    def __init__(
        self,
        runner: Runner,
        rest: np.ndarray,
        side: float,
        offset_unit: float,
        spread_unit: float,
        contrast_floor: float,
    ) -> None: ...
    def locate(
        self,
        image: np.ndarray,
        origin: complex,
        step: float,
        turn: complex,
        chosen: np.ndarray,
        mirrored: bool,
        doubt: float,
        points: np.ndarray,
        spreads: np.ndarray,
    ) -> None: ...
