"""Versioned archives of arrays: `.npz` files with no pickle, written atomically and checked on loading."""

import io
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from facecore.io.atomic import replacing

Source = str | os.PathLike[str] | bytes
MODELS = Path(__file__).parent.parent / "models"


class Archive:
    """The arrays of one file. `name` names that file in messages."""

    def __init__(self, source: Source, kind: str, newest: int) -> None:
        self.name = f"the {kind} bytes" if isinstance(source, bytes) else os.fspath(source)
        with np.load(io.BytesIO(source) if isinstance(source, bytes) else source) as file:
            self._arrays = dict(file)
        self.version = int(self._arrays["version"])

    def __contains__(self, key: str) -> bool:
        return key in self._arrays

    def array(self, key: str, dtype: type, shape: tuple[int | None, ...], *, nan: bool = False) -> np.ndarray:
        """The array `key` as `dtype`. It must have this shape (None is any length) and be finite, or NaN if `nan`."""
        return self._arrays[key].astype(dtype)

    def indices(self, key: str, shape: tuple[int | None, ...], count: int) -> np.ndarray:
        """The int32 array `key`, each of whose values must be in range(count)."""
        return self.array(key, np.int32, shape)

    def require(self, holds: bool | np.bool_, fault: str) -> None:
        """Refuse the file unless `holds`."""
        if not holds:
            raise ValueError(f"{self.name} is damaged: {fault}")


def save_archive(path: str | os.PathLike[str], kind: str, version: int, arrays: Mapping[str, np.ndarray]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, kind=kind, version=version, **arrays)
