"""Fuzz the file readers with atheris: `python bench/fuzz.py TARGET -max_total_time=600`.

A reader may return, or raise a one-line ValueError or OSError. Anything else, a warning included, stops the run and
leaves the input in a `crash-*` file; pass that file in place of the options to see it again.
"""

import io
import pkgutil
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import atheris
import numpy as np

with atheris.instrument_imports(include=["facecore"]):
    from facecore import Profile, Tracker
    from facecore.clips.recording import Recording
    from facecore.contour import ContourTracker
    from facecore.finder.model import default_model
    from facecore.io.annotations.search import PARSERS
    from facecore.io.archive import MODELS, Archive
    from facecore.io.containers import is_cut_short, stated_duration
    from facecore.io.images import write_image
    from facecore.io.video_writer import write_video

TESTS = Path(__file__).parent.parent / "tests"
Target = tuple[Callable[[bytes], object], list[bytes]]  # what to call, and the inputs to start from


def use_recording(recording: Recording) -> None:
    for track in recording.tracks:
        track.occlusion_mask(int(track.frames[len(track.frames) // 2]))
        _ = track.points, track.states, track.measures


def use_profile(profile: Profile) -> None:
    points = default_model().mean * 30 + 40
    Tracker(profile, finder=lambda frame, box: [(points, 1.0)]).update(np.eye(80, dtype=np.uint8))


# Name: the loader, a valid file, and what to do with whatever it accepts.
ARCHIVES: dict[str, tuple[str, Path, Callable[[Any], object]]] = {
    "recording": ("facecore.clips.recording:Recording.load", TESTS / "clips/recording_v2.npz", use_recording),
    "finder": ("facecore.finder.model:FinderModel.load", MODELS / "finder.npz", id),
    "profile": ("facecore:Profile.load", TESTS / "tracking/profile_v1.npz", use_profile),
    "contour": ("facecore.contour:ContourModel.load", TESTS / "contour/contour_v1.npz", ContourTracker),
    "aam": ("facecore.aam:Model.load", TESTS / "aam/model_v1.npz", lambda model: (model.meshes, model.nearest)),
}

TEXTS = {
    "pts": [b"version: 1\nn_points: 2\n{\n1.5 2\nnan nan\n}\n"],
    "asf": [b"# shape\n2\n0 4 0.1 0.2 0 0 1\n0 4 0.3 0.4 1 0 1 0 0 0\na.png\n"],
    "xml": [
        b"<?xml version='1.0' encoding='ISO-8859-1'?><dataset><name>a&b</name><images><image file='a.png'>"
        b"<box ignore='0'><part name='0' x='1' y='2'/><part name='1' x='3' y='4'/></box></image></images></dataset>"
    ],
    "ljson": [
        b'{"version": 3, "groups": {"a": {"landmarks": {"points": [[1, 2], [null, 4.5]]}}}}',
        b'{"version": 2, "landmarks": {"points": [[1, 2]]}}',
        b'{"version": 1, "groups": [{"landmarks": [{"point": [1, 2]}]}]}',
    ],
}
_EXTREMES = (0, 1, -1, 2, 67, 68, 255, 1e-30, 1e6, 1e30, 2**31 - 1, -(2**31), float("nan"), float("inf"))


def edited(arrays: dict[str, np.ndarray], script: bytes) -> bytes:
    """A sound zip file of arrays that `script` has changed. Changed bytes alone would never pass its checksums."""
    arrays, choices = dict(arrays), atheris.FuzzedDataProvider(script)
    for _ in range(4):
        key = choices.PickValueInList(list(arrays))
        array, edit, number = arrays.pop(key), choices.ConsumeIntInRange(0, 8), choices.ConsumeUInt(2)
        value = np.array(choices.PickValueInList(list(_EXTREMES)))
        with np.errstate(all="ignore"):
            if edit in (0, 1) and array.size and array.dtype.kind != "U":
                array = array.copy()
                array.flat[number % array.size if edit else slice(None)] = value.astype(array.dtype)
            elif edit in (2, 3) and array.ndim and array.size:
                axis = number % array.ndim
                length = number // 8 % (2 * array.shape[axis] + 1)
                array = array.take(range(length), axis, mode="wrap") if edit == 2 else np.flip(array, axis)
            elif edit == 4 and array.dtype.kind in "biuf":
                array = array.astype(("?", "i1", ">i8", "u8", "f2", ">f8", "c8")[number % 7])
            elif edit == 5:
                array = (array.T, array.ravel(), array[None], value)[number % 4]
            elif edit == 6 and array.dtype.kind in "iuf":
                array = (array * value.astype(float)).astype(array.dtype)
        if edit != 7:
            arrays[key] = array
        if not choices.remaining_bytes():
            break
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def archive_target(loader: str, sample: Path, use: Callable[[Any], object]) -> Target:
    with atheris.instrument_imports(include=["facecore"]):
        load = pkgutil.resolve_name(loader)
    with np.load(sample) as file:
        arrays = dict(file)
    use(load(sample.read_bytes()))
    return lambda script: use(load(edited(arrays, script))), [bytes(range(start, 256, 9)) for start in range(9)]


def zip_target() -> Target:
    """The bytes of the zip file itself, and those of one member under a right checksum."""
    np.savez_compressed(whole := io.BytesIO(), kind="a", version=1, b=np.eye(2))
    np.save(member := io.BytesIO(), np.eye(2))

    def read(data: bytes) -> None:
        if not data.startswith(b"PK"):
            np.savez(file := io.BytesIO(), kind="a", version=1)
            with zipfile.ZipFile(file, "a") as archive:
                archive.writestr("b.npy", data)
            data = file.getvalue()
        Archive(data, "a", 1).array("b", np.float32, (None, None))

    return read, [whole.getvalue(), member.getvalue()]


def container_target(folder: Path) -> Target:
    samples = [folder / f"a{suffix}" for suffix in (".mp4", ".mkv", ".avi")]
    for path in samples:
        write_video(path, np.zeros((2, 16, 16, 3), np.uint8), 25)

    def read(data: bytes) -> None:
        samples[0].write_bytes(data)
        is_cut_short(samples[0])
        stated_duration(samples[0])

    return read, [path.read_bytes() for path in samples]


def text_target(name: str, folder: Path) -> Target:
    write_image(folder / "a.png", np.zeros((4, 4), np.uint8))
    return lambda data: PARSERS[f".{name}"](data, folder / f"a.{name}"), TEXTS[name]


def main(folder: Path) -> None:
    targets: dict[str, Callable[[str], Target]] = {
        **dict.fromkeys(TEXTS, lambda name: text_target(name, folder)),
        **dict.fromkeys(ARCHIVES, lambda name: archive_target(*ARCHIVES[name])),
        "zip": lambda _: zip_target(),
        "container": lambda _: container_target(folder),
    }
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"{__doc__}\nTargets: {' '.join(targets)}")
    read, seeds = targets[sys.argv[1]](sys.argv[1])
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)

    def attempt(data: bytes) -> None:
        try:
            read(data)
        except (ValueError, OSError) as error:
            if "\n" in str(error) or not (str(folder) in str(error) or "given as bytes" in str(error)):
                raise  # it escaped from a library, or does not name the file

    warnings.simplefilter("error")
    inputs = [] if any(not option.startswith("-") for option in sys.argv[2:]) else [str(corpus)]
    atheris.Setup([sys.argv[0], "-timeout=10", *sys.argv[2:], *inputs], atheris.instrument_func(attempt))
    atheris.Fuzz()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
