"""Time `facecore track FOLDER` with one job and with more, and compare the results: `python bench/corpus.py [FOLDER]`.

Run it without `taskset`, on idle cores. With no folder it draws a corpus of 16 clips.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from facecore.clips.demo import demo_clip
from facecore.io.video_writer import write_video


def draw_corpus(folder: Path) -> Path:
    folder.mkdir()
    for seed in range(4):
        clip = demo_clip((640, 480), seed)
        write_video(first := folder / f"{seed}_0.mp4", (clip.frames + clip.frames[::-1]) * 4, clip.fps)
        for copy in range(1, 4):
            (folder / f"{seed}_{copy}.mp4").write_bytes(first.read_bytes())
    return folder


def timed(corpus: Path, out: Path, *flags: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "facecore", "track", corpus, "-o", out, *flags], check=True)
    return time.perf_counter() - start


def tables(out: Path) -> dict[Path, bytes]:
    return {file.relative_to(out): file.read_bytes() for file in out.rglob("*.csv")}


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    corpus, one, many = options.folder or draw_corpus(scratch / "corpus"), scratch / "one", scratch / "many"
    pairs = [
        (timed(corpus, one, "--force"), timed(corpus, many, "--force", f"--jobs={options.jobs}"))
        for _ in range(options.repeats)
    ]
    alone, together = map(min, zip(*pairs, strict=True))
    results = tables(one)
    print(f"{len(results)} videos, {sum(table.count(10) - 1 for table in results.values())} rows")
    print(f"1 job {alone:.2f} s, {options.jobs} jobs {together:.2f} s: {alone / together:.2f} times as fast")
    print(f"a run with nothing left to do {timed(corpus, one):.2f} s")
    print("the results are identical" if results == tables(many) else "THE RESULTS DIFFER")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
