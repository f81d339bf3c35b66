import numpy as np

class Model:
    size: int
    def __init__(
        self,
        mean: np.ndarray,
        modes: np.ndarray,
        tilts: np.ndarray,
        noise: np.ndarray,
        anchor: np.ndarray,
        ruler: tuple[int, int],
        first: np.ndarray,
        second: np.ndarray,
        support: np.ndarray,
        levels: np.ndarray,
    ) -> None: ...

class Fitter:
    def __init__(self, model: Model) -> None: ...
    @property
    def lasting_shape(self) -> np.ndarray: ...
    def fit(
        self,
        points: np.ndarray,
        visibility: np.ndarray,
        camera: tuple[float, float, float, float],
        out: np.ndarray,
        learn: bool,
    ) -> bool: ...
    def observe(self, out: np.ndarray, cues: np.ndarray) -> None: ...
    def rescale(self, out: np.ndarray) -> None: ...
