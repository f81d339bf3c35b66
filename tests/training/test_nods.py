import cv2
import numpy as np
import pytest
from scenes import draw

from facecore.analysis import analyse_track
from facecore.training.nods import nodded, with_nods


def grey_face(**setting):
    drawing = draw(**setting)
    return cv2.cvtColor(drawing.frame, cv2.COLOR_BGR2GRAY), drawing.points


@pytest.mark.parametrize("point", [19, 24, 30, 36, 48, 57])
def test_a_mark_on_a_point_follows_its_label(point):
    image, points = grey_face(yaw=10)
    rows, columns = np.indices(image.shape)
    mark = np.exp(-np.square(np.hypot(columns - points[point, 0], rows - points[point, 1]) / 1.5))
    for copy, labels in nodded((mark.astype(np.float32), points), 8, np.random.default_rng(0)):
        assert np.linalg.norm(cv2.minMaxLoc(copy)[3] - labels[point]) < 1


def test_copies_nod_both_ways_without_turning():
    copies = nodded(grey_face(), 30, np.random.default_rng(0))
    angles = [analyse_track(points[None], np.ones((1, 68)), copy.shape).angles[0] for copy, points in copies]
    yaw, pitch, roll = np.transpose(angles)
    assert pitch.min() < -15
    assert pitch.max() > 15
    assert np.abs([yaw, roll]).max() < 4


def test_a_turned_face_is_kept_but_not_copied():
    front, turned = grey_face(), grey_face(yaw=45)
    faces = with_nods([front, turned], np.random.default_rng(0))
    assert sum(face is front for face in faces) == sum(face is turned for face in faces) == 3
    assert len(faces) == 8
