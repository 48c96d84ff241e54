"""A user's table of pairs to score."""

from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.ids import id_column, node_rows, refuse_data_as_header
from sane.data.table_sources import read_table
from sane.errors import SaneError
from sane.graph.graph import Graph
from sane.runs.tables import node_names


def read_pairs(given: Any, graph: Graph, ids: pa.Array | None, header: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """From its columns `source` and `destination`, or else its first two. Each end is numbered within its type."""
    table = read_table(given, "pairs", header=header)
    if len(table.columns) < 2:
        raise SaneError(f"{table.source} has one column.\nGive a source and a destination in each row.")
    named = [column for name in ("source", "destination") if (column := table.find(name))]
    columns = [id_column(table, column.name) for column in (named if len(named) == 2 else table.columns[:2])]
    names = [node_names(graph, ids)(np.arange(end.start, end.stop)).cast(pa.large_string()) for end in graph.ends]
    refuse_data_as_header(table, columns, pa.concat_arrays(names))
    assert graph.schema is not None
    rows = [node_rows(column, own) for column, own in zip(columns, names, strict=True)]
    for column, found, end in zip(columns, rows, graph.ends, strict=True):
        kind = graph.schema.types[graph.schema.node_types[end.start]]
        table.refuse(found < 0, column, f"is no id of the type {kind}.\nRemove the row, or add that node to the graph.")
    return rows[0].astype(np.int64), rows[1].astype(np.int64)
