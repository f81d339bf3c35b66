"""Resampling: a region of a frame into a grey patch, pyramids, and turned crops."""

include "dense.pxi"
include "sampling.pxi"
include "region.pxi"


def sample(const unsigned char[:, :, :] frame, luma, float left, float top, float step, float[:, ::1] out):
    """Fill `out` with the grey picture around (left + x * step, top + y * step), repeating the frame's rim.

    `frame` may have any strides. It has one channel, or at least three that the three weights `luma` mix.
    """
    cdef Source source = source_of(frame, luma, step, out)
    cdef bint done
    with nogil:
        done = resample(source, left, top, step, &out[0, 0], out.shape[0], out.shape[1])
    if not done:
        raise MemoryError


def halve(const float[:, ::1] image, float[:, ::1] out):
    """Blur by (1, 3, 3, 1) / 8 and shrink by two: out[y, x] is centred on image[2y + 0.5, 2x + 0.5]."""
    cdef Picture picture = picture_of(image)
    cdef bint done
    if out is None or out.shape[0] != image.shape[0] // 2 or out.shape[1] != image.shape[1] // 2:
        raise ValueError("the output must be half the image's size, rounded down")
    with nogil:
        done = shrink(picture, &out[0, 0])
    if not done:
        raise MemoryError


def crop(
    const float[:, ::1] image, double complex origin, double complex across, double complex down,
    float[:, :] out, float contrast_floor=-1,
):
    """out[y, x] = image at origin + x * across + y * down, bilinear, with points written as x + iy.

    With a `contrast_floor` of 0 or more, the mean over the middle half of `out` is then subtracted and the
    result divided by the deviation there plus that floor.
    """
    cdef Picture picture = picture_of(image)
    if out is None or not 0 < out.shape[1] <= 256 or out.shape[0] < 1 or out.strides[1] != sizeof(float):
        raise ValueError("a crop has contiguous rows of 1 to 256 pixels")
    with nogil:
        cut(picture, origin, across, down, &out[0, 0], out.shape[0], out.shape[1], out.strides[0] // 4, contrast_floor)
