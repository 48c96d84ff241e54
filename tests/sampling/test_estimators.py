"""Each sampler's distribution, and what its corrections make of it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.sampling.drawn import (
    error,
    exact_operators,
    ids_of,
    irregular,
    local,
    many,
    mean_operators,
    operators,
    sampler_of,
    spread,
)

SIZE = 12
SAINTS = {
    "saint_node": {"nodes": 10},
    "saint_edge": {"edges": 4},
    "saint_walk": {"roots": 3},
    "saint_frontier": {"nodes": 10, "frontier": 4},
}


def small(**flags):
    return irregular(SIZE, 24, **flags)


@pytest.mark.parametrize(("directed", "side"), [(False, 0), (True, 1)])
@pytest.mark.parametrize(("name", "options"), [("neighbor", {"fanout": 2}), ("fastgcn", {"nodes": 3})])
def test_linear_aggregators_are_unbiased(name, options, directed, side):
    graph = small(directed=directed, weighted=directed)
    truth = exact_operators(graph.links.T.toarray())
    batches = list(many(sampler_of(name, graph, batch_size=3, **options), 1000))
    assert (
        error(mean_operators(batches, SIZE, side), truth) < 0.08 < error(mean_operators(batches[:4], SIZE, side), truth)
    )


def test_every_subset_of_a_nodes_links_is_as_likely():
    graph, node = irregular(6, 200), 0  # five nodes, all linked
    draws = [sorted(ids_of(batch)[1:]) for batch in many(sampler_of("neighbor", graph, [node], fanout=2), 600)]
    assert_allclose(np.unique(draws, axis=0, return_counts=True)[1], [100] * 6, rtol=0.3)


def test_fanouts_count_from_the_targets():
    (batch,) = many(sampler_of("neighbor", irregular(60, 3000), [0], fanout=[2, 5]), 1, depth=2)
    assert [hop.incoming.offsets.diff().tolist() for hop in batch.hops] == [[2, 5, 5], [2]]


def test_fastgcn_draws_by_the_squared_column_norm():
    graph = small(weighted=True)
    links, importance = graph.links.toarray(), np.square(exact_operators(graph.links.toarray())[3]).sum(0)
    for batch in many(sampler_of("fastgcn", graph, [0], nodes=1), 20):
        _, drawn = ids_of(batch)
        chance = importance[drawn] / importance[links[0] > 0].sum()
        assert batch.hops[0].incoming.weights.item() == pytest.approx(links[0, drawn] / chance, rel=1e-5)


def test_ladies_draws_only_linked_nodes_and_its_rows_sum_to_one():
    for batch in many(sampler_of("ladies", irregular(60, 200, weighted=True), batch_size=6, nodes=4), 20, depth=3):
        for hop, *_ in batch.hops:
            block = local(hop)
            assert hop.sender_count == hop.receiver_count + 4 and block[:, hop.receiver_count :].any(0).all()
            assert_allclose(local(hop.with_loops.row_normalised).sum(1)[block.any(1)], 1, rtol=1e-5)


def test_ladies_prefers_what_the_upper_layer_weighs_most():
    graph, rows = irregular(30, 70, weighted=True), [0, 1, 2, 3]
    looped = graph.links.toarray() + np.eye(30)
    importance = np.square(looped / looped.sum(1, keepdims=True))[rows].sum(0)[4:]
    drawn = np.concatenate([ids_of(batch)[4:] for batch in many(sampler_of("ladies", graph, rows, nodes=3), 400)])
    assert np.corrcoef(np.bincount(drawn, minlength=30)[4:], importance)[0, 1] > 0.95


@pytest.mark.parametrize("rescale", [False, True])
def test_a_cluster_batch_is_the_induced_subgraph_normalised_within_itself(rescale):
    graph = irregular(60, 200, directed=True, weighted=True)
    for batch in many(sampler_of("cluster", graph, parts=6, parts_per_batch=2, rescale=rescale), 3, depth=2):
        ids = ids_of(batch)
        found = np.array([local(each) for each in operators(batch.hops[0].incoming)])
        within = exact_operators(graph.links[ids][:, ids].toarray())
        assert_allclose(*((found[1], within[1]) if rescale else (found, within)), rtol=1e-5)
        assert not rescale or np.allclose(found[0].sum(1), graph.links.sum(1)[ids] * within[0].any(1))


def test_clusters_cut_far_fewer_links_than_random_parts():
    graph = irregular(200, 250)
    kept = sum(
        batch.hops[0][0].edge_count for batch in many(sampler_of("cluster", graph, parts=4, parts_per_batch=1), 4)
    )
    assert kept > 0.7 * graph.links.nnz


def saint_errors(name, graph, side=0, **options):
    """Of the mean aggregation given that a node is drawn, and of the mean weight of each node's loss."""
    batches = list(many(sampler_of(name, graph, coverage=1000, **SAINTS[name] | options), 700))
    shares = np.zeros(SIZE)
    for batch in batches:
        weights = 1 / batch.target_count if batch.loss_weights is None else batch.loss_weights.numpy()
        shares[batch.positions.numpy()] += weights
    truth = exact_operators(graph.links.T.toarray() if side else graph.links.toarray())
    return error(mean_operators(batches, SIZE, side), truth), np.abs(shares / len(batches) - 1 / SIZE).sum()


