"""Track whole folders of video into a mirrored tree: resumable, and on any `concurrent.futures.Executor`."""

import hashlib
import os
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Executor, Future, as_completed
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from facecore import __version__
from facecore.clips.corpus_files import OVERLAY, PLOT, find_videos
from facecore.clips.corpus_receipts import Receipt, digest_of, stamp_of
from facecore.clips.jobs import Job, Outputs, Settings, broken
from facecore.export.extras import require
from facecore.export.formats import SUFFIXES, choose_format
from facecore.io.atomic import FilePath
from facecore.io.errors import describe
from facecore.io.images import image_sequence, natural_order
from facecore.tracking.tracker import Tracker

__all__ = ["Outcome", "Settings", "track_corpus"]

_PARTIAL_FILES = f".{'[0-9a-f]' * 12}.partial*"  # as `replacing` names them
_ABANDONED_AFTER = 1.0  # seconds in which a partial file does not grow


class Outcome(NamedTuple):
    source: Path
    output: Path | None  # the results; None if there are none
    status: Literal["tracked", "skipped", "incomplete", "failed"]
    message: str | None = None  # one sentence that names the file


class _Task(NamedTuple):
    job: Job
    stem: Path
    files: list[Path]
    recipe: str
    size: int  # of the video, in bytes


def _failure(source: Path, error: BaseException) -> Outcome:
    message = "the executor cancelled it, or was lost" if isinstance(error, CancelledError) else describe(error)
    return Outcome(source, None, "failed", message if str(source) in message else f"{source}: {message}")


def _run(task: _Task) -> Outcome:
    """The part that a worker does."""
    video, recording, outputs = task.job.track()
    problem = broken(recording, outputs)
    if outputs == task.job.outputs:
        with Receipt(task.stem).writing(task.files, task.recipe, problem):
            outputs.write(recording, video)
    else:
        outputs.write(recording, video)
    return Outcome(Path(task.job.source), outputs.results, "incomplete" if problem else "tracked", problem)


def _plan(job: Job, stem: Path, method: str, force: bool) -> _Task | Outcome:
    """The work that a video still needs, or else why it needs none."""
    source = Path(job.source)
    inputs = image_sequence(source) or [source]
    stamps = [(file.name, *stamp_of(file)) for file in inputs]
    recipe = hashlib.sha256(ascii((method, stamps)).encode()).hexdigest()
    stem.parent.mkdir(parents=True, exist_ok=True)
    files, receipt = job.outputs.check([source, *job.settings.files]), Receipt(stem)
    if not force:
        risk = next((f"{file} {reason}" for file in files if (reason := receipt.at_stake(file))), None)
        if all(receipt.is_current(file, recipe) for file in files):
            problem = receipt.problem(files[0])
            note = problem or (risk and f"{risk}, and is kept")
            return Outcome(source, files[0], "incomplete" if problem else "skipped", note)
        if risk:
            return Outcome(source, None, "failed", f"{risk}; move it away, or force the run to replace it")
    return _Task(job, stem, files, recipe, sum(file.stat().st_size for file in inputs))


def _outcomes(tasks: list[_Task], executor: Executor | None) -> Generator[Outcome, None, None]:
    futures: dict[Future[Outcome], Path] = {}
    try:
        for task in tasks:
            try:
                if executor:
                    futures[executor.submit(_run, task)] = Path(task.job.source)
                else:
                    yield _run(task)
            except Exception as error:
                yield _failure(Path(task.job.source), error)
        for future in as_completed(futures):
            try:
                yield future.result()
            except Exception as error:
                yield _failure(futures[future], error)
    finally:
        for future in futures:
            future.cancel()


def _sweep(folders: set[Path]) -> None:
    """Remove the temporary files of writers that were killed. Those of another run are still growing."""
    stamps = {}
    for file in (file for folder in folders for file in folder.glob(_PARTIAL_FILES)):
        with suppress(OSError):
            stamps[file] = stamp_of(file)
    if stamps:
        time.sleep(_ABANDONED_AFTER)
    for file, stamp in stamps.items():
        with suppress(OSError):
            if stamp_of(file) == stamp:
                file.unlink()


def _absolute(path: FilePath) -> Path:
    """Workers may have another working folder. Links keep their names, which the outputs take."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


def track_corpus(
    sources: FilePath | Iterable[FilePath],
    out: FilePath,
    *,
    format: str = "csv",
    overlay: bool = False,
    plot: bool = False,
    settings: Settings | None = None,
    executor: Executor | None = None,
    force: bool = False,
    report: Callable[[Outcome, int, int], object] | None = None,
) -> list[Outcome]:
    """Track these videos, and those under these folders, into the same tree under `out`.

    A video is skipped if its outputs were made from the same file with the same settings, and fails if a file of
    someone else's is in the way; `force` turns off both. A bad video is an `Outcome`, not an exception.
    `report(outcome, done, total)` is called as each one ends. The workers of `executor` must see the same paths.
    """
    places = [_absolute(source) for source in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    out, suffix, settings = _absolute(out), SUFFIXES[choose_format(out, format)], settings or Settings()
    if plot:
        require("plot")
    Tracker(**settings.tracker_options())  # a fault in the settings is no fault of each video
    models = {name: _absolute(file) for name in ("profile", "finder") if (file := getattr(settings, name))}
    digests = {name: digest_of(file) for name, file in models.items()}
    method = ascii((__version__, format, vars(settings) | digests))
    settings = replace(settings, profile=models.get("profile"), finder=models.get("finder"))

    plans: list[_Task | Outcome] = []
    stems = find_videos(places, out, lambda error: plans.append(_failure(Path(error.filename), error)))
    if not stems and not plans:
        raise ValueError(f"there are no videos in {', '.join(map(str, places)) or 'an empty list'}")
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file, but the results of a corpus go into a folder")
    for source, name in stems.items():
        stem = out / name
        pictures = (
            Path(f"{stem}{ending}") if wanted else None for ending, wanted in ((OVERLAY, overlay), (PLOT, plot))
        )
        job = Job(source, Outputs(Path(f"{stem}{suffix}"), format, *pictures), settings)
        try:
            plans.append(_plan(job, stem, method, force))
        except (OSError, ValueError) as error:
            plans.append(_failure(source, error))

    outcomes: list[Outcome] = []

    def note(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if report:
            report(outcome, len(outcomes), len(plans))

    for plan in plans:
        if isinstance(plan, Outcome):
            note(plan)
    # The longest go first, so that no worker is left with one of them at the end.
    tasks = sorted((plan for plan in plans if isinstance(plan, _Task)), key=lambda task: -task.size)
    with closing(_outcomes(tasks, executor)) as results:
        for outcome in results:
            note(outcome)
    _sweep({(out / name).parent for name in stems.values()})
    return sorted(outcomes, key=lambda outcome: natural_order(outcome.source))
