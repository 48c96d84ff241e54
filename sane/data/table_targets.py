"""Target columns into answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sane.data import cells
from sane.data.column import MISSING, Column, folded, holds_numbers
from sane.data.dataset import TaskKind
from sane.data.files import refuse_past
from sane.data.table import Table
from sane.data.targets import MAX_CLASSES, Answers, infer_kind
from sane.data.wording import listed, quoted
from sane.errors import SaneError

MAX_LABEL_CELLS = 2 * 10**9  # labelled nodes × labels


def read_answers(
    table: Table, node_of_row: np.ndarray, columns: Sequence[Column], kind: TaskKind | None, noun: str
) -> tuple[Answers, list[str]]:
    """The answers, and lines for the summary. Rows that give one node different values mean multi-label."""
    if len(columns) > 1:
        return _label_columns(table, node_of_row, columns, kind, noun), []
    column = columns[0]
    values, classes = _values(table, column, kind)
    known = np.flatnonzero(values >= 0 if classes is not None else ~np.isnan(values))
    rows, firsts, owners = np.unique(node_of_row[known], return_index=True, return_inverse=True)
    values = values[known]
    notes = []
    if classes is not None and (odd := [name for name in classes if folded(str(name)) in MISSING]):
        notes.append(f"Read as a class: {listed(odd)}; only an empty target is unlabelled")
    several = np.zeros(len(table), dtype=bool)
    several[known] = values != values[firsts][owners]
    if kind == "multi-label" or (kind is None and several.any()):
        distinct, labels = np.unique(values, return_inverse=True)
        refuse_past(len(distinct), MAX_CLASSES, "different labels", table.source)
        refuse_past(len(rows) * len(distinct), MAX_LABEL_CELLS, "nodes × labels", table.source)
        matrix = np.zeros((len(rows), len(distinct)), dtype=bool)
        matrix[owners, labels] = True
        names = distinct if classes is None else classes[distinct]
        return Answers(rows, matrix, tuple(names.tolist()), "multi-label", noun=noun), notes
    table.refuse(several, column, f"is a second label for its {noun}.\nKeep one, or leave out --task {kind}.")
    answers = Answers(rows, values[firsts], (column.name,), kind, noun=noun)
    return answers if classes is None else replace(answers, kind="classification", classes=classes), notes


def _values(table: Table, column: Column, kind: TaskKind | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's number (NaN for none) and None; or each row's class (-1 for none) and the classes' names."""
    cell_kind = cells.kind_of_cells(column)
    if kind == "regression":
        return (cells.booleans if cell_kind == "boolean" else cells.numbers)(table, column), None
    spelled = np.array(column.values.to_pylist(), dtype=object)
    codes = not holds_numbers(column.values) and cells.matches(column.text, r"^0\d+$").any()
    if cell_kind == "boolean":
        return _classes(column, spelled, cells.booleans(table, column))
    if cell_kind == "number" and not codes:
        try:
            numbers = cells.numbers(table, column)
        except SaneError:
            if kind is None:
                raise
        else:
            if kind is None and not column.categorical and _are_measured(numbers):
                return numbers, None
            if cells.matches(column.text, r"^(0|-?[1-9]\d{0,14})$").all() and not holds_numbers(column.values):
                spelled = np.array(column.text.cast(pa.int64()).to_pylist(), dtype=object)
            return _classes(column, spelled, numbers)
    if kind is None:
        _refuse_respellings(table, column, spelled)
    return _classes(column, spelled, column.spread(np.argsort(np.argsort(spelled)).astype(float), np.nan))


def _are_measured(numbers: np.ndarray) -> bool:
    return infer_kind(numbers[~np.isnan(numbers)]) == "regression"


def _classes(column: Column, spelled: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One class for each different key, in their order, named as its first row spells it."""
    known = np.flatnonzero(~np.isnan(keys))
    _, firsts, inverse = np.unique(keys[known], return_index=True, return_inverse=True)
    classes = np.full(len(keys), -1)
    classes[known] = inverse
    return classes, spelled[column.codes[known[firsts]]]


def _refuse_respellings(table: Table, column: Column, spelled: np.ndarray) -> None:
    first_spelling: dict[str, str] = {}
    for code, name in enumerate(spelled):
        if (first := first_spelling.setdefault(folded(name).rstrip("."), name)) != name:
            table.refuse(
                column.codes == code,
                column,
                f"is almost the class {quoted(first)}.\n"
                "Spell them alike, or give --task classification to keep them apart.",
            )


def _label_columns(
    table: Table, node_of_row: np.ndarray, columns: Sequence[Column], kind: TaskKind | None, noun: str
) -> Answers:
    if kind not in (None, "multi-label"):
        raise SaneError(f"Several targets make a multi-label task, not {kind}.\nGive one --target.")
    matrix = np.stack([cells.booleans(table, column) for column in columns], axis=1)
    labelled = ~np.isnan(matrix).all(axis=1)
    for column, values in zip(columns, matrix.T, strict=True):
        table.refuse(
            labelled & np.isnan(values),
            column,
            "stands beside known labels.\nFill in all of a row's, or none.",
        )
    rows, owners = np.unique(node_of_row[labelled], return_inverse=True)
    merged = np.zeros((len(rows), len(columns)), dtype=bool)
    np.logical_or.at(merged, owners, matrix[labelled] > 0)
    return Answers(rows, merged, tuple(column.name for column in columns), "multi-label", noun=noun)
