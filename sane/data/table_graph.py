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
from sane.data.files import is_same_file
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
class Listing:
    """What is given of the nodes of one type, apart from their edges."""

    nodes: Keyed | None
    features: Keyed | None
    matrix: FeatureMatrix | None
    labels: Keyed | None


@dataclass(frozen=True, eq=False)
class NodeTables:
    """The nodes of one type, numbered."""

    ids: pa.Array
    tables: dict[str, Keyed]  # "nodes" and "features", where given, with a row a node
    matrix: FeatureMatrix | None  # with a row a node
    labels: Keyed | None  # as given
    notes: list[str]

    @property
    def key_name(self) -> str | None:
        keyed = self.tables.get("nodes", self.labels)
        return None if keyed is None else keyed.key.name

    def find(self, name: str) -> list[Column]:
        return [column for keyed in self.tables.values() if (column := keyed.table.find(name))]


@dataclass(frozen=True, eq=False)
class TableGraph:
    nodes: NodeTables
    links: sparse.csr_array
    ends: tuple[str, ...]  # the names of the source and destination columns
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
    listing = read_listing(nodes, features, labels, reading)
    table = None if edges is None else read_table(edges, "edge", reading.edges_headed, reading.spelled_in_edges)
    if table is not None and is_same_file(nodes, edges):
        table = without_gaps(table, reading)
    ends = [] if table is None else [(table, end_columns(table, reading))]
    numbered, end_rows, joins_earlier = number_nodes(listing, ends, reading, needs, memory, earlier_ids)
    if table is not None:
        if not (reading.source and reading.destination):
            refuse_data_as_header(*ends[0], numbered.ids)
        numbered = replace(numbered, notes=[*table.notes, *numbered.notes])
    if not len(numbered.ids):
        raise SaneError("The tables name no node.\nGive a node table, or an edge table with rows.")
    names, weights = tuple(end.name for _, pair in ends for end in pair), edge_weights(table, reading.weight)
    del table, ends  # they take as much memory as the links will
    pa.default_memory_pool().release_unused()
    senders, receivers = end_rows or np.empty((2, 0), dtype=np.int32)
    links = canonical_links(senders, receivers, len(numbered.ids), weights, directed=reading.directed)
    return TableGraph(numbered, links, names, joins_earlier)


def read_listing(nodes: object, features: Any, labels: object, reading: Reading) -> Listing:
    keys = reading.spelled_in_keyed_table
    listing = None if nodes is None else _keyed(read_table(nodes, "node", reading.header, keys), reading.id)
    id_name = listing.key.name if listing else reading.id
    keys = replace(reading, id=id_name).spelled_in_keyed_table
    label_table = None if labels is None else _beside(read_table(labels, "label", reading.header, keys), id_name)
    extra = None if features is None else read_features(features, reading.header, keys)
    feature_table = _beside(extra, id_name) if isinstance(extra, Table) else None
    return Listing(listing, feature_table, extra if isinstance(extra, FeatureMatrix) else None, label_table)


