"""The preview window of `facecore live`."""

import os
import sys

import cv2
import numpy as np

from facecore.export.overlay import draw_face
from facecore.export.stream import analysed
from facecore.tracking.face import Face

TITLE = "facecore"
_STOP_KEYS = (ord("q"), ord("Q"), 27)


class Window:
    def __init__(self) -> None:
        # Without a display, OpenCV's Qt aborts the process instead of raising.
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            raise OSError("there is no display for the preview: add --no-window")
        try:
            cv2.namedWindow(TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
        except cv2.error as error:
            raise OSError(
                "this OpenCV has no windows: add --no-window, or install opencv-python in place of the headless build"
            ) from error
        self._sized = self._was_visible = False

    def show(self, frame: np.ndarray, faces: list[Face], caption: str) -> bool:
        """Draw into `frame` and show it. False once the user has closed the window or pressed Q or Escape."""
        rotations = {face.id: analysis.pose.rotation for face, analysis in analysed(faces)}
        for face in faces:
            draw_face(frame, face.id, face.points, face.visibility, face.cover, rotations.get(face.id))
        scale = max(frame.shape[1] / 1000, 0.45)
        for colour, shift in (((0, 0, 0), 1), ((255, 255, 255), 0)):
            place = 8 + shift, frame.shape[0] - 10 + shift
            cv2.putText(frame, caption, place, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, round(scale + 0.5), cv2.LINE_AA)
        cv2.imshow(TITLE, frame)
        if not self._sized:
            shrink, self._sized = min(1, 1280 / frame.shape[1], 800 / frame.shape[0]), True
            cv2.resizeWindow(TITLE, round(shrink * frame.shape[1]), round(shrink * frame.shape[0]))
        return cv2.waitKey(1) & 0xFF not in _STOP_KEYS and not self._closed()

    def _closed(self) -> bool:
        try:
            visible = cv2.getWindowProperty(TITLE, cv2.WND_PROP_VISIBLE) >= 1
        except cv2.error:  # Qt, once its last window is gone
            return True
        self._was_visible |= visible  # some toolkits never say so
        return self._was_visible and not visible

    def close(self) -> None:
        cv2.destroyAllWindows()
