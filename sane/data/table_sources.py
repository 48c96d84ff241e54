"""Reading a table from a text file, a Parquet file or a DataFrame."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.column import ID_NAME, Column, Measurements, Spellings, column_of, folded, gathered
from sane.data.delimited import TEXT, Layout, read_blocks, read_layout
from sane.data.files import MAX_COLUMNS, MAX_ROWS, existing_file, format_of, reading, refuse_past
from sane.data.table import Places, Table, as_array, table_of
from sane.data.wording import counted, quoted
from sane.errors import SaneError

NOT_TABLES = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".npy", ".npz", ".pt", ".pkl")
PARQUET = (".parquet", ".pq")
LARGE_CELLS = 5_000_000  # a table of more is streamed, and never held as text
BATCH_ROWS = 1 << 19

# From a table's folded column names, those whose spelling matters: ids, targets and the like.
Spelled = Callable[[list[str]], Collection[str]]


def read_table(given: object, role: str, header: bool = True, spelled: Spelled = list) -> Table:
    """A path or a DataFrame. `role` names a DataFrame in messages."""
    if isinstance(given, Table):
        return given
    if not isinstance(given, str | os.PathLike):
        return _frame_table(given, f"the {role} DataFrame", spelled)
    path = existing_file(given)
    if format_of(path) in NOT_TABLES:
        raise SaneError(f"{path} is not a format for the {role} table.\nSave it as CSV, TSV or Parquet.")
    return _parquet_table(path, spelled) if format_of(path) in PARQUET else _text_table(path, header, spelled)


def measurable(names: Sequence[str], spelled: Spelled) -> list[bool]:
    """For each column, whether it may be kept as numbers alone."""
    names = [name or f"unnamed {number}" for number, name in enumerate(names, 1)]
    kept = set(spelled([folded(name) for name in names]))
    return [folded(name) not in kept and not ID_NAME.search(name) for name in names]


def _text_table(path: Path, header: bool, spelled: Spelled) -> Table:
    layout = read_layout(path, header)
    names = [unicodedata.normalize("NFC", name) for name in layout.names]
    if layout.rows * len(names) > LARGE_CELLS:
        # Between semicolons, only all of a column's cells show whether 1.234 is over a thousand.
        columns, lines = _streamed(path, layout, names, measurable(names, list if layout.separator == ";" else spelled))
    else:
        blocks = list(read_blocks(path, layout))
        cells = (pa.chunked_array([block[place] for block, _ in blocks], TEXT) for place in range(len(names)))
        columns, lines = list(map(column_of, names, cells)), [lines for _, lines in blocks]
    notes = [f"{path.name}: skipped {counted(layout.title_lines, 'line')} above the table"]
    table = table_of(str(path), columns, _joined(lines), notes if layout.title_lines else [])
    return replace(table, unit="line", separator=layout.separator, has_header=header)


def _streamed(path: Path, layout: Layout, names: list[str], numeric: list[bool]) -> tuple[list[Column], list[Places]]:
    measurements = {place: Measurements() for place in range(len(names)) if numeric[place]}
    spellings = {place: Spellings() for place in range(len(names)) if place not in measurements}
    late: dict[int, Spellings] = {}  # numbers at first, and then something else
    lines: list[Places] = []
    for block, starts in read_blocks(path, layout):
        for place in [place for place, column in measurements.items() if not column.add(block[place])]:
            del measurements[place]
            (late if lines else spellings)[place] = Spellings()
        for place, gatherer in spellings.items():
            gatherer.add(block[place])
        lines.append(starts)
    for block, _ in read_blocks(path, layout) if late else ():
        for place, gatherer in late.items():
            gatherer.add(block[place])
    spellings |= late
    row_numbers = np.arange(sum(map(len, lines)) if measurements else 0, dtype=np.int32)
    columns = [
        spellings.pop(place).column(name) if place in spellings else measurements[place].column(name, row_numbers)
        for place, name in enumerate(names)
    ]
    return columns, lines


def _joined(lines: list[Places]) -> Places:
    if lines and all(isinstance(part, range) for part in lines):
        return range(lines[0][0], lines[-1][-1] + 1)
    return np.concatenate([np.empty(0, dtype=np.int32), *map(as_array, lines)])


def _parquet_table(path: Path, spelled: Spelled) -> Table:
    from pyarrow import parquet

    with reading(path), parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        schema = file.schema_arrow
        refuse_past(file.metadata.num_rows, MAX_ROWS, "rows", path)
        refuse_past(len(schema), MAX_COLUMNS, "columns", path)

        def chunks(name: str) -> Iterator[pa.Array]:
            with reading(path):  # so that damage is not taken for a column of an unusable type
                yield from (batch.column(0) for batch in file.iter_batches(BATCH_ROWS, columns=[name]))

        # pandas stores its index last. A named one goes first, as in a DataFrame; row numbers are no data.
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        sources = [
            (field.name, field.type, partial(chunks, field.name))
            for field in sorted(schema, key=lambda field: field.name not in index)
            if not (field.name.startswith("__index_level_") and pa.types.is_integer(field.type))
        ]
        return _typed_table(str(path), [name for name, _, _ in sources], sources, file.metadata.num_rows, spelled)


def _frame_table(frame: Any, source: str, spelled: Spelled) -> Table:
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

    def chunks(whole: pa.Array | pa.ChunkedArray) -> Iterator[pa.Array]:
        return (batch.column(0) for batch in pa.table({"": whole}).to_batches(BATCH_ROWS))

    converted = ((str(name), cells(series)) for name, series in frame.items())
    sources = ((name, whole.type, partial(chunks, whole)) for name, whole in converted)
    return _typed_table(source, list(map(str, frame.columns)), sources, len(frame), spelled)


def _typed_table(
    source: str,
    names: list[str],
    sources: Iterable[tuple[str, pa.DataType, Callable[[], Iterable[pa.Array]]]],
    row_count: int,
    spelled: Spelled,
) -> Table:
    is_large, numeric = row_count * len(names) > LARGE_CELLS, measurable(names, spelled)
    row_numbers = np.arange(row_count if is_large and any(numeric) else 0, dtype=np.int32)
    columns, notes = [], []
    for (name, kind, chunks), may_measure in zip(sources, numeric, strict=True):
        try:
            if is_large:
                columns.append(gathered(name.strip(), chunks, row_numbers if may_measure else None))
            else:
                columns.append(column_of(name.strip(), pa.chunked_array(chunks(), kind)))
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            notes.append(f"Column {quoted(name)}: dropped, holds {kind}; give vectors as features")
    return table_of(source, columns, range(1, row_count + 1), notes)
