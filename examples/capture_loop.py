"""Embed the tracker in a capture loop: `python capture_loop.py [CAMERA_NUMBER | VIDEO]`."""

import sys
import time

import cv2

import facecore


def main(source: str = "0") -> None:
    is_camera = source.isdigit()
    capture = cv2.VideoCapture(int(source) if is_camera else source)
    if not capture.isOpened():
        sys.exit(f"cannot open {source}")
    tracker, start = facecore.Tracker(), time.perf_counter()
    try:
        while (frame := capture.read()[1]) is not None:
            seconds = time.perf_counter() - start if is_camera else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            for face in tracker.update(frame, seconds):
                mouth = face.measures["mouth_opening"]
                opening = f"{mouth.value:.2f}" if mouth.visibility >= 0.5 else "hidden"
                print(f"{seconds:6.2f} s  face {face.id}  yaw {face.pose.yaw:+5.1f}  mouth {opening}")
    finally:
        capture.release()


if __name__ == "__main__":
    main(*sys.argv[1:])
