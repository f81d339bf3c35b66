"""Plain NumPy and SciPy for what facecore_ext.pose computes."""

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation


def fit(mean, modes, noise, points, camera):
    """The most probable rotation and translation of mean + modes, with unit priors on the modes."""

    def residuals(parameters):
        shape = mean + np.tensordot(parameters[6:], modes, 1)
        posed = Rotation.from_rotvec(parameters[:3]).apply(shape) + parameters[3:6]
        errors = (camera.project(posed) - points) / (camera.fx, camera.fy) * parameters[5] / noise[:, None]
        return np.r_[errors.ravel(), parameters[6:]]

    best = least_squares(residuals, np.r_[np.zeros(5), -50, np.zeros(len(modes))]).x
    return Rotation.from_rotvec(best[:3]).as_matrix(), best[3:6]


def logistic_channels(first, second, flat):
    inputs = np.r_[flat.ravel(), 1]
    return 1 / (1 + np.exp(-np.r_[inputs, np.maximum(inputs @ first, 0)] @ second))
