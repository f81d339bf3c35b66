import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import contour as reference

from facecore.cli.bench_contour import cases
from facecore.contour import Network
from facecore.stats.mixture import Mixture
from facecore_ext import contour as kernels

seeds = st.integers(0, 999)


@given(seeds, st.integers(1, 4), st.integers(1, 5), st.integers(1, 8), st.integers(1, 40))
def test_the_network_matches_the_papers_product(seed, nodes, depth, components, count):
    rng, stack = np.random.default_rng(seed), (nodes, nodes, components)
    roots = rng.normal(size=(*stack, 2 * depth, 4 * depth + 2))
    weights, means = rng.dirichlet(np.ones(components), stack[:2]), rng.normal(size=(*stack, 2 * depth))
    network = Network((np.eye(depth),) * nodes, Mixture(weights, means, roots @ roots.swapaxes(-1, -2)))
    previous, candidates = 3 * rng.normal(size=(nodes, depth)), 30 * rng.normal(size=(nodes, count, depth))
    expected = reference.network_density(network.mixtures, previous, candidates)
    np.testing.assert_allclose(network.log_density(previous, candidates), expected, rtol=1e-4, atol=1e-3)
    best = candidates[range(nodes), expected.argmax(1)]
    np.testing.assert_array_equal(network.most_probable(previous, candidates), best)


@given(seeds, st.sampled_from([0.0, 2.0, 9.0]))
def test_searches_match_their_references(seed, gate):
    rng = np.random.default_rng(seed)
    learned = cv2.GaussianBlur(rng.uniform(0, 255, (60, 60)).astype(np.float32), (0, 0), 1.5)
    image = np.roll(learned, rng.integers(-2, 3, 2), (0, 1)) + 9
    probes = np.r_[rng.uniform(1, 58, (32, 2)), rng.normal(size=(32, 2))].astype(np.float32)
    search, (edges, shifts) = kernels.Search(np.zeros(32, np.float32)), np.empty((2, 5, 32), np.float32)
    search.learn(learned, 0j, 1, probes, 1)
    search.find(image, 0j, 1, probes, 1, gate, False, edges)
    search.find(image, 0j, 1, probes, 1, gate, True, shifts)
    for place, tangent, edge, shift in zip(probes[:32], probes[32:], edges.T, shifts.T, strict=True):
        normal = tangent[::-1] * (1, -1) / np.linalg.norm(tangent)
        np.testing.assert_allclose(edge[:2], normal, atol=1e-5)
        expected = reference.strongest_edge(image, place, normal, gate)
        assert edge[3] == 0 if expected is None else edge[2] == pytest.approx(expected, abs=0.01)
        assert shift[2] == pytest.approx(reference.profile_shift(learned, image, place, normal, gate), abs=0.01)


@given(st.floats(-3.5, 3.5))
def test_an_edge_is_placed_within_a_tenth_of_a_pixel(offset):
    def step_at(row):
        return np.tile(100 + 50 * np.tanh((np.arange(40)[:, None] - row) / 1.5), 40).astype(np.float32)

    probes, found = np.repeat(np.float32([[20, 20], [-1, 0]]), 16, 0), np.empty((5, 16), np.float32)
    search = kernels.Search(np.zeros(16, np.float32))
    search.learn(step_at(20), 0j, 1, probes, 1)
    for by_profile in (False, True):
        search.find(step_at(20 + offset), 0j, 1, probes, 1, 9, by_profile, found)
        assert found[2, 0] == pytest.approx(offset, abs=0.1)


@given(st.integers(-14, 14), st.integers(-14, 14), st.sampled_from([1, 3, 4]))
def test_mean_shift_matches_its_reference_and_finds_a_disc(x, y, channels):
    def disc_at(centre):
        return cv2.circle(np.full((120, 160, channels), 30, np.uint8), centre, 24, (90, 140, 220, 7), -1)

    learned, frame, start, colours = disc_at((80, 60)), disc_at((80 + x, 60 + y)), 80.1 + 60.1j, kernels.MeanShift()
    colours.learn(learned, start, 30)
    found = colours.seek(frame, start, 30)
    assert found == pytest.approx(reference.mean_shift(learned, frame, start, 30), abs=0.01)
    assert abs(found - start - complex(x, y)) < 0.2 * 30
    assert colours.last_gap <= colours.first_gap


@pytest.mark.parametrize("wild", [np.nan, np.inf, -1e30])
def test_wild_places_measure_nothing(wild):
    search, found = kernels.Search(np.zeros(16, np.float32)), np.empty((5, 16), np.float32)
    image, probes = np.eye(9, dtype=np.float32) * 200, np.full((32, 2), wild, np.float32)
    search.learn(image, 0j, 1, probes, 1)
    for by_profile in (False, True):
        search.find(image, 0j, 1, probes, 1, 9, by_profile, found)
        assert not (found[3] > 0).any()


def test_wrong_shapes_are_refused():
    def zeros(*shape):
        return np.zeros(shape, np.float32)

    for call in (
        lambda: kernels.spline(zeros(5), zeros(3, 2), zeros(1), zeros(1, 2), zeros(1, 2)),
        lambda: kernels.spline(zeros(6), zeros(3, 2), zeros(2), zeros(1, 2), zeros(1, 2)),
        lambda: kernels.Filter(zeros(2, 9, 8)),
        lambda: kernels.Filter(zeros(2, 9, 16)).update(zeros(2, 15), zeros(15), zeros(15)),
        lambda: kernels.Mixtures(2, zeros(4, 4, 16), zeros(2, 16)),
        lambda: kernels.Search(zeros(15)),
        lambda: kernels.Search(zeros(16)).learn(zeros(9, 9), 0j, 1, zeros(16, 2), 1),
        lambda: kernels.MeanShift().learn(np.zeros((9, 9, 2), np.uint8), 0j, 1),
    ):
        with pytest.raises(ValueError):
            call()


def test_every_microbenchmark_runs_at_two_sizes():
    sizes = {}
    for name, size, call in cases():
        call()
        sizes.setdefault(name, set()).add(size)
    assert {len(each) for each in sizes.values()} == {2}
