"""Time facecore through each interface that users call, beside its peers. Run it on a quiet machine.

taskset -c 0 python bench/speed.py DATA --peer PEER/bin/python

PEER has mediapipe==0.10.21 and, for dlib's row, dlib-bin.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import peers
from footage import Frames, read_clip, read_video, staged

CLIP, FRAMES = "video/clean/talking_face.npz", 100
FILES = ("video/clean/head_turns.avi", "video/signing/asl_clown.mp4", "video/scenes/glove_1080p.mp4")
# Frame size and face width.
SCENES = {
    "150 px face in 480p": ((854, 480), 150),
    "150 px face in 4K": ((3840, 2160), 150),
    "150 px face in 1080p": ((1920, 1080), 150),
    "600 px face in 1080p": ((1920, 1080), 600),
}
START = """
import sys, time
import cv2, numpy
frame = cv2.imread(sys.argv[1])
start = time.perf_counter()
import facecore
assert facecore.Tracker().update(frame)
print(1e3 * (time.perf_counter() - start))
"""
Rows = Iterator[tuple[str, float]]


def scenes(data: Path) -> Iterator[tuple[str, Frames, Callable[[np.ndarray], float]]]:
    frames, _, labels = read_clip(data / CLIP)
    for name, (size, width) in SCENES.items():
        yield f"{name}, median", staged(frames[:FRAMES], labels["points"], size, width), np.median
    empty = read_video(data / "video/scenes/no_face.mp4", 90)[0]
    yield "1080p with no face, mean", [cv2.resize(frame, (1920, 1080)) for frame in empty], np.mean


def best(call: Callable[[], object], repeats: int = 3) -> float:
    """Milliseconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


def peer_rows(data: Path) -> Rows:
    for name, frames, summary in scenes(data):
        yield name, float(summary(peers.facemesh(data, frames, 25).ms[1:]))
    frames, _, labels = read_clip(data / CLIP)
    if Path(peers.DLIB_MODEL).exists():
        yield "dlib's predictor alone, median", float(np.median(peers.dlib_predictor(frames, labels["points"])))


def frame_rows(data: Path) -> Rows:
    from subjects import live

    for name, frames, summary in scenes(data):
        yield name, min(float(summary(live(frames, 25).ms[1:])) for _ in range(3))
    frames, fps, labels = read_clip(data / CLIP)
    one = staged(frames[:FRAMES], labels["points"], (400, 300), 150)
    for count in (1, 2, 4):
        row = [np.tile(frame, (1, count, 1)) for frame in one]
        yield (
            f"`max_faces={count}`, all there, mean",
            min(live(row, fps, max_faces=count).ms[1:].mean() for _ in range(3)),
        )


def file_rows(data: Path, folder: Path) -> Rows:
    import facecore
    from facecore.cli import main
    from facecore.io.video import Video

    for path in (data / name for name in FILES):
        video = Video(path)
        count, label = sum(1 for _ in video), "{} x {}".format(*video.size)
        arguments = ["track", str(path), "-o", str(folder / "out.csv")]
        yield f"bare decode, {label}, a frame", best(lambda video=video: sum(1 for _ in video)) / count
        yield f"`facecore track` to CSV, {label}, a frame", best(lambda arguments=arguments: main(arguments)) / count
    yield f"`enroll`, {label}, a frame", best(lambda: facecore.enroll(path)) / count
    facecore.enroll(data / FILES[0]).save(folder / "profile.npz")
    frame = next(iter(Video(data / FILES[0])))[1]
    yield "`Profile.load`", best(lambda: facecore.Profile.load(folder / "profile.npz"))
    profile = facecore.Profile.load(folder / "profile.npz")
    yield "`Tracker(profile)` and its first answer", best(lambda: facecore.Tracker(profile).update(frame))
    cv2.imwrite(str(folder / "frame.png"), frame)
    command = [sys.executable, "-c", START, folder / "frame.png"]
    yield (
        "import, `Tracker()` and first answer",
        float(np.median([float(subprocess.check_output(command)) for _ in range(7)])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", help="a Python that has the peers")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_peer:
        print(json.dumps(dict(peer_rows(args.data))))
        return
    command = [args.peer, __file__, args.data, "--as-peer"]
    theirs = json.loads(subprocess.run(command, check=True, capture_output=True).stdout) if args.peer else {}
    with tempfile.TemporaryDirectory() as folder:
        ours = dict(frame_rows(args.data)) | dict(file_rows(args.data, Path(folder)))
    print("| Milliseconds | facecore | Peer |\n|---|--:|--:|")
    for name in ours | theirs:
        print(
            f"| {name} |", " | ".join(f"{column[name]:.3g}" if name in column else "" for column in (ours, theirs)), "|"
        )


if __name__ == "__main__":
    main()
