"""The fitting kernels in plain float64 NumPy, with dense matrices. A residual is image less model."""

import numpy as np
from scipy.ndimage import map_coordinates


def corners_of(pixels):
    return np.repeat(pixels.triangles, np.diff(pixels.starts), axis=0)


def warp(image, pixels, points):
    places = (pixels.barycentric[:, :, None] * points[corners_of(pixels)]).sum(1)
    return map_coordinates(image.astype(float), places.T[::-1], order=1, mode="nearest")


def gradient(pixels, texture, spacing=1):
    """(N, 2): central differences, one-sided where a neighbour is missing, 0 where both are."""
    picture = np.full(pixels.cells.max(0)[::-1] + 3, np.nan)
    x, y = pixels.cells.T + 1
    picture[y, x] = texture
    slopes = []
    for dx, dy in ((1, 0), (0, 1)):
        sides = np.stack([picture[y + dy, x + dx] - texture, texture - picture[y - dy, x - dx]])
        slopes.append(np.nansum(sides, 0) / np.maximum(np.isfinite(sides).sum(0), 1) / spacing)
    return np.stack(slopes, 1)


def steepest_descent(pixels, texture, basis):
    """(N, n): the texture's gradient times the warp's Jacobian."""
    moves = basis.reshape(len(basis), -1, 2)[:, corners_of(pixels)]
    return np.einsum("pd,pk,npkd->pn", gradient(pixels, texture), pixels.barycentric, moves)


def hessian(columns, weights):
    return columns.T @ (weights[:, None] * columns)


def confidence(rule, residual, variance, low, high):
    bell = np.exp(-(residual**2) / (2 * variance))
    return (
        1.0
        * {
            "NONE": np.ones_like(residual),
            "Q1": (low <= residual) & (residual <= high),
            "Q2": bell / np.sqrt(2 * np.pi * variance),
            "Q3": np.abs(residual) <= 3 * np.sqrt(variance),
            "Q4": np.abs(residual) <= 4 * np.sqrt(variance),
            "Q5": bell,
        }[rule]
    )


def pooled(residual, variance, cells, tolerance):
    """The confidence of pixels that lie in these cells of a 32 x 32 grid, none on its rim."""

    def near(values):
        grid = np.bincount(cells, values, 32 * 32).reshape(32, 32)
        shifts = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]
        return sum((2 - abs(dy)) * (2 - abs(dx)) * np.roll(grid, (dy, dx), (0, 1)) for dy, dx in shifts).ravel()

    surprise = (near(np.minimum(residual**2 / variance, 100)) + 4) / (near(np.ones(len(cells))) + 4)
    return 1 / (1 + (surprise[cells] / tolerance) ** 2)


def project(rest, basis, points):
    """The nearest shape of the model, and its parameters."""
    z, r = points @ (1, 1j), rest @ (1, 1j)
    turn = np.vdot(r, z) / np.vdot(r, r)
    upright = (z - z.mean()) / turn
    parameters = basis @ (np.c_[upright.real, upright.imag] - rest).ravel()
    z = turn * (r + (parameters @ basis).reshape(-1, 2) @ (1, 1j)) + z.mean()
    return np.c_[z.real, z.imag], parameters


def compose(rest, triangles, points, displacement):
    """Carry each displaced rest vertex through the warps of its triangles, and average by area."""
    total, areas = np.zeros_like(rest), np.zeros(len(rest))
    for corners in triangles:
        source = np.c_[rest[corners], np.ones(3)]
        affine, area = np.linalg.solve(source, points[corners]), abs(np.linalg.det(source))
        total[corners] += area * np.c_[rest[corners] - displacement[corners], np.ones(3)] @ affine
        areas[corners] += area
    return total / areas[:, None]


def iterate(
    algorithm, image, pixels, rest, basis, mean, modes, points, coefficients, weigh, shape_prior, texture_prior
):
    """The points and the texture's coefficients after one iteration. The priors are precision matrices."""
    points, parameters = project(rest, basis, points)
    template, n = mean + coefficients @ modes, len(basis)
    residual = warp(image, pixels, points) - template
    weights = weigh(residual)
    descent = steepest_descent(pixels, template if algorithm == "SIMULTANEOUS" else mean, basis)
    pulls = shape_prior @ parameters, -texture_prior @ coefficients
    if algorithm == "NORMALISATION":
        change = np.linalg.solve(hessian(modes.T, weights) + texture_prior, modes @ (weights * residual) + pulls[1])
        left = weights * (residual - change @ modes)
        step = np.linalg.solve(hessian(descent, weights) + shape_prior, descent.T @ left + pulls[0])
    else:
        owners = np.repeat(np.arange(len(pixels.triangles)), np.diff(pixels.starts))
        assumed = {
            "SIMULTANEOUS": weights,
            "PROJECT_OUT": np.ones_like(weights),
            "PER_TRIANGLE": np.bincount(owners, weights)[owners] / np.bincount(owners)[owners],
        }[algorithm]
        columns = np.c_[descent, modes.T]
        matrix = hessian(columns, assumed)
        matrix[:n, :n] += shape_prior
        matrix[n:, n:] += texture_prior
        step, change = np.split(np.linalg.solve(matrix, columns.T @ (weights * residual) + np.r_[pulls]), [n])
    moved = compose(rest, pixels.triangles, points, (step @ basis).reshape(-1, 2))
    return project(rest, basis, moved)[0], coefficients + change
