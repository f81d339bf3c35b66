"""A hidden file beside each video's outputs says what they were made from, so that a corpus run can resume."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from facecore.io.atomic import FilePath, replacing


class _Entry(NamedTuple):
    recipe: str  # a digest of the video, the settings and the version; "" if the writing did not finish
    digest: str  # of the output; "" while it is being written
    stamp: list[int]
    problem: str | None


def digest_of(file: FilePath) -> str:
    with Path(file).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def stamp_of(file: Path) -> list[int]:
    status = file.stat()
    return [status.st_size, status.st_mtime_ns]


class Receipt:
    """What is known of the outputs whose names begin with `stem`. A missing or damaged receipt knows nothing."""

    def __init__(self, stem: Path) -> None:
        self._path = stem.with_name(f".{stem.name}.facecore.json")
        self._entries: dict[str, _Entry] = {}
        with suppress(FileNotFoundError, ValueError, TypeError):
            self._entries = {name: _Entry(*row) for name, row in dict(json.loads(self._path.read_bytes())).items()}

    def is_current(self, file: Path, recipe: str) -> bool:
        """Whether `file` was written in full from this recipe, and is still there."""
        entry = self._entries.get(file.name)
        return entry is not None and entry.recipe == recipe and file.is_file() and file.stat().st_size > 0

    def problem(self, file: Path) -> str | None:
        """What was wrong with the video from which a current file was made."""
        return self._entries[file.name].problem

    def at_stake(
        self, file: Path
    ) -> Literal["was not written by a corpus run", "was changed after it was written", ""]:
        """Why replacing `file` could lose someone's work, if it could."""
        if not file.is_file() or not file.stat().st_size:
            return ""
        if (entry := self._entries.get(file.name)) is None:
            return "was not written by a corpus run"
        if entry.digest and entry.stamp != stamp_of(file) and entry.digest != digest_of(file):
            return "was changed after it was written"
        return ""

    @contextmanager
    def writing(self, files: list[Path], recipe: str, problem: str | None) -> Iterator[None]:
        """Claim the files first, so that after a kill they count neither as current nor as someone else's."""
        before = {file: (self._entries.get(file.name), file.is_file() and stamp_of(file)) for file in files}
        self._entries |= {file.name: _Entry("", "", [], None) for file in files}
        self._save()
        try:
            yield
        except BaseException:
            for file, (entry, stamp) in before.items():
                if stamp == (file.is_file() and stamp_of(file)):  # not reached, so the claim is withdrawn
                    del self._entries[file.name]
                    self._entries |= {file.name: entry} if entry else {}
            with suppress(OSError):
                self._save()
            raise
        self._entries |= {file.name: _Entry(recipe, digest_of(file), stamp_of(file), problem) for file in files}
        self._save()

    def _save(self) -> None:
        with replacing(self._path) as partial:
            partial.write_text(json.dumps(self._entries), "ascii")
