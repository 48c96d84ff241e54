import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.errors import SaneError
from sane.sampling import bagging
from sane.sampling.bag_policies import Balls, EdgeDeleted, Egos, NodeDeleted, Tuples
from sane.sampling.bagging import Bagging
from tests.bags import batch_of, reference_bag
from tests.sampling.drawn import local

POLICIES = [Balls(1), Balls(2), Egos(1, True), Egos(2, False), NodeDeleted(), EdgeDeleted(), Tuples(1), Tuples(2)]


@st.composite
def collections(draw):
    kind, graphs = draw(st.sampled_from([nx.Graph, nx.DiGraph])), []
    for size in draw(st.lists(st.integers(1, 6), min_size=1, max_size=3)):
        node, graph = st.integers(0, size - 1), nx.empty_graph(size, kind)
        edges = draw(st.lists(st.tuples(node, node, st.sampled_from([1.0, 0.5, 3.0])), max_size=10))
        graph.add_weighted_edges_from(edge for edge in edges if edge[0] != edge[1])
        graphs.append(graph)
    return graphs


def bags_of(graphs, policy, seed=None, **options):
    batch = batch_of(graphs)
    return list(Bagging(policy, (8,), both_ways=True, **options).bags(batch.hops[0], batch.members, seed))


@settings(derandomize=True, deadline=None, max_examples=80)
@given(collections(), st.sampled_from(POLICIES))
def test_a_bag_is_networkxs_subgraphs_with_their_weights_directions_and_edge_features(graphs, policy):
    (bag,) = bags_of(graphs, policy)
    whole = batch_of(graphs).hops[0].incoming
    hop = bag.links.hop(torch.stack([whole.receivers, whole.senders], dim=1))
    origins, bounds, marks = bag.copies[:3]
    links, starts = local(hop.incoming), np.cumsum([0, *map(len, graphs)])
    expected = [
        (start, *each) for graph, start in zip(graphs, starts, strict=False) for each in reference_bag(graph, policy)
    ]
    for (start, subgraph, own_marks), first, last in zip(expected, bounds[:-1], bounds[1:], strict=True):
        nodes = (origins[first:last] - start).tolist()
        assert sorted(nodes) == sorted(subgraph)
        assert np.array_equal(links[first:last, first:last], nx.to_numpy_array(subgraph, nodes).T)
        assert links[first:last].sum() == links[first:last, first:last].sum()
        assert own_marks == (None if marks is None else dict(zip(nodes, marks[first:last], strict=True)))
    assert np.array_equal(local(hop.outgoing), links.T) and np.array_equal(hop.incoming.degrees, links.sum(1))
    assert np.array_equal(hop.features, origins[np.c_[hop.incoming.receivers, hop.incoming.senders]])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(collections())
def test_resistances_are_those_of_the_laplacians_pseudo_inverse(graphs):
    (bag,) = bags_of(graphs, Balls(2))
    links, bounds = local(bag.links.sides[0]), bag.copies.bounds
    for own in map(slice, bounds, bounds[1:]):
        weights = np.maximum(links[own, own], links[own, own].T)
        inverse = np.linalg.pinv(np.diag(weights.sum(1)) - weights, rtol=1e-9)
        np.testing.assert_allclose(
            bag.resistances[own, 0], inverse[0, 0] + inverse.diagonal() - 2 * inverse[0], atol=1e-9
        )


def test_a_step_takes_distinct_subgraphs_all_equally_often_and_evaluation_takes_all():
    graphs = [nx.path_graph(7), nx.cycle_graph(5)]
    draws = [bags_of(graphs, NodeDeleted(), seed, fraction=0.3)[0] for seed in range(300)]
    roots = np.array([7 * bag.graphs + bag.picks for bag in draws])
    assert all(len(set(row)) == 3 + 2 for row in roots)
    np.testing.assert_allclose(np.bincount(roots.ravel()) / 300, [3 / 7] * 7 + [2 / 5] * 5, atol=0.09)
    assert len(bags_of(graphs, NodeDeleted(), fraction=0.3)[0].picks) == 12


@pytest.mark.parametrize("policy", [Balls(16), NodeDeleted(), Tuples(2)])
def test_only_the_bags_that_do_not_fit_are_sampled_and_evaluation_always_takes_the_same(policy, monkeypatch):
    monkeypatch.setattr(bagging, "MOST_BYTES", 32 * 8 * 2000)
    graphs = [nx.path_graph(4), nx.star_graph(99)]
    (step,) = bags_of(graphs, policy, seed=0)
    assert step.shares[0] == 1 and 8 <= (step.graphs == 1).sum() < 20 and len(step.copies.origins) < 2000
    (among,), (alone,) = bags_of(graphs, policy), bags_of(graphs[1:], policy)
    assert np.array_equal(among.picks[among.graphs == 1], alone.picks) and alone.shares[0] < 1


def test_a_bag_too_large_to_sample_is_refused_with_its_size_before_it_is_built(monkeypatch):
    monkeypatch.setattr(Bagging, "_bag", None)
    batch = batch_of([nx.cycle_graph(1000)])
    with pytest.raises(SaneError, match=r"1,000 nodes has a bag of 1,000,000 subgraphs with 1,000,000,000 nodes .* GB"):
        Bagging(Tuples(2), (8192,)).bags(batch.hops[0], batch.members, 0)


@pytest.mark.parametrize("hops", [1, 2])
def test_one_ball_too_large_to_invert_is_refused_however_small_the_others(hops, monkeypatch):
    monkeypatch.setattr(Bagging, "_bag", None)
    with pytest.raises(SaneError, match="at most 512 nodes, and one has 601"):
        bags_of([nx.star_graph(600)], Balls(hops), inverts=True)


def test_a_batch_that_comes_again_has_its_bag_already_unless_that_is_drawn():
    batch = batch_of([nx.cycle_graph(6)])

    def bag(seed, fraction):
        return next(iter(Bagging(Balls(1), (8,), fraction=fraction).bags(batch.hops[0], batch.members, seed)))

    assert bag(None, 0.5) is bag(None, 0.5) and bag(0, 1.0) is bag(1, 1.0) and bag(0, 0.5) is not bag(0, 0.5)
