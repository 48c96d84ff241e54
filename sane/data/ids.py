"""Node ids: always text, matched between tables, and numbered."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sane.data.column import Column
from sane.data.delimited import TEXT
from sane.data.table import Table
from sane.data.wording import quoted
from sane.errors import SaneError


def id_column(table: Table, name: str | None) -> Column:
    """The named column, or the first, with no blank cell."""
    column = table.columns[0] if name is None else table.column(name)
    if column.measured:
        raise SaneError(f"{table.source}: which column holds the ids?\nName it with --id, --source or --destination.")
    table.refuse(column.codes < 0, column, "should hold a node's id.\nFill it in, or remove the row.")
    return column


def positions(text: pa.Array, ids: pa.Array) -> np.ndarray:
    """Where each of `text` stands among `ids`; -1 if nowhere."""
    return pc.index_in(text, ids).fill_null(-1).to_numpy()


def node_rows(column: Column, ids: pa.Array) -> np.ndarray:
    return column.codes if column.text is ids else column.spread(positions(column.text, ids), -1)


def extended(ids: pa.Array, more: Sequence[pa.Array]) -> pa.Array:
    """`ids`, then the new ones sorted, shorter first (9 before 10), whatever the order of any file's rows."""
    named = pa.chunked_array(more, TEXT)
    new = pc.unique(named.filter(pc.invert(pc.is_in(named, ids))))
    keys = pa.table({"length": pc.binary_length(new), "id": new})
    order = pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")])
    return pa.concat_arrays([ids, new.take(order)]) if len(new) else ids


def first_rows(table: Table, key: Column, compared: Collection[Column]) -> np.ndarray:
    """For each row, the first one with its id. Rows that share an id must agree in the `compared` columns."""
    if len(key.values) == len(table):
        return np.arange(len(table))
    _, firsts, inverse = np.unique(key.codes, return_index=True, return_inverse=True)
    first = firsts[inverse]
    for column in compared:
        if len(differing := np.flatnonzero((cells := column.comparable()) != cells[first])):
            one, other = first[differing[0]], differing[0]
            raise SaneError(
                f"{table.source}: the id {quoted(key.cell(one))} is on {table.unit}s {table.places[one]} and "
                f"{table.places[other]}, which differ in column {quoted(column.name)} "
                f"({quoted(column.cell(one))} and {quoted(column.cell(other))}).\n"
                f"Remove one of them, or use --id if {quoted(key.name)} is not the id column."
            )
    return first


def aligned(owner_of_row: np.ndarray, node_count: int) -> np.ndarray:
    """For each node, the first row that it owns; -1 if none."""
    rows = np.full(node_count, -1)
    owners, firsts = np.unique(owner_of_row, return_index=True)
    rows[owners[owners >= 0]] = firsts[owners >= 0]
    return rows


def refuse_data_as_header(table: Table, columns: Sequence[Column], ids: pa.Array) -> None:
    """A text file whose id columns are named like nodes has lost its first row to the header."""
    if table.separator is None or not table.has_header:
        return
    names = [column.name for column in columns]
    like_ids = pc.is_in(ids, pa.array(names, TEXT)).true_count == len(set(names))
    if like_ids or (len(names) > 1 and all(name.isdecimal() for name in names)):
        raise SaneError(
            f"The header of {table.source} looks like data: {', '.join(map(quoted, names))}.\n"
            "Use --no-header, or give its columns names."
        )


def best_match(table: Table, ids: pa.Array, besides: Collection[Column]) -> Column | None:
    """The column, if any, that holds most of `ids`."""
    others = [column for column in table.columns if column not in besides and column.could_be_ids()]
    found = [pc.is_in(ids, column.text).true_count for column in others]
    return others[int(np.argmax(found))] if others and 2 * max(found) > len(ids) else None
