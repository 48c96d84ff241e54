"""What the boosted trees see of a whole graph."""

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.neighbours import degrees, summarise
from sane.features.reduction import fit_reduction, reduce
from sane.features.structure import Colours
from sane.sampling.collection import graph_starts, runs

_WIDTH = 48
_COLOURS = 256
_CHUNK = 4096  # graphs whose nodes are described at a time


class PooledTable:
    """A graph's size, statistics of its nodes' features and degrees and of its edges' features, and colour counts."""

    def __init__(self, problem: Problem) -> None:
        self._graph = graph = problem.graph
        self._reduction = fit_reduction(graph.features, problem.seen_nodes, _WIDTH)
        self._degrees = degrees(graph.links, graph.directed, graph.weighted)
        self._starts = graph_starts(graph)
        self._colour_counts = runs(self._starts) @ Colours(most=_COLOURS).fit(problem)[1]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        members, graph = runs(self._starts), self._graph
        chunks = np.split(rows, range(_CHUNK, len(rows), _CHUNK))
        columns = [np.vstack([self._of_nodes(members[each]) for each in chunks]), self._colour_counts[rows].toarray()]
        if graph.edge_features is not None:
            columns.append(summarise(runs(graph.links.indptr[self._starts])[rows], False, graph.edge_features))
        return np.hstack(columns, dtype=np.float32)

    def _of_nodes(self, members: sparse.csr_array) -> np.ndarray:
        features = reduce(self._reduction, self._graph.features.take(members.indices))
        values = np.hstack([features, self._degrees[members.indices]], dtype=np.float32)
        return np.column_stack([np.diff(members.indptr), summarise(runs(members.indptr), False, values)])
