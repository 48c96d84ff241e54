"""A link problem as the baselines read it: who has what, and what else is known of each."""

from functools import cached_property

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.reduction import fit_reduction, reduce
from sane.graph.graph import Features, blind_links
from sane.tasks.held_out import pair_matrix

MOST_SIDE_VALUES = 32  # of one node
_COMPONENTS, _BINS = 16, 8


class Links:
    def __init__(self, problem: Problem) -> None:
        self.graph = graph = problem.graph
        assert graph.schema is not None
        self.schema = graph.schema
        self.sources, self.candidates = (slice(end.start, end.stop) for end in graph.ends)
        self.matrix = pair_matrix(graph, problem.train).astype(np.float32)  # sources × candidates, of 0 and 1
        self.counts = np.bincount(self.matrix.indices, minlength=self.matrix.shape[1]).astype(np.float32)

    @cached_property
    def _is_side_edge(self) -> np.ndarray:
        return (self.schema.kinds != 0) & (self.schema.kinds != self.schema.relations[0].reverse)

    @cached_property
    def own_edges(self) -> sparse.csr_array:
        """Nodes × nodes: the training links, either way."""
        return _pattern(blind_links(self.schema.keeping(~self._is_side_edge)))

    @cached_property
    def side_edges(self) -> sparse.csr_array:
        """Nodes × nodes: all other relations, either way."""
        return _pattern(blind_links(self.schema.keeping(self._is_side_edge)))

    @cached_property
    def source_values(self) -> sparse.csr_array:
        return self._side_values(self.sources)

    @cached_property
    def candidate_values(self) -> sparse.csr_array:
        return self._side_values(self.candidates)

    def _side_values(self, nodes: slice) -> sparse.csr_array:
        """Those nodes × what some but not all of them share: indicators, bins of numbers, and side neighbours.

        A neighbour that only one node has, such as an item's entry in a knowledge graph, stands for its own.
        """
        features, near = self.graph.features, self.side_edges[nodes]
        private = np.flatnonzero(near.sum(axis=0) == 1)
        neighbours = near + near[:, private] @ self.side_edges[private]
        parts = [features.indicators[nodes], _binned(features.numbers[nodes]), neighbours]
        values = _pattern(sparse.hstack(parts, format="csr"))
        holders = values.sum(axis=0)
        shared = np.flatnonzero((holders > 1) & (holders < values.shape[0]))
        values = values[:, shared[np.argsort(-holders[shared], kind="stable")]].sorted_indices()
        places = np.arange(values.nnz) - np.repeat(values.indptr[:-1], np.diff(values.indptr))
        values.data[places >= MOST_SIDE_VALUES] = 0  # the commonest stay
        return _pattern(values)


def _pattern(matrix: sparse.csr_array) -> sparse.csr_array:
    return (matrix != 0).astype(np.float32)


def _binned(numbers: np.ndarray) -> sparse.csr_array:
    """An indicator for each quantile bin of each column, or of each principal component if there are many."""
    count = len(numbers)
    features = Features(numbers[:, np.ptp(numbers, axis=0) > 0], sparse.csr_array((count, 0)))
    columns = reduce(fit_reduction(features, np.arange(count), _COMPONENTS), features)
    bins = np.empty(columns.shape, np.int64)
    for index, column in enumerate(columns.T):
        # Equal values share their middle rank, so a rare one is not merged with a common neighbour.
        ordered = np.sort(column)
        middle = ordered.searchsorted(column) + ordered.searchsorted(column, side="right")
        bins[:, index] = _BINS * index + middle * _BINS // (2 * count)
    offsets = np.arange(count + 1) * columns.shape[1]
    return sparse.csr_array((np.ones(bins.size, np.float32), bins.ravel(), offsets), (count, _BINS * columns.shape[1]))
