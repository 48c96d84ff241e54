"""The memory that reading tables will take, estimated from their sizes and first rows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from sane.data.column import MISSING, folded
from sane.data.delimited import SAMPLE_LINES, read_layout
from sane.data.feature_files import matrix_file
from sane.data.files import existing_file, format_of, reading
from sane.data.matrices import is_used_in_place
from sane.data.memory import EDGE_BYTES, NODE_BYTES, Need
from sane.data.reading import Reading
from sane.data.table_sources import NOT_TABLES, PARQUET

NUMBER_BYTES = 4
WEIGHT_BYTES = 24  # beside the edge
VALUE_BYTES = 45  # beside its characters, for each different value of a text column
PACKED_GROWTH = {".json": 10, ".npz": 4}  # bytes in memory for each in the file


@dataclass(frozen=True)
class _Outline:
    name: str
    rows: int
    columns: list[list[str]]  # the first cells of each
    keeps_text: bool = False


def table_needs(nodes: object, edges: object, features: Any, labels: object, options: Reading) -> list[Need]:
    keyed = [outline for given in (nodes, labels, features) if (outline := _outline(given, options.header))]
    node_count = max((outline.rows for outline in keyed), default=0)
    id_bytes = max((_value_bytes(cells) for outline in keyed for cells in outline.columns[:1]), default=0)
    # The ids are numbered in each keyed table, and in each end of the edges.
    needs = [Need(node_count * (NODE_BYTES + (len(keyed) + 2) * id_bytes), _about(node_count, "nodes"))]
    for outline in keyed:
        size = outline.rows * sum(NUMBER_BYTES + _cell_bytes(cells, outline) for cells in outline.columns[1:])
        mend = "move the numbers into a float32 .npy given as --features, which is read in place"
        needs.append(Need(size, f"the columns of {outline.name}", mend))
    if outline := _outline(edges, options.edges_headed):
        each = EDGE_BYTES + sum(_cell_bytes(cells, outline) for cells in outline.columns[2:])
        each += 0 if options.weight is None else WEIGHT_BYTES
        mend = "give fewer edges or edge columns; an undirected edge need be listed only once"
        needs.append(Need(outline.rows * each, _about(outline.rows, "edges"), mend))
    return [*needs, *_matrix_needs(features)]


def _about(count: int, noun: str) -> str:
    return f"about {round(count, 2 - len(str(count))):,} {noun}"


def _outline(given: object, header: bool) -> _Outline | None:
    """None for anything but a table."""
    if hasattr(given, "iloc") and hasattr(given, "columns"):
        frame: Any = given
        cells = [list(map(str, series)) for _, series in frame.iloc[:SAMPLE_LINES].items()]
        return _Outline("a DataFrame", len(frame), cells)
    if not isinstance(given, str | os.PathLike) or format_of(path := existing_file(given)) in NOT_TABLES:
        return None
    if format_of(path) in PARQUET:
        return _parquet_outline(path)
    layout = read_layout(path, header)
    columns = list(map(list, zip_longest(*layout.sample, fillvalue="")))
    return _Outline(path.name, layout.rows, columns, keeps_text=layout.separator == ";")


def _parquet_outline(path: Path) -> _Outline:
    from pyarrow import parquet

    with reading(path), parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        first = next(file.iter_batches(SAMPLE_LINES), ())
        return _Outline(path.name, file.metadata.num_rows, [list(map(str, column)) for column in first])


def _value_bytes(cells: list[str]) -> float:
    return VALUE_BYTES + sum(map(len, cells)) / max(len(cells), 1)


def _cell_bytes(cells: list[str], outline: _Outline) -> float:
    if not outline.keeps_text:
        with suppress(ValueError):
            np.array([cell for cell in cells if folded(cell) not in ("", *MISSING)], dtype=float)
            return NUMBER_BYTES
    return NUMBER_BYTES + (_value_bytes(cells) if len(set(cells)) > 0.9 * len(cells) else 0)


def _matrix_needs(given: Any) -> Iterator[Need]:
    name = "the feature matrix"
    if isinstance(given, str | os.PathLike):
        path = existing_file(given)
        if format_of(path) in PACKED_GROWTH:
            yield Need(PACKED_GROWTH[format_of(path)] * path.stat().st_size, path.name)
        elif format_of(path) == ".npy":
            given, name = matrix_file(path), path.name
    if isinstance(given, np.ndarray) and not is_used_in_place(given):
        yield Need(NUMBER_BYTES * given.size, name, "save it as float32 in row order, which is read in place")
