"""All of a graph's features: the JSON that says how they are made, and the making."""

from collections.abc import Mapping, Sequence
from itertools import chain, starmap
from typing import Any

import numpy as np

from sane.data.column import Column
from sane.data.columns import Recipe, dense_width, encode_column, fit_column
from sane.data.feature_files import FeatureMatrix
from sane.data.matrices import as_block, incidence, is_mostly_zero, joined
from sane.data.memory import Memory, Need, array_needs, refuse_past_memory
from sane.data.table import Table
from sane.data.table_graph import NodeTables
from sane.data.wording import counted, listed, quoted
from sane.errors import SaneError
from sane.graph.graph import Features

MAX_LISTED_COLUMNS = 40  # past this, columns that became the same thing share a line of the summary


def fit_encoding(
    graph: NodeTables, train: np.ndarray, reserved: Mapping[Column, str]
) -> tuple[dict[str, Any], list[str]]:
    """The encoding and its lines of the summary. `reserved` says why a column is not a feature."""
    encoding: dict[str, Any] = {"columns": {}, "matrix": None}
    outcomes = []
    for role, keyed in graph.tables.items():
        recipes, found = fit_columns(keyed.table, train, {keyed.key: "the id", **reserved})
        outcomes += found
        if recipes:
            encoding["columns"][role] = recipes
    lines = column_lines(outcomes)
    if matrix := graph.matrix:
        width = matrix.values.shape[1]
        numbers = None if matrix.numbers is None else matrix.numbers.tolist()
        mostly_zero = numbers is not None or is_mostly_zero(matrix.values)
        encoding["matrix"] = {"width": width, "indicators": mostly_zero, "numbers": numbers}
        what = f"a matrix of {counted(width, 'column')}" if numbers is None else f"lists of {width:,} features"
        lines.append(f"Feature input: {what}")
    return encoding, lines


def fit_columns(
    table: Table, train: np.ndarray, reserved: Mapping[Column, str]
) -> tuple[list[Recipe], list[tuple[str, str]]]:
    """The recipes, and each column's name with what it became."""
    fitted = [(None, reserved[each]) if each in reserved else fit_column(table, each, train) for each in table.columns]
    outcomes = [(column.name, words) for column, (_, words) in zip(table.columns, fitted, strict=True)]
    return [recipe for recipe, _ in fitted if recipe], outcomes


def encode_columns(table: Table, recipes: Sequence[Recipe]) -> Features:
    return joined((encode_column(table, each) for each in recipes), len(table), sum(map(dense_width, recipes)))


def spelled_columns(encoding: Mapping[str, Any] | None) -> list[str]:
    """Those that must be read as more than their numbers."""
    tables = encoding["columns"].values() if encoding else ()
    return [each["name"] for recipes in tables for each in recipes if each["kind"] != "number"]


def column_lines(outcomes: list[tuple[str, str]], noun: str = "column") -> list[str]:
    if len(outcomes) <= MAX_LISTED_COLUMNS:
        return [f"{noun.capitalize()} {quoted(name)}: {words}" for name, words in outcomes]
    alike: dict[str, list[str]] = {}
    for name, words in outcomes:
        alike.setdefault(words.partition(";")[0], []).append(name)
    return [f"{counted(len(names), noun)} ({listed(names)}): {words}" for words, names in alike.items()]


def encode_features(graph: NodeTables, encoding: Mapping[str, Any], memory: Memory, edge_count: int = 0) -> Features:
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
        refuse_past_memory([copy, *array_needs(len(graph.ids), edge_count, 0)], memory)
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
