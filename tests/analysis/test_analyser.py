import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from references import pose as reference

from facecore.analysis import (
    BLENDSHAPES,
    MEASURES,
    UNSUPPORTED_BLENDSHAPES,
    Analyser,
    Camera,
    TrackAnalysis,
    analyse_track,
    rotation_from_angles,
)
from facecore.analysis.expression import NO_CUES
from facecore.analysis.head import EXPRESSION_MODES, Head, shipped_model
from facecore.clips.demo import Puppet
from facecore.geometry.scheme import MIRROR
from facecore.training.head import HELD_OUT, flatten
from facecore_ext import pose

SIZE = (1280, 720)
CAMERA, HEAD, SEEN = Camera.from_size(SIZE), Head.load(), np.ones(68, np.float32)
BROWS = [column for column, name in enumerate(MEASURES) if "brow" in name]
NOD = 25 * np.sin(np.linspace(0, 2 * np.pi, 41))


def view(shape=HEAD.mean, yaw=0, pitch=0, roll=0, place=(0, 0, -50), camera=CAMERA):
    return camera.project(shape @ rotation_from_angles(yaw, pitch, roll).T + place).astype(np.float32)


def moved(points, by):
    shape = HEAD.mean.copy()
    shape[points] += by
    return shape


def values(analysis):
    return np.array([measure.value for measure in analysis.measures.values()])


def follow(faces, analyser=None):
    analyser = analyser or Analyser()
    return [analyser.analyse(points, SEEN, CAMERA) for points in faces]


@given(st.floats(-65, 65), st.floats(-35, 35), st.floats(-175, 175), st.floats(-0.4, 0.4), st.floats(25, 400))
def test_first_frame_recovers_any_pose(yaw, pitch, roll, aside, distance):
    camera, place = Camera(900, 1100, 600, 400), distance * np.array([aside, 0.1, -1])
    points = view(HEAD.mean, yaw, pitch, roll, place, camera)
    found = Analyser().analyse(points, SEEN, camera)
    np.testing.assert_allclose(found.pose[1:4], (yaw, pitch, roll), atol=0.3)
    np.testing.assert_allclose(found.pose.rotation, rotation_from_angles(yaw, pitch, roll), atol=0.005)
    np.testing.assert_allclose(found.pose.translation, place, atol=0.005 * distance)
    np.testing.assert_allclose(
        camera.project(found.points @ found.pose.rotation.T + found.pose.translation), points, atol=0.02
    )
    assert found.error < 0.002


def test_signs_are_as_documented():
    level = view()
    assert view(yaw=20)[30, 0] > level[30, 0]  # the nose goes to the picture's right
    assert view(pitch=20)[30, 1] < level[30, 1]
    assert view(roll=20)[45, 1] < level[45, 1]


@pytest.mark.parametrize("seed", range(3))
def test_kernel_matches_the_reference(seed):
    rng, modes = np.random.default_rng(seed), HEAD.modes[:EXPRESSION_MODES]
    shape = HEAD.mean + np.tensordot(0.7 * rng.standard_normal(len(modes)), modes, 1) + rng.normal(0, 0.03, (68, 3))
    points, rows = view(shape, *rng.uniform(-30, 30, 3)), np.empty((1, shipped_model().size), np.float32)
    fitter = pose.Fitter(shipped_model())
    assert fitter.fit(points, SEEN, tuple(CAMERA), rows[0], False)
    fitter.observe(rows[0], NO_CUES)
    found = TrackAnalysis.from_rows(rows)
    rotation, translation = reference.fit(HEAD.mean, modes, HEAD.noise, points, CAMERA)
    np.testing.assert_allclose(found.rotation[0], rotation, atol=0.004)
    np.testing.assert_allclose(found.translation[0], translation, atol=0.15)
    learnt = ["Wide" not in name for name in BLENDSHAPES]
    expected = reference.logistic_channels(HEAD.first, HEAD.second, flatten(points[None], HEAD.mean))
    np.testing.assert_allclose(found.blendshapes[0, learnt], expected[learnt], atol=1e-3)


def nod_leak(face, lift):
    """The largest change of any brow height through two nods, as a share of the raise."""
    found = follow(view(shape, pitch=pitch) for shape in (face, face + lift) for pitch in NOD)
    rest, raised = heights = np.array([values(each)[BROWS] for each in found]).reshape(2, len(NOD), -1)
    assert (raised.min(0) > rest.max(0)).all()
    return (np.abs(heights - heights[:, :1]).max((0, 1)) / (raised[0] - rest[0])).max()


@pytest.mark.parametrize("depth", [-0.3, 0, 0.3])
def test_a_nod_is_not_a_brow_raise(depth):
    assert nod_leak(moved(slice(17, 27), (0, 0, depth)), moved(slice(17, 27), (0, 0.9, -0.15)) - HEAD.mean) < 0.1


