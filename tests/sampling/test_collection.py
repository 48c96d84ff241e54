import random

import numpy as np
import pytest
import torch
from scipy import sparse

from sane.graph.graph import Features, Graph, canonical_links
from sane.sampling.batch import NodeInputs
from sane.sampling.collection import CollectionSampler

CPU = torch.device("cpu")


def collection(directed):
    """Each node's feature is its number, and each edge's features are its two ends."""
    rng = np.random.default_rng(0)
    parts = np.repeat(np.arange(11), rng.integers(1, 7, 11))
    senders, receivers = np.nonzero((parts[:, None] == parts) & (rng.random((len(parts), len(parts))) < 0.4))
    links = canonical_links(senders, receivers, len(parts), rng.random(len(senders)) + 0.5, directed=directed)
    features = Features(np.arange(len(parts), dtype=np.float32)[:, None], sparse.csr_array((len(parts), 0)))
    ends = np.column_stack(links.nonzero()).astype(np.float32)
    return Graph(features, links, directed, True, parts, level="graph", edge_features=ends)


def dense(adjacency):
    parts = adjacency.weights, adjacency.senders, adjacency.offsets
    return sparse.csr_array(parts, shape=(adjacency.receiver_count, adjacency.sender_count)).toarray()


@pytest.mark.parametrize("directed", [False, True])
def test_an_epoch_holds_each_graph_once_and_whole(directed):
    graph, rows = collection(directed), np.array([0, 2, 3, 5, 6, 7, 10])
    inputs = NodeInputs(graph.features, graph.features.numbers[:, :0])
    batches = list(CollectionSampler(graph, rows, CPU, batch_size=3).batches(inputs, 2, random.Random(0)))
    assert sorted(torch.cat([batch.positions for batch in batches]).tolist()) == list(range(len(rows)))
    for batch in batches:
        nodes, hop = batch.numbers[:, 0].long().numpy(), batch.hops[0]
        assert (dense(batch.members) == (rows[batch.positions.numpy(), None] == graph.parts[nodes])).all()
        assert len(nodes) == np.isin(graph.parts, rows[batch.positions.numpy()]).sum()
        links = graph.links.toarray()[np.ix_(nodes, nodes)]
        assert (dense(hop.incoming) == links).all()
        assert (dense(hop.outgoing) == links.T).all()
        assert (hop.features.numpy() == nodes[np.column_stack(links.nonzero())]).all()
