import os
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from facecore.cli import main


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, lines=err.splitlines())

    return run


@pytest.fixture
def start(tmp_path):
    """Start a command line as a process group of its own, which ends with the test."""
    processes = []

    def start(*arguments, **environment):
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "facecore", *map(str, arguments)],
                cwd=tmp_path,
                env=os.environ | environment,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background shells ignore it
            )
        )
        return processes[-1]

    if os.name != "posix":
        pytest.skip("needs POSIX signals")
    yield start
    for process in processes:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
