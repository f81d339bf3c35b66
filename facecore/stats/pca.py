"""Principal component analysis."""

import numpy as np


def principal_components(
    samples: np.ndarray, variance: float = 1.0, most: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean of (M, D) samples, (K, D) orthonormal components and their (K,) standard deviations.

    K is the fewest that explain the share `variance`, and at most `most`. Directions with no variance are left out.
    """
    mean = samples.mean(0, dtype=np.float64)
    _, singular, components = np.linalg.svd(samples - mean, full_matrices=False)
    power = singular[singular > 1e-6 * singular[0] + 1e-9] ** 2
    count = min(int(np.searchsorted(np.cumsum(power), variance * power.sum())) + 1, len(power))
    count = count if most is None else min(count, most)
    return mean, components[:count], np.sqrt(power[:count] / max(len(samples) - 1, 1))
