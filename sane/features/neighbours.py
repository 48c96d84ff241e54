"""Degrees, and statistics of each node's neighbours."""

import numpy as np
from numba import njit
from scipy import sparse

from sane.features.columns import reciprocal

STATISTICS = ("mean", "sum", "max", "min")
_LARGEST = float(np.finfo(np.float32).max)


def directions(links: sparse.csr_array, directed: bool) -> list[sparse.csr_array]:
    """The links into each node and then, where directions are kept apart, the links out of it."""
    return [links, links.T.tocsr()] if directed else [links]


def either_way(links: sparse.csr_array, directed: bool) -> sparse.csr_array:
    """The links with their directions forgotten."""
    return links.maximum(links.T).sorted_indices() if directed else links


def strengths(links: sparse.csr_array) -> np.ndarray:
    """Each row's total weight, in float64."""
    return links @ np.ones(links.shape[1])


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
        summary = np.zeros((len(values), len(STATISTICS), values.shape[1]), dtype=np.float32)
        _summarise(side.indptr, side.indices, side.data, values, np.empty(values.shape[1]), summary)
        sides.append(summary.reshape(len(values), len(STATISTICS) * values.shape[1]))
    return np.hstack(sides)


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
