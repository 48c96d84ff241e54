import numpy as np
import pytest
from hypothesis import given, settings, strategies

from sane.graph.graph import Graph, canonical_links

NODES = 6
_node = strategies.integers(0, NODES - 1)
edge_lists = strategies.lists(strategies.tuples(_node, _node, strategies.sampled_from([0, 0.5, 1, 7])), max_size=25)
flags = strategies.booleans()


def links_of(edges, directed, weighted):
    senders, receivers, weights = np.array(edges, dtype=float).reshape(-1, 3).T
    weights = weights if weighted else None
    return canonical_links(senders.astype(int), receivers.astype(int), NODES, weights, directed=directed)


def arrays_of(links):
    return links.indptr.tolist(), links.indices.tolist(), links.data.tolist()


@settings(derandomize=True, deadline=None)
@given(edge_lists, flags, flags)
def test_links_equal_a_loop_over_the_edges(edges, directed, weighted):
    expected = np.zeros((NODES, NODES))
    for sender, receiver, weight in edges:
        if sender != receiver:
            expected[receiver, sender] = max(expected[receiver, sender], weight if weighted else 1)
    expected = expected if directed else np.maximum(expected, expected.T)
    links = links_of(edges, directed, weighted)
    assert links.dtype == np.float32
    assert links.nnz == np.count_nonzero(expected)
    assert (links.toarray() == expected).all()


@settings(derandomize=True, deadline=None)
@given(edge_lists, flags, flags, strategies.randoms())
def test_order_repeats_loops_and_reversal_change_nothing(edges, directed, weighted, rng):
    respelled = [*edges, *[(u, v, weight / 2) for u, v, weight in edges[::2]], (3, 3, 9)]
    if not directed:
        respelled = [rng.choice([(u, v, weight), (v, u, weight)]) for u, v, weight in respelled]
    rng.shuffle(respelled)
    assert arrays_of(links_of(respelled, directed, weighted)) == arrays_of(links_of(edges, directed, weighted))


@pytest.mark.parametrize("repeats", [255, 256, 65_536])
def test_many_repeats_of_an_edge_are_one_edge(repeats):
    assert links_of([(0, 1, 1)] * repeats, directed=True, weighted=False).data.tolist() == [1]


def test_distant_node_numbers_do_not_collide():
    senders, receivers = np.array([1, 1], dtype=np.int32), np.array([0, 2**15], dtype=np.int32)
    assert canonical_links(senders, receivers, 2**17, np.array([2.0, 3.0]), directed=True).nnz == 2


@settings(derandomize=True, deadline=None, max_examples=30)
@given(edge_lists, strategies.lists(_node))
def test_hiding_nodes_equals_leaving_their_edges_out(edges, hidden):
    graph = Graph(None, links_of(edges, True, True)).without(np.array(hidden, dtype=int))
    kept = [edge for edge in edges if not set(edge[:2]) & set(hidden)]
    assert arrays_of(graph.links) == arrays_of(links_of(kept, True, True))
