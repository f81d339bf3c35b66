"""Su, Zhuang, Huang and Wu's tracker of facial contours (Journal of Image and Graphics, 2005)."""

from facecore.contour.features import contours_of
from facecore.geometry.bspline import Basis, Spline

__all__ = ["Basis", "Spline", "contours_of"]
