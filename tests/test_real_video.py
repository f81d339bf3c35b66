"""Accuracy on a few of the real clips. The bounds are loose enough for any CPU; docs/benchmarks.md has the figures."""

import numpy as np
import pytest
from analysis import JUDGED, correlations, read_clips
from footage import read_clip
from scoring import FAILED, eye_span, frame_errors, score
from subjects import SUBJECTS

from facecore.io.video import Video
from facecore.tracking.tracker import Tracker


@pytest.mark.parametrize("mode", ["live", "offline"])
def test_broadcast_clips_hold_under_pasted_hands(data, mode):
    figures = score(SUBJECTS[mode], data, ["clean", "hands", "still"], "broadcast_1")
    assert figures["clean_error"] < 2.2
    assert figures["clean_flags"] < 0.5
    assert figures["drift"] < 1.6
    assert figures["drift_hidden"] < 3.5
    assert min(figures["flag_precision"], figures["flag_recall"]) > 82
    assert figures["jitter"] < 0.05
    assert mode == "offline" or figures["clean_finder"] < 25


@pytest.mark.parametrize("mode", ["live", "offline"])
def test_real_hands_are_flagged(data, mode):
    figures = score(SUBJECTS[mode], data, ["signing"], "lsf_blue")
    assert figures["signing_recall"] > 88
    assert figures["signing_error"] < 1.5
    assert figures["signing_flags"] < 0.5
    assert figures["signing_lost"] == 0


@pytest.mark.parametrize("whole", [False, True])
def test_blendshapes_follow_their_labels(data, whole):
    clips = [
        clip for folder in ("clean", "signing") for clip in read_clips(data, folder, "tracker", whole, hands=False)
    ]
    found = correlations(clips, data)
    assert min(found[name] for name in JUDGED) > 0.79
    assert np.mean(list(found.values())) > 0.68


def test_photos_match_human_labels_and_empty_scenes_hold_no_face(data):
    figures = score(SUBJECTS["live"], data, ["photos", "empty"])
    assert figures["photo_error"] < 2.9
    assert figures["false_faces"] < 0.5


def test_every_third_frame_is_enough(data):
    errors = []
    for labels in sorted(data.glob("video/clean/*.npz")):
        frames, fps, reference = read_clip(labels)
        truth, run = reference["points"][::3], SUBJECTS["live"](frames[::3], fps / 3)
        errors.append(frame_errors(run.points, truth, eye_span(truth))[np.isfinite(truth[:, 0, 0])])
    assert np.mean(np.concatenate(errors) > FAILED) < 0.02


def test_a_head_that_turns_to_profile_has_its_far_eye_hidden(data):
    tracker = Tracker()
    runs = [tracker.update(frame, time) for time, frame in Video(data / "video" / "scenes" / "to_profile.avi")]
    assert all(faces[0].state == "tracked" for faces in runs[:190])
    for face in (face for faces in runs[255:] for face in faces):
        assert (face.visibility[36:42] < 0.5).mean() >= 0.5


def test_no_face_is_invented_in_the_dark(data):
    tracker = Tracker()
    runs = [tracker.update(frame, time) for time, frame in Video(data / "video" / "scenes" / "david.mpg")]
    widths = [np.ptp(face.points[:, 0]) for faces in runs[:150] for face in faces]
    assert len(widths) > 40
    assert max(widths) < 90  # the man's face is about 60 pixels wide
