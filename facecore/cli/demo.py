"""`facecore demo`: track a drawn clip whose truth is known."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from facecore.clips.demo import DemoClip, demo_clip
from facecore.clips.offline import track
from facecore.clips.recording import Track
from facecore.export.overlay import overlaid
from facecore.export.signals import HIDDEN_BELOW
from facecore.io.atomic import check_writable, refuse_overwriting
from facecore.io.images import write_image
from facecore.io.video_writer import check_video_output, write_video

_INNER = np.s_[:, 17:]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    overlay = Path("facecore_demo.mp4")
    add("-o", "--output", type=Path, default=overlay, metavar="FILE", help=f"the overlay (default: {overlay})")
    add("--clip", type=Path, metavar="FILE", help="also save the plain clip, to try the other commands on")
    add("--picture", type=Path, metavar="FILE", help="also save three frames of the overlay side by side")


def _report(clip: DemoClip, face: Track) -> None:
    span = np.linalg.norm(clip.points[:, 45] - clip.points[:, 36], axis=1, keepdims=True)
    errors = (100 * np.linalg.norm(face.points - clip.points, axis=2) / span)[face.frames][_INNER]
    covered, flagged = clip.covered[face.frames][_INNER], (face.visibility < HIDDEN_BELOW)[face.frames][_INNER]
    print(f"Tracked the face in {len(face.frames)} of {len(clip.frames)} frames.")
    print("Inner points      mean error   flagged as hidden")
    for name, chosen in (("in view", ~covered), ("under the hand", covered)):
        if chosen.any():
            print(f"  {name:16}{errors[chosen].mean():9.2f}%{100 * flagged[chosen].mean():19.1f}%")
    print("The error is the distance from the truth, as a share of the distance between the outer eye corners.")


def _strip(clip: DemoClip, pictures: list[np.ndarray]) -> np.ndarray:
    """The head at its most turned, then as the hand arrives, then at its most covered."""
    covered = clip.covered.sum(1)
    chosen = clip.angles[:, 0].argmax(), (covered >= covered.max() / 2).argmax(), covered.argmax()
    height, width = pictures[0].shape[:2]
    middle = np.s_[height // 12 : -height // 6, width // 5 : -width // 5]
    # Without the sensor noise, the file is half the size.
    return cv2.bilateralFilter(np.hstack([pictures[index][middle] for index in chosen]), 5, 12, 3)


def run(options: argparse.Namespace) -> int:
    outputs = list(filter(None, (options.output, options.clip, options.picture)))
    refuse_overwriting(outputs, [])
    for output in outputs:
        (check_writable if output is options.picture else check_video_output)(output)
    clip = demo_clip()
    recording = track(clip.frames, fps=clip.fps)
    if not recording.tracks:
        raise ValueError("no face was found in the demo clip, so this installation is broken")
    pictures = list(overlaid(clip.frames, recording.results))
    write_video(options.output, pictures, clip.fps)
    if options.clip:
        write_video(options.clip, clip.frames, clip.fps)
    if options.picture:
        write_image(options.picture, _strip(clip, pictures))
    _report(clip, recording.tracks[0])
    print(f"Wrote {', '.join(map(str, outputs))}")
    return 0
