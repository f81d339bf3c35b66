"""Other trackers, as subjects for the benchmarks. Each runs in an environment of its own."""

import time
from pathlib import Path

import cv2
import numpy as np
from footage import Frames
from scoring import Run, blank

DLIB_MODEL = "/usr/share/dlib/shape_predictor_68_face_landmarks.dat"  # from Debian's libdlib-data


def facemesh(data: Path, frames: Frames, fps: float) -> Run:
    """MediaPipe FaceMesh 0.10.21, not counting the conversion to RGB."""
    import mediapipe

    run, to_68 = blank(len(frames)), np.load(data / "mesh_to_68.npy")
    run.asked[:] = 1
    with mediapipe.solutions.face_mesh.FaceMesh() as mesh:
        for t, frame in enumerate(frames):
            rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            start = time.perf_counter()
            found = mesh.process(rgb).multi_face_landmarks
            run.ms[t] = 1e3 * (time.perf_counter() - start)
            if found:
                unit = np.array([(p.x, p.y) for p in found[0].landmark])
                run.points[t] = to_68 @ (unit * frame.shape[1::-1] - 0.5)
    return run


def dlib_predictor(frames: Frames, points: np.ndarray) -> np.ndarray:
    """The milliseconds that dlib's predictor takes for each frame when it is handed the face's box."""
    import dlib

    predictor, ms = dlib.shape_predictor(DLIB_MODEL), []
    for frame, face in zip(frames, points, strict=True):
        if np.isfinite(face).all():
            box = dlib.rectangle(*np.r_[face.min(0), face.max(0)].astype(int).tolist())
            grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
            start = time.perf_counter()
            predictor(grey, box)
            ms.append(1e3 * (time.perf_counter() - start))
    return np.array(ms)