def number_nodes(
    given: Listing,
    ends: Sequence[tuple[Table, list[Column]]],
    reading: Reading,
    needs: list[Need],
    memory: Memory,
    earlier_ids: pa.Array | None = None,
) -> tuple[NodeTables, list[np.ndarray], bool]:
    """`ends` are other tables, each with its columns that name these nodes.

    Gives the nodes, the node of each row of those columns, and whether they lead to `earlier_ids`.
    """
    listing, matrix = given.nodes, given.matrix
    listed_ids = listing.key.text if listing else pa.array([], TEXT)
    end_rows = {column: node_rows(column, listed_ids) for _, columns in ends for column in columns}
    joins_earlier = False
    for table, columns in ends:
        matched = [end_rows[column] >= 0 for column in columns]
        if listing and earlier_ids is not None and (positions(listed_ids, earlier_ids) < 0).all():
            earlier = [node_rows(column, earlier_ids) >= 0 for column in columns]
            joins_earlier |= any(found.any() for found in earlier)
            matched = [here | there for here, there in zip(matched, earlier, strict=True)]
        if listing:
            _refuse_unmatched_edges(listing, table, columns, matched)
    all_listed = all((rows >= 0).all() for rows in end_rows.values())  # then the ids need not be hashed again
    ids = linked = listed_ids if all_listed else extended(listed_ids, [end.text for end in end_rows])
    keyed_ids = [(keyed.table.source, keyed.key.text) for keyed in (given.labels, given.features) if keyed]
    keyed_ids += [(matrix.source, matrix.ids)] if matrix and matrix.ids is not None else []
    for source, text in keyed_ids:
        _refuse_unmatched_ids(source, text, linked)
    read = [keyed for keyed in (listing, given.labels, given.features) if keyed]
    for keyed in read:
        refuse_data_as_header(keyed.table, [keyed.key], linked)
    if not listing:
        ids = extended(listed_ids, [linked, *(text for _, text in keyed_ids)])
    elif given.labels:
        ids = extended(ids, [given.labels.key.text])
    if not all_listed:
        end_rows = {column: node_rows(column, ids) for column in end_rows}

    notes = [note for keyed in read for note in keyed.table.notes]
    notes += _mismatch_lines(ids, listing, keyed_ids[bool(given.labels) :])
    if matrix and isinstance(matrix.values, np.ndarray) and len(matrix.values) != len(ids):
        mend = "give each node, those of the edges included, exactly one row"
        copy = Need(len(ids) * matrix.values[:1].nbytes, f"a copy of {matrix.source} with a row a node", mend)
        refuse_past_memory([*needs, copy], memory)
    roles = {"nodes": listing, "features": given.features}
    tables = {role: keyed.by_node(ids, reading.ignore) for role, keyed in roles.items() if keyed}
    numbered = NodeTables(ids, tables, _matrix_by_node(matrix, listing, ids) if matrix else None, given.labels, notes)
    return numbered, list(end_rows.values()), joins_earlier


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


def end_columns(table: Table, reading: Reading) -> list[Column]:
    return [id_column(table, name) for name in _end_names(table, reading)]


def _end_names(table: Table, reading: Reading) -> list[str]:
    names, preferred = (reading.source, reading.destination), reading.usual_ends
    taken = [table.column(name) for name in (*names, reading.weight) if name is not None]
    usual = [table.column(name) for name in preferred] if preferred and all(map(table.find, preferred)) else []
    others = list(map(table.find, reading.not_ends))
    named = [column for column in table.columns if is_named(column.name) and column not in others]
    free = [column for column in usual or named if column not in taken]
    if len(free) < names.count(None) or len(set(taken)) < len(taken):
        raise SaneError(
            f"{table.source} needs one column for the source and another for the destination; "
            f"it has {listed([column.name for column in table.columns])}.\n"
            "Separate the columns with commas, semicolons or tabs, and check --source and --destination."
        )
    return [free.pop(0).name if name is None else name for name in names]


def without_gaps(table: Table, reading: Reading) -> Table:
    """Where a node table's columns imply the edges, a blank cell means no edge."""
    ends = _end_names(table, reading)
    filled = np.all([table.column(end).filled() for end in ends], axis=0)
    if filled.all():
        return table
    note = f"No edge between {listed(ends)}: {counted(int((~filled).sum()), 'row')} with a blank end"
    return replace(table.take(np.flatnonzero(filled)), notes=(note,))


def _refuse_unmatched_edges(nodes: Keyed, edges: Table, ends: list[Column], known: list[np.ndarray]) -> None:
    ids = nodes.key.text
    _refuse_stray_rows(nodes, edges, ends, ~known[0] & ~known[-1])
    missing = len(edges) - int((known[0] & known[-1]).sum())
    if 2 * missing <= len(edges):
        return
    worse = int(known[-1].sum() < known[0].sum())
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
        f"{missing:,} of the {len(edges):,} rows of {edges.source} name an id, such as {quoted(example)}, "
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
        edges.refuse(both_unknown & named[0] & named[-1], ends[0], f"looks like a column's name.\n{mend}")


def _refuse_unmatched_ids(source: str, text: pa.Array, ids: pa.Array) -> None:
    found = positions(text, ids) >= 0
    if 2 * found.sum() < min(len(text), len(ids)):
        raise SaneError(
            f"Most ids in {source}, such as {quoted(text[found.argmin()].as_py())}, are not the graph's, "
            f"such as {quoted(ids[0].as_py())}.\n"
            "Key it by node id: in a table, its first column or the --id one."
        )


def edge_weights(table: Table | None, name: str | None) -> np.ndarray | None:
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
