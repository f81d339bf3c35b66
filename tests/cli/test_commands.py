import json
import re
import subprocess
import sys

import pytest
from support.clips import demo, names

import facecore
import facecore_ext
from facecore.cli import COMMANDS
from facecore.io.video import Video


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(run, capfd, command):
    with pytest.raises(SystemExit, match="0"):
        run(command, "--help")
    assert f"usage: facecore {command}" in capfd.readouterr().out


@pytest.mark.parametrize("line", ["", "trak", "track a.mp4", "track a.mp4 -o b.csv --fps nan", "track a -o b -j 0"])
def test_wrong_usage_exits_with_2(run, line):
    with pytest.raises(SystemExit, match="2"):
        run(*line.split())


def test_start_up_imports_no_extra():
    code = "import sys, facecore.cli.track; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"scipy", "matplotlib", "distributed", "pythonosc", "numba", "torch", "multiprocessing"}


def test_demo_writes_its_overlay_and_reports_a_small_error(run, tmp_path):
    done = run("demo", "--clip", "clip.mp4", "--picture", "demo.png")
    assert done.status == 0 and names(tmp_path) == ["clip.mp4", "demo.png", "facecore_demo.mp4"]
    assert Video("facecore_demo.mp4").count == 120 and (tmp_path / "demo.png").stat().st_size < 300_000
    (seen_error, seen_flags), (_, hidden_flags) = re.findall(r"([\d.]+)% +([\d.]+)%", done.out)
    assert float(seen_error) < 5 and float(seen_flags) < 10 and float(hidden_flags) > 50


def test_info_names_the_build(run):
    assert re.search(rf"^build +{facecore_ext.BUILD}$", run("info").out, re.MULTILINE)
    assert json.loads(run("info", "--json").out)["facecore"] == facecore.__version__


def test_bench_times_kernels_and_whole_frames(run, tmp_path, monkeypatch):
    monkeypatch.setattr("facecore.cli.bench._FEWEST_CALLS", 2)
    monkeypatch.setattr("facecore.cli.bench.demo_clip", lambda size: demo()._replace(frames=demo().frames[:3]))
    done = run("bench", "--seconds", 1e-4, "--json", "bench.json")
    document = json.loads((tmp_path / "bench.json").read_text())
    assert done.status == 0 and document["machine"]["cpu"] in done.out
    assert all(0 < row["median_us"] <= row["p99_us"] and row["name"] in done.out for row in document["results"])
    for part in ("sample", "warp", "hessian", "search", "face network", "pose", "whole frame, aam"):
        assert any(part in row["name"].lower() for row in document["results"])
    assert len(json.loads(run("bench", "--only", "halve", "--seconds", 1e-4, "--json").out)["results"]) == 2
