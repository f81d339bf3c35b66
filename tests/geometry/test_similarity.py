import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facecore.geometry.scheme import MIRROR
from facecore.geometry.similarity import Similarity, align, fit_similarity, procrustes

SHAPE = np.random.default_rng(0).normal(size=(9, 2))
similarities = st.builds(
    Similarity, st.complex_numbers(min_magnitude=0.1, max_magnitude=100), st.complex_numbers(max_magnitude=1000)
)


@given(similarities)
def test_a_similarity_is_recovered_and_undone(similarity):
    moved = similarity.apply(SHAPE)
    np.testing.assert_allclose(fit_similarity(SHAPE, moved), similarity, atol=1e-8)
    np.testing.assert_allclose(similarity.inverse().apply(moved), SHAPE, atol=1e-8)
    np.testing.assert_allclose(np.c_[SHAPE, np.ones(9)] @ similarity.matrix().T, moved, atol=1e-8)
    np.testing.assert_allclose(align(moved, SHAPE), SHAPE, atol=1e-8)


@given(st.lists(similarities, min_size=2, max_size=5))
def test_procrustes_leaves_no_difference_between_copies_of_a_shape(moves):
    mean, aligned = procrustes(np.array([move.apply(SHAPE) for move in moves]))
    np.testing.assert_allclose(aligned, np.broadcast_to(mean, aligned.shape), atol=1e-6)
    np.testing.assert_allclose(mean.mean(0), 0, atol=1e-6)


def test_mirroring_twice_changes_nothing():
    assert MIRROR[MIRROR].tolist() == list(range(68))
    assert MIRROR[[0, 36, 48, 30]].tolist() == [16, 45, 54, 30]
