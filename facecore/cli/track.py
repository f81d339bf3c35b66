"""`facecore track`: one video to a file, or many to a folder."""

import argparse
import os
from collections import Counter
from pathlib import Path

from facecore.cli.options import add_tracking, positive, settings_of
from facecore.cli.terminal import complain, counted, progress_bar, say
from facecore.clips.corpus_files import OVERLAY, PLOT, videos_under
from facecore.clips.jobs import Job, Outputs, broken
from facecore.export.formats import SUFFIXES
from facecore.export.stills import clear_frames, write_stills

_STILLS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("videos", nargs="+", metavar="VIDEO", help="a video, a folder of them, a folder of images, or frame_%%04d.png")
    add("-o", "--output", required=True, metavar="OUT", help="a .csv, .npz, .pose or .eaf file, or a folder")
    add("--overlay", nargs="?", const=True, metavar="FILE", help=f"draw the faces on the video (default: OUT{OVERLAY})")
    add("--plot", nargs="?", const=True, metavar="FILE", help=f"plot the measures over time (default: OUT{PLOT})")
    add("--raw", action="store_true", help="give what the live tracker gives: one pass, and no smoothing")
    add_tracking(parser)
    add = parser.add_argument_group("frames to correct, from one video").add_argument
    add("--stills", type=Path, metavar="FOLDER", help="write frames of the longest track as .png and .pts")
    add("--still-frames", type=int, nargs="+", metavar="N", help=f"their numbers (default: {_STILLS} clear frames)")
    group = parser.add_argument_group("several videos")
    group.add_argument("--force", action="store_true", help="track again what is complete, and replace any output")
    add = group.add_mutually_exclusive_group().add_argument
    add("-j", "--jobs", type=positive(int), default=1, metavar="N", help="videos at a time (default: 1)")
    add("--dask", metavar="ADDRESS", help="run on the Dask cluster of this scheduler")


def run(options: argparse.Namespace) -> int:
    if options.still_frames and not options.stills:
        raise ValueError("--still-frames needs --stills FOLDER")
    out, first = Path(options.output), Path(options.videos[0])
    if out.is_dir() or options.output.endswith(("/", os.sep)) or not (out.suffix or out.exists()):
        return _track_many(options)
    if len(options.videos) == 1 and not (first.is_dir() and set(videos_under(first, out, id)) - {first}):
        return _track_one(options)
    if out.suffix.lower() in SUFFIXES.values():
        raise ValueError(f"the results of several videos go into a folder, not into {out}")
    return _track_many(options)


def _track_one(options: argparse.Namespace) -> int:
    out = Path(options.output)
    if options.dask:
        raise ValueError(f"with --dask the output is a folder, not {out}")
    if options.stills and options.stills.is_file():
        raise ValueError(f"{options.stills} is a file, but stills go into a folder")
    overlay, plot = (
        out.with_name(out.stem + ending) if name is True else None if name is None else Path(name)
        for name, ending in ((options.overlay, OVERLAY), (options.plot, PLOT))
    )
    job = Job(options.videos[0], Outputs(out, options.format, overlay, plot), settings_of(options, not options.raw))
    with progress_bar() as progress:
        video, recording, outputs = job.track(progress)
        outputs.write(recording, video)
    if options.stills and recording.tracks:
        trace = recording.tracks[0].trace
        write_stills(options.stills, video, trace, options.still_frames or clear_frames(trace, _STILLS))
    if problem := broken(recording, outputs):
        return complain(problem)
    if options.stills and not recording.tracks:
        return complain(f"{video.name} shows no face, so there are no stills")
    seen = len({frame for track in recording.tracks for frame in track.frames.tolist()})
    frames, tracks = counted(len(recording.timestamps), "frame"), counted(len(recording.tracks), "track")
    say(f"{out}: {frames}, {seen} with a face, {tracks}")
    return 0


def _track_many(options: argparse.Namespace) -> int:
    from facecore.cli.workers import executor_for
    from facecore.clips.corpus import Outcome, track_corpus

    for name in ("overlay", "plot"):
        if isinstance(value := getattr(options, name), str):
            raise ValueError(f"--{name} takes no name when the output is a folder, but {value} follows it")
    if options.stills:
        raise ValueError("--stills needs one video, and a file as the output")
    with executor_for(options.jobs, options.dask) as executor, progress_bar("video") as progress:

        def report(outcome: Outcome, done: int, total: int) -> None:
            if outcome.message:
                complain(outcome.message)
            if progress:
                progress(done, total)

        outcomes = track_corpus(
            options.videos,
            options.output,
            format=options.format or "csv",
            overlay=bool(options.overlay),
            plot=bool(options.plot),
            settings=settings_of(options, not options.raw),
            executor=executor,
            force=options.force,
            report=report,
        )
    counts = Counter(outcome.status for outcome in outcomes)
    say(f"{options.output}: " + ", ".join(f"{count} {status}" for status, count in sorted(counts.items())[::-1]))
    return int(counts["failed"] + counts["incomplete"] > 0)
