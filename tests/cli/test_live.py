import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from support.clips import clip, demo, names
from support.loopback import udp_receiver

import facecore
from facecore.export.openseeface import PACKET

receiver = pytest.fixture(udp_receiver)


def test_a_file_plays_in_real_time_and_opens_no_socket(run, tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("opened a socket"))
    source, began = clip(tmp_path / "a.mp4", 16), time.monotonic()
    assert run("live", source, "--no-window", "-o", "take.npz").status == 0
    assert time.monotonic() - began >= 0.5
    recording = facecore.Recording.load("take.npz")
    assert recording.timestamps[-1] == pytest.approx(0.5) and len(recording.tracks) == 1


def test_vmc_is_sent_when_asked(run, tmp_path, receiver):
    address = f"127.0.0.1:{receiver.getsockname()[1]}"
    assert run("live", clip(tmp_path / "a.mp4", 3), "--no-window", "--vmc", address, "--vmc-names", "vrm").status == 0
    bundle = receiver.recv(9999)
    assert bundle.startswith(b"#bundle") and b"Blink_L" in bundle and b"JawOpen" not in bundle


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_signal_stops_cleanly_and_keeps_the_recording(start, tmp_path, receiver, stop):
    source, port = clip(tmp_path / "a.mp4", 120), receiver.getsockname()[1]
    process = start("live", source, "--no-window", "-o", "take.npz", "--openseeface", port)
    sent = [np.frombuffer(receiver.recv(9999), PACKET)[0] for _ in range(3)]
    process.send_signal(getattr(signal, stop))
    process.communicate(timeout=60)
    assert process.returncode == 0
    recording = facecore.Recording.load(tmp_path / "take.npz")
    assert recording.timestamps[-1] < 3.9
    np.testing.assert_allclose(recording.tracks[0].points[:3, 30], [packet["points"][30] for packet in sent])


class Camera:
    """Stands in for `cv2.VideoCapture`, and is unplugged after some frames."""

    def __init__(self, count):
        self.frames, self.released = iter(demo().frames[:count]), False
        self.set = self.get = lambda *_: 0
        self.isOpened = lambda: True

    def read(self):
        time.sleep(0.01)
        frame = next(self.frames, None)
        return frame is not None, frame

    def release(self):
        self.released = True


@pytest.mark.parametrize(("count", "flags", "cause"), [(120, ["--seconds", 0.1], None), (6, [], "stopped giving")])
def test_a_camera_is_recorded_and_released(run, tmp_path, monkeypatch, count, flags, cause):
    camera = Camera(count)
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: camera)
    monkeypatch.setattr("facecore.clips.live._PATIENCE", 0.05)
    done = run("live", "--no-window", "-o", "take.npz", *flags)
    assert done.status == bool(cause) and (cause or "with a face") in done.lines[0] and camera.released
    assert facecore.Recording.load("take.npz").tracks
    assert "--force" in run("live", "--no-window", "-o", "take.npz").lines[0]
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: Camera(0))
    assert "camera 3 gives no picture" in run("live", 3, "--no-window").lines[0]


def test_no_display_and_a_headless_opencv_get_one_line(run, tmp_path, monkeypatch):
    def headless(*_):
        raise cv2.error("The function is not implemented")

    monkeypatch.setattr(cv2, "namedWindow", headless)
    for display in ("", "unused"):
        monkeypatch.setenv("DISPLAY", display)
        done = run("live", clip(tmp_path / "a.mp4"), "-o", "take.csv")
        assert done.status == 1 and len(done.lines) == 1 and "--no-window" in done.lines[0]
    assert names(tmp_path) == ["a.mp4"]


def test_the_window_shows_the_tracked_face_under_xvfb(start, tmp_path):
    """FACECORE_GUI_OPENCV may name a folder that holds the full opencv-python, beside a headless installation."""
    path = os.pathsep.join(filter(None, map(os.environ.get, ("FACECORE_GUI_OPENCV", "PYTHONPATH"))))
    probe = [sys.executable, "-c", "import cv2, re; assert re.search('GUI: +(QT|GTK)', cv2.getBuildInformation())"]
    if not shutil.which("Xvfb") or subprocess.run(probe, env=os.environ | {"PYTHONPATH": path}).returncode:
        pytest.skip("needs Xvfb and an OpenCV with windows")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "640x480x24", "-fbdir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            display = ":" + server.stdout.readline().strip()
            process = start("live", clip(tmp_path / "a.mp4", 45), "-o", "take.npz", DISPLAY=display, PYTHONPATH=path)
            green = 0
            while process.poll() is None:
                screen = np.fromfile(tmp_path / "Xvfb_screen0", np.uint8)[-640 * 480 * 4 :].reshape(480, 640, 4)
                green = max(green, cv2.countNonZero(cv2.inRange(screen, (0, 220, 0, 0), (130, 255, 130, 255))))
                time.sleep(0.1)
        finally:
            server.terminate()
    assert process.returncode == 0, process.communicate()[1]
    assert green > 68 and facecore.Recording.load(tmp_path / "take.npz").timestamps[-1] > 1.4
