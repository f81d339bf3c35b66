"""Plain NumPy versions of the contour kernels."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def basis_function(knots, i, u, degree=2):
    """The Cox-de Boor recursion."""
    if degree == 0:
        return ((knots[i] <= u) & (u < knots[i + 1])).astype(float)
    total = np.zeros_like(u, float)
    if rise := knots[i + degree] - knots[i]:
        total += (u - knots[i]) / rise * basis_function(knots, i, u, degree - 1)
    if fall := knots[i + degree + 1] - knots[i + 1]:
        total += (knots[i + degree + 1] - u) / fall * basis_function(knots, i + 1, u, degree - 1)
    return total


def spline(knots, controls, at):
    return sum(basis_function(knots, i, at)[:, None] * controls[i % len(controls)] for i in range(len(knots) - 3))


def kalman_predict(process, mean, covariance):
    noise = np.vstack([process.b0, 0 * process.b0])
    transition = process.transition
    return transition @ mean + np.r_[
        process.d0, 0 * process.d0
    ], transition @ covariance @ transition.T + noise @ noise.T


def kalman_update(mean, covariance, design, values, precisions):
    design = np.c_[design, 0 * design]
    gain = covariance @ design.T @ np.linalg.inv(design @ covariance @ design.T + np.diag(1 / precisions))
    return mean + gain @ (values - design @ mean), covariance - gain @ design @ covariance


def mixture_density(weights, means, covariances, samples):
    terms = [multivariate_normal(m, c).logpdf(samples) for m, c in zip(means, covariances, strict=True)]
    return logsumexp(np.log(weights)[:, None] + np.reshape(terms, (len(weights), -1)), axis=0)


def network_density(mixtures, previous, candidates):
    """The paper's equations 8 and 9."""
    nodes, count, depth = candidates.shape
    scores = np.zeros((nodes, count))
    for child, parent in np.ndindex(nodes, nodes):
        weights, means, covariances = (array[child, parent] for array in mixtures)
        pairs = np.c_[np.tile(previous[parent], (count, 1)), candidates[child]]
        scores[child] += mixture_density(weights, means, covariances, pairs)
        scores[child] -= mixture_density(weights, means[:, :depth], covariances[:, :depth, :depth], previous[parent])
    return scores


def _line(image, place, normal, reach):
    x, y = (place + np.arange(-reach, reach + 1)[:, None] * normal).T
    return map_coordinates(image.astype(float), [y, x], order=1, mode="nearest")


def strongest_edge(image, place, normal, gate):
    """The offset in pixels, or None."""
    line = _line(image, place, normal, 6)
    slopes = abs(line[2:] - line[:-2])
    peaks = [i for i in range(1, 10) if slopes[i - 1] <= slopes[i] > max(slopes[i + 1], 4) and abs(i - 5) - 0.5 <= gate]
    if not peaks:
        return None
    best = max(peaks, key=lambda i: slopes[i])
    before, here, after = slopes[best - 1 : best + 2]
    return best - 5 + 0.5 * (after - before) / (2 * here - before - after)


def profile_shift(learned, image, place, normal, gate):
    known, line = _line(learned, place, normal, 5), _line(image, place, normal, 8)
    slope = (known[2:] - known[:-2]) / 2
    slope -= slope.mean()
    errors = {shift: line[shift + 4 : shift + 13] - known[1:-1] for shift in range(-4, 5) if abs(shift) - 0.5 <= gate}
    best = min(errors, key=lambda shift: errors[shift].var())
    return best + np.clip(-(errors[best] @ slope) / (slope @ slope + 1e-3), -0.7, 0.7)


def mean_shift(learned, frame, start, radius):
    side = (np.arange(16) + 0.5) / 8 - 1
    cells = (side + 1j * side[:, None]).ravel()
    cells = cells[abs(cells) < 1]

    def histogram(image, centre):
        at = centre + 0.5 + 0.5j + radius * cells
        pixels = image[at.imag.clip(0, len(image) - 1).astype(int), at.real.clip(0, image.shape[1] - 1).astype(int)]
        bins = pixels[:, 0] >> 3 if image.shape[2] == 1 else (pixels[:, :3] >> 5).astype(int) @ (64, 8, 1)
        return bins, np.bincount(bins, 1 - abs(cells) ** 2, 512)

    target, centre = histogram(learned, start)[1], start
    for _ in range(12):
        bins, found = histogram(frame, centre)
        step = 2 * np.average(cells, weights=np.sqrt(target[bins] / found[bins]))
        centre += radius * step
        if abs(step) < 0.015:
            break
    return centre
