"""A user's table, whatever it was read from, with each cell's place for error messages."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sane.data.delimited import TEXT, read_delimited
from sane.data.files import MAX_COLUMNS, MAX_ROWS, existing_file, format_of, reading, refuse_past
from sane.data.wording import counted, quoted
from sane.errors import SaneError, unknown_name

BLANK = np.int32(-1)
PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"
NOT_TABLES = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".npz", ".pt", ".pkl")


@dataclass(frozen=True, eq=False)
class Column:
    """Each different value once, so that cleaning and parsing cost nothing for repeats."""

    name: str
    values: pa.Array  # text without stray spaces, or the source's own numbers or booleans
    codes: np.ndarray  # each row's place in `values`; -1 where it is blank
    categorical: bool = False  # the source says so

    @cached_property
    def text(self) -> pa.Array:
        if pa.types.is_floating(self.values.type):  # pandas makes floats of whole numbers that have gaps
            with suppress(pa.ArrowInvalid):
                return self.values.cast(pa.int64()).cast(TEXT)
        return self.values.cast(TEXT)

    def cell(self, row: int) -> str:
        return "" if self.codes[row] < 0 else self.text[self.codes[row]].as_py()

    def spread(self, per_value: np.ndarray, blank: Any) -> np.ndarray:
        """One entry a row, from one entry a value."""
        return np.append(per_value, np.array(blank, dtype=per_value.dtype))[self.codes]


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    columns: tuple[Column, ...]
    places: np.ndarray  # each row's line in a text file, else its number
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
        columns = tuple(replace(column, codes=np.append(column.codes, BLANK)[rows]) for column in self.columns)
        return replace(self, columns=columns, places=np.append(self.places, BLANK)[rows])

    def refuse(self, wrong: np.ndarray, column: Column, problem: str) -> None:
        """Raise for the first row where `wrong` holds; `problem` follows the cell's value."""
        if wrong.any():
            row = int(wrong.argmax())
            value = quoted(column.cell(row)) if column.codes[row] >= 0 else "the blank cell"
            place = f"{self.source}, {self.unit} {self.places[row]}, column {quoted(column.name)}"
            raise SaneError(f"{place}: {value} {problem}")


