import cv2
import numpy as np
import pytest
from scenes import demo, distances, draw, error, follow, noisy

from facecore.geometry.scheme import INNER, REGIONS

MOUTH = REGIONS["mouth"]


def test_a_hand_crossing_a_still_face_moves_nothing_that_shows():
    crossing = [draw(hand=(x, 160)) for x in np.linspace(40, 280, 30)]
    faces = follow(noisy([draw()] * 10 + crossing + [draw()] * 3))
    before, covered = faces[9].points, np.array([drawing.covered for drawing in crossing])
    moved = distances(np.array([face.points for face in faces[10:40]]), before)
    flagged = np.array([face.visibility < 0.5 for face in faces[10:40]])
    assert max(row[~under].mean() for row, under in zip(moved, covered, strict=True)) < 1
    assert flagged[covered].mean() > 0.85
    assert covered[flagged].mean() > 0.8
    assert faces[-1].state == "tracked"
    assert error(faces[-1].points, before) < 0.6


@pytest.mark.parametrize("colour", [(0, 0, 0), (128, 128, 128), (120, 140, 190), (255, 255, 255)])
@pytest.mark.parametrize("lead", [0, 5])
def test_a_patch_on_the_mouth_hides_the_mouth_only(colour, lead):
    drawing = draw()
    low, high = drawing.points[MOUTH].min(0) - 6, drawing.points[MOUTH].max(0) + 6
    patched = cv2.rectangle(drawing.frame.copy(), low.astype(int).tolist(), high.astype(int).tolist(), colour, -1)
    face = follow([drawing.frame] * lead + [patched] * 2)[-1]
    assert (face.visibility[MOUTH] < 0.5).mean() >= 0.9
    assert face.visibility[np.r_[17:30, 36:48]].min() > 0.5


def test_an_opening_mouth_a_blink_and_new_light_are_no_occlusion():
    drawings = [draw()] * 5 + [draw(mouth=m) for m in (0.4, 0.8, 1, 1)] + [draw(eyes=(1, 1))] * 3 + [draw()]
    lamp = np.linspace(0.4, 1.3, 320)[:, None]
    frames = noisy(drawings) + [(drawings[0].frame * lamp).clip(0, 255).astype(np.uint8)] * 3
    assert {(face.id, face.state) for face in follow(frames)} == {(0, "tracked")}


@pytest.mark.parametrize(("share", "state"), [(0, "tracked"), (0.25, "occluded"), (0.5, "occluded"), (1, "coasting")])
def test_the_state_says_how_much_is_covered_and_nothing_hidden_is_learned(share, state):
    drawing = draw()
    covered, (top, bottom) = drawing.frame.copy(), (drawing.points[:, 1].min() - 25, drawing.points[:, 1].max())
    if share:
        covered[int(bottom - share * (bottom - top)) :] = (90, 110, 150)
    faces = follow([drawing.frame] * 5 + [covered] * 12 + [drawing.frame] * 2)
    assert faces[16].state == state
    assert (faces[-1].id, faces[-1].state) == (0, "tracked")
    assert error(faces[-1].points, faces[4].points) < 0.6


def test_a_hand_that_is_there_from_the_start_is_not_learned():
    covered, clear = draw(hand=(165, 165)), draw()
    faces = follow(noisy([covered] * 20 + [clear] * 10 + [covered] * 5))
    assert faces[29].state == "tracked"
    assert error(faces[29].points, clear.points) < 2.5
    for face in (faces[19], faces[-1]):
        assert (face.visibility[covered.covered] < 0.5).mean() > 0.85


def test_the_mask_overlaps_the_hand():
    drawing = draw(hand=(170, 160))
    face = follow(noisy([draw()] * 5 + [drawing] * 2))[-1]
    inside = cv2.fillConvexPoly(np.zeros((240, 320), np.uint8), cv2.convexHull(drawing.points.astype(np.int32)), 1) > 0
    mask, hand = face.occlusion_mask(), drawing.hand & inside
    assert (mask & hand).sum() / (mask | hand).sum() > 0.7


def test_confidence_falls_under_a_hand():
    clip = demo()
    confidence, share = np.array([face.confidence for face in follow(clip.frames)]), clip.covered[:, INNER].mean(1)
    assert confidence[share > 0.3].mean() < confidence[share == 0].mean() - 0.1


def test_the_far_side_of_a_turned_head_is_hidden():
    face = follow(noisy([draw(yaw=yaw) for yaw in range(0, 57, 2)]))[-1]
    assert face.visibility[35] < 0.5
    assert face.visibility[np.r_[17:22, 36:42]].min() > 0.5
    assert face.visibility[12:17].max() < 0.5
    assert face.visibility[:9].min() > 0.5
