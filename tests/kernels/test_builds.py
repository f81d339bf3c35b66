import os
import subprocess
import sys

import numpy as np
import pytest

import facecore_ext

PROGRAM = """
import facecore, facecore_ext
from facecore.clips.puppet import Puppet
tracker, puppet = facecore.Tracker(), Puppet()
faces = [tracker.update(puppet.render(yaw=t, mouth=t / 20).frame)[0] for t in range(8)]
print(facecore_ext.BUILD, faces[-1].pose.yaw, *faces[-1].points.ravel())
"""


def run(build):
    environment = os.environ | {"FACECORE_BUILD": build}
    return subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)


def test_every_build_tracks_alike():
    names, *numbers = zip(*(run(build).stdout.split() for build in facecore_ext.BUILDS), strict=True)
    assert list(names) == facecore_ext.BUILDS
    assert np.ptp(np.array(numbers, float), axis=1).max() < 0.5


@pytest.mark.parametrize("build", ["sse9"])
def test_an_unknown_build_is_named(build):
    assert "FACECORE_BUILD is 'sse9'" in run(build).stderr
