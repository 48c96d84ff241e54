"""Feature matrices that are used as they come."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from sane.errors import SaneError
from sane.graph.graph import Features
from sane.storage.arrays import row_chunks

Matrix: TypeAlias = np.ndarray | sparse.sparray | sparse.spmatrix

# Up to this share of non-zero entries, a sparse product is the cheaper way through the first layer.
MAX_INDICATOR_DENSITY = 0.4
LARGEST_COPY = 10**8  # bytes


def features_of(matrix: Matrix, name: str = "The feature matrix") -> Features:
    """The whole matrix as `indicators` if it is mostly zero, else as `numbers`; the values do not change."""
    values = checked_matrix(matrix, name)
    return as_block(values, indicators=is_mostly_zero(values))


def no_features(node_count: int) -> Features:
    return as_block(np.empty((node_count, 0), dtype=np.float32), indicators=False)


def is_mostly_zero(matrix: np.ndarray | sparse.csr_array) -> bool:
    chunks = row_chunks(matrix if isinstance(matrix, np.ndarray) else matrix.data)
    filled = sum(np.count_nonzero(chunk != 0) for chunk in chunks)
    return bool(filled <= MAX_INDICATOR_DENSITY * matrix.shape[0] * matrix.shape[1])


def as_block(matrix: np.ndarray | sparse.csr_array, *, indicators: bool) -> Features:
    """Features that hold a float32 `matrix` in one block and nothing in the other."""
    nothing = np.empty((matrix.shape[0], 0), dtype=np.float32)
    if indicators:
        chunks = row_chunks(matrix) if isinstance(matrix, np.ndarray) and matrix.size else [matrix]
        return Features(nothing, sparse.vstack([sparse.csr_array(chunk) for chunk in chunks], format="csr"))
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return Features(np.ascontiguousarray(dense), sparse.csr_array(nothing.shape, dtype=np.float32))


def joined(blocks: Iterable[Features], row_count: int, dense_width: int) -> Features:
    """The blocks side by side, taken one at a time. Numbers that are all in one block are not copied."""
    numbers, done = np.empty((row_count, dense_width), dtype=np.float32), 0
    indicators = [no_features(row_count).indicators]
    for block in blocks:
        if (width := block.numbers.shape[1]) == dense_width:
            numbers = block.numbers
        else:
            numbers[:, done : done + width] = block.numbers
        done += width
        indicators += [block.indicators] if block.indicators.shape[1] else []
    return Features(numbers, sparse.csr_array(sparse.hstack(indicators, format="csr", dtype=np.float32)))


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """A float32 matrix with 1 at each of these places, however often it is listed."""
    index_type = sparse.get_index_dtype(maxval=max(*shape, len(rows)))
    places = rows.astype(index_type), columns.astype(index_type)
    return sparse.csr_array((np.ones(len(rows), dtype=bool), places), shape).astype(np.float32)


def checked_matrix(matrix: Matrix, name: str) -> np.ndarray | sparse.csr_array:
    """Finite float32 with a row a node; a vector becomes one column. It is a copy unless `is_used_in_place`."""
    if matrix.ndim not in (1, 2) or matrix.dtype.kind not in "biuf":
        raise SaneError(f"{name} holds {matrix.dtype} in shape {matrix.shape}.\nGive numbers, one row for each node.")
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    with np.errstate(over="ignore"):
        if not isinstance(matrix, np.ndarray):
            values = sparse.csr_array(matrix, dtype=np.float32, copy=True)
            values.sum_duplicates()
            values.eliminate_zeros()
            _refuse_infinite(values, 0, name)
            return values
        in_place, start = is_used_in_place(matrix), 0
        dense = np.asarray(matrix) if in_place else np.empty(matrix.shape, dtype=np.float32)
        for chunk in row_chunks(matrix):
            if not in_place:
                dense[start : start + len(chunk)] = chunk
            _refuse_infinite(dense[start : start + len(chunk)], start, name)
            start += len(chunk)
        return dense


def is_used_in_place(matrix: np.ndarray) -> bool:
    return matrix.nbytes > LARGEST_COPY and matrix.dtype == np.float32 and matrix.flags.c_contiguous


def _refuse_infinite(values: np.ndarray | sparse.csr_array, first_row: int, name: str) -> None:
    if not np.isfinite(values if isinstance(values, np.ndarray) else values.data).all():
        entries = sparse.coo_array(values)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        raise SaneError(
            f"{name} holds {entries.data[first]} in row {first_row + entries.row[first]}, column {entries.col[first]} "
            "(counting from 0).\nFeatures must be finite in float32: replace that value."
        )
