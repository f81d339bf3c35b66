"""Time reading and each export on one thread."""

import argparse
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from facecore.analysis import analyse_track
from facecore.clips.builder import RecordingBuilder
from facecore.clips.recording import Recording
from facecore.export.formats import SUFFIXES
from facecore.export.overlay import draw_face
from facecore.export.plot import write_plot
from facecore.io.archive import Archive, save_archive
from facecore.io.video import Video

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.recordings import SIZE, drawn_face, face


def report(name: str, job: Callable[[], object], count: int = 1, unit: str = "") -> None:
    times = []
    for _ in range(3):
        start = time.thread_time()
        job()
        times.append(time.thread_time() - start)
    print(f"{name:48}{1000 * min(times) / count:10.4f} ms {unit}")


def build(faces: list) -> Recording:
    builder = RecordingBuilder(SIZE, 30)
    for frame, seen in enumerate(faces):
        builder.add(frame / 30, [seen])
    return builder.finish()


def time_recording(folder: Path, length: int, track_length: int) -> None:
    print(f"\n{length} frames in tracks of {track_length}, a fifth of them covered")
    noise = np.random.default_rng(0).normal(0, 0.5, (length, 68, 2))
    faces = [face(at // track_length, 0, at % 50 < 10, drawn_face() + noise[at]) for at in range(length)]
    each = partial(report, count=length, unit="a frame")
    each("gather", lambda: build(faces))
    tracemalloc.start()
    recording = build(faces)
    print(f"{'memory':48}{tracemalloc.get_traced_memory()[0] / length:10.0f} bytes a frame")
    tracemalloc.stop()
    traces = recording.results.traces
    each(
        "pose and measures, once for all exports", lambda: [analyse_track(t.points, t.visibility, SIZE) for t in traces]
    )
    for format, suffix in SUFFIXES.items():
        each(f"save {format}", partial(recording.save, folder / f"out{suffix}", format))
    each("load npz", lambda: Recording.load(folder / "out.npz"))
    report("plot", lambda: write_plot(folder / "out.png", recording.results))


def decode(path: str) -> None:
    capture = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while capture.read()[0]:
        pass


def main(folder: Path, videos: list[str]) -> None:
    save_archive(folder / "model.npz", "model", 1, {f"a{n}": np.ones(12500, np.float32) for n in range(40)})

    def load() -> None:
        archive = Archive(folder / "model.npz", "model", 1)
        for n in range(40):
            archive.array(f"a{n}", np.float32, (12500,))

    report("load and check a 2 MB model", load)
    frame = np.zeros((1080, 1920, 3), np.uint8)
    for scale in (1.5, 6):
        seen = face(covered=True)
        cover = seen.cover._replace(to_frame=seen.cover.to_frame * scale)
        job = partial(draw_face, frame, 0, seen.points * scale, seen.visibility, cover, np.eye(3))
        report(f"draw a covered {100 * scale:.0f} px face in 1080p", job)
    for length, track_length in ((100, 100), (9000, 9000), (9000, 30)):
        time_recording(folder, length, track_length)
    for path in videos:
        count = sum(1 for _ in Video(path))
        print(f"\n{Path(path).name}")
        report("bare decode", partial(decode, path), count, "a frame")
        report("Video", lambda path=path: sum(1 for _ in Video(path)), count, "a frame")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", help="files whose decoding is timed too")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().videos)
