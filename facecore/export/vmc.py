"""The VMC protocol: one face's head rotation and blendshapes as an OSC bundle for each frame."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from facecore.analysis import BLENDSHAPES
from facecore.export.extras import require
from facecore.export.stream import Sender, Streamed, analysed, quaternion

# Each name that is sent, and the ARKit channels whose mean it is.
_ARKIT = {name[0].upper() + name[1:]: [name] for name in BLENDSHAPES}  # spelt as in Unity
_VRM = {
    "Blink_L": ["eyeBlinkLeft"],
    "Blink_R": ["eyeBlinkRight"],
    "A": ["jawOpen"],
    "I": ["mouthStretchLeft", "mouthStretchRight"],
    "U": ["mouthPucker"],
    "O": ["mouthFunnel"],
    "Fun": ["mouthSmileLeft", "mouthSmileRight"],
}
NAME_SETS = {"both": _ARKIT | _VRM, "arkit": _ARKIT, "vrm": _VRM}
_HEAD_ON_NECK = (0.0, 0.08, 0.0)  # metres; some receivers move the bone to the place that is sent
_LOADED, _CALIBRATED, _NORMAL_MODE = 1, 3, 0


class _Bundle:
    """Messages that end in floats. They are encoded once, since that takes longer than tracking a frame."""

    def __init__(self, messages: list[tuple[str, list[str | int], int]]) -> None:
        require("stream")
        from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
        from pythonosc.osc_message_builder import OscMessageBuilder

        bundle, ends = OscBundleBuilder(IMMEDIATELY), []
        for address, fixed, floats in messages:
            message = OscMessageBuilder(address)
            for argument in (*fixed, *[0.0] * floats):
                message.add_arg(argument)
            bundle.add_content(message.build())
            ends.append((bundle.build().size // 4, floats))
        self._words = np.frombuffer(bundle.build().dgram, ">f4").copy()
        self._slots = np.concatenate([np.arange(end - floats, end) for end, floats in ends])

    def filled(self, floats: Sequence[float]) -> bytes:
        self._words[self._slots] = floats
        return self._words.tobytes()


class VmcSender(Sender):
    """Streams the oldest face. `names` chooses ARKit's blendshape names, the VRM 0 presets, or both."""

    def __init__(self, host: str, port: int, names: str = "both") -> None:
        if names not in NAME_SETS:
            raise ValueError(f"names is one of {', '.join(NAME_SETS)}, not {names!r}")
        sent, clock = NAME_SETS[names], ("/VMC/Ext/T", list[str | int](), 1)
        self._mix = np.array([np.isin(BLENDSHAPES, channels) / len(channels) for channels in sent.values()])
        self._absent = _Bundle([("/VMC/Ext/OK", [_LOADED, _CALIBRATED, _NORMAL_MODE, 0], 0), clock])
        self._present = _Bundle(
            [
                ("/VMC/Ext/OK", [_LOADED, _CALIBRATED, _NORMAL_MODE, 1], 0),
                clock,
                ("/VMC/Ext/Bone/Pos", ["Head"], 7),
                *(("/VMC/Ext/Blend/Val", list[str | int]([name]), 1) for name in sent),
                ("/VMC/Ext/Blend/Apply", [], 0),
            ]
        )
        self._start = time.monotonic()
        super().__init__(host, port)

    def datagrams(self, faces: Sequence[Streamed]) -> Iterator[bytes]:
        now = time.monotonic() - self._start
        for _, analysis in analysed(face for face in faces[:1] if face.state != "coasting"):
            x, y, z, w = quaternion(analysis.pose.rotation)
            values = self._mix @ list(analysis.blendshapes.values())
            # Unity's x points to the avatar's right, and ours to the subject's left.
            yield self._present.filled([now, *_HEAD_ON_NECK, x, -y, -z, w, *values.tolist()])
            return
        yield self._absent.filled([now])
