"""`facecore bench`: the median and 99th percentile time of each kernel, and of whole frames."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from facecore.cli.info import machine, print_facts
from facecore.cli.options import positive
from facecore.clips.demo import demo_clip
from facecore.io.atomic import check_writable, replacing
from facecore.tracking.tracker import METHODS, Tracker

_KERNEL_MODULES = ("bench_core", "bench_aam", "bench_contour")
_FRAME_SIZES = ((480, 360), (1280, 720))
_FEWEST_CALLS, _MOST_CALLS = 20, 100_000

Timing = tuple[str, str, list[float]]  # what was timed, its size, and the seconds of each call


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", default="", metavar="TEXT", help="only the rows whose name holds this, such as 'frame' or 'warp'")
    add("--seconds", type=positive(float), default=0.2, help="spent on each row (default: 0.2)")
    add("--json", nargs="?", const="-", metavar="FILE", help="write JSON; with no name, print it in place of the table")


def _calls(call: Callable[[], object], seconds: float) -> list[float]:
    call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < _FEWEST_CALLS or (len(times) < _MOST_CALLS and time.perf_counter() < end):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def _kernels(only: str, seconds: float) -> Iterator[Timing]:
    for module in _KERNEL_MODULES:
        for name, size, call in import_module(f"facecore.cli.{module}").cases():
            if only in name.lower():
                yield name, size, _calls(call, seconds)


def _frames(only: str, seconds: float) -> Iterator[Timing]:
    """Whole passes over the demo clip, each with a new tracker, so finding, learning and the hand all count."""
    clip_of = cache(demo_clip)
    for size in _FRAME_SIZES:
        for method in METHODS:
            if only not in (name := f"whole frame, {method}"):
                continue
            clip, times = clip_of(size), list[float]()
            while sum(times) < seconds:
                tracker = Tracker(method=method)
                for index, frame in enumerate(clip.frames):
                    start = time.perf_counter()
                    tracker.update(frame, index / clip.fps)
                    times.append(time.perf_counter() - start)
            yield name, f"{size[0]}x{size[1]}", times


def run(options: argparse.Namespace) -> int:
    table, facts = options.json != "-", machine()
    if table:
        if options.json:
            check_writable(options.json)
        print_facts(facts)
        print(f"\n{'':30}{'size':36}{'median us':>10}{'p99 us':>10}{'calls':>8}")
    rows: list[dict[str, Any]] = []
    for timings in (_kernels, _frames):
        for name, size, times in timings(options.only.lower(), options.seconds):
            median, p99 = (1e6 * np.percentile(times, (50, 99))).round(2).tolist()
            rows.append({"name": name, "size": size, "median_us": median, "p99_us": p99, "calls": len(times)})
            if table:
                print(f"{name:30}{size:36}{median:10.1f}{p99:10.1f}{len(times):8}", flush=True)
    if not rows:
        raise ValueError(f"no row has {options.only!r} in its name")
    document = json.dumps({"machine": facts, "results": rows}, indent=2)
    if not table:
        print(document)
    elif options.json:
        with replacing(Path(options.json)) as partial:
            partial.write_text(document + "\n", "ascii")
    return 0
