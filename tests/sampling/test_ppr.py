import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sane.sampling import ppr
from sane.sampling.ppr import top_ppr
from sane.sampling.pprgo import PprGoSampler
from tests.sampling.drawn import CPU, exact_operators, ids_of, inputs_of, irregular, local

ALL = np.arange(30)


def solved(graph, teleport):
    steps = exact_operators(graph.links.toarray().astype(float))[1]
    return teleport * np.linalg.inv(np.eye(len(steps)) - (1 - teleport) * (steps + np.diag(~steps.any(1))))


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 99), st.floats(0.05, 1), st.sampled_from([0.3, 1e-2, 1e-4]), st.integers(1, 30))
def test_push_falls_short_by_at_most_the_tolerance_for_each_link_and_keeps_the_largest(seed, teleport, tolerance, top):
    graph = irregular(seed=seed)
    whole, cut = (top_ppr(graph.links, ALL, teleport=teleport, top=k, tolerance=tolerance).toarray() for k in (30, top))
    missing = solved(graph, teleport) - whole
    assert (missing > -1e-6).all() and (missing <= tolerance * graph.links.sum(1) + 1e-6).all()
    assert np.array_equal(cut.diagonal(), whole.diagonal()) and np.array_equal(cut[cut > 0], whole[cut > 0])
    others = [-np.sort(-each * (1 - np.eye(30))) for each in (cut, whole)]
    assert np.array_equal(others[0], others[1] * (top - 1 > ALL))


def test_push_follows_weights_and_directions_into_dead_ends():
    graph = irregular(directed=True, weighted=True)
    assert_allclose(
        top_ppr(graph.links, ALL, teleport=0.2, top=30, tolerance=1e-9).toarray(), solved(graph, 0.2), atol=1e-6
    )


@pytest.mark.parametrize("flag", [False, True])
def test_walks_have_the_mean_and_variance_of_a_frequency(flag):
    graph = irregular(directed=flag, weighted=flag)
    truth = solved(graph, 0.3)
    draws = np.array([top_ppr(graph.links, ALL, teleport=0.3, top=30, walks=20, seed=n).toarray() for n in range(600)])
    assert_allclose(draws.mean(0), truth, atol=0.02)
    assert_allclose(draws.var(0), truth * (1 - truth) / 20, atol=0.003)


@pytest.mark.parametrize("kept", [0, 100])
@pytest.mark.parametrize("symmetric", [False, True])
def test_pprgo_batches_weigh_each_targets_top_nodes(symmetric, kept, monkeypatch):
    monkeypatch.setattr(ppr, "_KEPT_SOURCES", kept)
    graph, rows = irregular(weighted=True), ALL[1::2]
    options = {"teleport": 0.5, "top": 5, "tolerance": 1e-4}
    roots = np.where(graph.links.sum(1), graph.links.sum(1), 1) ** (symmetric / 2)
    expected = top_ppr(graph.links, ALL, **options).toarray() * roots[:, None] / roots
    sampler = PprGoSampler(graph, rows, CPU, batch_size=4, walks=0, symmetric=symmetric, **options)
    for batch in sampler.batches(inputs_of(graph), 0):
        assert_allclose(local(batch.ppr), expected[rows[batch.positions]][:, ids_of(batch)], rtol=1e-5)
        assert batch.ppr.edge_count == np.count_nonzero(expected[rows[batch.positions]])
