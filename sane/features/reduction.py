"""Features cut down to a bounded number of dense columns."""

import numpy as np
from scipy import sparse

from sane.features.block import State
from sane.features.columns import by_chunks, fit_standard, reciprocal, standardise
from sane.features.linear import SPARE_VECTORS, leading_eigenvectors, one_blas_thread
from sane.graph.graph import Features

_ROUNDS = 4
_SAMPLE_ROWS = 10_000


def reduced_width(features: Features, width: int) -> int:
    return min(features.numbers.shape[1], width) + min(features.indicators.shape[1], width)


def reduction_cost(features: Features, width: int) -> float:
    sampled = min(1, _SAMPLE_ROWS / len(features.numbers))
    products = (width + SPARE_VECTORS) * (1 + 4 * _ROUNDS * sampled)
    dense = features.numbers.size * (6e-9 + 3e-11 * products) if features.numbers.shape[1] > width else 0
    wide = features.indicators.shape[1] > width
    return dense + wide * features.indicators.nnz * 2e-10 * products


def fit_reduction(features: Features, rows: np.ndarray, width: int) -> State:
    """Principal axes of those rows' numbers and indicators, where either has more than `width` columns."""
    sample = features.take(rows[:: 1 + len(rows) // _SAMPLE_ROWS])
    state: State = {}
    if sample.numbers.shape[1] > width:
        standard, numbers = fit_standard(sample.numbers, np.arange(len(sample.numbers)))
        state |= {f"number_{key}": value for key, value in standard.items()}
        state["number_axes"] = _principal_axes(numbers, width)
    if sample.indicators.shape[1] > width:
        # Rows of one length, so that a few long documents do not claim the axes.
        lengths = np.sqrt(sample.indicators.astype(np.float64).power(2).sum(axis=1))
        unit_rows = sparse.diags_array(reciprocal(lengths)) @ sample.indicators
        state["indicator_axes"] = _principal_axes(unit_rows.astype(np.float32), width)
    return state


def reduce(state: State, features: Features) -> np.ndarray:
    """Float32 [nodes, `reduced_width`]. A block that is narrow enough stays as it is."""
    numbers = features.numbers
    if "number_axes" in state:
        standard, axes = {"mean": state["number_mean"], "gain": state["number_gain"]}, state["number_axes"]
        with one_blas_thread():
            numbers = by_chunks(lambda chunk: standardise(standard, chunk) @ axes, numbers, axes.shape[1])
    if "indicator_axes" in state:
        return np.hstack([numbers, features.indicators @ state["indicator_axes"]], dtype=np.float32)
    if features.indicators.shape[1]:
        return np.hstack([numbers, features.indicators.toarray()], dtype=np.float32)
    return np.ascontiguousarray(numbers)


def _principal_axes(matrix: np.ndarray | sparse.csr_array, count: int) -> np.ndarray:
    """The leading right singular vectors."""

    def gram(vectors: np.ndarray) -> np.ndarray:
        return matrix.T @ (matrix @ vectors)

    return leading_eigenvectors(gram, matrix.shape[1], count, _ROUNDS, lambda vectors, _: gram(vectors))[1]
