"""Draw axes.png, which shows the head's axes and the sign of each angle on the demo's average face."""

from pathlib import Path

import cv2
import numpy as np

from facecore.analysis import Analyser, Camera
from facecore.clips.demo import Puppet

SIZE = (240, 280)
AXES = {"x": (40, 40, 220), "y": (40, 170, 40), "z": (230, 110, 20)}
PANELS = {"all zero": {}, "yaw +30": {"yaw": 30}, "pitch +20": {"pitch": 20}, "roll +25": {"roll": 25}}

panels, camera = [], Camera.from_size(SIZE)
for title, angles in PANELS.items():
    frame, points, _ = Puppet().render(SIZE, (119.5, 160), 58, **angles)
    pose = Analyser().analyse(points, np.ones(68), camera).pose
    origin = camera.project(pose.translation).round().astype(int)
    for (name, colour), axis in zip(AXES.items(), pose.rotation.T, strict=True):
        tip = camera.project(pose.translation + 12 * axis).round().astype(int)
        cv2.arrowedLine(frame, origin.tolist(), tip.tolist(), colour, 2, cv2.LINE_AA)
        cv2.putText(frame, name, np.add(tip, (5, -5)).tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 2, cv2.LINE_AA)
    panels.append(cv2.putText(frame, title, (10, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA))
cv2.imwrite(str(Path(__file__).with_suffix(".png")), np.hstack(panels), [cv2.IMWRITE_PNG_COMPRESSION, 9])
