"""From tables to numbered nodes and their links. Both training and prediction read tables this way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from sane.data import cells
from sane.data.column import Column, folded
from sane.data.delimited import TEXT
from sane.data.feature_files import FeatureMatrix, read_features
from sane.data.ids import (
    aligned,
    best_match,
    extended,
    first_rows,
    id_column,
    node_rows,
    positions,
    refuse_data_as_header,
)
from sane.data.memory import Memory, Need, refuse_past_memory
from sane.data.reading import Reading, is_named
from sane.data.table import Table
from sane.data.table_sizes import table_needs
from sane.data.table_sources import read_table
from sane.data.wording import counted, listed, quoted
from sane.errors import SaneError
from sane.graph.graph import canonical_links

TOTALS = ("total", "totals", "grand total", "sum")
END_NAME = r"(?i)^(from|to|source|target|src|dst|destination|(id|node)_?[12])(_?id)?$"


@dataclass(frozen=True, eq=False)
class Keyed:
    """A table with an id column."""

    table: Table
    key: Column

    def by_node(self, ids: pa.Array, ignore: Sequence[str]) -> "Keyed":
        """One row for each of `ids`: blank for those that it lacks, and merged for those that it repeats."""
        ignored = [self.table.find(name) for name in ignore]
        first_rows(self.table, self.key, [column for column in self.table.columns if column not in ignored])
        if self.key.text is ids and len(ids) == len(self.table):
            return self
        table = self.table.take(aligned(node_rows(self.key, ids), len(ids)))
        return Keyed(table, table.column(self.key.name))


@dataclass(frozen=True, eq=False)
class TableGraph:
    ids: pa.Array
    links: sparse.csr_array
    tables: dict[str, Keyed]  # "nodes" and "features", where given, with a row a node
    matrix: FeatureMatrix | None  # with a row a node
    labels: Keyed | None  # as given
    ends: tuple[str, ...]  # the names of the source and destination columns
    notes: list[str]
    joins_earlier: bool  # the listed nodes are all new, and some edges lead to an earlier graph's


def read_graph(
    nodes: object,
    edges: object,
    features: Any,
    labels: object,
    reading: Reading,
    memory: Memory = None,
    earlier_ids: pa.Array | None = None,
) -> TableGraph:
    """If the node table lists none of `earlier_ids`, its edges may lead to those too."""
    refuse_past_memory(needs := table_needs(nodes, edges, features, labels, reading), memory)
    keys = reading.spelled_in_keyed_table
    node_table = None if nodes is None else read_table(nodes, "node", reading.header, keys)
    listing = None if node_table is None else _keyed(node_table, reading.id)
    id_name = listing.key.name if listing else reading.id
    keys = replace(reading, id=id_name).spelled_in_keyed_table
    label_table = None if labels is None else _beside(read_table(labels, "label", reading.header, keys), id_name)
    extra = None if features is None else read_features(features, reading.header, keys)
    feature_table = _beside(extra, id_name) if isinstance(extra, Table) else None
    matrix = extra if isinstance(extra, FeatureMatrix) else None
    edge_table = None if edges is None else read_table(edges, "edge", reading.edges_headed, reading.spelled_in_edges)
    end_columns = [] if edge_table is None else _end_columns(edge_table, reading)

    listed_ids = listing.key.text if listing else pa.array([], TEXT)
    end_rows = [node_rows(column, listed_ids) for column in end_columns]
    matched, joins_earlier = [rows >= 0 for rows in end_rows], False
    if listing and earlier_ids is not None and (positions(listed_ids, earlier_ids) < 0).all():
        earlier = [node_rows(column, earlier_ids) >= 0 for column in end_columns]
        joins_earlier = any(found.any() for found in earlier)
        matched = [here | there for here, there in zip(matched, earlier, strict=True)]
    if listing and edge_table is not None:
        _refuse_unmatched_edges(listing, edge_table, end_columns, matched)
    all_listed = all((rows >= 0).all() for rows in end_rows)  # then the ids need not be hashed again
    ids = linked = listed_ids if all_listed else extended(listed_ids, [end.text for end in end_columns])
    if edge_table is not None and not (reading.source and reading.destination):
        refuse_data_as_header(edge_table, end_columns, ids)
    keyed_ids = [(keyed.table.source, keyed.key.text) for keyed in (label_table, feature_table) if keyed]
    keyed_ids += [(matrix.source, matrix.ids)] if matrix and matrix.ids is not None else []
    for source, text in keyed_ids:
        _refuse_unmatched_ids(source, text, linked)
    for keyed in filter(None, (listing, label_table, feature_table)):
        refuse_data_as_header(keyed.table, [keyed.key], linked)
    if not listing:
        ids = extended(listed_ids, [linked, *(text for _, text in keyed_ids)])
    elif label_table:
        ids = extended(ids, [label_table.key.text])
    if not len(ids):
        raise SaneError("The tables name no node.\nGive a node table, or an edge table with rows.")
    if not all_listed:
        end_rows = [node_rows(column, ids) for column in end_columns]

    read = [keyed.table for keyed in (listing, label_table, feature_table) if keyed]
    notes = [note for table in (*read, edge_table) if table is not None for note in table.notes]
    notes += _mismatch_lines(ids, listing, keyed_ids[bool(label_table) :])
    if matrix and isinstance(matrix.values, np.ndarray) and len(matrix.values) != len(ids):
        mend = "give each node, those of the edges included, exactly one row"
        copy = Need(len(ids) * matrix.values[:1].nbytes, f"a copy of {matrix.source} with a row a node", mend)
        refuse_past_memory([*needs, copy], memory)
    given = {"nodes": listing, "features": feature_table}
    end_names, weights = tuple(column.name for column in end_columns), _weights(edge_table, reading.weight)
    del edge_table, end_columns, matched  # they take as much memory as the links will
    pa.default_memory_pool().release_unused()
    senders, receivers = end_rows or np.empty((2, 0), dtype=np.int32)
    return TableGraph(
        ids,
        canonical_links(senders, receivers, len(ids), weights, directed=reading.directed),
        {role: keyed.by_node(ids, reading.ignore) for role, keyed in given.items() if keyed},
        _matrix_by_node(matrix, listing, ids) if matrix else None,
        label_table,
        end_names,
        notes,
        joins_earlier,
    )


def _mismatch_lines(ids: pa.Array, nodes: Keyed | None, feature_ids: list[tuple[str, pa.Array]]) -> Iterator[str]:
    if nodes:
        listed_count = len(nodes.key.values)
        if repeats := len(nodes.table) - listed_count:
            yield f"Merged: {counted(repeats, 'repeated row')} of the node table"
        if added := ids[listed_count:]:
            examples = listed(added[:4].to_pylist(), 3)
            yield f"Added: {counted(len(added), 'node')} that the node table lacks ({examples})"
    for source, text in feature_ids:
        if lacking := int((positions(ids, text) < 0).sum()):
            yield f"No entry in {source}: {counted(lacking, 'node')}"


def _keyed(table: Table, name: str | None) -> Keyed:
    if not len(table):
        raise SaneError(f"{table.source} has no rows below its header.\nGive a row for each node.")
    return Keyed(table, id_column(table, name))


def _beside(table: Table, id_name: str | None) -> Keyed:
    """A table keyed by the column that is named like the node table's ids, or else by its first."""
    return _keyed(table, id_name if id_name and table.has_header and table.find(id_name) else None)


