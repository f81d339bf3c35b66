import pytest

from facecore.clips.demo import demo_clip


@pytest.fixture(scope="session")
def calm():
    """The frames and points of the demo clip before its hand comes, and their interval."""
    clip = demo_clip((320, 240))
    count = int(2 * clip.fps)
    return clip.frames[:count], clip.points[:count], 1 / clip.fps
