import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.recordings import SIZE, drawn_face, face, recording

from facecore.export.overlay import HIDDEN, VISIBLE, draw_face, overlaid, write_overlay
from facecore.export.stills import clear_frames, write_stills
from facecore.io.annotations import find_annotations
from facecore.io.images import read_image
from facecore.io.video import Video
from facecore.io.video_writer import write_video

GREY = np.full((*SIZE[::-1], 3), 100, np.uint8)


@pytest.fixture
def video(tmp_path):
    write_video(tmp_path / "in.avi", [GREY + 10 * frame for frame in range(10)], 25)
    return Video(tmp_path / "in.avi")


def test_hidden_points_and_the_hidden_area_have_their_own_colours():
    made = recording()
    pictures = list(overlaid([GREY] * 10, made.results))
    assert (GREY == 100).all() and np.array_equal(pictures[0], GREY)
    for frame, point, colour in ((3, 57, HIDDEN), (3, 36, VISIBLE), (2, 57, VISIBLE)):
        x, y = made.tracks[0].points[frame, point].round().astype(int)
        assert np.abs(pictures[frame][y, x] - np.array(colour)).max() < 40
    assert pictures[2][163, 163].tolist() == [100] * 3 and pictures[3][163, 163].tolist() == [162, 88, 84]


@given(st.floats(-1e6, 1e6), st.floats(0, 1e3), st.sampled_from([1, 7, 240]))
def test_a_face_anywhere_is_drawn_only_inside_the_frame(shift, scale, side):
    seen, canvas = face(0, shift, True, drawn_face() * scale), GREY.copy()
    draw_face(canvas[:side, :side], seen.id, seen.points, seen.visibility, seen.cover, np.eye(3))
    assert (canvas[side:] == 100).all() and (canvas[:, side:] == 100).all()


def test_an_overlay_video_has_every_frame_and_spares_its_input(tmp_path, video):
    write_overlay(tmp_path / "out.mp4", video, recording().results)
    drawn = [frame.std() > 3 for _, frame in Video(tmp_path / "out.mp4")]
    assert drawn == (recording().tracks[0].states != "lost").tolist()
    with pytest.raises(ValueError, match="overwrite"):
        write_overlay(video.name, video, recording().results)


def test_stills_read_back_and_corrections_are_never_overwritten(tmp_path, video):
    track, folder = recording().tracks[0], tmp_path / "stills"
    assert clear_frames(track.trace, 3) == [1, 5, 9] and len(clear_frames(track.trace, 99)) == 7
    write_stills(folder, video, track.trace, [9, 1])
    for frame, (image, points) in zip([1, 9], find_annotations(folder), strict=True):
        assert np.allclose(points, track.points[frame], atol=1e-3)
        assert read_image(image).mean() == pytest.approx(100 + 10 * frame, abs=3)
    with pytest.raises(FileExistsError):
        write_stills(folder, video, track.trace, [2, 9])
    with pytest.raises(ValueError, match="not in frame 6"):
        write_stills(folder, video, track.trace, [2, 6])
    assert len(list(folder.iterdir())) == 4
