from itertools import islice, pairwise

import numpy as np
import pytest
from scenes import draw, error, follow

import facecore
from facecore.clips.puppet import backdrop
from facecore.io.video import Video


def people_of_ids(scenes, **options):
    """For each id, the people that it was on. A scene is a list of (person, centre, span), the nearest last."""
    tracker, people = facecore.Tracker(max_faces=2, **options), {}
    for t, scene in enumerate(scenes):
        frame, truths = backdrop((640, 300)), {}
        for person, centre, span in scene:
            frame, truths[person], _ = draw(person, centre=centre, span=span, onto=frame)
        faces = tracker.update(frame, t / 30)
        assert [face.id for face in faces] == sorted(face.id for face in faces)
        for face in faces:
            if face.state != "coasting":
                people.setdefault(face.id, set()).add(min(truths, key=lambda who: error(face.points, truths[who])))
    return people, faces


@pytest.mark.parametrize("spans", [(48, 64), (60, 60)])
def test_ids_stay_with_people_who_cross(spans):
    scenes = [[(1, (640 - x, 140), spans[0]), (2, (x, 150), spans[1])] for x in range(170, 480, 6)]
    people, faces = people_of_ids(scenes)
    assert all(len(who) == 1 for who in people.values())
    assert sum(who == {2} for who in people.values()) == 1
    assert [face.state for face in faces] == ["tracked"] * 2


def test_the_face_behind_is_occluded():
    _, faces = people_of_ids([[(1, (400, 140), 50), (2, (x, 150), 64)] for x in range(220, 342, 6)])
    front, behind = sorted(faces, key=lambda face: face.points[:, 0].mean())
    assert front.state == "tracked"
    assert behind.visibility[36] < 0.5 < behind.visibility[45]


def test_someone_who_takes_anothers_place_gets_a_fresh_id():
    stays = (1, (150, 150), 60)
    people, _ = people_of_ids([[stays, (2, (450, 150), 60)]] * 6 + [[stays]] * 4 + [[stays, (3, (450, 150), 60)]] * 6)
    assert sorted(map(list, people.values())) == [[1], [2], [3]]


def test_a_cut_to_another_person_in_the_same_studio_changes_the_id(data):
    names = ("bbaf2n", "brbk7n", "lbax4n", "lrwp9a", "sbia1a")
    clips = [[frame for _, frame in islice(Video(data / f"video/train/grid_{name}.mpg"), 4, 14)] for name in names]
    for first, second in pairwise(clips):
        assert [face.id for face in follow(first + second[:2])] == [0] * 10 + [1] * 2


def test_three_real_people_never_share_an_id(data):
    tracker, people = facecore.Tracker(max_faces=3), {}
    counts = []
    for time, frame in Video(data / "video" / "scenes" / "multi_face.avi"):
        faces = [face for face in tracker.update(frame, time) if face.state != "coasting"]
        counts.append(len(faces))
        if len(faces) == 3:  # one sits near the camera, and the two behind him never cross
            *standing, seated = sorted(faces, key=lambda face: np.ptp(face.points[:, 1]))
            for who, face in enumerate([seated, *sorted(standing, key=lambda face: face.points[:, 0].mean())]):
                people.setdefault(face.id, set()).add(who)
    assert np.mean(counts) > 2.8
    assert all(len(who) == 1 for who in people.values())
