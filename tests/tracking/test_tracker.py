import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import demo, draw, error, follow, noisy

import facecore
from facecore.clips.puppet import backdrop

EMPTY = backdrop((320, 240))


def test_the_demo_clip_is_tracked_by_the_fit_from_its_first_frame():
    clip, tracker = demo(), facecore.Tracker()
    faces = [tracker.update(frame, t / clip.fps)[0] for t, frame in enumerate(clip.frames)]
    assert error(np.array([face.points for face in faces]), clip.points) < 3
    assert {face.id for face in faces} == {0}
    assert {face.state for face in faces} == {"tracked", "occluded"}
    assert tracker.stats.frames == len(faces) == tracker.stats.fitted + 1
    assert 0 < tracker.stats.finder < 0.5 * len(faces)
    assert (faces[5].points.dtype, faces[5].points.shape, faces[5].visibility.shape) == (np.float32, (68, 2), (68,))
    assert len(faces[5].contours) == 6


def test_a_lost_face_coasts_for_half_a_second_then_leaves_and_is_found_again():
    face = draw().frame
    faces = follow([face] * 5 + [EMPTY] * 20 + [face] * 6)
    assert [face and face.state for face in faces[4:25]] == ["tracked"] + ["coasting"] * 15 + [None] * 5
    assert faces[10].visibility.max() == 0
    assert faces[10].confidence < 0.3
    assert (faces[-1].state, faces[-1].id) == ("tracked", 1)


def test_a_face_that_is_back_within_half_a_second_keeps_its_id():
    face = draw().frame
    assert [(face.id, face.state) for face in follow([face] * 5 + [0 * face] * 5 + [face])[-2:]] == [
        (0, "coasting"),
        (0, "tracked"),
    ]


@pytest.mark.parametrize(("span", "within"), [(56, 5), (30, 15)])
@pytest.mark.parametrize("wait", [1, 4, 9])
def test_a_face_that_appears_in_1080p_is_soon_found(span, within, wait):
    frame = draw(size=(1920, 1080), span=span, centre=(1400, 800)).frame
    assert follow([backdrop((1920, 1080))] * wait + [frame] * within)[-1] is not None


def test_a_box_moves_the_tracker_to_the_face_in_it():
    large = draw(size=(640, 360), centre=(180, 180), span=90)
    small = draw(1, centre=(480, 180), span=50, onto=large.frame)
    tracker = facecore.Tracker()
    assert error(tracker.update(small.frame)[0].points, large.points) < 3
    for _ in range(2):
        (face,) = tracker.update(small.frame, box=(435, 135, 90, 90))
        assert face.id == 1
        assert error(face.points, small.points) < 4


def test_a_head_that_rolls_to_sixty_degrees_is_followed():
    drawings = [draw(roll=roll) for roll in range(0, 61, 2)]
    assert error(follow(noisy(drawings))[-1].points, drawings[-1].points) < 3


def test_points_outside_the_frame_are_hidden():
    drawings = [draw(centre=(x, 120)) for x in range(100, 14, -5)]
    face, xs = follow(noisy(drawings))[-1], drawings[-1].points[:, 0]
    assert (face.visibility[xs < -3] < 0.5).all()
    assert (face.visibility[xs > 12] > 0.5).all()


def test_results_own_their_arrays_and_runs_repeat():
    frames, tracker, kept = demo().frames, facecore.Tracker(), []
    for t, frame in enumerate(frames):
        (face,) = tracker.update(frame, t / 30)
        kept.append((face.points.copy(), face.visibility.copy(), face.occlusion_mask()))
        face.points[:] = face.visibility[:] = np.nan
    for face, arrays in zip(follow(frames), kept, strict=True):
        for ours, theirs in zip((face.points, face.visibility, face.occlusion_mask()), arrays, strict=True):
            assert (ours == theirs).all()


def test_a_face_can_be_sent_to_another_process():
    face = follow([draw(yaw=10).frame])[0]
    for twin in (pickle.loads(pickle.dumps(face)), copy.deepcopy(face)):
        assert (twin.points == face.points).all()
        assert twin.pose.yaw == pytest.approx(face.pose.yaw, abs=0.5)


