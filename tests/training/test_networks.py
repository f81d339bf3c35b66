import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("numba")

from facecore.analysis import BLENDSHAPES, expression
from facecore.finder import matte
from facecore.io.archive import MODELS, Archive
from facecore.training.__main__ import main
from facecore.training.expression import level_brows


@pytest.mark.parametrize("network", [matte, expression])
def test_the_recipe_makes_a_network_like_the_shipped_one(data, tmp_path, network):
    main([network.KIND, str(data), str(tmp_path), "--checkpoints", str(tmp_path / "kept"), "--steps", "2"])
    made, shipped = (Archive(folder / network.FILE, network.KIND, network.VERSION) for folder in (tmp_path, MODELS))
    assert (made.array("layers", np.int32, (None, 7)) == shipped.array("layers", np.int32, (None, 7))).all()
    assert made.array("weights", np.float32, (None,)).shape == shipped.array("weights", np.float32, (None,)).shape


def test_only_the_brows_labels_lose_what_follows_pitch():
    pitches = np.linspace(-0.4, 0.4, 9)
    shapes = np.tile(1 / (1 + np.exp(1 - 3 * pitches))[:, None, None], (1, 2, len(BLENDSHAPES)))
    level_brows(shapes, pitches)
    assert (np.ptp(shapes, axis=(0, 1)) < 1e-6).tolist() == [name.startswith("brow") for name in BLENDSHAPES]
