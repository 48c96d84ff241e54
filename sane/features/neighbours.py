"""Degrees, and statistics of each node's neighbours."""

import numpy as np
from numba import njit
from scipy import sparse

from sane.features.columns import reciprocal
from sane.graph.graph import Graph

STATISTICS = ("mean", "sum", "max", "min")
SECONDS_PER_PRODUCT = 2e-10  # one link times one column, in the cache
_CACHE_BYTES = 1 << 23
_LARGEST = float(np.finfo(np.float32).max)


def uncached_share(graph: Graph, columns: int) -> float:
    """Of random reads from a table with a row for each node, those that wait for main memory."""
    return max(1 - _CACHE_BYTES / (4 * graph.node_count * max(columns, 1)), 0)


def waiting_cost(graph: Graph, columns: int) -> float:
    """Rough one-core seconds spent waiting for memory, when a row of such a table is read along every link."""
    return graph.links.nnz * uncached_share(graph, columns) * (2.5e-8 + 3e-10 * columns)


def product_cost(graph: Graph, columns: int) -> float:
    """Rough one-core seconds to add up `columns` numbers along every link."""
    return SECONDS_PER_PRODUCT * graph.links.nnz * columns + waiting_cost(graph, columns)


def directions(links: sparse.csr_array, directed: bool) -> list[sparse.csr_array]:
    """The links into each node and then, where directions are kept apart, the links out of it."""
    return [links, links.T.tocsr()] if directed else [links]


def strengths(links: sparse.csr_array) -> np.ndarray:
    """Each row's total weight, in float64."""
    totals, filled = np.zeros(links.shape[0]), np.diff(links.indptr) > 0
    totals[filled] = np.add.reduceat(links.data, links.indptr[:-1][filled], dtype=np.float64)
    return totals


def transitions(links: sparse.csr_array) -> sparse.csr_array:
    """P = D⁻¹·A, in float64. A row without links stays empty."""
    shares = links.data * np.repeat(reciprocal(strengths(links)), np.diff(links.indptr))
    return sparse.csr_array((shares, links.indices, links.indptr), shape=links.shape)


def degrees(links: sparse.csr_array, directed: bool, weighted: bool) -> np.ndarray:
    """For each direction: the number of links and then, if `weighted`, their total weight."""
    columns = []
    for side in directions(links, directed):
        columns += [np.diff(side.indptr), strengths(side)] if weighted else [np.diff(side.indptr)]
    return np.stack(columns, axis=1, dtype=np.float64)


def summarise(links: sparse.csr_array, directed: bool, values: np.ndarray) -> np.ndarray:
    """Float32 [nodes, directions · `STATISTICS` · columns] of the neighbours' `values`.

    Weights count in the mean and the sum. A node without neighbours gets zeros.
    """
    sides = []
    for side in directions(links, directed):
        summary = np.zeros((side.shape[0], len(STATISTICS), values.shape[1]), dtype=np.float32)
        _summarise(side.indptr, side.indices, side.data, values, np.empty(values.shape[1]), summary)
        sides.append(summary.reshape(len(summary), len(STATISTICS) * values.shape[1]))
    return np.hstack(sides) if directed else sides[0]


@njit(nogil=True, cache=True)
def _summarise(
    starts: np.ndarray,
    senders: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    total: np.ndarray,
    summary: np.ndarray,
) -> None:
    for node in range(len(starts) - 1):
        if starts[node] == starts[node + 1]:
            continue
        highest, lowest = summary[node, 2], summary[node, 3]
        for column in range(len(total)):
            total[column], highest[column], lowest[column] = 0.0, -np.inf, np.inf
        strength = 0.0
        for link in range(starts[node], starts[node + 1]):
            weight, row = np.float64(weights[link]), values[senders[link]]
            strength += weight
            for column in range(len(total)):
                total[column] += weight * row[column]
                highest[column] = max(highest[column], row[column])
                lowest[column] = min(lowest[column], row[column])
        for column in range(len(total)):
            summary[node, 0, column] = total[column] / strength
            summary[node, 1, column] = max(-_LARGEST, min(total[column], _LARGEST))
