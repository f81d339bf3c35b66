import numpy as np
from footage import read_clip
from scoring import FAILED, frame_errors
from subjects import live

import facecore
from facecore.clips.demo import demo_clip
from facecore.geometry.scheme import INNER, eye_span


def test_the_demo_is_tracked_under_one_id_and_the_face_is_known_after_a_gap():
    clip, tracker = demo_clip(), facecore.Tracker(method="contour")
    count = int(2 * clip.fps)
    faces = [tracker.update(frame, t / clip.fps)[0] for t, frame in enumerate(clip.frames[:count])]
    errors = np.linalg.norm([face.points for face in faces] - clip.points[:count], axis=-1)
    assert errors[:, INNER].mean() < 0.05 * eye_span(clip.points[0])
    assert tracker.stats.finder <= 0.12 * count
    assert [face.state for face in tracker.update(np.zeros_like(clip.frames[0]))] == ["coasting"]
    back = [tracker.update(clip.frames[0]) for _ in range(5)][-1]
    assert [(face.id, face.state) for face in back] == [(faces[0].id, "tracked")]


def test_the_clean_clips_are_held_with_few_looks(data):
    errors, looks = [], 0
    for labels in sorted(data.glob("video/clean/*.npz")):
        frames, fps, reference = read_clip(labels)
        run, truth = live(frames, fps, method="contour"), reference["points"]
        errors.extend(frame_errors(run.points, truth, eye_span(truth))[np.isfinite(truth[:, 0, 0])])
        looks += run.asked.sum()
    assert np.mean(errors) <= 3.5
    assert np.mean(np.greater(errors, FAILED)) <= 0.05
    assert looks <= 0.1 * len(errors)


def test_a_cut_to_someone_else_in_the_same_place_gets_a_new_id(data):
    tracker, ids = facecore.Tracker(method="contour"), []
    for name in ("grid_bbaf2n", "grid_lbax4n", "grid_lrwp9a", "grid_sbia1a"):
        frames = read_clip(data / "video" / "train" / f"{name}.npz")[0][:20]
        ids.append([tracker.update(frame) for frame in frames][-1][0].id)
    assert ids == [0, 1, 2, 3]