def _end_columns(table: Table, reading: Reading) -> list[Column]:
    names, preferred = (reading.source, reading.destination), reading.usual_ends
    taken = [table.column(name) for name in (*names, reading.weight) if name is not None]
    usual = [table.column(name) for name in preferred] if preferred and all(map(table.find, preferred)) else []
    named = [column for column in table.columns if is_named(column.name)]
    free = [column for column in usual or named if column not in taken]
    if len(free) < names.count(None) or len(set(taken)) < len(taken):
        raise SaneError(
            f"{table.source} needs one column for the source and another for the destination; "
            f"it has {listed([column.name for column in table.columns])}.\n"
            "Separate the columns with commas, semicolons or tabs, and check --source and --destination."
        )
    return [id_column(table, free.pop(0).name if name is None else name) for name in names]


def _refuse_unmatched_edges(nodes: Keyed, edges: Table, ends: list[Column], known: list[np.ndarray]) -> None:
    ids = nodes.key.text
    _refuse_stray_rows(nodes, edges, ends, ~known[0] & ~known[1])
    missing = len(edges) - int((known[0] & known[1]).sum())
    if 2 * missing <= len(edges):
        return
    worse = int(known[1].sum() < known[0].sum())
    mend = "Check --id, --source and --destination, and that both tables spell the ids alike."
    if match := best_match(nodes.table, ends[worse].text, [nodes.key]):
        mend = f"The column {quoted(match.name)} does match: use --id {quoted(match.name)}."
    for column in edges.columns:
        is_candidate = match is None and column not in ends and column.could_be_ids()
        if is_candidate and 2 * (node_rows(column, ids) >= 0).sum() > len(edges):
            match = column
            mend = f"Its column {quoted(match.name)} does match: name the ends with --source and --destination."
    example = ends[worse].cell(int(known[worse].argmin()))
    raise SaneError(
        f"{missing:,} of the {len(edges):,} edges in {edges.source} name an id, such as {quoted(example)}, "
        f"that column {quoted(nodes.key.name)} of {nodes.table.source} lacks.\n{mend}"
    )


