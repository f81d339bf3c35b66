"""Whether a video file is as long as its container says.

OpenCV ends a broken file exactly as it ends a whole one, and its frame count is often a guess from the length of the
sound. The sizes that containers give their own parts are exact.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_MP4_OPENINGS = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_EBML, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_ASF, _ASF_PROPERTIES = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MOST_PARTS = 1_000_000


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(place)
    return file.read(count)


def _boxes(file: BinaryIO, place: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """The name of each MP4 box in a range, and the range of its content."""
    for _ in range(_MOST_PARTS):
        head = _read(file, place, 16) if place < end else b""
        wide = head[:4] == b"\0\0\0\1"
        length = int.from_bytes(head[8:] if wide else head[:4])
        if length < 8:  # the end, or a box that runs to it
            return
        yield head[4:8], place + (16 if wide else 8), place + length
        place += length


def _nested(file: BinaryIO, start: int, end: int, *names: bytes) -> Iterator[tuple[int, int]]:
    """The range of each box that lies at this path of names."""
    for name, first, last in _boxes(file, start, end):
        if name == names[0] and last <= end:
            yield from _nested(file, first, last, *names[1:]) if names[1:] else [(first, last)]


def _mp4_duration(file: BinaryIO, size: int) -> float:
    """From the header of the video track, which allows for edits that hide frames."""
    for clock, _ in _nested(file, 0, size, b"moov", b"mvhd"):
        head = _read(file, clock, 24)
        ticks = int.from_bytes(head[20:] if head[:1] == b"\1" else head[12:16])
        for track in _nested(file, 0, size, b"moov", b"trak"):
            if ticks and any(_read(file, at + 8, 4) == b"vide" for at, _ in _nested(file, *track, b"mdia", b"hdlr")):
                for at, _ in _nested(file, *track, b"tkhd"):
                    head = _read(file, at, 36)
                    return int.from_bytes(head[28:] if head[:1] == b"\1" else head[20:24]) / ticks
    return 0.0


def _avi_is_cut(file: BinaryIO, size: int) -> bool:
    place = 0
    while (head := _read(file, place, 8)).startswith(b"RIFF") and head[4:] != b"\xff" * 4:
        place += 8 + int.from_bytes(head[4:], "little")
    return place > size


def _matroska_is_cut(file: BinaryIO, size: int) -> bool:
    place, end = 0, size
    for _ in range(_MOST_PARTS):
        if place >= end:
            return place > size
        head = _read(file, place, 16).ljust(16, b"\0")
        name = 9 - head[0].bit_length()
        width = 9 - head[name].bit_length()
        if width > 8 or (name != 4 and head[0] not in (0xEC, 0xBF)):  # not a top element, padding or a checksum
            return True
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[name : name + width]) & unknown
        place += name + width
        if length == unknown:  # a live recording, which states no sizes
            return False
        if place + length > size:
            return True
        if head.startswith(_SEGMENT):
            end = place + length
        else:
            place += length
    return False


def is_cut_short(path: Path) -> bool:
    """True if an MP4, QuickTime, AVI, Matroska, WebM or Windows Media file lacks part of what it announces."""
    with path.open("rb") as file:
        size, head = file.seek(0, os.SEEK_END), _read(file, 0, 4096)
        if head[4:8] in _MP4_OPENINGS:
            # Only these boxes count, since phones append data of their own after the last one.
            return any(end > size and name in (b"mdat", b"moov", b"moof") for name, _, end in _boxes(file, 0, size))
        if head.startswith(_EBML):
            return _matroska_is_cut(file, size)
        if head.startswith(_ASF) and (at := head.find(_ASF_PROPERTIES)) > 0:
            return int.from_bytes(head[at + 40 : at + 48], "little") > size
        return _avi_is_cut(file, size)


def stated_duration(path: Path) -> float:
    """The seconds of picture that an MP4, QuickTime or AVI file announces. 0 for others, which count the sound too."""
    with path.open("rb") as file:
        size, head = file.seek(0, os.SEEK_END), _read(file, 0, 52)
        if head[24:28] == b"avih":
            return int.from_bytes(head[32:36], "little") * int.from_bytes(head[48:52], "little") / 1e6
        return _mp4_duration(file, size) if head[4:8] in _MP4_OPENINGS else 0.0