def test_a_nod_is_not_a_brow_raise_on_held_out_faces(data):
    ict = np.load(data / "face3d.npz")
    modes = ict["identity"][HELD_OUT, :68]
    lift = ict["expression"][[name.startswith("brow") and "Up" in name for name in ict["expression_names"]], :68].sum(0)
    faces = HEAD.mean + np.tensordot(np.random.default_rng(1).standard_normal((20, len(modes))), modes, 1)
    leaks = [nod_leak(face, lift) for face in faces]
    assert np.percentile(leaks, 90) < 0.1
    assert max(leaks) < 0.125  # on the first nod, before the brows' depth is known


@pytest.mark.parametrize("pitch", [-15, 15])
def test_a_raise_that_always_comes_with_a_nod_is_kept(pitch):
    shares = np.tile(np.r_[np.zeros(10), np.linspace(0, 1, 8), np.ones(10), np.linspace(1, 0, 8)], 10)
    found = follow(view(moved(slice(17, 27), (0, 0.6 * share, -0.1 * share)), pitch=pitch * share) for share in shares)
    heights = [values(each)[BROWS].mean() for each in found[-36:]]
    assert np.ptp(heights) > 0.8 * 0.6 / np.linalg.norm(HEAD.mean[36] - HEAD.mean[45])


def test_a_nod_hardly_moves_the_brow_blendshapes():
    found = follow(view(pitch=pitch) for pitch in NOD)
    assert max(value for each in found for name, value in each.blendshapes.items() if "brow" in name) < 0.25


def test_roll_in_a_wide_frame_changes_no_distance():
    found = follow(view(roll=roll, place=(8, 3, -60)) for roll in range(-45, 46, 5))
    spans = [np.linalg.norm(each.points[36] - each.points[45]) for each in found]
    widths = [each.measures["mouth_width"].value for each in found]
    assert np.ptp(spans) < 0.01 * spans[0]
    assert np.ptp(widths) < 0.01 * widths[0]


def test_a_turn_is_not_pitch_or_roll_and_comes_back():
    face = HEAD.mean + np.tensordot(np.random.default_rng(0).standard_normal(10), HEAD.modes[EXPRESSION_MODES:][:10], 1)
    yaws = np.r_[0:60:3, 60:-1:-3]
    angles = np.array([each.pose[1:4] for each in follow(view(face, yaw) for yaw in yaws)])
    assert np.abs(angles[:, 1:] - angles[0, 1:]).max() < 3
    assert np.abs(angles[:, 0] - yaws).max() < 3
    np.testing.assert_allclose(angles[-1], angles[0], atol=0.5)


def test_a_mirror_swaps_the_sides():
    points = view(moved([22, 23, 24, 25, 26, 54], (0.1, 0.5, 0)), yaw=10)
    (plain,), (mirrored,) = follow([points]), follow([points[MIRROR] * (-1, 1) + (SIZE[0] - 1, 0)])
    for name in MEASURES:
        other = name.replace("left", "right") if "left" in name else name.replace("right", "left")
        assert plain.measures[name].value == pytest.approx(mirrored.measures[other].value, abs=0.003)
    for name in ("outer_brow_height", "mouth_corner_lift"):
        assert plain.measures[f"left_{name}"].value > plain.measures[f"right_{name}"].value + 0.04


def drawn(**expression):
    return Puppet().render(SIZE, span=200, **expression).points


def test_pressed_lips_are_thinner_and_no_more_open():
    rest, pressed = (each.measures for each in follow([drawn(), drawn(press=1)]))
    for name in MEASURES:
        if "thickness" in name:
            assert pressed[name].value < 0.6 * rest[name].value
    assert pressed["mouth_opening"].value == pytest.approx(rest["mouth_opening"].value, abs=0.005)


@pytest.mark.parametrize(
    ("expression", "full", "still"),
    [
        ({"mouth": 1}, ["jawOpen"], ["browInnerUp", "eyeBlinkLeft"]),
        ({"eyes": (1, 0)}, ["eyeBlinkLeft"], ["eyeBlinkRight", "browInnerUp", "eyeWideLeft"]),
        ({"eyes": (-0.4, -0.4)}, ["eyeWideLeft", "eyeWideRight"], ["eyeBlinkLeft"]),
        ({"brows": (1, 1)}, ["browInnerUp", "browOuterUpLeft", "browOuterUpRight"], ["jawOpen", "browDownLeft"]),
    ],
)
def test_an_expression_goes_from_rest_to_full_at_once(expression, full, still):
    *_, rest, peak = (each.blendshapes for each in follow([drawn()] * 60 + [drawn(**expression)]))
    assert max(rest.values()) < 0.1
    assert min(peak[name] for name in full) > 0.9
    assert max(peak[name] for name in still) < 0.2


