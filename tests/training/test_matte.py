import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("numba")

from facecore.finder.matte import FILE, KIND, VERSION
from facecore.io.archive import MODELS, Archive
from facecore.training.__main__ import main


def test_the_recipe_makes_a_network_like_the_shipped_one(data, tmp_path):
    main(["matte", str(data), str(tmp_path), "--checkpoints", str(tmp_path / "kept"), "--steps", "2"])
    made, shipped = (Archive(folder / FILE, KIND, VERSION) for folder in (tmp_path, MODELS))
    assert (made.array("layers", np.int32, (None, 7)) == shipped.array("layers", np.int32, (None, 7))).all()
    assert made.array("weights", np.float32, (None,)).shape == shipped.array("weights", np.float32, (None,)).shape
