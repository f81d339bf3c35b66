import errno
import socket
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pythonosc.osc_packet import OscPacket
from scipy.spatial.transform import Rotation
from support.loopback import udp_receiver

import facecore
from facecore.analysis import BLENDSHAPES, UNSUPPORTED_BLENDSHAPES, Analyser, Camera, rotation_from_angles
from facecore.analysis.head import Head
from facecore.export.openseeface import PACKET, OpenSeeFaceSender, packet
from facecore.export.stream import parse_address, quaternion
from facecore.export.vmc import VmcSender
from facecore.io.video import Video

SIZE = (640, 480)


def face(id=0, yaw=0, pitch=0, roll=0, state="tracked", wink=False):
    camera, visibility, head = Camera.from_size(SIZE), np.ones(68, np.float32), Head.load().mean.copy()
    if wink:
        head[[43, 44]] = head[[47, 46]]
    points = camera.project(head @ rotation_from_angles(yaw, pitch, roll).T + (3, 2, -50)).astype(np.float32)
    analysis = Analyser().analyse(points, visibility, camera)
    return SimpleNamespace(id=id, state=state, size=SIZE, points=points, visibility=visibility, analysis=analysis)


receiver = pytest.fixture(udp_receiver)


def vmc(receiver, faces):
    with VmcSender(*receiver.getsockname()) as sender:
        sender.send(faces)
    return [(timed.message.address[9:], *timed.message.params) for timed in OscPacket(receiver.recv(9999)).messages]


def test_vmc_sends_supported_blendshapes_and_then_applies_them(receiver):
    winking = face(wink=True)
    messages = vmc(receiver, [winking, face(1)])
    values = dict(message[1:] for message in messages if message[0] == "Blend/Val")
    assert messages[0] == ("OK", 1, 3, 0, 1) and messages[-1] == ("Blend/Apply",)
    for name in BLENDSHAPES:
        assert values[name[0].upper() + name[1:]] == pytest.approx(winking.analysis.blendshapes[name])
    assert not {name.lower() for name in values} & {name.lower() for name in UNSUPPORTED_BLENDSHAPES}
    assert values["Blink_L"] == values["EyeBlinkLeft"] > values["Blink_R"] + 0.3


@pytest.mark.parametrize("faces", [[], [face(state="coasting")]])
def test_vmc_says_when_no_face_is_seen(receiver, faces):
    status, clock = vmc(receiver, faces)
    assert status == ("OK", 1, 3, 0, 0) and clock[0] == "T"


@pytest.mark.parametrize(
    ("angle", "axis", "toward"), [("yaw", 2, (-1, 0, 0)), ("pitch", 2, (0, 1, 0)), ("roll", 1, (1, 0, 0))]
)
def test_the_avatar_turns_as_the_subject_does(receiver, angle, axis, toward):
    """In Unity an avatar looks along +z, with +x on its right."""
    bone = next(message for message in vmc(receiver, [face(**{angle: 30})]) if message[0] == "Bone/Pos")
    assert bone[1] == "Head"
    assert Rotation.from_quat(bone[5:]).as_matrix()[:, axis] @ toward == pytest.approx(0.5, abs=0.05)


@given(st.tuples(*[st.floats(-180, 180)] * 3))
def test_quaternions_agree_with_scipy(angles):
    rotation = rotation_from_angles(*angles)
    np.testing.assert_allclose(Rotation.from_quat(quaternion(rotation)).as_matrix(), rotation, atol=1e-4)


@given(st.floats(-35, 35), st.floats(-25, 25), st.floats(-40, 40))
def test_an_openseeface_packet_agrees_with_itself_under_that_programs_camera(yaw, pitch, roll):
    seen = face(0, yaw, pitch, roll)
    sent = np.frombuffer(packet(seen, seen.analysis, 0), PACKET)[0]
    rotation = Rotation.from_quat(sent["quaternion"]).as_matrix().T
    placed = sent["points_3d"][17:66] * (1, -1, -1) @ rotation.T + sent["translation"]
    rows_columns = 640 * placed[:, :2] / placed[:, 2:] + (320, 240)
    assert np.linalg.norm(rows_columns[:, ::-1] - sent["points"][17:66], axis=1).mean() < 6
    np.testing.assert_allclose(Rotation.from_euler("xyz", sent["euler"], degrees=True).as_matrix(), rotation, atol=1e-3)


def test_openseeface_sides_and_ids(receiver):
    with OpenSeeFaceSender(*receiver.getsockname()) as sender:
        for ids in ([4], [], [5, 6], [6, 7], range(10, 17)):
            sender.send([face(id, wink=True) for id in ids])
    sent = [np.frombuffer(receiver.recv(9999), PACKET) for _ in range(5)]
    assert PACKET.itemsize == 1785
    assert [packets["id"].tolist() for packets in sent] == [[0], [0, 1], [1, 0], [0, 1, 2, 3, 4], [5, 6]]
    (right, left), features = sent[0]["eyes"][0], sent[0]["features"][0]
    assert left < right - 0.3 and features[0] < features[1] - 0.3


def test_openseeface_packets_match_that_programs_own(data):
    theirs = np.fromfile(data / "samples/openseeface_head_turns.bin", PACKET)[1:]  # its first fit is poor
    tracker, packets = facecore.Tracker(), []
    for index, (seconds, frame) in zip(range(491), Video(data / "video/clean/head_turns.avi"), strict=False):
        seen = tracker.update(frame, seconds)[0]
        if index and not index % 10:
            packets.append(packet(seen, seen.analysis, 0))
    ours = np.frombuffer(b"".join(packets), PACKET)
    for name, limit in (("quaternion", 0.08), ("translation", 0.25), ("points", 9), ("points_3d", 0.3), ("size", 1e-9)):
        assert np.abs(ours[name] - theirs[name]).mean(0).max() < limit, name
    angles = [(packets["euler"] - (90, 0, 0) + 180) % 360 for packets in (ours, theirs)]
    assert (np.abs(angles[0] - angles[1]).mean(0) < (12, 3, 3)).all()
    for axis in (0, 1):
        assert np.corrcoef(angles[0][:, axis], angles[1][:, axis])[0, 1] > 0.85


def test_a_packet_that_the_network_refuses_is_counted(receiver, monkeypatch):
    def down(*_):
        raise OSError(errno.ENETDOWN, "Network is down")

    monkeypatch.setattr(socket.socket, "sendto", down)
    with VmcSender(*receiver.getsockname()) as sender:
        sender.send([])
        sender.send([])
    assert sender.problem.startswith("2 of") and "Network is down" in sender.problem


def test_addresses():
    assert [parse_address(text) for text in ("9", "studio:10", "[::1]:11")] == [
        ("127.0.0.1", 9),
        ("studio", 10),
        ("::1", 11),
    ]
    for text in ("", "studio", "0", "65536", ":9", "::1", "udp://a:9"):
        with pytest.raises(ValueError, match="HOST:PORT"):
            parse_address(text)
