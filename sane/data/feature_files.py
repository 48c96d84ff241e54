"""Features that come beside the node table: a matrix, lists of feature numbers, or a second table."""

import json
import os
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from sane.data.column import column_of
from sane.data.delimited import TEXT
from sane.data.files import existing_file, format_of, open_text, reading, refuse_past
from sane.data.matrices import checked_matrix, incidence
from sane.data.table import Table
from sane.data.table_sources import Spelled, read_table
from sane.data.wording import quoted
from sane.errors import SaneError

MAX_JSON_BYTES = 10**9
MAX_WIDTH = 1_000_000


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    source: str
    values: np.ndarray | sparse.csr_array
    ids: pa.Array | None = None  # of its rows; None: they follow the node table
    numbers: np.ndarray | None = None  # for lists, the feature number of each column, ascending

    def rows(self, rows: np.ndarray) -> np.ndarray | sparse.csr_array:
        """Some rows; -1 stands for a row of zeros."""
        if np.array_equal(rows, np.arange(self.values.shape[0])):
            return self.values
        present = np.flatnonzero(rows >= 0)
        taken = incidence(present, rows[present], (len(rows), self.values.shape[0])) @ self.values
        return taken if isinstance(taken, np.ndarray) else taken.sorted_indices()


def read_features(given: Any, header: bool, spelled: Spelled) -> FeatureMatrix | Table:
    if isinstance(given, str | os.PathLike):
        path = existing_file(given)
        if format_of(path) == ".json":
            return _feature_lists(existing_file(path, MAX_JSON_BYTES))
        if format_of(path) in (".npy", ".npz"):
            return _matrix(matrix_file(path), str(path))
    elif sparse.issparse(given):
        return _matrix(given, "The feature matrix")
    elif hasattr(given, "__array__") and not hasattr(given, "columns"):
        return _matrix(np.asarray(given), "The feature matrix")
    return read_table(given, "features", header, spelled)


def _matrix(values: Any, source: str, ids: pa.Array | None = None) -> FeatureMatrix:
    refuse_past(values.shape[1] if values.ndim == 2 else 1, MAX_WIDTH, "columns", source)
    return FeatureMatrix(source, checked_matrix(values, source), ids)


def matrix_file(path: Path) -> Any:
    with reading(path), path.open("rb") as file:
        if format_of(path) == ".npy":
            return np.lib.format.open_memmap(path, mode="r")
        matrix = sparse.load_npz(file)
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)  # scipy trusts the indices, and would read out of bounds
        return matrix


def _feature_lists(path: Path) -> FeatureMatrix:
    shape = '\nWrite it as {"id": [3, 17, 42], …}, with the numbers of the features that each node has.'
    with open_text(path) as file:
        text = file.read(MAX_JSON_BYTES + 1)
        refuse_past(len(text), MAX_JSON_BYTES, "characters", path)
        try:
            pairs = json.loads(text, object_pairs_hook=tuple)
        except RecursionError:
            pairs = None
    if not isinstance(pairs, tuple) or not pairs:
        raise SaneError(f"{path} is not an object of lists.{shape}")
    keys = column_of("id", pa.array([key for key, _ in pairs], TEXT))
    by_code: dict[int, list[Any]] = {}
    for code, (key, entry) in zip(keys.codes.tolist(), pairs, strict=True):
        if code < 0 or not isinstance(entry, list) or not set(map(type, entry)) <= {int, float}:
            raise SaneError(f"{path}: the entry for {quoted(key)} is not an id with a list of numbers.{shape}")
        if by_code.setdefault(code, entry) != entry:
            raise SaneError(f"{path} has two different entries for {quoted(key)}.\nRemove one of them.")
    lists = list(by_code.values())
    lengths = np.array([len(entry) for entry in lists])
    try:
        flat = np.fromiter(chain.from_iterable(lists), dtype=np.float64)
    except OverflowError:
        raise SaneError(f"{path} holds a number that is too large.{shape}") from None
    whole = (flat >= 0) & (flat < 2**53) & (flat == np.floor(flat))
    # Lists of one length are vectors if they cannot be sets of feature numbers.
    if not np.ptp(lengths) and (not whole.all() or 2 * sum(len(set(row)) < len(row) for row in lists) > len(lists)):
        return _matrix(flat.reshape(len(lists), -1), str(path), keys.text)
    owners = np.repeat(np.arange(len(lists)), lengths)
    if not whole.all():
        key = keys.text[owners[whole.argmin()]].as_py()
        raise SaneError(f"{path}: {flat[whole.argmin()]}, listed for {quoted(key)}, is no feature number.{shape}")
    numbers, columns = np.unique(flat.astype(np.int64), return_inverse=True)
    refuse_past(len(numbers), MAX_WIDTH, "different features", path)
    return FeatureMatrix(str(path), incidence(owners, columns, (len(lists), len(numbers))), keys.text, numbers)