def test_a_first_frame_shows_its_expression():
    assert follow([drawn(mouth=1)])[0].blendshapes["jawOpen"] > 0.8


def test_high_brows_become_neutral():
    first, *_, last = follow([view(moved(slice(17, 27), (0, 0.3, 0)))] * 200)
    assert first.blendshapes["browInnerUp"] > 0.15
    assert last.blendshapes["browInnerUp"] < 0.05


def test_every_arkit_channel_is_supported_or_declared():
    assert len({*BLENDSHAPES, *UNSUPPORTED_BLENDSHAPES}) == len(BLENDSHAPES + UNSUPPORTED_BLENDSHAPES) == 52
    assert tuple(follow([view()])[0].blendshapes) == BLENDSHAPES
    assert sum(name.startswith(("eyeLook", "noseSneer", "cheekPuff")) for name in UNSUPPORTED_BLENDSHAPES) == 11


def test_hidden_points_are_flagged_and_teach_nothing():
    analyser, visibility = Analyser(), np.r_[np.ones(48), np.zeros(20)]
    for pitch in NOD:
        found = analyser.analyse(view(moved(slice(48, 68), (0.3, 0.4, 0.5)), pitch=pitch), visibility, CAMERA)
    assert all((each.visibility < 0.5) == ("mouth" in name or "lip" in name) for name, each in found.measures.items())
    assert all((seen < 0.5) == name.startswith(("mouth", "jaw")) for name, seen in found.blendshape_visibility.items())
    np.testing.assert_allclose(analyser.shape, HEAD.mean, atol=0.01)
    after, fresh = analyser.analyse(drawn(mouth=0.4), SEEN, CAMERA), follow([drawn(mouth=0.4)])[0]
    for name in BLENDSHAPES[BLENDSHAPES.index("jawOpen") :]:
        assert after.blendshapes[name] == fresh.blendshapes[name]


def test_a_wholly_hidden_face_keeps_its_inferred_pose():
    assert Analyser().analyse(view(yaw=20), np.zeros(68), CAMERA).pose.yaw == pytest.approx(20, abs=0.3)


def test_results_own_their_arrays():
    first, _ = follow([view(yaw=30), view()])
    np.testing.assert_allclose(first.pose.rotation, rotation_from_angles(30, 0, 0), atol=0.01)


def test_a_track_has_gaps_and_one_neutral_face():
    points = np.array([drawn(brows=(1, 1))] * 10 + [drawn()] * 50)
    points[20], points[21] = np.nan, 5
    found = analyse_track(points, np.ones((60, 68)), SIZE)
    assert np.isnan(found.angles[20:22]).all()
    assert not found.measure_visibility[20:22].any()
    assert np.isfinite(np.delete(found.measures, [20, 21], 0)).all()
    raised = found.blendshapes[:, BLENDSHAPES.index("browInnerUp")]
    assert raised[0] > 0.9
    assert raised[10] == raised[-1] < 0.05
    assert analyse_track(points[:0], np.ones((0, 68)), SIZE).points.shape == (0, 68, 3)


@pytest.mark.parametrize(
    ("points", "visibility", "camera", "message"),
    [
        (view()[:60], SEEN, CAMERA, "shape"),
        (view(), SEEN[:5], CAMERA, "shape"),
        (view() * np.nan, SEEN, CAMERA, "finite"),
        (view() * 0, SEEN, CAMERA, "spread"),
        (view(), SEEN, Camera(0, 1, 0, 0), "focal"),
    ],
)
def test_bad_input_is_refused(points, visibility, camera, message):
    with pytest.raises(ValueError, match=message):
        Analyser().analyse(points, visibility, camera)


def test_a_model_whose_arrays_disagree_is_refused():
    with pytest.raises(ValueError, match="do not agree"):
        HEAD._replace(first=HEAD.first[1:]).compiled()


@given(arrays(np.float32, (68, 2), elements=st.floats(width=32) | st.floats(0, 900, width=32)), arrays(np.float32, 68))
def test_garbage_gives_numbers_or_an_error_and_does_no_harm(points, visibility):
    analyser = Analyser()
    try:
        found = analyser.analyse(points, visibility, CAMERA)
    except ValueError as error:
        assert "no head fits" in str(error)
    else:
        assert np.isfinite([*found.pose[1:4], *values(found), *found.blendshapes.values()]).all()
    np.testing.assert_allclose(follow([view(yaw=20)], analyser)[0].pose[1:4], (20, 0, 0), atol=1)
