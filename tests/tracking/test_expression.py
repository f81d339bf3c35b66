import cv2
import numpy as np
import pytest
from scenes import distances, draw, error, follow, noisy


def openings(points):
    """The left eye's, then the right eye's."""
    return np.array(
        [(points[[47, 46], 1] - points[[43, 44], 1]).mean(), (points[[41, 40], 1] - points[[37, 38], 1]).mean()]
    )


def with_glasses(drawing):
    frame = drawing.frame.copy()
    centres = [drawing.points[eye].mean(0).astype(int) for eye in (slice(36, 42), slice(42, 48))]
    for centre in centres:
        cv2.ellipse(frame, centre.tolist(), (17, 12), 0, 0, 360, (30, 30, 30), 2, cv2.LINE_AA)
    cv2.circle(frame, (centres[0] + (5, -4)).tolist(), 3, (255, 255, 255), -1, cv2.LINE_AA)
    return drawing._replace(frame=frame)


@pytest.mark.parametrize(
    ("dress", "shut"), [(lambda drawing: drawing, 0.15), (with_glasses, 0.4)], ids=["bare", "glasses"]
)
@pytest.mark.parametrize("side", [0, 1])
def test_a_wink_shuts_one_eye_only(side, dress, shut):
    calm, wink = dress(draw()), dress(draw(eyes=(1 - side, side)))
    faces = follow(noisy([calm] * 20 + [wink] * 3 + [calm]))
    for face in faces[20:23]:
        share = openings(face.points) / openings(faces[19].points)
        assert share[side] < shut
        assert share[1 - side] > 0.8
    np.testing.assert_allclose(openings(faces[-1].points), openings(faces[19].points), rtol=0.2)


def test_glare_lowers_confidence():
    drawing = draw()
    glare = cv2.circle(drawing.frame.copy(), drawing.points[37].astype(int).tolist(), 8, (255, 255, 255), -1)
    assert follow([glare] * 3)[-1].confidence < follow([drawing.frame] * 3)[-1].confidence


def test_a_still_face_is_steady_yet_a_step_and_a_short_blink_pass_at_once():
    calm, moved, blink = draw(), draw(centre=(165, 118)), draw(centre=(165, 118), eyes=(1, 1))
    points = np.array([face.points for face in follow(noisy([calm] * 100 + [moved] * 5 + [blink] * 2 + [moved]))])
    assert distances(points[20:100], points[20:100].mean(0)).mean() < 0.06
    assert error(points[100] - points[99] + calm.points, moved.points) < 0.6
    depth = (openings(points[104]) - openings(points[105:107].max(0))) / (
        openings(moved.points) - openings(blink.points)
    )
    assert depth.min() > 0.7


def test_pressed_lips_get_thinner():
    faces = follow(noisy([draw()] * 10 + [draw(press=1)] * 3))
    before, after = (face.points[57, 1] - face.points[51, 1] for face in (faces[9], faces[-1]))
    assert after < 0.85 * before
