"""Compiled kernels: arrays in, the caller's buffers out, no GIL, no knowledge of faces.

Each `NAME.pyx` is compiled once for every instruction set. `facecore_ext.NAME` is the widest build that
this CPU runs, or the one named by the environment variable FACECORE_BUILD.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from facecore_ext import cpu

BUILDS = [build for build in cpu.supported() if find_spec(f"{__name__}._image_{build}")]
BUILD = os.environ.get("FACECORE_BUILD") or BUILDS[-1]
if BUILD not in BUILDS:
    raise ImportError(f"FACECORE_BUILD is {BUILD!r}, but the builds that run here are {', '.join(BUILDS)}")


def __getattr__(name: str) -> ModuleType:
    if not find_spec(f"{__name__}._{name}_{BUILD}"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = globals()[name] = import_module(f"{__name__}._{name}_{BUILD}")
    return module
