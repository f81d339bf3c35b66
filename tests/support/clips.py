"""Small video files for the tests of commands and corpora."""

import tempfile
import time
from functools import cache
from pathlib import Path

from facecore.clips.demo import demo_clip
from facecore.io.video_writer import write_video


@cache
def demo():
    return demo_clip((320, 240))


@cache
def _encoded(suffix, start, count):
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "clip" + suffix), demo().frames[start : start + count], demo().fps)
        return path.read_bytes()


def clip(path, count=10, start=0, kept=1.0):
    """Write part of the demo clip, and keep that share of the file's bytes."""
    data = _encoded(path.suffix.lower(), start, count)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data[: round(kept * len(data))])
    return path


def names(folder):
    """Every file under a folder, but for the receipts of corpus runs."""
    files = (file for file in folder.rglob("*") if file.is_file() and not file.name.endswith(".facecore.json"))
    return sorted(file.relative_to(folder).as_posix() for file in files)


def wait_until(holds, seconds=120):
    end = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.005)
