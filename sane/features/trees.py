"""The baseline that a GNN has to beat: boosted trees on neighbourhood statistics."""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from time import monotonic

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.boosting import MOST_CELLS, WORK, Table, boost
from sane.features.columns import reciprocal
from sane.features.labels import encode_labels
from sane.features.neighbours import degrees, directions, product_cost, summarise, transitions
from sane.features.reduction import fit_reduction, reduce, reduced_width, reduction_cost
from sane.graph.graph import Graph

_WIDTH = 32
_MOST_REDUCED_CELLS = 1 << 27  # on millions of nodes, fewer principal components are kept
_OWN_COLUMNS = 128
_AVERAGED_COLUMNS = 64


def boosted_trees(
    problem: Problem,
    seed: int,
    seconds: float | None = None,
    rows: np.ndarray | None = None,
    table: Callable[[Problem], Table] | None = None,
) -> np.ndarray:
    """Float32 [rows, outputs], by default for every node: probabilities, or the regressed value in the user's units.

    Unless another `table` is given, the trees see a node's features, its degree, and the mean, sum, max and min of
    its neighbours' features. They stop early on the validation rows, and grow no further once `seconds` have passed.
    """
    deadline = monotonic() + (inf if seconds is None else seconds)
    rows = np.arange(problem.graph.row_count) if rows is None else rows
    labelled = problem.target, problem.train, problem.validation
    return boost(
        (table or StatisticsTable)(problem),
        *labelled,
        rows,
        seed,
        lambda: monotonic() > deadline,
        problem.metric or "mae",
    )


def trees_cost(problem: Problem, row_count: int) -> float:
    """Rough one-core seconds of `boosted_trees` for that many rows."""
    graph, width = problem.graph, _reduced_width(problem.graph)
    columns = reduced_width(graph.features, width)
    summing = (1 + graph.directed) * (
        2 * product_cost(graph, columns) + product_cost(graph, graph.features.numbers.shape[1])
    )
    described = row_count + min(graph.node_count, MOST_CELLS // (5 * columns + 1))
    return WORK + reduction_cost(graph.features, width) + described * (summing / graph.node_count + 7e-6)


def _reduced_width(graph: Graph) -> int:
    blocks = sum(map(bool, graph.sizes[1:]))
    return int(np.clip(_MOST_REDUCED_CELLS // (graph.node_count * max(blocks, 1)), 1, _WIDTH))


class StatisticsTable:
    """What the trees see of each node. In an inductive problem, a training row shows no held-out node."""

    def __init__(self, problem: Problem) -> None:
        self._graph = graph = problem.graph
        features, width = graph.features, _reduced_width(graph)
        self._reduced = reduce(fit_reduction(features, problem.seen_nodes, width), features)
        self._sides = directions(graph.links, graph.directed)
        has_labels, dense = graph.level == "node", features.numbers.shape[1]
        telling = _telling_columns(problem, width) if has_labels else np.arange(0)
        self._numbers = telling[telling < dense]
        self._indicators = features.indicators[:, telling[telling >= dense] - dense]
        # Which of those, numbers first, are among the most telling.
        self._averaged = np.argsort(telling >= dense, kind="stable") < _AVERAGED_COLUMNS
        self._is_training, self._is_held_out = np.zeros((2, graph.node_count), dtype=bool)
        if problem.inductive and has_labels:
            self._is_training[problem.train.rows] = True
            self._is_held_out[problem.validation.rows] = self._is_held_out[problem.test_rows] = True

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        numbers = self._graph.features.numbers
        columns = [self._reduced[rows], numbers[np.ix_(rows, self._numbers)], self._indicators[rows].toarray()]
        for side in self._sides:
            links = self._seen(side[rows], rows)
            walk = transitions(links).astype(np.float32)
            means = [(walk @ numbers)[:, self._numbers]] if len(self._numbers) else []
            columns += [
                degrees(links, directed=False, weighted=self._graph.weighted),
                summarise(links, directed=False, values=self._reduced),
                np.hstack([*means, (walk @ self._indicators).toarray()])[:, self._averaged],
            ]
        return np.hstack(columns, dtype=np.float32)

    def _seen(self, links: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
        if (is_training := self._is_training[rows]).any():
            links.data[np.repeat(is_training, np.diff(links.indptr)) & self._is_held_out[links.indices]] = 0
            links.eliminate_zeros()
        return links


def _telling_columns(problem: Problem, width: int) -> np.ndarray:
    """Of the blocks of features wider than `width`, the columns most correlated with the training labels, best first.

    Principal components blur the single words and measurements that trees split on best.
    """
    features, rows = problem.graph.features, problem.train.rows
    row_size = features.numbers.shape[1] + features.indicators.nnz // len(features.numbers) + len(problem.target.names)
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[: MOST_CELLS // row_size + 1])
    labels = encode_labels(replace(problem, train=problem.train.take(chosen))).astype(np.float64)
    labels *= reciprocal(labels.std(axis=0))
    taken = features.take(rows[chosen])
    sample = sparse.hstack([sparse.csr_array(taken.numbers), taken.indicators], format="csr", dtype=np.float64)
    variance = (sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2).clip(min=0)
    explained = np.square(sample.T @ labels).sum(axis=1) * reciprocal(variance)
    block_widths = problem.graph.sizes[1:]
    wide = np.flatnonzero(np.repeat(block_widths, block_widths) > width)
    return wide[np.argsort(-explained[wide], kind="stable")[:_OWN_COLUMNS]]
