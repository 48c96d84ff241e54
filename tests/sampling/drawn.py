"""Small irregular graphs, and batches read back as dense matrices over the whole graph."""

import random

import numpy as np
import torch
from scipy import sparse

from sane.graph.graph import Features, Graph, canonical_links
from sane.sampling.batch import NodeInputs
from sane.space.choice import Choice
from sane.space.registry import SAMPLERS

CPU = torch.device("cpu")


def irregular(nodes=30, edges=70, *, directed=False, weighted=False, words=0, seed=0):
    """Low ids are hubs and the last node is isolated. Feature 0 is the node's id."""
    rng = np.random.default_rng(seed)
    ends = rng.integers(max(nodes - 1, 1), size=edges), ((nodes - 1) * rng.random(edges) ** 2).astype(int)
    weights = rng.uniform(0.5, 2, edges).astype(np.float32) if weighted else None
    numbers = np.c_[np.arange(nodes), rng.normal(size=(nodes, 3))].astype(np.float32)
    indicators = sparse.csr_array((rng.random((nodes, words)) < 2 / max(words, 1)).astype(np.float32))
    links = canonical_links(*ends, nodes, weights, directed=directed)
    return Graph(Features(numbers, indicators), links, directed, weighted)


def inputs_of(graph):
    return NodeInputs(graph.features, graph.features.numbers[:, :1])


def sampler_of(name, graph, rows=None, **options):
    rows = np.arange(graph.node_count) if rows is None else np.asarray(rows)
    return Choice(name=name, **options).make(SAMPLERS, graph, rows, CPU)


def many(sampler, count, depth=1):
    rng, inputs = random.Random(0), inputs_of(sampler.graph)
    while count > 0:
        batches = sampler.batches(inputs, depth, rng)
        yield from (batches[index] for index in range(min(count, len(batches))))
        count -= len(batches)


def ids_of(batch):
    return batch.numbers[:, 0].long().numpy()


def local(adjacency):
    arrays = adjacency.weights.numpy(), adjacency.senders.numpy(), adjacency.offsets.numpy()
    return sparse.csr_array(arrays, shape=(adjacency.receiver_count, adjacency.sender_count)).toarray()


def spread(adjacency, ids, size):
    """With the graph's ids for rows and columns."""
    out = np.zeros((size, size))
    out[ids[adjacency.receivers.numpy()], ids[adjacency.senders.numpy()]] = adjacency.weights.numpy()
    return out


def operators(adjacency):
    """What sage_sum, sage_mean, gin and gcn multiply by."""
    looped = adjacency.with_loops
    return [adjacency, adjacency.row_normalised, looped, looped.symmetrically_normalised]


def exact_operators(links):
    degrees, looped = links.sum(1, keepdims=True), links + np.eye(len(links))
    means = links / np.where(degrees > 0, degrees, 1)
    return np.array([links, means, looped, looped / np.sqrt((degrees + 1) * (degrees + 1).T)])


def mean_operators(batches, size, side=0):
    """The last hop's `operators`, each row averaged over the batches in which its node is a target."""
    total, seen = np.zeros((4, size, size)), np.zeros((size, 1))
    for batch in batches:
        ids = ids_of(batch)
        total += [spread(each, ids, size) for each in operators(batch.hops[-1][side])]
        seen[ids[: batch.target_count]] += 1
    return total / seen


def error(estimate, truth):
    """The largest among the operators, relative to their total weight."""
    return (np.abs(estimate - truth).sum((1, 2)) / truth.sum((1, 2))).max()
