"""Feature matrices that are used as they come."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from sane.errors import SaneError
from sane.graph.graph import Features

Matrix: TypeAlias = np.ndarray | sparse.sparray | sparse.spmatrix

# Up to this share of non-zero entries, a sparse product is the cheaper way through the first layer.
MAX_INDICATOR_DENSITY = 0.4


def features_of(matrix: Matrix, name: str = "The feature matrix") -> Features:
    """The whole matrix as `indicators` if it is mostly zero, else as `numbers`; the values do not change."""
    values = checked_matrix(matrix, name)
    return as_block(values, indicators=is_mostly_zero(values))


def no_features(node_count: int) -> Features:
    return features_of(np.empty((node_count, 0), dtype=np.float32))


def is_mostly_zero(matrix: np.ndarray | sparse.csr_array) -> bool:
    filled = np.count_nonzero(matrix if isinstance(matrix, np.ndarray) else matrix.data)
    return bool(filled <= MAX_INDICATOR_DENSITY * matrix.shape[0] * matrix.shape[1])


def as_block(matrix: np.ndarray | sparse.csr_array, *, indicators: bool) -> Features:
    """Features that hold a float32 `matrix` in one block and nothing in the other."""
    nothing = np.empty((matrix.shape[0], 0), dtype=np.float32)
    if indicators:
        return Features(nothing, sparse.csr_array(matrix))
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return Features(np.ascontiguousarray(dense), sparse.csr_array(nothing))


def joined(blocks: Sequence[Features]) -> Features:
    """The blocks side by side."""
    indicators = sparse.hstack([block.indicators for block in blocks], format="csr", dtype=np.float32)
    return Features(np.hstack([block.numbers for block in blocks]), sparse.csr_array(indicators))


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A float32 matrix with 1 at each of these places, however often it is listed."""
    index_type = sparse.get_index_dtype(maxval=max(*shape, len(rows)))
    places = rows.astype(index_type), columns.astype(index_type)
    return sparse.csr_array((np.ones(len(rows), dtype=bool), places), shape).astype(np.float32)


def checked_matrix(matrix: Matrix, name: str) -> np.ndarray | sparse.csr_array:
    """A finite float32 copy with a row a node; a vector becomes one column."""
    if matrix.ndim not in (1, 2) or matrix.dtype.kind not in "biuf":
        raise SaneError(f"{name} holds {matrix.dtype} in shape {matrix.shape}.\nGive numbers, one row for each node.")
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    with np.errstate(over="ignore"):
        if isinstance(matrix, np.ndarray):
            values = np.array(matrix, dtype=np.float32)
        else:
            values = sparse.csr_array(matrix, dtype=np.float32, copy=True)
            values.sum_duplicates()
            values.eliminate_zeros()
    if not np.isfinite(values if isinstance(values, np.ndarray) else values.data).all():
        entries = sparse.coo_array(values)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        raise SaneError(
            f"{name} holds {entries.data[first]} in row {entries.row[first]}, column {entries.col[first]} "
            "(counting from 0).\nFeatures must be finite in float32: replace that value."
        )
    return values
