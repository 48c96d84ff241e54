"""Features after a propagation that is computed once, before training."""

import numpy as np
import torch

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Features, Graph
from sane.nn.propagation import Propagation

_BLOCK_CELLS = 1 << 22
_FEWEST_COLUMNS = 16  # a cache line


def _block_width(graph: Graph) -> int:
    return _FEWEST_COLUMNS * max(_BLOCK_CELLS // (_FEWEST_COLUMNS * graph.node_count), 1)


def propagated(propagation: Propagation, graph: Graph, features: Features) -> Features:
    """All dense. A few columns are propagated at a time, so that little is needed beside the result."""
    if not propagation.precomputes:
        return features
    adjacency, step = Adjacency.from_matrix(graph.links, torch.device("cpu")), _block_width(graph)
    out, done = torch.empty(graph.node_count, propagation.copies, features.width), 0
    for matrix in (features.numbers, features.indicators):
        for start in range(0, matrix.shape[1], step):
            columns = matrix[:, start : start + step]
            block = torch.from_numpy(np.array(columns) if isinstance(columns, np.ndarray) else columns.toarray())
            for copy, power in enumerate(propagation.before(adjacency, block)):
                out[:, copy, done : done + block.shape[1]] = power
            done += block.shape[1]
    return Features(out.flatten(1).numpy(), features.indicators[:, :0])
