"""Head pose, measures that do not change with pose, and blendshapes, from 68 points and cues from the picture."""

from facecore.analysis.analyser import Analyser, analyse_track
from facecore.analysis.camera import Camera, rotation_from_angles
from facecore.analysis.channels import BLENDSHAPES, MEASURES, UNSUPPORTED_BLENDSHAPES
from facecore.analysis.results import Analysis, Fit, Measure, Measures, Pose, TrackAnalysis

__all__ = [
    "BLENDSHAPES",
    "MEASURES",
    "UNSUPPORTED_BLENDSHAPES",
    "Analyser",
    "Analysis",
    "Camera",
    "Fit",
    "Measure",
    "Measures",
    "Pose",
    "TrackAnalysis",
    "analyse_track",
    "rotation_from_angles",
]