def _refuse_stray_rows(nodes: Keyed, edges: Table, ends: list[Column], both_unknown: np.ndarray) -> None:
    """A spreadsheet's totals would pass for a node, and a second header for an edge."""
    code = nodes.key.codes[-1]
    last_id = nodes.key.text[code]
    if folded(last_id.as_py()) in TOTALS and not any(pc.index(end.text, last_id).as_py() >= 0 for end in ends):
        nodes.table.refuse(nodes.key.codes == code, nodes.key, "looks like a row of totals.\nRemove that row.")
    if both_unknown.any():
        named = [
            end.spread(cells.matches(end.text, END_NAME) | cells.among(end.text, (end.name,)), False) for end in ends
        ]
        mend = "Keep one header, as the first line, and leave out --no-header."
        edges.refuse(both_unknown & named[0] & named[1], ends[0], f"looks like a column's name.\n{mend}")


def _refuse_unmatched_ids(source: str, text: pa.Array, ids: pa.Array) -> None:
    found = positions(text, ids) >= 0
    if 2 * found.sum() < min(len(text), len(ids)):
        raise SaneError(
            f"Most ids in {source}, such as {quoted(text[found.argmin()].as_py())}, are not the graph's, "
            f"such as {quoted(ids[0].as_py())}.\n"
            "Key it by node id: in a table, its first column or the --id one."
        )


def _weights(table: Table | None, name: str | None) -> np.ndarray | None:
    if table is None or name is None:
        return None
    column = table.column(name)
    weights = cells.numbers(table, column).astype(np.float32)
    table.refuse(~(weights >= 0), column, "is not a weight.\nGive every edge a number, 0 or more.")
    return weights


def _matrix_by_node(matrix: FeatureMatrix, nodes: Keyed | None, ids: pa.Array) -> FeatureMatrix:
    if matrix.ids is not None:
        return replace(matrix, values=matrix.rows(positions(ids, matrix.ids)), ids=ids)
    if nodes is None or matrix.values.shape[0] != len(nodes.table):
        other = f"{nodes.table.source} has {len(nodes.table):,}" if nodes else "there is no node table"
        raise SaneError(
            f"{matrix.source} has {counted(matrix.values.shape[0], 'row')}, and {other}.\n"
            "A matrix needs one row for each row of the node table, in the same order."
        )
    if len(ids) == len(nodes.table) == len(nodes.key.values):
        return replace(matrix, ids=ids)
    first = first_rows(nodes.table, nodes.key, ())
    repeats = np.flatnonzero(first != np.arange(len(first)))
    differs = np.zeros(len(first), dtype=bool)
    differs[repeats] = (matrix.values[repeats] != matrix.values[first[repeats]]).sum(axis=1) > 0
    nodes.table.refuse(differs, nodes.key, f"is listed twice, with different rows in {matrix.source}.\nKeep one.")
    return replace(matrix, values=matrix.rows(aligned(node_rows(nodes.key, ids), len(ids))), ids=ids)
