"""What an edge task adds: an input from the edges' own columns, and the table that boosted trees see."""

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.block import Block, State
from sane.features.columns import SECONDS_PER_CELL, fit_standard, standardise
from sane.features.labels import encode_labels
from sane.features.reduction import fit_reduction, reduce, reduced_width
from sane.features.trees import StatisticsTable
from sane.graph.graph import Graph, Pairs
from sane.space.registry import INPUTS

_WIDTH = 16  # an edge's numbers and its indicators are each reduced to at most this many columns
_FOLDS = 5
_PRIOR_EDGES = 5  # a node's mean label is shrunk as if it had this many more edges, all typical


def _incidence(nodes: np.ndarray, node_count: int, counted: np.ndarray) -> sparse.csc_array:
    """Nodes × pairs, from one end of each pair."""
    return sparse.csc_array((counted.astype(np.float32), nodes, np.arange(len(nodes) + 1)), (node_count, len(nodes)))


def _summaries(graph: Graph, pairs: Pairs, values: np.ndarray) -> np.ndarray:
    visible, columns = np.ones(len(values), dtype=bool), []
    visible[[] if pairs.hidden is None else pairs.hidden] = False
    for end in pairs.ends.T:
        incidence = _incidence(end, graph.node_count, visible)
        counts = incidence.sum(axis=1)[:, None]
        columns += [np.log1p(counts), incidence @ values / counts.clip(min=1)]
    return np.hstack(columns, dtype=np.float32)


@INPUTS.register("edge_statistics")
class EdgeStatistics(Block):
    """In an edge task, the number of a node's edges and the mean of their columns, as source and as destination."""

    def column_count(self, problem: Problem) -> int:
        return 2 + 2 * reduced_width(pairs.features, _WIDTH) if (pairs := problem.graph.pairs) else 0

    def cost(self, problem: Problem) -> float:
        graph = problem.graph
        return SECONDS_PER_CELL * (graph.row_count + graph.node_count) * self.column_count(problem)

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        graph = problem.graph
        if (pairs := graph.pairs) is None:
            return {}, self.apply({}, graph, np.arange(0))
        state = fit_reduction(pairs.features, problem.train.rows, _WIDTH)
        standard, columns = fit_standard(_summaries(graph, pairs, reduce(state, pairs.features)), problem.seen_nodes)
        return state | standard, columns

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        if (pairs := graph.pairs) is None:
            return np.empty((graph.node_count, 0), np.float32)
        return standardise(state, _summaries(graph, pairs, reduce(state, pairs.features)))


class EdgeTable:
    """An edge's own columns and, for each end, its statistics and the mean label of its training edges.

    A training edge's means leave out its own fold, so that they never hold its label.
    """

    def __init__(self, problem: Problem) -> None:
        graph, train = problem.graph, problem.train.rows
        assert graph.pairs is not None
        self._pairs, self._own = graph.pairs, graph.pairs.features
        self._reduction = fit_reduction(self._own, train, 4 * _WIDTH)
        # In an inductive problem, every row sees the ends as training does.
        seen = graph.without(problem.held_out_rows) if problem.inductive else graph
        problem = Problem(seen, problem.target, problem.train, problem.validation, problem.test_rows)
        self._nodes, self._statistics = StatisticsTable(problem), EdgeStatistics().fit(problem)[1]
        self._folds = np.full(graph.row_count, _FOLDS)
        self._folds[train] = np.random.default_rng(0).integers(_FOLDS, size=len(train))
        labels = encode_labels(problem)[:, :_WIDTH]

        def means(end: np.ndarray, fold: int) -> np.ndarray:
            incidence = _incidence(end[train], graph.node_count, self._folds[train] != fold)
            return incidence @ labels / (incidence.sum(axis=1)[:, None] + _PRIOR_EDGES)

        self._means = [np.stack([means(end, fold) for fold in range(_FOLDS + 1)]) for end in self._pairs.ends.T]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        columns = [reduce(self._reduction, self._own.take(rows))]
        for ends, means in zip(self._pairs.ends[rows].T, self._means, strict=True):
            nodes, places = np.unique(ends, return_inverse=True)
            columns += [self._nodes[nodes][places], self._statistics[ends], means[self._folds[rows], ends]]
        return np.hstack(columns, dtype=np.float32)