def folded(text: str) -> str:
    """One spelling for text that differs only in letter case or character width."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def respelled(text: pa.Array, respell: Callable[[str], str]) -> pa.Array:
    """Apply `respell` to the values that are not ASCII."""
    foreign = pc.invert(pc.string_is_ascii(text))
    if not foreign.true_count:
        return text
    return pc.replace_with_mask(text, foreign, pa.array(map(respell, text.filter(foreign).to_pylist()), TEXT))


def column_of(name: str, cells: pa.Array | pa.ChunkedArray) -> Column:
    categorical = pa.types.is_dictionary(cells.type)
    if categorical:
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if pa.types.is_duration(cells.type):
        cells = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
    typed = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or cells.type == pa.bool_()
    values, codes = _distinct(cells if typed else cells.cast(TEXT))
    if typed:
        cleaned = pc.if_else(pc.is_null(values, nan_is_null=True), None, values)
    else:
        cleaned = respelled(pc.utf8_trim(values, PADDING), lambda text: unicodedata.normalize("NFC", text))
        cleaned = pc.if_else(pc.equal(cleaned, ""), None, cleaned)
    if not cleaned.equals(values):
        values, merged = _distinct(cleaned)
        codes = np.append(merged, BLANK)[codes]
    return Column(name, values, codes, categorical)


def _distinct(cells: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    if not len(cells):
        return pa.array([], cells.type), np.empty(0, dtype=np.int32)
    encoded = cells.dictionary_encode()
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]  # they share a dictionary
    return chunks[-1].dictionary, np.concatenate([chunk.indices.fill_null(-1).to_numpy() for chunk in chunks])


def read_table(given: object, role: str, header: bool = True) -> Table:
    """A path or a DataFrame. `role` names a DataFrame in messages."""
    if not isinstance(given, str | os.PathLike):
        return _frame_table(given, f"the {role} DataFrame")
    path = existing_file(given)
    if format_of(path) in NOT_TABLES:
        raise SaneError(f"{path} is not a format for the {role} table.\nSave it as CSV, TSV or Parquet.")
    if format_of(path) in (".parquet", ".pq"):
        return _parquet_table(path)
    layout, cells, lines = read_delimited(path, header)
    columns = []
    for name in layout.names:  # free each column's text as soon as it is encoded
        columns.append(column_of(unicodedata.normalize("NFC", name), cells.pop(0)))
        pa.default_memory_pool().release_unused()
    notes = [f"{path.name}: skipped {counted(layout.title_lines, 'line')} above the table"]
    table = _table(str(path), columns, lines, notes if layout.title_lines else [])
    return replace(table, unit="line", separator=layout.separator, has_header=header)


def _parquet_table(path: Path) -> Table:
    from pyarrow import parquet

    with reading(path), parquet.ParquetFile(path) as file:
        refuse_past(file.metadata.num_rows, MAX_ROWS, "rows", path)
        names = file.schema_arrow.names
        refuse_past(len(names), MAX_COLUMNS, "columns", path)
        # pandas stores its index last. A named one goes first, as in a DataFrame; row numbers are no data.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        ordered = sorted(names, key=lambda name: name not in index)
        cells = ((name, file.read([name]).column(0)) for name in ordered)
        kept = (
            pair for pair in cells if not (pair[0].startswith("__index_level_") and pa.types.is_integer(pair[1].type))
        )
        return _typed_table(str(path), kept, file.metadata.num_rows)


def _frame_table(frame: Any, source: str) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise SaneError(f"Expected {source} or a path, not {type(frame).__name__}.\nUse pandas.DataFrame(…).")
    refuse_past(frame.shape[1], MAX_COLUMNS, "columns", source)
    has_ids = any(frame.index.names) or frame.index.dtype.kind not in "iu"
    if has_ids and len(frame) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()

    def cells(series: Any) -> pa.Array:
        plain_type = getattr(series.dtype, "categories", series).dtype
        if isinstance(plain_type, pd.IntervalDtype | pd.PeriodDtype):  # Arrow would give their internals
            series = series.astype("string")
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):  # mixed types, or integers past 64 bits
            return pa.array(series.astype("string"), from_pandas=True)

    return _typed_table(source, ((str(name), cells(series)) for name, series in frame.items()), len(frame))


def _typed_table(source: str, named_cells: Iterable[tuple[str, Any]], row_count: int) -> Table:
    columns, notes = [], []
    for name, cells in named_cells:
        try:
            columns.append(column_of(name.strip(), cells))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            notes.append(f"Column {quoted(name)}: dropped, holds {cells.type}; give vectors as features")
    return _table(source, columns, np.arange(1, row_count + 1, dtype=np.int32), notes)


def _table(source: str, columns: Sequence[Column], places: np.ndarray, notes: Sequence[str]) -> Table:
    """Without blank rows and nameless blank columns. Other nameless columns are called `unnamed N`."""
    named = {}
    for number, column in enumerate(columns, 1):
        if column.name in named:
            raise SaneError(
                f"{source} has two columns named {quoted(column.name)}.\n"
                "Rename one, or use --no-header if the first row is data."
            )
        if column.name or len(column.values):
            name = column.name or f"unnamed {number}"
            named[name] = replace(column, name=name)
    if not named:
        raise SaneError(f"{source} has no columns.\nGive a table with a row for each node or edge.")
    filled = np.zeros(len(places), dtype=bool)
    for column in named.values():
        filled |= column.codes >= 0
    table = Table(source, tuple(named.values()), places, notes=tuple(notes))
    return table if filled.all() else table.take(np.flatnonzero(filled))
