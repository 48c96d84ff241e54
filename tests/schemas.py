"""Random typed graphs, built without any loader."""

import numpy as np
import torch
from scipy import sparse

from sane.graph.graph import Features, Graph, blind_links
from sane.graph.schema import Relation, edgeless_schema
from sane.sampling.batch import NodeInputs

CPU = torch.device("cpu")
COUNTS = 14, 20, 3
RELATIONS = (
    Relation("writes", 0, 1, 1),
    Relation("written_by", 1, 0, 0),
    Relation("in", 1, 2, 3),
    Relation("holds", 2, 1, 2),
    Relation("knows", 0, 0, 4),
    Relation("reviews", 0, 1, 6),
    Relation("reviewed_by", 1, 0, 5),
    Relation("empty", 2, 2, 7),
)


def random_typed(seed=0, weighted=False, edges=25, counts=COUNTS):
    """Authors, papers and venues. The last author has no edges, and one relation is empty."""
    rng = np.random.default_rng(seed)
    schema = edgeless_schema(["author", "paper", "venue"], counts, [6, 0, 0], [False, True, True], RELATIONS)
    for kind in (0, 2, 4, 5):
        ends = [
            schema.starts[each] + rng.integers(counts[each] - (each == 0), size=edges) for each in RELATIONS[kind][1:3]
        ]
        schema = schema.adding(kind, *ends, rng.uniform(0.5, 2, edges) if weighted else 1.0)
    numbers = rng.normal(size=(sum(counts), 6)).astype(np.float32)
    features = Features(numbers, sparse.csr_array((sum(counts), 0), dtype=np.float32))
    return Graph(features, blind_links(schema), weighted=weighted, schema=schema)


def inputs_of(graph):
    return NodeInputs(graph.features, np.empty((graph.node_count, 0), np.float32))


def dense_blocks(schema):
    """[relations, receivers, senders]."""
    blocks = np.zeros((len(schema.relations), schema.node_count, schema.node_count), np.float32)
    blocks[schema.kinds, schema.receivers, schema.senders] = schema.weights
    return torch.from_numpy(blocks)
