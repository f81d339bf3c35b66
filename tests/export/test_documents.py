import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pose_format import Pose
from pympi import Eaf
from scenes import draw
from support.recordings import SIZE, drawn_face, face, recording

from facecore.clips.builder import RecordingBuilder
from facecore.export.plot import plot_measures, write_plot


def test_pose_masks_hidden_and_absent_points(tmp_path):
    made = recording()
    made.save(tmp_path / "out.pose")
    pose, track = Pose.read((tmp_path / "out.pose").read_bytes()), made.tracks[0]
    assert pose.body.data.shape == (10, 2, 68, 2) and pose.body.fps == 25
    assert (pose.header.dimensions.width, pose.header.dimensions.height) == SIZE
    assert np.array_equal(pose.body.data.mask[:, 0, :, 0], track.visibility < 0.5)
    assert np.array_equal(pose.body.data.data[:, 0], np.nan_to_num(track.points))


def test_pose_is_resampled_when_the_rate_varies_and_a_new_id_is_the_same_person(tmp_path):
    builder = RecordingBuilder(SIZE, 18)
    for frame, time in enumerate([0, 0.04, 0.08, 0.2, 0.24, 0.28]):
        builder.add(time, [face(frame // 3, frame)])
    builder.finish().save(tmp_path / "out.pose")
    body = Pose.read((tmp_path / "out.pose").read_bytes()).body
    assert body.fps == pytest.approx(25) and body.data.shape[1] == 1
    assert (body.data[:, 0, 0, 0] - drawn_face()[0, 0]).round().tolist() == [0, 1, 2, 2, 3, 3, 4, 5]


def test_elan_has_tiers_and_linked_series(tmp_path):
    video, path = tmp_path / "Tom & 測試.mp4", tmp_path / "é.eaf"
    for _ in range(2):
        recording(video).save(path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["é.eaf", "é_series.csv", "é_tsconf.xml"]
    eaf = Eaf(str(path))
    assert eaf.get_annotation_data_for_tier("face1_mouth_hidden") == [(120, 200, "100%")]
    assert eaf.get_annotation_data_for_tier("face1_present") == [(40, 240, "id 7"), (320, 400, "id 7")]
    assert eaf.get_annotation_data_for_tier("face2_mouth_hidden") == []
    assert eaf.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "./Tom & 測試.mp4"
    data, description = (tmp_path / link["RELATIVE_LINK_URL"] for link in eaf.linked_file_descriptors)
    series, source = pd.read_csv(data, header=None, comment="#"), ElementTree.parse(description).find("tracksource")
    assert source.get("source-url") == eaf.linked_file_descriptors[0]["LINK_URL"]
    assert data.read_text().splitlines()[1].startswith("0.0000,NaN")
    column = int(source.find("track[@name='face1_mouth_width']/sample-position/pos").get("col"))
    assert np.flatnonzero(series[column].notna()).tolist() == [1, 2, 5, 8, 9]


def test_elan_marks_blinks_and_brow_raises(tmp_path):
    builder = RecordingBuilder(SIZE, 25)
    points = np.array([draw().points] * 100)
    points[20:23], points[40:44], points[60:70] = (
        draw(eyes=(1, 1)).points,
        draw(eyes=(1, 0)).points,
        draw(brows=(1, 1)).points,
    )
    for frame, shape in enumerate(points):
        builder.add(frame / 25, [face(points=shape)])
    builder.finish().save(tmp_path / "out.eaf")
    eaf = Eaf(str(tmp_path / "out.eaf"))
    assert eaf.get_annotation_data_for_tier("face1_blink") == [(800, 920, "both"), (1600, 1760, "left")]
    assert [event[:2] for event in eaf.get_annotation_data_for_tier("face1_brow_raise")] == [(2400, 2800)]


def test_the_plot_shades_what_is_hidden(tmp_path):
    results = recording().results
    shades = [
        {shade.get_label(): shade.get_paths()[0].get_extents().intervalx.tolist() for shade in axes.collections}
        for axes in plot_measures(results).axes[::2]
    ]
    assert [shade.get("hidden") for shade in shades] == [None, None, pytest.approx([0.12, 0.2]), None]
    write_plot(tmp_path / "out.png", results)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("name", "module", "extra"), [("a.pose", "pose_format", "pose"), ("a.eaf", "pympi", "elan")])
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"facecore\[{extra}\]"):
        recording().save(tmp_path / name)
