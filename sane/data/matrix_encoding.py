"""A feature matrix's recipe: plain JSON that lays out another graph's matrix the same way."""

from typing import Any

import numpy as np

from sane.data.matrices import Matrix, as_block, checked_matrix, incidence, is_mostly_zero, joined, no_features
from sane.data.wording import counted
from sane.errors import SaneError
from sane.graph.graph import Features

MAX_CODES = 200  # an integer column with more values is a count or a measurement

MatrixRecipe = dict[str, Any]


def fit_matrix(matrix: Matrix | None, name: str, train: np.ndarray | None = None) -> MatrixRecipe:
    """With the `train` rows, integer columns are taken for category codes, as molecules' atoms and bonds are."""
    if matrix is None:
        return {"width": 0, "indicators": False, "codes": None}
    values = checked_matrix(matrix, name)
    recipe = {"width": values.shape[1], "indicators": is_mostly_zero(values), "codes": None}
    if train is None or matrix.dtype.kind not in "iu" or not isinstance(matrix, np.ndarray):
        return recipe
    seen = [np.unique(column[train]) for column in matrix.reshape(values.shape).T]
    if all(np.isin(codes, (0, 1)).all() for codes in seen):
        return recipe
    return recipe | {"codes": [codes.tolist() if len(codes) <= MAX_CODES else None for codes in seen]}


def encode_matrix(matrix: Matrix | None, recipe: MatrixRecipe, name: str, row_count: int, noun: str) -> Features:
    """Codes that the recipe lacks leave no trace."""
    values = no_features(row_count).numbers if matrix is None else checked_matrix(matrix, name)
    if values.shape[0] != row_count:
        raise SaneError(f"{name} has {values.shape[0]:,} rows for {counted(row_count, noun)}.\nGive one row each.")
    if values.shape[1] != recipe["width"]:
        raise SaneError(
            f"The model was trained on {counted(recipe['width'], 'column')} of {name}, "
            f"but this graph has {values.shape[1]:,}.\nGive it a graph with the same features."
        )
    if recipe["codes"] is None:
        return as_block(values, indicators=recipe["indicators"])
    columns = (
        matrix.reshape(values.shape) if isinstance(matrix, np.ndarray) else as_block(values, indicators=False).numbers
    )
    return joined(map(_coded, columns.T, recipe["codes"]), row_count, recipe["codes"].count(None))


def _coded(column: np.ndarray, codes: list[int] | None) -> Features:
    if codes is None:
        return as_block(column[:, None].astype(np.float32), indicators=False)
    rows = np.flatnonzero(np.isin(column, codes))
    return as_block(incidence(rows, np.searchsorted(codes, column[rows]), (len(column), len(codes))), indicators=True)


def recipe_words(recipe: MatrixRecipe) -> str:
    """What the matrix became, for the summary."""
    if recipe["codes"] is None:
        return f"{counted(recipe['width'], 'column')}, {'sparse' if recipe['indicators'] else 'dense'}"
    coded = [codes for codes in recipe["codes"] if codes is not None]
    words = f"{counted(len(coded), 'integer column')} read as categories, with {sum(map(len, coded)):,} values"
    return words + (f", and {rest:,} as numbers" if (rest := recipe["width"] - len(coded)) else "")
