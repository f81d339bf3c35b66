import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from facecore.io.annotations import find_annotations, read_annotations, write_pts
from facecore.io.annotations.search import PARSERS
from facecore.io.images import write_image

POINTS = [[10, 20], [30, 5], [150, 75]]
YX = [point[::-1] for point in POINTS]
PTS = "version: 1\nn_points:  3\n{\n11 21\n31.0 6\n151 76\n}\n"
ASF = """# shape
3

0 4 0.05 0.2 0 0 1
0 4 0.15 0.05 1 0 2 0.0 0.0 0.0
0\t4\t0.75\t0.75\t2\t1\t2
# host image
a.png
"""
XML = """<?xml version='1.0' encoding='ISO-8859-1'?>
<dataset><name>R&D <3</name><images>
<image file='a.png'><box top='1' left='1' width='9' height='9'>
<part name='02' x='150' y='75'/>
<part name='00' x='10' y='20'/>
<part name='01' x='30' y='5'/>
</box></image></images></dataset>
"""
LJSON = json.dumps({"version": 3, "groups": {"face": {"landmarks": {"points": YX}, "labels": []}}}, indent=1)
SAMPLES = [
    (".pts", PTS),
    (".asf", ASF),
    (".xml", XML),
    (".ljson", LJSON),
    (".ljson", json.dumps({"version": 2, "landmarks": {"points": YX}, "labels": []})),
    (".ljson", json.dumps({"version": 1, "groups": [{"landmarks": [{"point": point}]} for point in YX]})),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("測試 é")
    write_image(folder / "a.png", np.zeros((100, 200, 3), np.uint8))
    return folder


def read(folder, suffix, text):
    (folder / f"a{suffix}").write_bytes(text.encode())
    return read_annotations(folder / f"a{suffix}")


@pytest.mark.parametrize(("suffix", "text"), SAMPLES, ids=[suffix for suffix, _ in SAMPLES])
def test_every_format_gives_x_y_from_0_however_it_was_saved(folder, suffix, text):
    for saved in (text, "\ufeff" + text, text.replace("\n", " \r\n\r\n"), text.replace("\n", "\r"), text.strip()):
        [(image, points)] = read(folder, suffix, saved)
        assert image == folder / "a.png" and points.dtype == np.float32 and points.tolist() == POINTS


def test_missing_points_are_nan(folder):
    second = "</box><box><part name='01' x='1' y='2'/></box><box ignore='1'><part name='03' x='1' y='2'/></box>"
    _, partial = read(folder, ".xml", XML.replace("</box>", second))
    assert np.isnan(partial.points).tolist() == [[True] * 2, [False] * 2, [True] * 2]
    assert np.isnan(read(folder, ".ljson", LJSON.replace("150", "null"))[0].points[2]).all()


@pytest.mark.parametrize("name", ["Tom & Jo's.png", "測試é.png", "sub\\b.png"])
def test_names_as_dlib_writes_them(tmp_path, name):
    image = tmp_path / name.replace("\\", "/")
    image.parent.mkdir(exist_ok=True)
    image.touch()
    assert read(tmp_path, ".xml", XML.replace("a.png", name))[0].image == image


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".pts", "", "empty"),
        (".pts", PTS[:-4], "line 6: the file ends before"),
        (".pts", PTS.replace("31.0 6", "31,0 6,5"), "line 5: expected x and y"),
        (".pts", PTS.replace("31.0", "inf"), "line 5"),
        (".pts", PTS.replace(" 3", "4", 1), "line 7: there are 3 points, not 4"),
        (".pts", PTS.replace(" 3", "2", 1), "line 6: there are more"),
        (".pts", PTS.replace(" 3", "999999999", 1), "line 2"),
        (".pts", PTS * 2, "line 8"),
        (".asf", ASF.replace("0.15", "30"), "line 5: x and y are fractions"),
        (".asf", ASF.replace("0.05 1", "0.05 0"), "line 5: the point number"),
        (".asf", ASF.replace("3", "2", 1), "line 6: expected only"),
        (".asf", ASF.replace("3", "4", 1), "line 8"),
        (".xml", XML[:-9], "line 7: this is not valid XML"),
        (".xml", XML.replace("'01'", "'00'"), "line 6: the part '00' is in this box twice"),
        (".xml", XML.replace("'02'", "'10'").replace("'01'", "'2'"), "pad all numbers"),
        (".xml", XML.replace("x='30'", ""), "line 6: <part> has no 'x'"),
        (".xml", XML.replace("ISO-8859-1", "nothing"), "encoding"),
        (".xml", XML.replace("ISO-8859-1", "shift_jis"), "encoding"),
        (".xml", "<!DOCTYPE d [<!ENTITY a 'aa'>]><dataset/>", "entity"),
        (".xml", "<dataset>" + "<a>" * 99, "too many"),
        (".ljson", LJSON[:40], "line 4"),
        (".ljson", LJSON.replace("3", "4", 1), "version is 4"),
        (".ljson", LJSON.replace("150", "150, 1"), "point 2"),
        (".ljson", LJSON.replace("points", "dots"), "'points' is missing"),
        (".ljson", "[" * 99999, "not valid JSON"),
    ],
    ids=lambda value: value[:12],
)
def test_a_broken_file_is_named_with_its_line(folder, suffix, text, message):
    with pytest.raises(ValueError, match=f"a{suffix}.*{message}"):
        read(folder, suffix, text)


