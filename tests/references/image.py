import numpy as np


def _filter(start, step, count, limit):
    """(count, limit) weights: a tent up to a step of 2, a box beyond."""
    centres = np.clip(start + step * np.arange(count), 0, limit - 1)
    reach, top = (max(step, 1), 2) if step <= 2 else ((step + 1) / 2, 1)
    weights = np.clip(reach - np.abs(np.arange(limit) - centres[:, None]), 0, top)
    return weights / weights.sum(1, keepdims=True)


def sample(frame, luma, left, top, step, shape):
    """Exact for steps up to 3, away from the top and bottom rows. Beyond 3 the kernel skips rows."""
    grey = frame[..., 0] if frame.shape[2] == 1 else frame[..., :3] @ np.array(luma)
    return _filter(top, step, shape[0], len(grey)) @ grey @ _filter(left, step, shape[1], grey.shape[1]).T


def halve(image):
    for _ in range(2):
        padded = np.pad(image, ((1, 1), (0, 0)), "edge")
        image = ((padded[:-3] + 3 * padded[1:-2] + 3 * padded[2:-1] + padded[3:])[::2] / 8).T
    return image


def crop(image, origin, across, down, shape, contrast_floor=-1):
    z = origin + across * np.arange(shape[1]) + down * np.arange(shape[0])[:, None]
    x, y = z.real.clip(0, image.shape[1] - 1), z.imag.clip(0, len(image) - 1)
    i, j = np.minimum(y.astype(int), len(image) - 2), np.minimum(x.astype(int), image.shape[1] - 2)
    u, v = x - j, y - i
    out = (image[i, j] * (1 - u) + image[i, j + 1] * u) * (1 - v) + (
        image[i + 1, j] * (1 - u) + image[i + 1, j + 1] * u
    ) * v
    if contrast_floor < 0:
        return out
    middle = out[shape[0] // 4 : shape[0] - shape[0] // 4, shape[1] // 4 : shape[1] - shape[1] // 4]
    return (out - middle.mean()) / (middle.std() + contrast_floor)
