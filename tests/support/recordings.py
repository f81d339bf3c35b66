"""Small made-up recordings."""

from types import SimpleNamespace

import numpy as np

from facecore.analysis.expression import NO_CUES
from facecore.clips.builder import RecordingBuilder
from facecore.geometry.cover import COVER_CELLS, Cover

SIZE = (320, 240)


def ring(count, x, y, width, height):
    angles = np.pi + np.arange(count) * 2 * np.pi / count
    return np.c_[x + width * np.cos(angles), y + height * np.sin(angles)]


def drawn_face():
    """68 points of a frontal face, 100 pixels wide, about (160, 120)."""
    turn, across = np.linspace(np.pi, 0, 17), np.linspace(-14, 14, 5)
    brow = -33 + across**2 / 50
    parts = [
        np.c_[50 * np.cos(turn), 72 * np.sin(turn) - 18],
        np.c_[across - 24, brow],
        np.c_[across + 24, brow],
        np.c_[np.zeros(4), np.linspace(-20, 2, 4)],
        np.c_[across * 0.7, 11 - np.abs(across) / 6],
        ring(6, -22, -19, 9, 3.5),
        ring(6, 22, -19, 9, 3.5),
        ring(12, 0, 27, 18, 7),
        ring(8, 0, 27, 14, 1.5),
    ]
    return (np.concatenate(parts) + np.array([160, 120])).astype(np.float32)


def face(id=0, shift=0.0, covered=False, points=None, cues=None):
    """With `covered`, the mouth and the lower third of the face are hidden."""
    grid, visibility = np.zeros((COVER_CELLS, COVER_CELLS), np.uint8), np.ones(68, np.float32)
    if covered:
        grid[20:], visibility[48:] = 255, 0.125
    return SimpleNamespace(
        id=id,
        state="occluded" if covered else "tracked",
        confidence=0.75,
        points=(drawn_face() if points is None else points) + np.float32([shift, 0]),
        visibility=visibility,
        cues=NO_CUES if cues is None else cues,
        cover=Cover(grid, np.array([[4, 0, 96 + shift], [0, 4, 56]])),
    )


def recording(source="", times=None, cues=None):
    """Ten frames. Face 7 is in 1-5 and 8-9, with its mouth hidden in 3-4. Face 2 is in 4-5."""
    builder = RecordingBuilder(SIZE, 25, source)
    for frame, time in enumerate(np.arange(10) / 25 if times is None else times):
        faces = [face(2, -105)] if frame in (4, 5) else []
        builder.add(time, faces + ([] if frame in (0, 6, 7) else [face(7, frame, frame in (3, 4), cues=cues)]))
    return builder.finish()
