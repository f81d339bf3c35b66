import numpy as np
import pytest

from facecore.analysis import Analyser, Camera
from facecore.analysis.head import FILE, Head
from facecore.clips import puppet
from facecore.io.archive import MODELS
from facecore.training import average_face, head


def test_the_recipes_rebuild_the_shipped_models(data, tmp_path):
    pytest.importorskip("torch")
    head.train(data, tmp_path)
    average_face.train(data, tmp_path)
    built = Head.load(tmp_path / FILE)
    np.testing.assert_allclose(built.mean, Head.load().mean, atol=1e-3)
    points = puppet.Puppet().render(mouth=1).points
    found = Analyser(built.compiled()).analyse(points, np.ones(68), Camera.from_size((320, 240)))
    assert found.blendshapes["jawOpen"] > 0.8
    np.testing.assert_allclose(
        np.load(tmp_path / puppet.FILE)["texels"], np.load(MODELS / puppet.FILE)["texels"], atol=0.02
    )
