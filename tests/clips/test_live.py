import threading

import pytest

from facecore.clips.live import Feed


def test_a_slow_reader_gets_the_newest_frame():
    taken, sent = threading.Event(), threading.Event()

    def source():
        yield 0.0, "first"
        taken.wait()
        yield from ((0.0, name) for name in ("old", "older", "newest"))
        sent.set()

    with Feed(source()) as feed:
        frames = iter(feed)
        assert next(frames) == (0, "first")
        taken.set()
        sent.wait()
        assert list(frames) == [(0, "newest")] and feed.dropped == 2


def test_stop_does_not_wait_for_a_late_frame():
    with Feed([(5.0, "now"), (9999.0, "much later")]) as feed:
        for _, frame in feed:
            feed.stop()
            assert frame == "now"


def test_an_error_in_the_source_reaches_the_reader():
    def source():
        yield 0.0, "frame"
        raise OSError("unplugged")

    with Feed(source()) as feed, pytest.raises(OSError, match="unplugged"):
        list(feed)
