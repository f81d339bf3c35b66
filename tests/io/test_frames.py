import tracemalloc

import cv2
import numpy as np
import pytest
from scenes import draw, error

import facecore
from facecore.io.frames import as_frame

BGR = draw().frame
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
VIDEO_RANGE = cv2.cvtColor(BGR, cv2.COLOR_BGR2YUV_I420)
PACKED = np.dstack([VIDEO_RANGE[:240], np.full_like(GREY, 128)])


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "crop": np.pad(BGR, ((3, 5), (7, 2), (0, 0)))[3:-5, 7:-2],
    "upside down in memory": BGR[::-1].copy()[::-1],
    "mirrored in memory": BGR[:, ::-1].copy()[:, ::-1],
    "reversed channels": BGR[..., ::-1].copy()[..., ::-1],
    "fortran": np.asfortranarray(BGR),
    "planar": BGR.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "alpha cut off": np.dstack([BGR, GREY])[..., :3],
    "read-only": read_only(BGR),
    "buffer": memoryview(BGR.tobytes()).cast("B", BGR.shape),
}
FORMATS = {
    "rgb": ("rgb", BGR[..., ::-1].copy()),
    "bgra": ("bgra", cv2.cvtColor(BGR, cv2.COLOR_BGR2BGRA)),
    "rgba": ("rgba", cv2.cvtColor(BGR, cv2.COLOR_BGR2RGBA)),
    "grey": ("grey", GREY),
    "grey undeclared": ("bgr", GREY[..., None]),
    "nv12": ("nv12", VIDEO_RANGE),
    "yuyv": ("yuyv", PACKED),
    "yuyv flat": ("yuyv", PACKED.reshape(240, -1)),
    "16 bits": ("bgr", BGR.astype(np.uint16) * 257),
    "16 bits, big-endian": ("bgr", (BGR.astype(np.uint16) * 257).astype(">u2")),
    "10 bits": ("bgr", BGR.astype(np.uint16) * 4),
    "float to 1": ("bgr", BGR / np.float32(255)),
    "float to 255": ("bgr", BGR.astype(float)),
}


def points(frame, pixel_format="bgr"):
    return facecore.Tracker(pixel_format=pixel_format).update(frame)[0].points


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_layout_gives_the_result_of_a_contiguous_copy(name):
    np.testing.assert_allclose(points(LAYOUTS[name]), points(BGR), atol=0.01)
    assert (np.asarray(LAYOUTS[name]) == BGR).all()


@pytest.mark.parametrize("name", FORMATS)
def test_every_pixel_format_gives_matching_points(name):
    pixel_format, frame = FORMATS[name]
    assert error(points(frame, pixel_format), points(BGR)) < 0.3


@pytest.mark.parametrize("edge", [256, 1024, 4096])
def test_a_dim_deep_stream_does_not_flicker_between_depths(edge):
    frames = [(BGR / BGR.max() * edge * gain).astype(np.uint16) for gain in (1.01, 0.99) * 4]
    assert len({as_frame(frame, "bgr", as_frame(frames[0]).bits).bits for frame in frames}) == 1
    (track,) = facecore.track(frames).tracks
    assert error(track.points, draw().points) < 3


def test_a_uint8_frame_is_not_copied():
    frame = draw(size=(1920, 1080), span=120).frame[::-1].copy()[::-1]
    tracker = facecore.Tracker()
    assert tracker.update(frame)
    tracemalloc.start()
    tracker.update(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frame.size / 20


@pytest.mark.parametrize(
    ("frame", "pixel_format", "kind", "words"),
    [
        (None, "bgr", TypeError, "uint8, uint16 or float pixels, not NoneType"),
        ("a.png", "bgr", TypeError, "not str"),
        (BGR.astype(np.int64), "bgr", TypeError, "not an array of int64"),
        (BGR[..., :2], "bgr", ValueError, r"\(height, width, 3\)"),
        (BGR.transpose(2, 0, 1), "bgr", ValueError, r"not \(3, 240, 320\)"),
        (BGR[None], "bgr", ValueError, "has the shape"),
        (BGR, "nv12", ValueError, r"height \* 3 / 2"),
        (BGR[:0], "bgr", ValueError, "1 to 16384"),
        (np.broadcast_to(np.float32(0), (10**5, 10**5, 3)), "bgr", ValueError, "1 to 16384"),
        (np.full((9, 9), np.nan), "bgr", ValueError, "NaN"),
        (BGR / 127.5 - 1, "bgr", ValueError, "0 to 1 or 0 to 255"),
    ],
)
def test_a_wrong_frame_is_told_what_is_accepted(frame, pixel_format, kind, words):
    with pytest.raises(kind, match=words):
        as_frame(frame, pixel_format)
