"""Contour tracking."""

include "dense.pxi"
include "spline.pxi"
