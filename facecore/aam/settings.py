"""The options of training and fitting, and the values that the paper gives them."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Literal, NamedTuple, get_args

Algorithm = Literal["simultaneous", "normalisation", "project_out", "per_triangle"]
Rule = Literal["none", "q1", "q2", "q3", "q4", "q5", "pooled"]
Selection = Literal["iteration", "real", "first", "middle", "last"]
Warp = Literal["deformable", "similarity", "homography"]

MOST_LEVELS, MOST_MODES, MOST_PARTITIONS, LONGEST_DIAGONAL = 5, 500, 256, 512


def _check_choices(settings: object, **choices: object) -> None:
    for name, accepted in choices.items():
        if (value := getattr(settings, name)) not in get_args(accepted):
            raise ValueError(f"{name} is {value!r}; accepted are {', '.join(get_args(accepted))}")


def _check_ranges(settings: object, kind: type, **ranges: tuple[float, float]) -> None:
    for name, (low, high) in ranges.items():
        value = getattr(settings, name)
        if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            noun = "a whole number" if kind is Integral else "a number"
            raise ValueError(f"{name} is {noun} from {low:g} to {high:g}, not {value!r}")


@dataclass(frozen=True)
class Fitting:
    """How a `Fitter` works. Lengths are in the pixels of the model's level."""

    algorithm: Algorithm = "simultaneous"
    rule: Rule = "q4"  # how a pixel's residual sets its confidence
    selection: Selection | int = "iteration"  # which partition of the residual model; a number counts from 0
    warp: Warp = "deformable"  # the other two are rigid: the mean shape and texture, with the light modes
    iterations: int = 20  # at most, for each level
    tolerance: float = 0.03  # a step this small (RMS) has converged
    shape_prior: float = 10.0  # the pull of each coefficient toward 0
    texture_prior: float = 1.0
    reuse: float = 0.0  # keep the Hessian while the weights change by less than this share
    mean_limit: float = 2.5  # a fit has diverged if its shape coefficients pass this on average,
    max_limit: float = 7.0  # or any passes this,
    patience: int = 10  # once this many iterations are done or it has converged;
    scale_limit: float = 2.0  # or if it has grown or shrunk by this factor
    least_support: float = 0.5  # the object is hidden if the mean confidence ends below this,
    least_gain: float = 0.15  # or if the light modes leave less than this share of the texture's contrast

    def __post_init__(self) -> None:
        _check_choices(self, algorithm=Algorithm, rule=Rule, warp=Warp)
        if isinstance(self.selection, str):
            _check_choices(self, selection=Selection)
        else:
            _check_ranges(self, Integral, selection=(0, MOST_PARTITIONS - 1))
        _check_ranges(self, Integral, iterations=(1, 10_000), patience=(0, 1_000_000))
        _check_ranges(self, Real, tolerance=(0, 100), shape_prior=(0, 1e9), texture_prior=(0, 1e9), reuse=(0, 1))
        _check_ranges(self, Real, mean_limit=(0, math.inf), max_limit=(0, math.inf), scale_limit=(1, math.inf))
        _check_ranges(self, Real, least_support=(0, 1), least_gain=(-math.inf, 1))
        if (self.algorithm, self.rule) == ("project_out", "q2"):
            raise ValueError(
                "the algorithm project_out stores a Hessian for weights of 1, which q2 never gives; use q5"
            )

    def rigid(self, warp: Warp = "similarity") -> "Fitting":
        """The paper's restart: five iterations of a rigid model under the second partition's map."""
        return replace(self, warp=warp, iterations=5, selection=1, least_support=0)

    def unchecked(self) -> "Fitting":
        """The same with no test of divergence or support."""
        limits = dict.fromkeys(("mean_limit", "max_limit", "scale_limit"), math.inf)
        return replace(self, **limits, least_support=0, least_gain=-math.inf)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Training:
    """How `train` builds a model. Lengths are in the pixels of its finest level."""

    diagonal: float | None = 100.0  # of the mean shape's bounding box; None keeps the images' own scale
    levels: int = 2  # each has half the resolution of the next
    variance: float = 0.95  # the share that the modes explain, of shape and of texture
    shape_modes: int = MOST_MODES  # at most
    texture_modes: int = 60
    lights: bool = True  # add modes for offset, gain and two ramps of light
    partitions: int = 15  # of each level's residual model; with 0 there is none
    trials: int = 100  # perturbed fits that it is learned from,
    trial: Fitting = Fitting(rule="none", iterations=15, tolerance=0).unchecked()  # noqa: RUF009 (it is frozen)
    noise: tuple[float, float] = (5.0, 30.0)  # the least and greatest variance added to each coordinate of a start,
    shake: float = 0.03  # and how far a start moves as a whole (RMS), as a share of the diagonal
    converged: float = 2.0  # a trial counts if it ends within this mean distance of the labels
    folds: int = 5  # a trial's texture model leaves out its image's fold; with 1 it leaves out nothing
    evenness: float = 0.2  # the share of each pixel's variance that is replaced by the mean over all pixels
    floor: float = 2.0  # is added to each variance, in grey levels squared; three times its root widens the extremes
    seed: int = 0

    def __post_init__(self) -> None:
        if self.diagonal is not None:
            _check_ranges(self, Real, diagonal=(8, LONGEST_DIAGONAL))
        _check_ranges(self, Integral, levels=(1, MOST_LEVELS), partitions=(0, MOST_PARTITIONS), trials=(1, 10_000))
        _check_ranges(self, Integral, shape_modes=(0, MOST_MODES), texture_modes=(0, MOST_MODES), folds=(1, 10_000))
        _check_ranges(self, Real, variance=(0, 1), shake=(0, 1), converged=(0, 1e6), evenness=(0, 1), floor=(0, 1e6))
        if len(self.noise) != 2 or not 0 <= self.noise[0] <= self.noise[1] <= 1e6:
            raise ValueError(f"noise is a least and a greatest variance, not {self.noise}")
        if not isinstance(self.trial, Fitting) or self.trial.rule != "none":
            raise ValueError("trial is a Fitting with the rule 'none', since there is no residual model yet")


class Preset(NamedTuple):
    training: Training
    fitting: Fitting


_PLAIN = Fitting(tolerance=0, shape_prior=0, texture_prior=0, scale_limit=math.inf, least_support=0)
PAPER = Preset(
    Training(
        diagonal=None,
        levels=1,
        texture_modes=MOST_MODES,
        lights=False,
        trials=250,
        trial=replace(_PLAIN, rule="none", iterations=15).unchecked(),
        shake=0,
        folds=1,
        evenness=0,
        floor=0,
    ),
    _PLAIN,
)
