"""The optional libraries that some exports need."""

import importlib
from types import ModuleType

# For each pip extra, the module that it brings.
_MODULES = {
    "pose": "pose_format",
    "elan": "pympi",
    "plot": "matplotlib.figure",
    "stream": "pythonosc",
    "dask": "distributed",
}


def require(extra: str) -> ModuleType:
    """Import the library of a pip extra, or say how to get it."""
    try:
        return importlib.import_module(_MODULES[extra])
    except ImportError as error:
        raise ImportError(f"this needs an extra: pip install 'facecore[{extra}]' ({error})") from error
