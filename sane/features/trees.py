"""The baseline that a GNN has to beat: boosted trees on neighbourhood statistics."""

from math import inf
from time import monotonic

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.boosting import boost
from sane.features.columns import reciprocal
from sane.features.labels import encode_labels
from sane.features.neighbours import degrees, directions, summarise, transitions
from sane.features.reduction import fit_reduction, reduce
from sane.graph.graph import Graph

_WIDTH = 32
_OWN_COLUMNS = 128
_AVERAGED_COLUMNS = 64


def boosted_trees(problem: Problem, seed: int, seconds: float | None = None) -> np.ndarray:
    """Float32 [nodes, outputs]: probabilities, or the regressed value in the user's units.

    The trees see a node's features, its degree, and the mean, sum, max and min of its neighbours'
    features. They stop early on the validation rows, and grow no further once `seconds` have passed.
    """
    deadline = monotonic() + (inf if seconds is None else seconds)
    table = statistics_table(problem)
    predicted = boost(table, problem.target, problem.train, problem.validation, seed, lambda: monotonic() > deadline)
    return predicted.astype(np.float32)


def statistics_table(problem: Problem) -> np.ndarray:
    """What the trees see of each node. In an inductive problem, a training row shows no held-out node."""
    graph, rows = problem.graph, problem.train.rows
    reduced = reduce(fit_reduction(graph.features.take(rows), _WIDTH), graph.features)
    telling = _telling_columns(problem)

    def describe(seen: Graph) -> np.ndarray:
        links, directed = seen.links, seen.directed
        means = [transitions(side) @ telling[:, :_AVERAGED_COLUMNS] for side in directions(links, directed)]
        around = [degrees(links, directed, seen.weighted), summarise(links, directed, reduced), *means]
        return np.hstack([reduced, telling, *around], dtype=np.float32)

    table = describe(graph)
    if problem.inductive:
        table[rows] = describe(graph.without(np.union1d(problem.validation.rows, problem.test_rows)))[rows]
    return table


def _telling_columns(problem: Problem) -> np.ndarray:
    """Of the features too wide to keep whole, the columns most correlated with the training labels.

    Principal components blur the single words and measurements that trees split on best.
    """
    features, rows = problem.graph.features, problem.train.rows
    labels = encode_labels(problem).astype(np.float64)
    labels *= reciprocal(labels.std(axis=0))
    blocks = [sparse.csr_array(block) for block in (features.numbers, features.indicators) if block.shape[1] > _WIDTH]
    if not blocks:
        return np.empty((problem.graph.node_count, 0), dtype=np.float32)
    wide = sparse.hstack(blocks, format="csr")
    sample = wide[rows].astype(np.float64)
    variance = (sample.power(2).mean(axis=0) - sample.mean(axis=0) ** 2).clip(min=0)
    explained = np.square(sample.T @ labels).sum(axis=1) * reciprocal(variance)
    return wide[:, np.argsort(-explained, kind="stable")[:_OWN_COLUMNS]].toarray()
