"""`facecore live`: track in real time, with a preview, a recording and streams."""

import argparse
import re
import statistics
import time
from collections import deque
from contextlib import ExitStack, closing
from pathlib import Path

from facecore.cli.options import add_tracking, positive, settings_of
from facecore.cli.terminal import complain, counted, on_stop, say
from facecore.cli.window import Window
from facecore.clips.builder import RecordingBuilder
from facecore.clips.jobs import Outputs, broken
from facecore.clips.live import Feed, Webcam
from facecore.export.openseeface import OpenSeeFaceSender
from facecore.export.stream import Sender, parse_address
from facecore.export.vmc import NAME_SETS, VmcSender
from facecore.io.video import Video
from facecore.tracking.tracker import Tracker

_TIMED_FRAMES = 30  # the frame time shown is the median of so many


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", default="0", metavar="SOURCE", help="a camera's number, or a video (default: 0)")
    add("-o", "--output", type=Path, metavar="FILE", help="record the results in a .csv, .npz, .pose or .eaf file")
    add("--force", action="store_true", help="let a camera's recording replace an existing file")
    add("--no-window", action="store_true", help="show no preview")
    add("--seconds", type=positive(float), help="stop after so long")
    add_tracking(parser)
    add = parser.add_argument_group("streams, over UDP").add_argument
    add("--vmc", metavar="[HOST:]PORT", help="send the VMC protocol; its usual ports are 39539 and 39540")
    add("--vmc-names", choices=NAME_SETS, default="both", help="the blendshape names to send (default: both)")
    add("--openseeface", metavar="[HOST:]PORT", help="send OpenSeeFace's packets; its usual port is 11573")


def _senders(options: argparse.Namespace, stack: ExitStack) -> list[Sender]:
    senders: list[Sender] = []
    if options.vmc is not None:
        senders.append(stack.enter_context(VmcSender(*parse_address(options.vmc), options.vmc_names)))
    if options.openseeface is not None:
        senders.append(stack.enter_context(OpenSeeFaceSender(*parse_address(options.openseeface))))
    return senders


def _follow(
    feed: Feed,
    tracker: Tracker,
    senders: list[Sender],
    builder: RecordingBuilder | None,
    window: Window | None,
    limit: float | None,
) -> None:
    times: deque[float] = deque(maxlen=_TIMED_FRAMES)
    first = None
    for seconds, frame in feed:
        first = seconds if first is None else first
        if limit and seconds - first >= limit:
            return
        start = time.perf_counter()
        faces = tracker.update(frame, seconds)
        times.append(time.perf_counter() - start)
        for sender in senders:
            sender.send(faces)
        if builder is not None:
            builder.add(seconds, faces)
        if window:
            caption = f"{1000 * statistics.median(times):.2f} ms a frame, {feed.dropped} dropped. Q stops"
            if not window.show(frame, faces, caption):
                return


def run(options: argparse.Namespace) -> int:
    settings, outputs = settings_of(options), options.output and Outputs(options.output, options.format)
    camera = re.fullmatch(r"(?:/dev/video)?([0-9]{1,4})", options.source)
    video = None if camera else Video(options.source, settings.fps)
    inputs = [*settings.files, *(video.files if video else [])]
    for file in outputs.check(inputs) if outputs else []:
        if camera and file.is_file() and not options.force:
            raise ValueError(f"{file} exists, and may be a take that cannot be repeated: rename it or add --force")
    tracker = Tracker(**settings.tracker_options())
    with ExitStack() as stack:
        senders = _senders(options, stack)
        window = None if options.no_window else stack.enter_context(closing(Window()))
        source = video or Webcam(int(camera[1] if camera else 0))
        builder = RecordingBuilder(source.size, source.fps, video.name if video else "", settings.camera)
        feed = Feed(source)
        stack.enter_context(on_stop(lambda *_: feed.stop()))  # until the file is saved, so a second Ctrl-C is harmless
        try:
            with feed:
                _follow(feed, tracker, senders, builder if outputs else None, window, options.seconds)
        finally:
            recording = builder.finish(source.problem)
            if outputs and len(recording.timestamps):
                outputs = outputs.sparing(inputs) if source.problem else outputs
                outputs.write(recording)
    recorded = outputs and len(recording.timestamps)
    problems = [broken(recording, outputs) if recorded else source.problem, *(sender.problem for sender in senders)]
    if any(problems):
        return complain(" ".join(filter(None, problems)))
    stats = tracker.stats
    summary = f"{counted(stats.frames, 'frame')}, {stats.frames - stats.lost} with a face, {feed.dropped} dropped"
    say(f"{options.output}: {summary}" if recorded else summary)
    return 0
