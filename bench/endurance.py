"""Long runs, memory and threads, on Linux. Run it on a quiet machine with two cores or more, without taskset.

python bench/endurance.py DATA [--parts loop threads faces cycles files]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from footage import add_hands, eye_span, read_clip
from scoring import frame_errors
from subjects import live

import facecore
from facecore.io.video_writer import write_video

PEAK = """
import re, sys, facecore
facecore.track(sys.argv[1]).save(sys.argv[2])
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000)
"""


def megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


class Trials:
    """Each trial prints its figures. The clip has hands passed over it, and is looped forward and back."""

    def __init__(self, data: Path) -> None:
        frames, self.fps, labels = read_clip(data / "video/clean/talking_face.npz")
        self.frames, covered = add_hands(frames, labels["points"], sorted(data.glob("hands/eval/*.png")), 0)
        self.truth, self.visible = labels["points"], ~covered
        self.order = [*range(len(frames)), *range(len(frames) - 2, 0, -1)]

    def looped(self, count: int) -> list[int]:
        return list(itertools.islice(itertools.cycle(self.order), count))

    def loop(self) -> None:
        tracker, points, lap = facecore.Tracker(), np.empty((len(self.order), 68, 2)), len(self.order)
        truth, visible, laps = self.truth[self.order], self.visible[self.order], []
        for first in range(0, 200_000, lap):
            for step, index in enumerate(self.order):
                faces = tracker.update(self.frames[index], (first + step) / self.fps)
                points[step] = faces[0].points if faces else np.nan
            laps.append((frame_errors(points, truth, eye_span(truth), visible).mean(), megabytes()))
        for when, index in (("first", 0), ("at ten minutes", int(600 * self.fps / lap)), ("at 200,000 frames", -1)):
            print(f"lap {when}: error {laps[index][0]:.2f}, {laps[index][1]:.1f} MB")

    def threads(self) -> None:
        frames = [self.frames[index] for index in self.looped(3000)]

        def timed(count: int) -> tuple[float, float]:
            start, cpu = time.perf_counter(), time.process_time()
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(live, [frames] * count, [self.fps] * count))
            return time.perf_counter() - start, time.process_time() - cpu

        wall, cpu, paired, _ = np.array([timed(1) + timed(2) for _ in range(5)]).T
        print(f"CPU time over wall time: {np.median(cpu / wall):.2f}")
        print(f"two trackers on two threads: {np.median(2 * wall / paired):.2f} times one (the median of five)")

    def faces(self) -> None:
        live(self.frames[:5], self.fps)
        before, trackers = megabytes(), [facecore.Tracker() for _ in range(30)]
        for tracker, frame in itertools.product(trackers, self.frames[:200]):
            tracker.update(frame)
        print(f"a tracker with one face: {(megabytes() - before) / len(trackers):.1f} MB")

    def cycles(self) -> None:
        for cycle in range(1, 1001):
            live(self.frames[:3], self.fps)
            if cycle in (100, 1000):
                print(f"after {cycle} trackers made and dropped: {megabytes():.1f} MB")

    def files(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            video, out = Path(folder, "loop.mp4"), Path(folder, "out.npz")
            for minutes in (1, 10):
                write_video(
                    video, (self.frames[index] for index in self.looped(int(60 * minutes * self.fps))), self.fps
                )
                peak = float(subprocess.check_output([sys.executable, "-c", PEAK, video, out]))
                print(f"a file of {minutes} min: peak {peak:.0f} MB, results {out.stat().st_size / 1e6:.0f} MB")


def main() -> None:
    parts = ["faces", "threads", "cycles", "loop", "files"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    trials = Trials(args.data)
    for part in args.parts:
        getattr(trials, part)()


if __name__ == "__main__":
    main()
