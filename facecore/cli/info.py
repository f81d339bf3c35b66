"""`facecore info`: what is installed, and what it runs on."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cv2

import facecore
import facecore_ext

_LIBRARIES = ("numpy", "scipy", "matplotlib", "pose-format", "pympi-ling", "python-osc", "distributed")


def _cpu() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if sys.platform == "darwin":
            return subprocess.check_output(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
        if name := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8"), re.MULTILINE):
            return name[1]
    return platform.processor() or platform.machine()


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"


def machine() -> dict[str, str]:
    """What a timing depends on."""
    return {
        "facecore": facecore.__version__,
        "build": facecore_ext.BUILD,
        "builds available": ", ".join(facecore_ext.BUILDS),
        "cpu": f"{_cpu()}, {os.cpu_count()} logical cores",
        "system": platform.platform(),
        "python": platform.python_version(),
        "opencv": cv2.__version__,
    }


def print_facts(facts: dict[str, str]) -> None:
    for name, value in facts.items():
        print(f"{name:18}{value}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(options: argparse.Namespace) -> int:
    facts = machine() | {library: _version(library) for library in _LIBRARIES}
    if options.json:
        print(json.dumps(facts, indent=2))
    else:
        print_facts(facts)
    return 0
