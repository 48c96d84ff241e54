"""Features after a propagation that is computed once, before training."""

import math

import numpy as np
import torch

from sane.features.along_paths import paths_cost
from sane.features.neighbours import product_cost
from sane.graph.adjacency import Adjacency
from sane.graph.graph import Features, Graph
from sane.nn.propagation import Propagation, SeHGNN

_BLOCK_CELLS = 1 << 22
_FEWEST_COLUMNS = 16  # a cache line


def _block_width(graph: Graph) -> int:
    return _FEWEST_COLUMNS * max(_BLOCK_CELLS // (_FEWEST_COLUMNS * graph.node_count), 1)


def propagation_cost(propagation: Propagation, graph: Graph, width: int) -> float:
    """Rough one-core seconds of `propagated`, for features of that width."""
    if not propagation.precomputes:
        return 0.0
    if isinstance(propagation, SeHGNN):
        return paths_cost(propagation, graph)[0]
    block = min(_block_width(graph), width + -width % _FEWEST_COLUMNS)
    # The kernel is about three times as fast as the products that `product_cost` counts.
    each = product_cost(graph, block) / 3 + 4e-9 * graph.node_count * block
    return (propagation.steps + 0.5) * each * math.ceil(width / block)


def propagation_memory(propagation: Propagation, graph: Graph, width: int) -> float:
    """Its bytes at the peak, the result included."""
    if isinstance(propagation, SeHGNN):
        return paths_cost(propagation, graph)[1]
    block = min(_block_width(graph), width + _FEWEST_COLUMNS)
    columns = width * propagation.copies + block * (4 + propagation.copies)
    return 4 * graph.node_count * columns if propagation.precomputes else 0.0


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
