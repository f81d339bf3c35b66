import numpy as np
import pytest
from scenes import draw, error

from facecore.clips.puppet import backdrop
from facecore.finder import Finder, FinderModel
from facecore.finder.detector import tiles
from facecore.io.archive import MODELS


@pytest.mark.parametrize(
    "pose",
    [
        {"size": (1920, 1080), "span": 27, "centre": (1500, 300)},
        {"size": (400, 400), "span": 220},
        {"roll": 45},
        {"roll": -45},
        {"yaw": 50},
        {"yaw": -50},
    ],
    ids=str,
)
def test_one_face_is_found(pose):
    drawing = draw(**pose)
    (sighting,) = Finder()(drawing.frame)
    assert error(sighting.points, drawing.points) < (12 if "yaw" in pose else 4)


def test_a_box_finds_a_face_that_is_too_small_for_the_search():
    drawing = draw(size=(3840, 2160), span=24, centre=(3000, 700))
    for box in ((2982, 682, 38, 38), (2900, 600, 250, 250)):
        (sighting,) = Finder()(drawing.frame, box)
        assert error(sighting.points, drawing.points) < 5
    assert Finder()(drawing.frame, (100, 100, 200, 200)) == []


def test_pictures_with_no_face_give_none():
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    assert [Finder()(frame) for frame in (backdrop((320, 240)), noise, noise * 0, noise[:1, :1])] == [[]] * 4


@pytest.mark.parametrize("size", [(176, 144), (641, 480), (1920, 1080), (3840, 2160)])
def test_each_level_of_tiles_covers_the_frame(size):
    for step in {tile.step for tile in tiles(*size)}:
        seen = np.zeros((size[1] // step, size[0] // step), bool)
        for origin, _, (down, across) in (tile for tile in tiles(*size) if tile.step == step):
            x, y = int(origin.real // step), int(origin.imag // step)
            seen[max(y, 0) : y + down + 1, max(x, 0) : x + across + 1] = True
        assert seen.all()


def test_the_model_loads_from_bytes_and_a_truncated_one_is_named(tmp_path):
    whole, cut = (MODELS / "finder.npz").read_bytes(), tmp_path / "測試 é.npz"
    assert len(Finder(FinderModel.load(whole))(draw().frame)) == 1
    cut.write_bytes(whole[:100_000])
    with pytest.raises(ValueError, match="測試 é"):
        FinderModel.load(cut)