ODD = [np.zeros((1, 1, 3), np.uint8), np.zeros((240, 320), np.uint8), np.full((240, 320, 3), 255, np.uint8)]
ODD += [draw(size=(width, 300)).frame for width in range(637, 642)] + [draw().frame, draw(centre=(0, 240)).frame]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(range(len(ODD))), st.none() | st.floats()), max_size=8))
def test_odd_frames_and_times_give_a_result_or_an_error_and_leave_the_tracker_working(steps):
    tracker, drawing = facecore.Tracker(), draw()
    for index, timestamp in steps:
        try:
            faces = tracker.update(ODD[index], timestamp)
        except ValueError:
            assert not np.isfinite(timestamp)
            continue
        for face in faces:
            assert np.isfinite(face.points).all()
            assert 0 <= face.confidence <= 1
            assert face.occlusion_mask().shape == ODD[index].shape[:2]
    faces = [tracker.update(drawing.frame, t / 30) for t in range(6)][-1]
    assert error(faces[0].points, drawing.points) < 3


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"method": "best"}, ValueError, "fused, aam, contour"),
        ({"pixel_format": "cmyk"}, ValueError, "bgr, rgb"),
        ({"max_faces": 0}, ValueError, "1 or more"),
        ({"profile": "me.npz"}, TypeError, "Profile.load"),
        ({"finder": "dlib"}, TypeError, "callable"),
        ({"camera": (600, 600, 320, 240)}, TypeError, "facecore.Camera"),
        ({"camera": facecore.Camera(0, 0, 320, 240)}, ValueError, "positive focal"),
    ],
)
def test_bad_options_are_named(options, kind, words):
    with pytest.raises(kind, match=words):
        facecore.Tracker(**options)


@pytest.mark.parametrize("box", [5, (1, 2, 3), (0, 0, -5, 5), (0, np.nan, 5, 5), (0, 0, 1e9, 1e9)])
def test_a_bad_box_is_refused(box):
    with pytest.raises(ValueError, match="box is"):
        facecore.Tracker().update(EMPTY, box=box)


@pytest.mark.parametrize("method", ["fused", "aam", "contour"])
def test_a_finder_of_ones_own_replaces_the_built_in_one(method):
    drawings = [draw(yaw=yaw) for yaw in range(12)]
    truth, boxes = {id(drawing.frame): drawing.points + np.float32([0, 3]) for drawing in drawings}, []

    def finder(frame, box=None):
        boxes.append(box)
        return [(truth[id(frame)], 1.0)]

    face = follow([drawing.frame for drawing in drawings], finder=finder, method=method)[-1]
    assert error(face.points, truth[id(drawings[-1].frame)]) < 2
    assert boxes[0] is None


@pytest.mark.parametrize("points", [np.zeros((5, 2)), np.zeros((68, 2)), np.full((68, 2), np.nan)])
def test_bad_sightings_are_refused(points):
    with pytest.raises(ValueError, match="a finder g"):
        facecore.Tracker(finder=lambda frame, box: [facecore.Sighting(points, 1.0)]).update(EMPTY)


@pytest.mark.parametrize("answer", [None, [np.zeros((68, 2))], (np.zeros((68, 2)), 1.0)])
def test_a_finder_that_gives_no_list_of_sightings_is_told_so(answer):
    with pytest.raises(TypeError, match="a list of sightings"):
        facecore.Tracker(finder=lambda frame, box: answer).update(EMPTY)


@pytest.mark.parametrize("method", ["fused", "aam", "contour"])
def test_a_finder_may_give_transposed_points(method):
    drawing = draw()
    points = np.array([drawing.points[:, 0], drawing.points[:, 1]]).T
    face = follow([drawing.frame] * 4, finder=lambda frame, box: [(points, 1.0)], method=method)[-1]
    assert error(face.points, drawing.points) < 2


def test_a_clock_that_stalls_does_not_keep_a_face_coasting():
    tracker = facecore.Tracker()
    for timestamp in (0, 1e-9):
        assert tracker.update(draw().frame, timestamp)
    assert [tracker.update(EMPTY, 0) for _ in range(17)][-1] == []


def test_a_far_turn_gets_looks_only_while_it_goes_on():
    tracker, looks = facecore.Tracker(), []
    for frame in noisy([draw(yaw=yaw) for yaw in [*range(0, 50, 2), *[50] * 30]]):
        tracker.update(frame)
        looks.append(tracker.stats.finder)
    assert looks[24] - looks[14] >= 8
    assert looks[-1] - looks[-25] <= 2
