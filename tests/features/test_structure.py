from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings, strategies
from scipy import sparse

from sane.features import structure
from sane.features.pooled import PooledTable
from sane.graph.graph import Features, Graph, canonical_links
from tests.typed_graphs import graph_task


def random_graph(seed, nodes=16):
    rng = np.random.default_rng(seed)
    links = canonical_links(*rng.integers(nodes, size=(2, nodes)), nodes, rng.random(nodes) + 0.5)
    kinds = sparse.csr_array(np.eye(2, dtype=np.float32)[rng.integers(2, size=nodes)])
    return Graph(Features(np.empty((nodes, 0), np.float32), kinds), links, weighted=True)


@pytest.mark.parametrize("chunk", [20, 10**6])
def test_return_probabilities_are_the_diagonals_of_the_walks_powers(monkeypatch, chunk):
    monkeypatch.setattr(structure, "_CHUNK_ENTRIES", chunk)
    links = (graph := random_graph(0)).links.toarray()
    walk = links / links.sum(axis=1, keepdims=True).clip(min=1e-9)
    expected = [np.linalg.matrix_power(walk, steps).diagonal() for steps in range(2, 8)]
    np.testing.assert_allclose(structure.return_probabilities(graph, 7).T, expected, atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(strategies.integers(0, 999))
def test_colours_group_nodes_as_networkx_does(seed):
    graph = random_graph(seed)
    reference, ends = nx.from_scipy_sparse_array(graph.links), np.column_stack(graph.links.nonzero())
    nx.set_node_attributes(reference, dict(enumerate(graph.features.indicators.indices.tolist())), "kind")
    nx.set_edge_attributes(reference, {(u, v): int(u + v) % 2 for u, v in ends}, "bond")
    hashes = nx.weisfeiler_lehman_subgraph_hashes(reference, "bond", "kind", iterations=3)
    expected = np.array([hashes[node] for node in range(graph.node_count)])
    found = structure.refined_colours(replace(graph, edge_features=np.eye(2, dtype="f4")[ends.sum(1) % 2]), 3)
    assert ((found[:, None] == found) == (expected[:, None] == expected)).all()


def test_only_the_colours_of_training_graphs_get_columns():
    problem = graph_task(count=200, features=False).problem
    paths = replace(problem, train=problem.train.take(problem.train.values == 0))
    state, columns = structure.Colours().fit(paths)
    colours = structure.refined_colours(problem.graph, 3)
    assert set(state["colours"]) == set(colours[paths.seen_nodes].flat)
    assert (columns.sum(axis=1) == np.isin(colours, state["colours"]).sum(axis=1)).all()


def test_the_trees_see_each_graphs_size_and_pooled_features():
    problem, rows = graph_task().problem, np.array([7, 0, 31])
    graph, width = problem.graph, problem.graph.features.width
    for row, described in zip(rows, PooledTable(problem)[rows], strict=True):
        own = graph.features.dense()[graph.parts == row]
        np.testing.assert_allclose(described[: 1 + width], [len(own), *own.mean(axis=0)], rtol=1e-6)
