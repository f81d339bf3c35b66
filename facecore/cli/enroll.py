"""`facecore enroll`: a person's profile from videos and annotated images."""

import argparse
from pathlib import Path

from facecore.cli.options import add_finder
from facecore.cli.terminal import counted, progress_bar, say
from facecore.clips.enrolment import enroll
from facecore.finder import FinderModel
from facecore.io.atomic import check_writable, refuse_overwriting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a video, a landmark file, or a folder of annotated images")
    add("-o", "--output", required=True, type=Path, metavar="FILE", help="the profile, such as anna.npz")
    add_finder(parser)


def run(options: argparse.Namespace) -> int:
    check_writable(options.output)
    inside = [file for source in options.sources if options.output.exists() for file in Path(source).rglob("*")]
    # An earlier profile in a folder of stills is no input.
    inputs = [*options.sources, *(file for file in inside if file.suffix != ".npz"), *filter(None, [options.finder])]
    refuse_overwriting([options.output], inputs)
    finder = options.finder and FinderModel.load(options.finder)
    with progress_bar() as progress:
        profile = enroll(options.sources, finder=finder, progress=progress)
    profile.save(options.output)
    corrected = sum(view.corrected is not None for view in profile.views)
    say(f"{options.output}: {counted(len(profile.views), 'view')} of the face, {corrected} from annotations")
    return 0
