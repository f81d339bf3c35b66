import subprocess
import sys
from pathlib import Path

import pandas
from support.clips import clip, names

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(example, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / example, *arguments], text=True).splitlines()


def test_the_capture_loop_sees_the_turn_and_the_hand(tmp_path):
    lines = output_of("capture_loop.py", clip(tmp_path / "a.mp4", 120))
    assert len(lines) > 110 and float(lines[30].split()[5]) > 15
    assert "hidden" not in lines[30] and any("hidden" in line for line in lines[75:100])


def test_the_study_finds_the_brow_raise(tmp_path):
    clip(tmp_path / "in/anna/question.mp4", 120)
    assert output_of("brow_study.py", tmp_path / "in", tmp_path / "out") == ["question.mp4: tracked"]
    endings = (".eaf", "_series.csv", "_tsconf.xml")
    assert names(tmp_path / "out") == [*(f"anna/question{ending}" for ending in endings), "brow_raises.csv"]
    raises = pandas.read_csv(tmp_path / "out/brow_raises.csv")
    assert ((raises.start_ms < 1400) & (raises.end_ms > 1400)).any()
