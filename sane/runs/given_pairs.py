"""A user's table of pairs to score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.column import Column
from sane.data.ids import id_column, node_rows, refuse_data_as_header
from sane.data.table import Table
from sane.data.table_sources import read_table
from sane.errors import SaneError
from sane.graph.graph import Graph
from sane.runs.tables import node_names


def read_pairs(
    given: Any, graph: Graph, ids: pa.Array | None, header: bool = True, end_names: Sequence[str] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Each end is numbered within its type. `end_names` are those of the columns that the run's links came from."""
    table = read_table(given, "pairs", header=header)
    if len(table.columns) < 2:
        raise SaneError(f"{table.source} has one column.\nGive a source and a destination in each row.")
    assert graph.schema is not None
    kinds = [graph.schema.types[graph.schema.node_types[end.start]] for end in graph.ends]
    headings = [("source", "destination"), end_names, kinds] if header else []
    columns = [id_column(table, column.name) for column in _end_columns(table, headings)]
    names = [node_names(graph, ids)(np.arange(end.start, end.stop)).cast(pa.large_string()) for end in graph.ends]
    refuse_data_as_header(table, columns, pa.concat_arrays(names))
    rows = [node_rows(column, own) for column, own in zip(columns, names, strict=True)]
    for column, found, kind in zip(columns, rows, kinds, strict=True):
        table.refuse(found < 0, column, f"is no id of the type {kind}.\nRemove the row, or add that node to the graph.")
    return rows[0].astype(np.int64), rows[1].astype(np.int64)


def _end_columns(table: Table, headings: Sequence[Sequence[str]]) -> Sequence[Column]:
    """Those that the first fitting pair of `headings` names, or else the first two."""
    for names in headings:
        if len(named := [column for name in dict.fromkeys(names) if (column := table.find(name))]) == 2:
            return named
    return table.columns[:2]
