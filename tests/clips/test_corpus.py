import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.clips import clip, demo, names

import facecore
from facecore.clips.corpus import Settings, track_corpus
from facecore.clips.corpus_files import output_stems
from facecore.io.images import write_image


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("facecore.clips.corpus._ABANDONED_AFTER", 0)
    clip(tmp_path / "in/a.mp4", 3)


def statuses(out="out", **options):
    return [outcome.status for outcome in track_corpus("in", out, **options)]


def test_the_tree_is_mirrored_on_any_executor(tmp_path):
    for name in ("a.MOV", "deep/er/b.v2.avi", ".hidden/c.mp4", "._a.mp4"):
        clip(tmp_path / "in" / name, 3)
    (tmp_path / "in/frames").mkdir()
    for name in ("frames/1.png", "frames/2.png", "poster1.png", "poster2.png", "deep/logo.png"):
        write_image(f"in/{name}", demo().frames[0])
    (tmp_path / "in/notes.asf").write_text("# landmarks")
    (tmp_path / "in/deep/loop").symlink_to(tmp_path / "in")
    counts = []
    with ThreadPoolExecutor(2) as executor:
        assert statuses(executor=executor, report=lambda _, *count: counts.append(count)) == ["tracked"] * 4
    assert names(tmp_path / "out") == ["a.MOV.csv", "a.mp4.csv", "deep/er/b.v2.csv", "frames.csv"]
    assert counts == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_files_of_one_name_keep_their_folders(tmp_path):
    outcomes = track_corpus(["in/a.mp4", clip(tmp_path / "more/a.mp4", 3), "in/../in/a.mp4", "in/gone.mp4"], "out")
    assert [outcome.status for outcome in outcomes] == ["tracked", "failed", "tracked"]
    assert names(tmp_path / "out") == ["in/a.csv", "more/a.csv"]


@given(st.sets(st.lists(st.sampled_from(["a", "A", ".mp4", ".mov", "~2"]), min_size=1, max_size=4).map("".join)))
def test_no_two_videos_share_an_output(videos):
    root = Path("/corpus")
    assert len({str(stem).casefold() for stem in output_stems({root / v for v in videos}, root).values()}) == len(
        videos
    )


@pytest.mark.parametrize("out", ["in", "in/results"])
def test_outputs_inside_the_input_are_not_tracked(out):
    assert statuses(out, overlay=True) == ["tracked"]
    assert statuses(out, overlay=True) == ["skipped"]
    assert statuses("elsewhere") == ["tracked"]


def test_only_what_is_current_is_skipped(tmp_path):
    facecore.enroll(clip(tmp_path / "anna.mp4")).save("anna.npz")
    for options in (
        {},
        {"settings": Settings(smooth=False)},
        {"format": "openface"},
        {"format": "npz"},
        {"overlay": True},
        {"settings": Settings(profile="anna.npz")},
    ):
        assert statuses(**options) + statuses(**options) == ["tracked", "skipped"]
    facecore.enroll(clip(tmp_path / "anna.mp4", start=30)).save("anna.npz")
    assert statuses(**options) + statuses() + statuses(force=True) == ["tracked"] * 3
    clip(tmp_path / "in/a.mp4", 4)
    assert statuses() == ["tracked"]
    (tmp_path / "out/a.csv").unlink()
    assert statuses() == ["tracked"]
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    assert [outcome[2:] for outcome in track_corpus("in", "copy")] == [("skipped", None)]


def test_someones_work_is_never_replaced_unasked(tmp_path):
    (tmp_path / "out").mkdir()
    output = tmp_path / "out/a.csv"
    output.write_text("glosses")
    assert statuses() == ["failed"] and output.read_text() == "glosses"
    assert statuses(force=True) == ["tracked"]
    output.write_text("corrected")
    assert "was changed" in track_corpus("in", "out")[0].message
    assert statuses() + statuses(settings=Settings(max_faces=2)) == ["skipped", "failed"]
    assert output.read_text() == "corrected"


def test_a_broken_video_is_reported_on_every_run_and_replaces_nothing(tmp_path):
    clip(tmp_path / "in/b.avi", kept=0.7)
    clip(tmp_path / "in/c.avi")
    assert statuses() + statuses() == ["tracked", "incomplete", "tracked", "skipped", "incomplete", "skipped"]
    whole = (tmp_path / "out/c.csv").read_bytes()
    clip(tmp_path / "in/b.avi")
    clip(tmp_path / "in/c.avi", kept=0.7)
    assert statuses() == ["skipped", "tracked", "incomplete"]
    assert (tmp_path / "out/c.csv").read_bytes() == whole
    assert names(tmp_path / "out") == ["a.csv", "b.csv", "c.csv", "c.incomplete.csv"]


def test_a_failed_write_is_done_again_and_leftovers_go(tmp_path, monkeypatch):
    def full(path, *_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    with monkeypatch.context() as patch:
        patch.setattr("facecore.clips.jobs.write_overlay", full)
        assert "No space" in track_corpus("in", "out", overlay=True)[0].message
    (tmp_path / "out/.0123456789ab.partial.csv").write_text("half")
    assert statuses(overlay=True) == ["tracked"]
    assert names(tmp_path / "out") == ["a.csv", "a.overlay.mp4"]


def test_faults_of_the_whole_run_raise(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="no videos"):
        track_corpus("empty", "out")
    with pytest.raises(ValueError, match="method"):
        statuses(settings=Settings(method="magic"))
    with pytest.raises(ValueError, match="is a file"):
        statuses("in/a.mp4")
    assert not (tmp_path / "out").exists()
