from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

class Rule(IntEnum):
    NONE = 0
    Q1 = 1
    Q2 = 2
    Q3 = 3
    Q4 = 4
    Q5 = 5
    POOLED = 6

class Algorithm(IntEnum):
    SIMULTANEOUS = 0
    NORMALISATION = 1
    PROJECT_OUT = 2
    PER_TRIANGLE = 3

class Stop(IntEnum):
    CONVERGED = 0
    ITERATIONS = 1
    DIVERGED = 2
    SINGULAR = 3

def product(left: ArrayLike, right: ArrayLike) -> np.ndarray: ...

class Shape:
    vertices: int
    count: int
    def __init__(self, rest: ArrayLike, basis: ArrayLike, homography: bool = False) -> None: ...
    def project(self, points: np.ndarray) -> tuple[complex, complex, np.ndarray]: ...

class Mesh:
    shape: Shape
    pixels: int
    triangles: int
    blocks: int
    def __init__(
        self,
        shape: Shape,
        corners: ArrayLike,
        starts: ArrayLike,
        blocks: ArrayLike,
        barycentric: ArrayLike,
        neighbours: ArrayLike,
    ) -> None: ...
    def warp(self, image: np.ndarray, points: np.ndarray, out: np.ndarray) -> None: ...

class Texture:
    mesh: Mesh
    count: int
    coefficients: np.ndarray
    centres: np.ndarray
    modes: np.ndarray
    def __init__(self, mesh: Mesh, mean: ArrayLike, modes: ArrayLike, precision: ArrayLike) -> None: ...

class Confidence:
    mesh: Mesh
    rule: Rule
    partitions: int
    tolerance: float
    variances: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    precisions: np.ndarray
    cover: np.ndarray
    surprise: np.ndarray
    cell_of: np.ndarray
    def __init__(self, mesh: Mesh, rule: Rule, partitions: int = 1, tolerance: float = 6) -> None: ...

class Solver:
    texture: Texture
    confidence: Confidence
    warped: np.ndarray
    template: np.ndarray
    residual: np.ndarray
    confidences: np.ndarray
    parameters: np.ndarray
    prior: np.ndarray
    deviations: np.ndarray
    iterations: int
    reuse: float
    tolerance: float
    mean_limit: float
    max_limit: float
    patience: int
    def __init__(self, texture: Texture, confidence: Confidence, active: int, algorithm: Algorithm = ...) -> None: ...
    def fit(
        self,
        image: np.ndarray,
        origin: complex,
        step: float,
        size: Sequence[float],
        points: np.ndarray,
        count: int,
        expected: np.ndarray | None = None,
        strength: float = 0,
        done: int = 0,
        partition: int = 0,
        advance: bool = True,
    ) -> int: ...
    def diverged(self) -> bool: ...
    def forget(self) -> None: ...
    def steepest_descent(self) -> np.ndarray: ...
    def hessian(self) -> np.ndarray: ...

class Keyframes:
    solver: Solver
    known: np.ndarray
    rate: float
    floor: float
    evenness: float
    novelty: float
    gain: float
    def __init__(self, solver: Solver, shifts: ArrayLike) -> None: ...

class Pursuit:
    coarse: Keyframes
    fine: Keyframes
    points: np.ndarray
    covers: np.ndarray
    hiddenness: np.ndarray
    alarm: float
    vacated: float
    support: float
    relit: float
    deformed: float
    most_hidden: float
    most_covered: float
    odds: float
    calm: float
    most_odds: float
    margin: float
    least_clear: float
    coarse_iterations: int
    fine_iterations: int
    def __init__(
        self,
        coarse: Keyframes,
        fine: Keyframes,
        placer: ArrayLike,
        alertness: ArrayLike,
        sources: ArrayLike,
        cell: float,
    ) -> None: ...
    def place(self) -> tuple[complex, complex]: ...
    def expect(self, points: np.ndarray) -> tuple[complex, complex]: ...
    def restart(self, points: np.ndarray) -> None: ...
    def show(self, image: np.ndarray, origin: complex, step: float, size: Sequence[float]) -> None: ...
    def lay(self, turn: complex, shift: complex) -> None: ...
    def hide(self, cover: np.ndarray) -> None: ...
    def fit(self, strength: float, frame: np.ndarray | None = None, luma: Sequence[float] | None = None) -> int: ...
    def correct(self, points: np.ndarray, gains: np.ndarray) -> None: ...
    def learn(self, fitted: bool) -> None: ...
    def thumbnail(self, pixel: complex, corner: complex, side: int) -> bytes: ...
    def cover_map(self) -> tuple[np.ndarray, complex, complex]: ...
