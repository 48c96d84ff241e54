"""A user's table, whatever it was read from, with each cell's place for error messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sane.data.column import BLANK, Column, folded
from sane.data.wording import quoted
from sane.errors import SaneError, unknown_name

Places = np.ndarray | range


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    columns: tuple[Column, ...]
    places: Places  # each row's line in a text file, else its number
    unit: str = "row"
    separator: str | None = None  # of a text file
    has_header: bool = True
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.places)

    def find(self, name: str) -> Column | None:
        """The column of that name, or else the only one that differs from it in letter case alone."""
        if name in self._by_name:
            return self._by_name[name]
        alike = [column for column in self.columns if folded(column.name) == folded(name)]
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        lookup = unknown_name("column", name, [column.name[:60] for column in self.columns[:100]])
        raise SaneError(f"{self.source}: {lookup}")

    def take(self, rows: np.ndarray) -> "Table":
        """Some rows; -1 stands for a blank one."""
        distinct = {id(column.codes): column.codes for column in self.columns}
        taken = {key: np.append(codes, BLANK)[rows] for key, codes in distinct.items()}
        columns = tuple(replace(column, codes=taken[id(column.codes)]) for column in self.columns)
        return replace(self, columns=columns, places=np.append(as_array(self.places), BLANK)[rows])

    def refuse(self, wrong: np.ndarray, column: Column, problem: str) -> None:
        """Raise for the first row where `wrong` holds; `problem` follows the cell's value."""
        if wrong.any():
            row = int(wrong.argmax())
            value = quoted(column.cell(row)) if column.filled()[row] else "the blank cell"
            place = f"{self.source}, {self.unit} {self.places[row]}, column {quoted(column.name)}"
            raise SaneError(f"{place}: {value} {problem}")


def as_array(places: Places) -> np.ndarray:
    return np.arange(places.start, places.stop, dtype=np.int32) if isinstance(places, range) else places


def table_of(source: str, columns: Sequence[Column], places: Places, notes: Sequence[str]) -> Table:
    """Without blank rows and nameless blank columns. Other nameless columns are called `unnamed N`."""
    named = {}
    for number, column in enumerate(columns, 1):
        if column.name in named:
            raise SaneError(
                f"{source} has two columns named {quoted(column.name)}.\n"
                "Rename one, or use --no-header if the first row is data."
            )
        if column.name or column.filled().any():
            name = column.name or f"unnamed {number}"
            named[name] = replace(column, name=name)
    if not named:
        raise SaneError(f"{source} has no columns.\nGive a table with a row for each node or edge.")
    filled = np.zeros(len(places), dtype=bool)
    for column in named.values():
        if not filled.all():
            filled |= column.filled()
    table = Table(source, tuple(named.values()), places, notes=tuple(notes))
    return table if filled.all() else table.take(np.flatnonzero(filled))
