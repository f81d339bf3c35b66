import os
import signal
import threading

import pytest
from support.clips import clip, names, wait_until

from facecore.cli.workers import Workers
from facecore.clips.corpus import track_corpus


def corpus(folder, count=4, frames=10):
    for index in range(count):
        clip(folder / "in" / f"s{index % 2}" / f"{index}.mp4", frames, index % 2)
    return folder / "in"


def contents(folder):
    return {name: (folder / name).read_bytes() for name in names(folder)}


def test_two_jobs_give_the_same_files_and_go_past_a_bad_one(run, tmp_path):
    (corpus(tmp_path) / "bad.mov").write_text("no video")
    done = run("track", "in", "-o", "out", "--jobs", 2)
    assert done.status == 1 and "bad.mov" in done.lines[0] and done.lines[1:] == ["out: 4 tracked, 1 failed"]
    track_corpus("in", "alone")
    assert contents(tmp_path / "out") == contents(tmp_path / "alone") and len(names(tmp_path / "out")) == 4
    (tmp_path / "in/bad.mov").unlink()
    done = run("track", "in", "-o", "out")
    assert (done.status, done.lines) == (0, ["out: 4 skipped"])


def test_a_worker_that_dies_fails_only_its_own_call():
    with Workers(1) as workers:
        deadly, harmless = workers.submit(os._exit, 1), workers.submit(abs, -3)
        with pytest.raises(ChildProcessError):
            deadly.result()
        assert harmless.result() == 3


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_run_that_is_stopped_while_writing_resumes(run, start, tmp_path, stop):
    corpus(tmp_path, 2, 60)
    process = start("track", "in", "-o", "out", "--overlay")
    wait_until(lambda: any((tmp_path / "out").glob("*/.*.partial.mp4")))
    process.send_signal(getattr(signal, stop))
    errors = process.communicate(timeout=60)[1]  # the pipe closes only once the workers have gone too
    if stop == "SIGINT":
        assert (process.returncode, errors) == (130, "facecore: interrupted\n")
        assert not list((tmp_path / "out").rglob("*.partial*"))
    assert [outcome.status for outcome in track_corpus("in", "out", overlay=True)].count("tracked") >= 1
    track_corpus("in", "whole", overlay=True)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_dask_finishes_after_a_worker_is_killed(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    corpus(tmp_path, 6, 60)
    private = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, local_directory=tmp_path, **private) as cluster:
        victim, left = cluster.workers[0].pid, []

        def kill():
            wait_until(lambda: any((tmp_path / "out").glob("*/[0-9].csv")))
            os.kill(victim, signal.SIGKILL)
            left.append(6 - len(list((tmp_path / "out").glob("*/[0-9].csv"))))

        killer = threading.Thread(target=kill)
        killer.start()
        done = run("track", "in", "-o", "out", "--dask", cluster.scheduler_address)
        killer.join()
    assert left[0] > 0 and (done.status, done.lines[-1]) == (0, "out: 6 tracked")
    track_corpus("in", "alone")
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")
