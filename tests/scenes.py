"""Drawn faces with known points, and measures of error, for the tests of tracking."""

from functools import cache

import numpy as np

import facecore
from facecore.clips.demo import demo_clip, with_noise
from facecore.clips.puppet import Puppet
from facecore.geometry.scheme import INNER, eye_span

puppet = cache(Puppet)
demo = cache(demo_clip)


def draw(seed=0, **pose):
    return puppet(seed).render(**pose)


def noisy(drawings):
    rng = np.random.default_rng(0)
    return [with_noise(drawing.frame, rng) for drawing in drawings]


def follow(frames, **options):
    """The first face of each frame, or None."""
    tracker = facecore.Tracker(**options)
    return [next(iter(tracker.update(frame, t / 30)), None) for t, frame in enumerate(frames)]


def distances(points, truth):
    """In percent of the eye span."""
    return 100 * np.linalg.norm(points - truth, axis=-1) / eye_span(truth)[..., None]


def error(points, truth):
    return distances(points, truth)[..., INNER].mean()
