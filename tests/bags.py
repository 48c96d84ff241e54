"""networkx graphs as batches, and bags of subgraphs made one subgraph at a time."""

from itertools import product

import networkx as nx
import numpy as np
import torch
from scipy import sparse

from sane.graph.adjacency import Adjacency
from sane.sampling.bag_policies import Balls, EdgeDeleted, Egos, NodeDeleted
from sane.sampling.batch import Batch, Hop

CPU = torch.device("cpu")


def on_torus(*steps):
    nodes = product(range(4), repeat=2)
    return nx.Graph((4 * x + y, 4 * ((x + a) % 4) + (y + b) % 4) for x, y in nodes for a, b in steps)


ROOK = on_torus((0, 1), (0, 2), (1, 0), (2, 0))
SHRIKHANDE = on_torus((0, 1), (1, 0), (1, 1))


def links_of(graph, nodes=None, weight="weight"):
    return sparse.csr_array(nx.to_numpy_array(graph, nodes or sorted(graph), weight=weight).T)


def hop_of(links, directed, features=None):
    incoming = Adjacency.from_matrix(links, CPU)
    return Hop(incoming, Adjacency.from_matrix(links.T.tocsr(), CPU) if directed else incoming, features)


def batch_of(graphs, x=None, depth=1):
    """In float64. Each graph's nodes are 0 to n - 1."""
    links = sparse.csr_array(sparse.block_diag([links_of(graph) for graph in graphs]))
    members = sparse.csr_array(sparse.block_diag([np.ones((1, len(graph))) for graph in graphs]))
    x = torch.ones(links.shape[0], 1, dtype=torch.float64) if x is None else x
    hop = hop_of(links, graphs[0].is_directed())
    return Batch(x, None, [hop] * depth, members=Adjacency.from_matrix(members, CPU))


def _with_edges(graph, keeps):
    subgraph = graph.copy()
    subgraph.remove_edges_from([edge for edge in graph.edges if not keeps(set(edge))])
    return subgraph


def _standing(graph, node, other):
    from_it, to_it = graph.has_edge(node, other), graph.has_edge(other, node)
    return 4 if node == other else from_it + 2 * to_it


def reference_bag(graph, policy):
    """Each subgraph, with the marks of its nodes or None. Both directions are followed."""
    nodes, undirected = sorted(graph), graph.to_undirected()
    if isinstance(policy, Balls | Egos):
        balls = [nx.single_source_shortest_path_length(undirected, root, policy.hops) for root in nodes]
        if isinstance(policy, Balls):
            return [(graph.subgraph(ball), ball) for ball in balls]
        flags = [{node: int(node == root) for node in nodes} if policy.flagged else None for root in nodes]
        return [(_with_edges(graph, set(ball).issuperset), flag) for ball, flag in zip(balls, flags, strict=True)]
    if isinstance(policy, NodeDeleted):
        return [(_with_edges(graph, {root}.isdisjoint), None) for root in nodes]
    if isinstance(policy, EdgeDeleted):
        pairs = sorted(map(sorted, undirected.edges))
        return [(_with_edges(graph, set(pair).__ne__), None) for pair in pairs] or [(graph, None)]
    if policy.k == 1:
        return [(graph, {v: _standing(graph, v, root) for v in nodes}) for root in nodes]
    return [
        (graph, {v: _standing(graph, v, a) + 5 * _standing(graph, v, b) + 25 * _standing(graph, b, a) for v in nodes})
        for b, a in product(nodes, nodes)
    ]
