"""Versioned archives of arrays: `.npz` files with no pickle, written atomically and checked on loading."""

import io
import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facecore.io.atomic import replacing

Source = str | os.PathLike[str] | bytes
MODELS = Path(__file__).parent.parent / "models"

LARGEST_FILE = 16 << 30  # bytes of arrays; an hour of one face takes under 0.2 GB
MOST_ARRAYS = 4096
# Files are written uncompressed, but may have been repacked. Past both of these, one is a decompression bomb.
_ANY_PACKING_BELOW = 64 << 20
_TIGHTEST_PACKING = 20

# NumPy's own reader evaluates the header as Python and allocates whatever it claims. This admits plain arrays only.
_HEADER = re.compile(
    rb"\{'descr': '([<>|](?:b1|[iu][1248]|f[248]|c8|c16|U[1-9]\d{0,5}))', 'fortran_order': (True|False), "
    rb"'shape': \(((?:\d{1,10},? ?){0,8})\), \} *\n"
)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError, OverflowError)


def _parse(key: str, data: bytes) -> np.ndarray:
    """A read-only view of the array in the bytes of an `.npy` file."""
    start = 10 + int.from_bytes(data[8:10], "little")
    header = _HEADER.fullmatch(data[10:start]) if data.startswith(b"\x93NUMPY\x01\x00") else None
    if not header:
        raise ValueError(f"{key!r} is not a plain array")
    dtype, shape = np.dtype(header[1].decode()), [int(length) for length in re.findall(rb"\d+", header[3])]
    if math.prod(shape) * dtype.itemsize != len(data) - start or math.prod(filter(None, shape)) > LARGEST_FILE:
        raise ValueError(f"{key!r} does not hold the shape {tuple(shape)} that it claims")
    return np.frombuffer(data, dtype, offset=start).reshape(shape, order="F" if header[2] == b"True" else "C")


def _unpack(file: BinaryIO) -> dict[str, np.ndarray]:
    size = file.seek(0, os.SEEK_END)
    if not size:
        raise ValueError("it is empty")
    if not zipfile.is_zipfile(file):
        raise ValueError("it is cut short, or is not an .npz archive")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if len(members) > MOST_ARRAYS:
            raise ValueError(f"it holds over {MOST_ARRAYS} arrays")
        unpacked = sum(member.file_size for member in members)
        if unpacked > min(LARGEST_FILE, max(_ANY_PACKING_BELOW, _TIGHTEST_PACKING * size)):
            raise ValueError(f"its {size:,} bytes would unpack to {unpacked:,}")
        arrays = {}
        for member in members:
            key = member.filename.removesuffix(".npy")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError(f"{key!r} is compressed in an unknown way")
            if not 0 <= member.header_offset <= size - member.compress_size:
                raise ValueError(f"{key!r} lies outside the file")
            with archive.open(member) as stream:
                arrays[key] = _parse(key, stream.read(member.file_size))  # the length bounds a member that lies
        return arrays


class Archive:
    """The arrays of one file of this `kind`, in a version from 1 to `newest`. `name` names that file in messages.

    Whatever is wrong with the content raises a ValueError. Every array handed out is a C-contiguous copy.
    """

    def __init__(self, source: Source, kind: str, newest: int) -> None:
        file: BinaryIO
        if isinstance(source, bytes | bytearray | memoryview):
            self.name, file = f"the {kind} given as bytes", io.BytesIO(source)
        else:
            self.name, file = os.fspath(source), Path(source).open("rb")  # noqa: SIM115
        with file:
            try:
                self._arrays = _unpack(file)
            except _ZIP_FAULTS as error:
                raise ValueError(f"{self.name} is damaged: {str(error) or 'it is cut short'}") from error
        if "kind" not in self or "version" not in self:
            raise ValueError(f"{self.name} is not a facecore {kind}")
        if self.text("kind") != kind:
            raise ValueError(f"{self.name} holds a {self.text('kind')[:40]!r}, not a {kind!r}")
        self.version = int(self.array("version", np.int64, ()))
        self.require(self.version >= 1, f"its version is {self.version}")
        if self.version > newest:
            raise ValueError(
                f"{self.name} is a version {self.version} {kind}; this facecore reads up to version {newest}"
            )

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    def array(self, key: str, dtype: type, shape: tuple[int | None, ...], *, nan: bool = False) -> np.ndarray:
        """The array `key` as `dtype`. It must have this shape (None is any length) and be finite, or NaN if `nan`."""
        self.require(key in self, f"{key!r} is missing")
        stored, wanted = self._arrays[key], np.dtype(dtype)
        fits = stored.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, stored.shape, strict=True))
        self.require(fits, f"{key!r} has the shape {stored.shape}, not {str(shape).replace('None', 'any')}")
        convertible = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc", "U": "U"}[wanted.kind]
        self.require(stored.dtype.kind in convertible, f"{key!r} holds {stored.dtype.name}, not {wanted.name}")
        if wanted.kind in "iu" and stored.size:
            limits = np.iinfo(wanted.name)
            self.require(limits.min <= int(stored.min()) <= int(stored.max()) <= limits.max, f"{key!r} is out of range")
        if wanted.kind == "U":
            codes = np.frombuffer(stored.tobytes(), stored.dtype.byteorder + "u4")
            self.require((codes <= 0x10FFFF).all(), f"{key!r} is not text")
        with np.errstate(all="ignore"):
            array = stored.astype(wanted, order="C")
        if wanted.kind in "fc":
            self.require(not np.isinf(array).any() if nan else np.isfinite(array).all(), f"{key!r} is not finite")
        return array

    def indices(self, key: str, shape: tuple[int | None, ...], count: int) -> np.ndarray:
        """The int32 array `key`, each of whose values must be in range(count)."""
        array = self.array(key, np.int32, shape)
        self.require(((array >= 0) & (array < count)).all(), f"{key!r} has an index outside 0 to {count - 1}")
        return array

    def text(self, key: str) -> str:
        """The string `key`, which was saved as `np.array(string)`."""
        return str(self.array(key, np.str_, ()))

    def require(self, holds: bool | np.bool_, fault: str) -> None:
        """Refuse the file unless `holds`."""
        if not holds:
            raise ValueError(f"{self.name} is damaged: {fault}")


def save_archive(path: str | os.PathLike[str], kind: str, version: int, arrays: Mapping[str, np.ndarray]) -> None:
    """Write numeric or text arrays. The same arrays always give the same bytes."""
    if {"kind", "version"} & set(arrays):
        raise ValueError("the names 'kind' and 'version' belong to the archive itself")
    named = {key: np.asarray(array) for key, array in {"kind": kind, "version": version, **arrays}.items()}
    if len(named) > MOST_ARRAYS or sum(array.nbytes for array in named.values()) > LARGEST_FILE:
        raise ValueError(f"{os.fspath(path)} would pass the limit of {MOST_ARRAYS} arrays or {LARGEST_FILE >> 30} GB")
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for key, array in named.items():
            if array.dtype.kind not in "biufcU":
                raise TypeError(f"{key!r} holds {array.dtype.name}; an archive takes numbers and text")
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, array, (1, 0), allow_pickle=False)
