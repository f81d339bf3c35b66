"""Su, Zhuang, Huang and Wu's tracker of facial contours (Journal of Image and Graphics, 2005)."""

from facecore.contour.edges import EdgeMeasurer, Edges
from facecore.contour.features import FEATURES, contours_of
from facecore.contour.model import ContourModel, default_model
from facecore.contour.network import Network
from facecore.contour.predictor import Predictor
from facecore.contour.space import FaceSpace
from facecore.contour.stages import Stages
from facecore.contour.tracker import ContourTracker, Estimate
from facecore.geometry.bspline import Basis, Spline

__all__ = [
    "FEATURES",
    "Basis",
    "ContourModel",
    "ContourTracker",
    "EdgeMeasurer",
    "Edges",
    "Estimate",
    "FaceSpace",
    "Network",
    "Predictor",
    "Spline",
    "Stages",
    "contours_of",
    "default_model",
]
