"""Active appearance models of any number of points, with Mercier, Peyras and Dalle's handling of occlusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facecore.aam.fitter import Fitter
    from facecore.aam.model import Level, Model, ResidualModel
    from facecore.aam.result import Result
    from facecore.aam.settings import PAPER, Fitting, Training
    from facecore.aam.shape import ShapeModel
    from facecore.aam.strategy import RobustTracker
    from facecore.aam.training import train

__all__ = [
    "PAPER",
    "Fitter",
    "Fitting",
    "Level",
    "Model",
    "ResidualModel",
    "Result",
    "RobustTracker",
    "ShapeModel",
    "Training",
    "train",
]

# The default tracker needs only `shape`, and does not pay for importing the rest.
_HOMES = ("shape", "settings", "model", "result", "fitter", "strategy", "training")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
    value = globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return value


def __dir__() -> list[str]:
    return __all__
