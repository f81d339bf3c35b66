import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import tiles

from facecore.aam import Fitter, Fitting, Model, Training, train
from facecore.aam.fitter import mean_distance

# Made by: train(tiles.examples(), Training(diagonal=24, partitions=3, trials=24, noise=(0, 1))).save(FIRST_VERSION)
FIRST_VERSION = Path(__file__).with_name("model_v1.npz")
ARRAYS = dict(np.load(FIRST_VERSION))
IMAGE, TRUTH = tiles.draw((0.5, 0.5, -0.5))


def changed(**arrays):
    np.savez(file := io.BytesIO(), **{key: array for key, array in (ARRAYS | arrays).items() if array is not None})
    return file.getvalue()


def test_a_saved_model_fits_the_same(model, examples, tmp_path):
    for original, rule in ((model, "q1"), (train(examples[:1], Training(partitions=0, lights=False)), "none")):
        original.save(path := tmp_path / "model.npz")
        models = original, Model.load(path), Model.load(path.read_bytes())
        first, *rest = (Fitter(each, Fitting(rule=rule)).fit(IMAGE, TRUTH + 2) for each in models)
        assert all((r.points == first.points).all() and (r.visibility == first.visibility).all() for r in rest)


def test_the_first_version_still_fits():
    assert mean_distance(Fitter(Model.load(FIRST_VERSION)).fit(IMAGE, TRUTH + 2).points, TRUTH) < 0.7


def test_a_newer_version_is_refused_by_name():
    with pytest.raises(ValueError, match="version 2 appearance model"):
        Model.load(changed(version=2))


@pytest.mark.parametrize("key", sorted(ARRAYS))
def test_every_array_is_needed(key):
    with pytest.raises(ValueError, match="given as bytes"):
        Model.load(changed(**{key: None}))


@pytest.mark.parametrize("key", ["triangles", "starts_0", "neighbours_1", "cells_1"])
@pytest.mark.parametrize("change", [-10_000, 2, 10_000])
def test_every_index_is_checked(key, change):
    array = ARRAYS[key].copy()
    array.flat[array.size // 2] += change
    with pytest.raises(ValueError, match="is damaged"):
        Model.load(changed(**{key: array}))


@settings(max_examples=120)
@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from(sorted(set(ARRAYS) - {"kind"})),
    st.integers(0, 10**6),
    st.sampled_from([0, 1, -1, 1e-30, 1e4, 1e30]),
    st.booleans(),
)
def test_an_edited_file_is_refused_or_usable(key, place, value, everywhere):
    array = ARRAYS[key].astype(float)
    array.flat[slice(None) if everywhere else place % array.size] = value
    try:
        model = Model.load(
            changed(**{key: array if ARRAYS[key].dtype.kind == "f" else array.clip(max=1e9).astype(int)})
        )
    except ValueError as error:
        assert "given as bytes" in str(error)
    else:
        assert np.isfinite(Fitter(model).fit(IMAGE, TRUTH).points).all()
