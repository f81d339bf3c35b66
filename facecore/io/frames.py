"""Frames as callers have them, and grey patches cut from them."""

from typing import Any, NamedTuple

import numpy as np

from facecore_ext import image as kernels

PIXEL_FORMATS = ("bgr", "rgb", "bgra", "rgba", "grey", "gray", "nv12", "yuyv")
LARGEST_SIDE = 16384

_BGR = (0.114, 0.587, 0.299)
_SHAPES = {
    "nv12": "(height * 3 / 2, width)",
    "yuyv": "(height, width, 2) or (height, width * 2)",
    "grey": "(height, width) or (height, width, 1)",
    "colour": "(height, width, 3), (height, width, 4) or grey (height, width)",
}


class Patch(NamedTuple):
    """A grey float32 picture in 0..255. Its pixel x + iy shows the frame at `origin + step * (x + iy)`."""

    pixels: np.ndarray
    origin: complex
    step: float

    def rounded(self) -> np.ndarray:
        """A uint8 copy of the pixels."""
        return (self.pixels + np.float32(0.5)).astype(np.uint8)

    def halved(self, out: np.ndarray | None = None) -> "Patch":
        """The next level of a pyramid: blurred, and half the size."""
        if out is None:
            out = np.empty((self.pixels.shape[0] // 2, self.pixels.shape[1] // 2), np.float32)
        kernels.halve(self.pixels, out)
        return Patch(out, self.origin + self.step * (0.5 + 0.5j), 2 * self.step)


class Frame(NamedTuple):
    """A checked uint8 view of a caller's frame: (height, width, 1, 3 or 4), and the weights that make it grey."""

    pixels: np.ndarray
    luma: tuple[float, float, float]
    bits: int = 0  # the depth that uint16 pixels were taken to have

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    def patch(self, origin: complex, step: float, out: np.ndarray) -> Patch:
        """Sample a region into the float32 array `out`. Beyond the frame, its rim repeats."""
        kernels.sample(self.pixels, self.luma, origin.real, origin.imag, step, out)
        return Patch(out, origin, step)

    def plan(self, origin: complex, step: float, out: np.ndarray) -> tuple[Patch, "Frame | None"]:
        """The same patch, left for a kernel to sample from the frame that comes with it, if one does."""
        return Patch(out, origin, step), self

    def whole(self) -> Patch:
        """The whole frame in grey, at its own resolution."""
        return self.patch(0j, 1.0, np.empty(self.pixels.shape[:2], np.float32))


def check_pixel_format(pixel_format: str) -> None:
    if pixel_format not in PIXEL_FORMATS:
        raise ValueError(f"pixel_format is {pixel_format!r}; accepted are {', '.join(PIXEL_FORMATS)}")


def _planes(array: np.ndarray, pixel_format: str) -> np.ndarray:
    """A view of the channels that carry brightness."""
    channels = array.shape[2] if array.ndim == 3 else 1 if array.ndim == 2 else 0
    layout = "colour" if pixel_format[:3] in ("bgr", "rgb") else pixel_format.replace("gray", "grey")
    if layout == "colour" and channels in (3, 4):
        return array
    if layout == "yuyv" and channels == 2:
        return array[..., :1]
    if channels == 1:
        plane = array if array.ndim == 3 else array[..., None]
        if layout in ("colour", "grey"):
            return plane
        if layout == "nv12" and len(plane) % 3 == 0:
            return plane[: len(plane) * 2 // 3]
        if layout == "yuyv" and plane.shape[1] % 2 == 0:
            return plane[:, ::2]
    raise ValueError(f"a {pixel_format} frame has the shape {_SHAPES[layout]}, not {array.shape}")


def _depth(brightest: int, last: int) -> int:
    """The bits of uint16 pixels. The last frame's hold until the picture is nearly black, so a dim one stays steady."""
    least = next(bits for bits in (8, 10, 12, 16) if brightest < 1 << bits)
    return last if last > least and 32 * brightest >= 1 << last else least


def _floats_as_bytes(array: np.ndarray) -> np.ndarray:
    """The brightest pixel tells 0..1 from 0..255."""
    brightest = float(array.max())
    if not np.isfinite(brightest + float(array.min())):
        raise ValueError("the frame holds NaN or infinite pixels")
    if brightest > 512 or array.min() < -0.25 * max(brightest, 1):
        raise ValueError(f"a float frame runs from 0 to 1 or 0 to 255, not {array.min():g} to {brightest:g}")
    return (array * np.float32(255 if brightest <= 2 else 1) + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def as_frame(frame: Any, pixel_format: str = "bgr", last_bits: int = 0) -> Frame:
    """Check an array or buffer object. uint8 pixels are viewed in place, whatever their strides.

    `last_bits` is the `bits` of the frame before it in a stream. A `Frame` is checked already, and is given back.
    """
    if isinstance(frame, Frame):
        return frame
    array = np.asarray(frame)
    if array.dtype.char not in "BHefd":
        given = f"an array of {array.dtype}" if array.ndim else type(frame).__name__
        raise TypeError(f"a frame is an array of uint8, uint16 or float pixels, not {given}")
    array = _planes(array, pixel_format)
    if not (0 < array.shape[0] <= LARGEST_SIDE and 0 < array.shape[1] <= LARGEST_SIDE):
        raise ValueError(f"a frame is 1 to {LARGEST_SIDE} pixels a side, not {array.shape[1]} x {array.shape[0]}")
    bits = 0
    if array.dtype.char == "H":
        bits = _depth(int(array[..., :3].max()), last_bits)
        array = (array[..., :3] >> (bits - 8)).astype(np.uint8)
    elif array.dtype.char != "B":
        array = _floats_as_bytes(array[..., :3])
    reverse = pixel_format[0] == "r"
    if array.strides[2] < 0 and array.shape[2] == 3:  # a channel-reversed view is read fastest as it lies in memory
        array, reverse = array[..., ::-1], not reverse
    return Frame(array, _BGR[::-1] if reverse else _BGR, bits)
