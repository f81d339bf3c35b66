"""Write a file whole or not at all, and never over an input."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FilePath = str | os.PathLike[str]


def _error(code: int, path: FilePath, cause: str | None = None) -> OSError:
    return OSError(code, cause or os.strerror(code), os.fspath(path))


def check_writable(path: FilePath) -> None:
    """Raise now the OSError that writing `path` would raise after the work is done."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise _error(errno.EISDIR, path)
    if not target.parent.is_dir():
        raise _error(errno.ENOENT, path, "The output's folder does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise _error(errno.EACCES, path)
    if not _is_stream(path) and not os.access(target.parent, os.W_OK):
        raise _error(errno.EACCES, path)


def refuse_overwriting(outputs: Iterable[FilePath], inputs: Iterable[FilePath]) -> None:
    """Raise ValueError if an output is an input or another output, under any name or link."""

    def identity(path: FilePath) -> object:
        with suppress(OSError):
            status = Path(path).stat()
            if status.st_ino:  # some network drives number no files
                return status.st_dev, status.st_ino
        return os.path.normcase(os.path.realpath(path))

    taken = {identity(path): f"the input {os.fspath(path)}" for path in inputs}
    for path in outputs:
        key = identity(path)
        if key in taken:
            raise ValueError(f"the output {os.fspath(path)} would overwrite {taken[key]}")
        taken[key] = f"the other output {os.fspath(path)}"


def _is_stream(path: FilePath) -> bool:
    """Whether `path` is a pipe or a device, which is written to and must never be replaced."""
    return Path(path).exists() and not Path(path).is_file()


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path with the same suffix, which takes the place of `path` if the block ends without an error.

    A link is written through, and an earlier file keeps its permissions. Errors name `path`, not the temporary file.
    """
    check_writable(path)
    target, stream = Path(os.path.realpath(path)), _is_stream(path)
    folder = Path(tempfile.gettempdir()) if stream else target.parent
    partial = folder / f".{os.urandom(6).hex()}.partial{Path(path).suffix}"
    try:
        partial.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield partial
        if stream:
            with partial.open("rb") as source, Path(path).open("wb") as sink:
                shutil.copyfileobj(source, sink)
            return
        _flush(partial, os.O_RDWR)
        with suppress(OSError):  # a new file, or a drive without permissions
            shutil.copymode(target, partial)
        partial.replace(target)
        with suppress(OSError):  # not every system can flush a folder
            _flush(folder, os.O_RDONLY)
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename) == str(partial)):
            raise _error(error.errno, path) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()