@pytest.mark.parametrize("name", SAINTS)
def test_saints_aggregation_and_loss_are_unbiased(name):
    assert max(saint_errors(name, small(weighted=True))) < 0.07


def test_saint_is_unbiased_against_the_direction_of_links_too():
    assert max(saint_errors("saint_walk", small(directed=True), side=1)) < 0.07


@pytest.mark.parametrize(("spoiled", "correction"), [(0, "aggregation_norm"), (1, "loss_norm")])
def test_saint_is_biased_without_either_correction(spoiled, correction):
    errors = saint_errors("saint_node", small(), **{correction: False})
    assert errors[spoiled] > 0.2 and errors[1 - spoiled] < 0.07


def test_saint_draws_nodes_by_degree_and_edges_by_inverse_degrees():
    graph = small()
    links, degrees = graph.links.toarray(), np.maximum(graph.links.sum(1), 1)
    nodes = sampler_of("saint_node", graph, nodes=50_000).visits(0)
    assert_allclose(np.bincount(nodes) / len(nodes), degrees / degrees.sum(), atol=0.005)
    drawn = np.zeros((SIZE, SIZE))
    np.add.at(drawn, tuple(sampler_of("saint_edge", graph, edges=50_000).visits(0).reshape(2, -1)), 1 / 50_000)
    assert_allclose(links * (drawn + drawn.T), links * (1 / degrees + 1 / degrees[:, None]) / SIZE, atol=0.005)


def test_a_frontier_walks_links_and_picks_its_walkers_by_degree():
    graph = small()
    degrees = np.maximum(graph.links.sum(1), 1)
    early = sampler_of("saint_frontier", graph, nodes=5000, frontier=500_000).visits(0)
    assert_allclose(np.bincount(early) / len(early), degrees / degrees.sum(), atol=0.015)
    alone = sampler_of("saint_frontier", graph, nodes=50, frontier=1).visits(0)
    assert graph.links.toarray()[alone[:-1], alone[1:]].all()


def test_a_hub_is_induced_like_any_other_node():
    graph = irregular(300, 30_000, weighted=True)
    (batch,) = many(sampler_of("saint_node", graph, nodes=4, aggregation_norm=False, loss_norm=False), 1)
    ids = ids_of(batch)
    assert np.array_equal(spread(batch.hops[0].incoming, ids, 300)[ids][:, ids], graph.links[ids][:, ids].toarray())
    assert batch.hops[0].incoming.edge_count
