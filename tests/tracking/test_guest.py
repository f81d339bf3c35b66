import gc
import subprocess
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import demo, draw, follow

import facecore

PROGRAM = """
import logging, os, random, sys, warnings
import cv2, numpy as np

frames = np.load(sys.argv[1])

def settings():
    state = np.random.get_state()[1].tobytes(), random.getstate(), np.geterr(), dict(os.environ), list(warnings.filters)
    return *state, cv2.getNumThreads(), logging.root.level, list(logging.root.handlers), sys.getswitchinterval()

def ticks():
    tasks = [task for task in os.listdir("/proc/self/task") if int(task) != os.getpid()]
    return {task: open(f"/proc/self/task/{task}/stat").read().split()[13] for task in tasks}

sockets = []
sys.addaudithook(lambda event, arguments: event.startswith("socket.") and sockets.append(event))
before, threads = settings(), set(ticks())
import facecore
for method in ("fused", "contour", "aam"):
    tracker = facecore.Tracker(method=method)
    for frame in frames:
        for face in tracker.update(frame):
            face.pose, face.contours, face.occlusion_mask()
assert len(facecore.track(frames, fps=30).tracks) == 1
assert settings() == before
assert set(ticks()) == threads
assert not sockets
assert not {"numba", "torch", "scipy"} & set(sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted through /proc")
def test_tracking_starts_no_thread_opens_no_socket_and_changes_no_setting(tmp_path):
    np.save(tmp_path / "frames.npy", demo().frames[::2])
    result = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path / "frames.npy"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_trackers_on_two_threads_give_what_one_gives_alone():
    frames = demo().frames
    with ThreadPoolExecutor(2) as pool:
        runs = [follow(frames), *pool.map(follow, [frames] * 2)]
    alone, *together = (np.array([face.points for face in faces]) for faces in runs)
    assert all((points == alone).all() for points in together)


def test_a_second_thread_is_turned_away_and_nothing_is_spoilt():
    drawing, inside, go_on = draw(), threading.Event(), threading.Event()

    def slow_finder(frame, box):
        inside.set()
        go_on.wait(10)
        return [(drawing.points, 1.0)]

    tracker = facecore.Tracker(finder=slow_finder)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(tracker.update, drawing.frame)
        inside.wait(10)
        with pytest.raises(RuntimeError, match="one Tracker for each thread"):
            tracker.update(drawing.frame)
        go_on.set()
    assert [face.id for face in first.result() + tracker.update(drawing.frame)] == [0, 0]


def test_dropped_trackers_give_their_memory_back():
    frames, held = [draw().frame] * 3, []
    tracemalloc.start()
    try:
        for _ in range(25):
            assert np.isfinite(follow(frames)[-1].pose.yaw)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[-1] - held[4] < 200_000  # a tracker holds megabytes


def test_neither_the_frame_nor_a_dropped_tracker_is_kept():
    frame, tracker = draw().frame, facecore.Tracker()
    faces = tracker.update(frame) + tracker.update(frame)
    references = weakref.ref(frame), weakref.ref(tracker)
    gc.disable()
    try:
        del frame
        assert references[0]() is None
        del tracker
        assert references[1]() is None
    finally:
        gc.enable()
    assert np.isfinite(faces[1].pose.yaw)
