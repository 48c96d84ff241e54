"""All of a graph's features: the JSON that says how they are made, and the making."""

from collections.abc import Mapping
from itertools import chain, starmap
from typing import Any

import numpy as np

from sane.data.column import Column
from sane.data.columns import dense_width, encode_column, fit_column
from sane.data.feature_files import FeatureMatrix
from sane.data.matrices import as_block, incidence, is_mostly_zero, joined
from sane.data.memory import Memory, Need, array_needs, refuse_past_memory
from sane.data.table_graph import TableGraph
from sane.data.wording import counted, listed, quoted
from sane.errors import SaneError
from sane.graph.graph import Features

MAX_LISTED_COLUMNS = 40  # past this, columns that became the same thing share a line of the summary


def fit_encoding(
    graph: TableGraph, train: np.ndarray, reserved: Mapping[Column, str]
) -> tuple[dict[str, Any], list[str]]:
    """The encoding and its lines of the summary. `reserved` says why a column is not a feature."""
    encoding: dict[str, Any] = {"columns": {}, "matrix": None}
    outcomes = []
    for role, keyed in graph.tables.items():
        for column in keyed.table.columns:
            if column is keyed.key or column in reserved:
                outcomes.append((column.name, reserved.get(column, "the id")))
                continue
            recipe, words = fit_column(keyed.table, column, train)
            outcomes.append((column.name, words))
            if recipe:
                encoding["columns"].setdefault(role, []).append(recipe)
    lines = _column_lines(outcomes)
    if matrix := graph.matrix:
        width = matrix.values.shape[1]
        numbers = None if matrix.numbers is None else matrix.numbers.tolist()
        mostly_zero = numbers is not None or is_mostly_zero(matrix.values)
        encoding["matrix"] = {"width": width, "indicators": mostly_zero, "numbers": numbers}
        what = f"a matrix of {counted(width, 'column')}" if numbers is None else f"lists of {width:,} features"
        lines.append(f"Feature input: {what}")
    return encoding, lines


def _column_lines(outcomes: list[tuple[str, str]]) -> list[str]:
    if len(outcomes) <= MAX_LISTED_COLUMNS:
        return [f"Column {quoted(name)}: {words}" for name, words in outcomes]
    alike: dict[str, list[str]] = {}
    for name, words in outcomes:
        alike.setdefault(words.partition(";")[0], []).append(name)
    return [f"{counted(len(names), 'column')} ({listed(names)}): {words}" for words, names in alike.items()]


def encode_features(graph: TableGraph, encoding: Mapping[str, Any], memory: Memory) -> Features:
    for role, recipes in encoding["columns"].items():
        if role not in graph.tables:
            names = listed([recipe["name"] for recipe in recipes])
            raise SaneError(f"The model needs the columns {names}.\nGive their table as --{role}.")
    if graph.matrix and not encoding["matrix"]:
        raise SaneError(f"The model was trained without the like of {graph.matrix.source}.\nLeave it out.")
    columns = [(graph.tables[role].table, each) for role, recipes in encoding["columns"].items() for each in recipes]
    matrices = [_encode_matrix(graph.matrix, encoding["matrix"])] if encoding["matrix"] else []
    width = sum(dense_width(recipe) for _, recipe in columns) + sum(block.numbers.shape[1] for block in matrices)
    if matrices and width > matrices[0].numbers.shape[1]:
        mend = "put the numeric columns in the matrix, or --ignore them"
        copy = Need(4 * len(graph.ids) * width, "a copy of the matrix joined to the numeric columns", mend)
        refuse_past_memory([copy, *array_needs(len(graph.ids), graph.links.nnz // 2, 0)], memory)
    return joined(chain(starmap(encode_column, columns), matrices), len(graph.ids), width)


def _encode_matrix(matrix: FeatureMatrix | None, recipe: Mapping[str, Any]) -> Features:
    if matrix and matrix.numbers is not None and recipe["numbers"] is not None:
        # Feature numbers that the model has not seen are left out.
        _, given, trained = np.intersect1d(matrix.numbers, recipe["numbers"], return_indices=True)
        renumbered = matrix.values @ incidence(given, trained, (len(matrix.numbers), recipe["width"]))
        return as_block(renumbered.sorted_indices(), indicators=True)
    if matrix and matrix.numbers is recipe["numbers"] and matrix.values.shape[1] == recipe["width"]:
        return as_block(matrix.values, indicators=recipe["indicators"])
    wanted = f"a matrix of {recipe['width']:,} columns" if recipe["numbers"] is None else "JSON feature lists"
    raise SaneError(f"The model was trained with {wanted}.\nGive the same for these nodes as --features.")