@given(st.sampled_from(SAMPLES), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=4))
def test_any_damage_gives_points_or_a_named_error(folder, sample, place, length, junk):
    suffix, data = sample[0], sample[1].encode()
    try:
        found = PARSERS[suffix](data[:place] + junk + data[place + length :], folder / f"a{suffix}")
    except (ValueError, FileNotFoundError) as error:
        assert f"a{suffix}" in str(error) and "\n" not in str(error)
    else:
        assert all(points.shape[1] == 2 and not np.isinf(points).any() for _, points in found)


@given(arrays(np.float32, st.tuples(st.integers(2, 80), st.just(2)), elements=st.floats(-99, 4000, width=32)))
def test_written_points_read_back(folder, points):
    points[0] = np.nan
    write_pts(folder / "a.pts", points)
    np.testing.assert_allclose(read_annotations(folder / "a.pts")[0].points, points, atol=1e-3)


def test_folders_files_and_images_are_searched(tmp_path):
    (tmp_path / "deep").mkdir()
    images = [tmp_path / name for name in ("2.jpg", "10.JPG", "deep/1.png")]
    for image in images:
        image.touch()
        write_pts(image.with_suffix(".pts"), POINTS)
    (tmp_path / "._2.pts").write_bytes(b"\0\5")
    (tmp_path / "other.xml").write_text("<settings/>")
    assert [image.samefile(found.image) for image, found in zip(images, find_annotations(tmp_path), strict=True)] == [
        True
    ] * 3
    assert len(find_annotations([images[0], tmp_path / "2.pts", tmp_path / "deep"])) == 2
    (tmp_path / "2.png").touch()
    with pytest.raises(ValueError, match="could belong to"):
        find_annotations([tmp_path])
    images[1].unlink()
    with pytest.raises(FileNotFoundError, match="no image"):
        find_annotations([tmp_path / "10.pts"])


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.pts").open("wb") as file:
        file.truncate(17 << 20)
    with pytest.raises(ValueError, match="over the limit"):
        read_annotations(tmp_path / "a.pts")


def test_real_collections(data):
    assert [points.shape for _, points in find_annotations(data / "lfpw")] == [(68, 2)] * 224
    [(image, points)] = read_annotations(data / "imm/asf/01_01.asf")
    assert image.name == "01_01.jpg" and points.shape == (73, 2)
