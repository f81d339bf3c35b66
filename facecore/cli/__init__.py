"""The `facecore` command. Each subcommand is a module with `add_arguments` and `run`, imported only when chosen."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from facecore import __version__
from facecore.cli.terminal import complain, on_stop
from facecore.io.capture import silence_decoders
from facecore.io.errors import describe

COMMANDS = {
    "demo": "track a drawn clip, write its overlay and print the error",
    "track": "track videos or folders of them, and save the results",
    "live": "track a camera or a file in real time; preview, record and stream",
    "enroll": "learn one person from videos or annotated images",
    "bench": "time each kernel and whole frames",
    "info": "print the version, the build in use and the CPU",
}


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="facecore", description="Track faces in video, through hands.")
    parser.add_argument("--version", action="version", version=f"facecore {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name in chosen:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return the exit status: 0, 1 for a failure, 2 for wrong usage, 130 when stopped."""
    silence_decoders()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with on_stop(signal.default_int_handler):  # unwinding removes temporary files
            options = _parser(arguments[:1]).parse_args(arguments)
            status = options.run(options)
            sys.stdout.flush()
            return status
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, ValueError, ImportError, MemoryError) as error:
        return complain(describe(error))
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
