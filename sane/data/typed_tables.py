"""The tables of a graph with node types and relations. Both training and prediction read them this way."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.column import Column
from sane.data.delimited import TEXT
from sane.data.description import Description, EdgeFile, NodeFiles
from sane.data.edge_features import tamed
from sane.data.encoding import encode_columns, encode_features, spelled_columns
from sane.data.files import is_same_file
from sane.data.ids import extended, positions, refuse_data_as_header
from sane.data.memory import Memory, refuse_past_memory
from sane.data.reading import Reading, names_of
from sane.data.table import Table, as_array
from sane.data.table_graph import NodeTables, edge_weights, end_columns, number_nodes, read_listing, without_gaps
from sane.data.table_sizes import table_needs
from sane.data.table_sources import read_table
from sane.data.typed import EdgeSet, NodeSet, all_ids, refuse_too_many, typed_graph, with_pairs
from sane.data.wording import counted, listed, quoted
from sane.errors import SaneError
from sane.graph.graph import Graph

KNOWN_PAIRS = ""  # an alignment's pairs are read as one more edge file, under a name that no user gives


@dataclass(frozen=True, eq=False)
class EdgeTable:
    table: Table
    ends: list[Column]
    edges: EdgeSet  # one for each row

    def relations(self, column_name: str | None) -> list[EdgeSet]:
        """One for each value of the column, in sorted order."""
        if column_name is None:
            return [self.edges]
        column = self.table.column(column_name)
        self.table.refuse(column.codes < 0, column, "should name a relation.\nFill it in, or remove the row.")
        refuse_too_many(0, len(column.values))
        values = extended(pa.array([], TEXT), [column.text])
        kinds = positions(column.text, values)[column.codes]
        groups = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds, minlength=len(values)))[:-1])
        return [
            replace(self.edges.take(rows), name=f"{self.edges.name}:{value}")
            for value, rows in zip(values.to_pylist(), groups, strict=False)
        ]


@dataclass(frozen=True, eq=False)
class TypedTables:
    nodes: dict[str, NodeTables]
    edges: dict[str, EdgeTable]
    notes: list[str]


def read_typed_tables(
    described: Description, predicted: str | None, memory: Memory, encoding: Mapping[str, Any] | None = None
) -> TypedTables:
    """`predicted` names the edge file that the task is about. An `encoding` knows the columns by their names."""
    refuse_too_many(len(described.types), len(described.edges))
    files = {name: described.nodes.get(name, NodeFiles()) for name in described.types}
    node_readings, edge_readings = _readings(described, files, predicted, encoding)
    needs = [
        *(
            table_needs(each.file, None, each.features, each.labels, node_readings[name])
            for name, each in files.items()
        ),
        *(table_needs(None, each.file, None, None, edge_readings[name]) for name, each in described.edges.items()),
    ]
    refuse_past_memory(all_needs := [need for some in needs for need in some], memory)
    notes: list[str] = []
    read = {}
    for name, each in described.edges.items():
        table = read_table(each.file, "edge", each.header, edge_readings[name].spelled_in_edges)
        named = [*names_of(each.relation), *names_of(each.weight), *names_of(each.ignore if encoding is None else None)]
        used = [*map(table.column, named), *map(table.find, edge_readings[name].not_ends)]
        if lists_nodes := any(is_same_file(each.file, nodes.file) for nodes in files.values()):
            table = without_gaps(table, edge_readings[name])
        read[name] = table, (columns := end_columns(table, edge_readings[name]))
        notes += table.notes
        unused = [column.name for column in table.columns if column not in (*used, *columns)]
        if unused and not lists_nodes and (name, described.task.kind) != (predicted, "edge"):
            notes.append(f"Not used by {quoted(name or 'the known pairs')}: {listed(unused)}")
    nodes = {}
    rows_of: dict[Column, np.ndarray] = {}
    for name, own in files.items():
        ends = [
            (table, mine)
            for key, (table, columns) in read.items()
            if (mine := [end for end, kind in zip(columns, described.end_types(key), strict=True) if kind == name])
        ]
        listing = read_listing(own.file, own.features, own.labels, node_readings[name])
        nodes[name], rows, _ = number_nodes(listing, ends, node_readings[name], all_needs, memory)
        rows_of |= dict(zip((column for _, columns in ends for column in columns), rows, strict=True))
        notes += [f"{quoted(name)}: {note}" for note in nodes[name].notes]
    edges = {}
    for name, (table, columns) in read.items():
        each, types = described.edges[name], described.end_types(name)
        if not each.columns:
            refuse_data_as_header(table, columns, pa.concat_arrays([nodes[kind].ids for kind in set(types)]).unique())
        shares_rows = predicted is not None and is_same_file(each.file, described.edges[predicted].file)
        is_directed = each.directed
        if is_directed is None:
            is_directed = each.relation is not None or (name == predicted and described.task.kind == "edge")
        edge_set = EdgeSet(
            name,
            *types,
            np.stack([rows_of[column] for column in columns]),
            edge_weights(table, each.weight),
            undirected=types[0] == types[1] and not is_directed,
            places=as_array(table.places) if shares_rows else None,
        )
        edges[name] = EdgeTable(table, columns, edge_set)
    return TypedTables(nodes, edges, notes)


def _readings(
    described: Description, files: Mapping[str, NodeFiles], predicted: str | None, encoding: Mapping[str, Any] | None
) -> tuple[dict[str, Reading], dict[str, Reading]]:
    goal, saved = described.task.goal_columns, encoding or {"types": [], "ends": {}}
    types = {each["name"]: each for each in saved["types"]}
    nodes = {
        name: each.reading([*goal, *spelled_columns(types.get(name))], types.get(name, {}).get("id"))
        for name, each in files.items()
    }
    edges = {
        name: each.reading(
            goal if name == predicted else [], spelled_columns(saved.get("pairs")), saved["ends"].get(name, [])
        )
        for name, each in described.edges.items()
    }
    return nodes, edges


def node_sets(tables: TypedTables, types: Sequence[Mapping[str, Any]], memory: Memory) -> list[NodeSet]:
    """The types of an encoding, in its order."""
    nodes = []
    for encoding in types:
        name = encoding["name"]
        own = tables.nodes.get(name, NodeTables(pa.array([], TEXT), {}, None, None, []))
        try:
            nodes.append(NodeSet(name, encode_features(own, encoding, memory), own.ids))
        except SaneError as error:
            raise type(error)(f"Node type {quoted(name)}: {error}") from error
    return nodes


def edge_sets(tables: TypedTables, files: Mapping[str, EdgeFile], first: str | None) -> list[EdgeSet]:
    names = sorted((name for name in files if name != KNOWN_PAIRS), key=lambda name: name != first)
    return [relation for name in names for relation in tables.edges[name].relations(files[name].relation)]


def encode_typed_tables(encoding: Mapping[str, Any], described: Description, memory: Memory) -> tuple[Graph, pa.Array]:
    """Another graph of the same types and relations, and its ids. Of the task, nothing is read."""
    for what, names, known in (
        ("node type", described.types, [each["name"] for each in encoding["types"]]),
        ("edge file", described.edges, encoding["ends"]),
    ):
        if unknown := [name for name in names if name not in known]:
            raise SaneError(
                f"The model was trained without the {what} {quoted(unknown[0])}.\nIt knows {listed(list(known))}."
            )
    predicted = encoding["predicted"]
    if predicted is not None and predicted not in described.edges:
        raise SaneError(f"The model predicts on the edges {quoted(predicted)}.\nAdd [edges.{predicted}].")
    tables = read_typed_tables(described, predicted, memory, encoding)
    nodes = node_sets(tables, encoding["types"], memory)
    given = {
        each.name: each for each in edge_sets(tables, described.edges, None) if each.name not in encoding["unused"]
    }
    edges = []
    for name, source, destination, undirected in encoding["relations"]:
        each = given.pop(name, EdgeSet(name, source, destination, np.empty((2, 0), np.int64)))
        if (each.source, each.destination) != (source, destination):
            raise SaneError(
                f"The model's {quoted(name)} leads from {quoted(source)} to {quoted(destination)}.\nSay so in the file."
            )
        edges.append(replace(each, undirected=undirected))
    if given:
        count = counted(sum(each.ends.shape[1] for each in given.values()), "edge")
        warnings.warn(
            f"Left out: {count} of relations that the model does not know ({listed(list(given), 4)}).", stacklevel=2
        )
    if absent := [name for name in encoding["ends"] if name not in (*described.edges, *encoding["unused"])]:
        warnings.warn(f"The model was trained with edges that this graph lacks: {listed(absent)}.", stacklevel=2)
    graph = typed_graph(nodes, edges, encoding["level"], memory)
    if graph.level == "edge":
        columns = encode_columns(tables.edges[predicted].table, encoding["pairs"]["columns"]["edges"])
        graph = with_pairs(graph, edges[0], tamed(columns, encoding["pairs"]["taming"]))
    return graph, all_ids(nodes)
