"""Statistics: principal components, Gaussian mixtures, autoregression and the Kalman filter."""
