"""Splits that a table's column decides."""

from collections.abc import Sequence

import numpy as np

from sane.data import cells
from sane.data.column import Column
from sane.data.splits import BOUNDS, Split, group_split, ordered_split
from sane.data.table import Table
from sane.data.wording import counted, listed, quoted
from sane.errors import SaneError

PART_NAMES = (("train", "training"), ("val", "valid", "validation", "dev"), ("test", "testing"))


def split_rule(split_column: str | None, split_by: str | None, split: str | int | None) -> tuple[str, str] | None:
    """How to split (`column`, `time` or `group`) and by which column; None if no column decides."""
    rule = None if split_column is None else ("column", split_column)
    if split_by is not None:
        how, _, name = split_by.partition(":")
        if how.casefold() not in ("time", "group") or not name:
            raise SaneError(f"Cannot split by {split_by!r}.\nWrite time:COLUMN or group:COLUMN.")
        if rule:
            raise SaneError("--split-column and --split-by both decide the split.\nGive one of them.")
        rule = (how.casefold(), name)
    if rule and split is not None and not (rule[0] == "group" and isinstance(split, int)):
        raise SaneError(f"The column {rule[1]!r} decides the split, so --split cannot.\nLeave one out.")
    return rule


def split_by_column(
    how: str, table: Table, column: Column, labelled: np.ndarray, seed: int, noun: str, bounds: Sequence[float] = BOUNDS
) -> tuple[Split, list[str]]:
    """The split of a table with a row a `noun`, and lines for the summary."""
    if how == "column":
        return _named_parts(column, labelled, noun)
    if how == "group":
        keys = column.spread(cells.folded_text(column).dictionary_encode().indices.to_numpy() * 1.0, np.nan)
    else:
        keys = (cells.numbers if cells.kind_of_cells(column) == "number" else cells.days)(table, column)
    unplaced = np.zeros(len(table), dtype=bool)
    unplaced[labelled] = np.isnan(keys[labelled])
    table.refuse(unplaced, column, f"leaves a labelled {noun} with no {how}.\nFill it in, or leave that {noun} out.")
    if how == "group":
        return group_split(labelled, keys[labelled], seed, quoted(column.name), bounds), []
    return ordered_split(labelled, keys[labelled], f"by time ({quoted(column.name)}, latest held out)", bounds), []


def _named_parts(column: Column, labelled: np.ndarray, noun: str) -> tuple[Split, list[str]]:
    text = cells.folded_text(column)
    train, validation, test = (column.spread(cells.among(text, names), False) for names in PART_NAMES)
    if not train.any() or not validation.any():
        raise SaneError(
            f"The split column {quoted(column.name)} has no {'val' if train.any() else 'train'} row; "
            f"it holds {listed(column.text[:9].to_pylist())}.\nMark rows as train, val and test."
        )
    rows = map(np.flatnonzero, (train, validation, test))
    split = Split(next(rows), next(rows), next(rows), f"column {quoted(column.name)}")
    left_out = labelled[~(train | validation | test)[labelled]]
    if not len(left_out):
        return split, []
    values = listed(sorted({column.cell(row) for row in left_out[:1000]}), 4)
    return split, [f"In no split: {counted(len(left_out), f'labelled {noun}')}, marked {values}"]
