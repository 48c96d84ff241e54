"""Collections of graphs from tables: one of nodes, one of edges and one of graphs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sane.data.assemble import assemble, labelled_part
from sane.data.column import Column, column_of
from sane.data.dataset import Dataset
from sane.data.delimited import TEXT
from sane.data.description import Description, Task
from sane.data.edge_features import along_links, fit_edge_columns, tamed
from sane.data.encoding import encode_columns, encode_features, fit_encoding, spelled_columns
from sane.data.ids import id_column, node_rows, refuse_data_as_header
from sane.data.memory import Memory, refuse_past_memory
from sane.data.reading import Reading, is_named, names_of
from sane.data.table import Table
from sane.data.table_graph import Listing, NodeTables, edge_weights, end_columns, number_nodes, read_listing
from sane.data.table_labels import ignored_columns, read_labels
from sane.data.table_sizes import table_needs
from sane.data.table_sources import read_table
from sane.data.targets import requested_task
from sane.data.typed_tasks import rule_of, targets_of
from sane.data.wording import listed, quoted
from sane.errors import SaneError
from sane.graph.graph import Graph, canonical_links


@dataclass(frozen=True, eq=False)
class _Tables:
    graphs: NodeTables
    nodes: NodeTables
    graph_of_node: np.ndarray
    edges: Table
    end_columns: list[Column]
    ends: np.ndarray
    weights: np.ndarray | None


def graph_task(name: str, described: Description, memory: Memory) -> Dataset:
    task, targets = described.task, targets_of(described.task)
    if task.file is None:
        raise SaneError("No table holds the target.\nGive [task] a file with a row a graph.")
    tables = _read(described, memory, {})
    (node_files,), (edge_file,) = described.nodes.values(), described.edges.values()
    kind = requested_task(task.task, task.metric)[1]
    labelled = read_labels(tables.graphs, targets, kind, rule_of(task), task.split, "graph")
    trains = np.isin(tables.graph_of_node, labelled_part(labelled.split, labelled.answers).train)
    # Where the tables have no header, equal names do not mean equal columns.
    unused = dict.fromkeys(task.goal_columns if task.header else (), "describes the graph; not a feature")
    unused[str(task.membership)] = "the graph"
    reserved = {column: why for each, why in unused.items() for column in tables.nodes.find(each)}
    reserved |= ignored_columns(tables.nodes, names_of(node_files.ignore))
    encoding, notes = fit_encoding(tables.nodes, np.flatnonzero(trains), reserved)
    edges = tables.edges
    reserved = {column: why for each, why in unused.items() if edges.has_header and (column := edges.find(each))}
    reserved |= dict.fromkeys(map(edges.column, names_of(edge_file.ignore)), "ignored")
    reserved |= dict.fromkeys(map(edges.column, names_of(edge_file.weight)), "the weight")
    reserved |= dict(zip(tables.end_columns, ("the source", "the destination"), strict=True))
    pairs, _, edge_notes = fit_edge_columns(edges, np.flatnonzero(trains[tables.ends[0]]), reserved)
    listing = tables.graphs.tables["nodes"]
    if rest := [
        each.name for each in listing.table.columns if each is not listing.key and each not in labelled.reserved
    ]:
        notes.append(f"Not used: the graphs' own columns {listed(rest)}")
    encoding |= {
        "form": "collection tables",
        "id": tables.nodes.tables["nodes"].key.name,
        "graph_id": listing.key.name,
        "ends": [column.name for column in tables.end_columns],
        "directed": bool(edge_file.directed),
        "pairs": pairs,
    }
    notes = [*tables.graphs.notes, *tables.nodes.notes, *edges.notes, *notes, *edge_notes, *labelled.notes]
    graph = _graph(tables, encoding, memory)
    dataset = assemble(name, graph, labelled.answers, labelled.split, metric=task.metric, notes=notes)
    return replace(
        dataset, ids=tables.graphs.ids, id_column=listing.key.name if task.header else "id", encoding=encoding
    )


def encode_collection_tables(
    encoding: Mapping[str, Any], described: Description, memory: Memory
) -> tuple[Graph, pa.Array]:
    """Other graphs with the same columns, and their ids."""
    tables = _read(described, memory, encoding)
    return _graph(tables, encoding, memory), tables.graphs.ids


def _read(described: Description, memory: Memory, saved: Mapping[str, Any]) -> _Tables:
    task = described.task
    if (
        len(described.types) != 1
        or len(described.edges) != 1
        or task.membership is None
        or not any(each.file is not None for each in described.nodes.values())
    ):
        raise SaneError(
            "A collection of graphs needs one node table, one edge file, and the node table's graph column.\n"
            "Give one [nodes.NAME] with a file, one [edges.NAME], and membership under [task]."
        )
    (files,), (edge_file,) = described.nodes.values(), described.edges.values()
    reading = files.reading([task.membership, *spelled_columns(saved or None)], saved.get("id"))
    not_ends = [task.membership] if edge_file.header else []
    edge_reading = edge_file.reading(not_ends, spelled_columns(saved.get("pairs")), saved.get("ends", []))
    needs = table_needs(
        files.file, edge_file.file, files.features, None, replace(reading, edges_header=edge_file.header)
    )
    refuse_past_memory(needs, memory)
    nodes = read_table(files.file, "node", files.header, reading.spelled_in_keyed_table)
    edges = read_table(edge_file.file, "edge", edge_file.header, edge_reading.spelled_in_edges)
    membership = id_column(nodes, task.membership)
    others = [column.name for column in nodes.columns if column is not membership and is_named(column.name)]
    reading = replace(reading, id=reading.id or next(iter(others), None))
    ends = end_columns(edges, edge_reading)
    if not edge_file.columns:
        refuse_data_as_header(edges, ends, id_column(nodes, reading.id).text)
    if edges.has_header and edges.find(task.membership):  # then ids need differ only within a graph
        nodes = _within_graphs(nodes, [id_column(nodes, reading.id)], membership)
        edges = _within_graphs(edges, ends, id_column(edges, task.membership))
        ends = [edges.column(end.name) for end in ends]
    own, rows, _ = number_nodes(
        read_listing(nodes, files.features, None, reading), [(edges, ends)], reading, needs, memory
    )
    by_node = own.tables["nodes"].table
    membership = by_node.column(task.membership)
    for end, end_rows in zip(ends, rows, strict=True):
        edges.refuse(membership.codes[end_rows] < 0, end, f"is not in {nodes.source}.\nList it there, with its graph.")
    crossing = membership.codes[rows[0]] != membership.codes[rows[1]]
    edges.refuse(crossing, ends[1], "is in another graph than the edge's source.\nKeep every edge within one graph.")
    listing = _graph_listing(task, saved.get("graph_id"))
    graphs, _, _ = number_nodes(listing, [(by_node, [membership])], Reading(), needs, memory)
    graph_of_node = node_rows(membership, graphs.ids)
    if len(empty := np.flatnonzero(np.bincount(graph_of_node, minlength=len(graphs.ids)) == 0)):
        raise SaneError(
            f"The graph {quoted(graphs.ids[empty[0]].as_py())} has no node in {nodes.source}.\n"
            f"Remove its row from {task.file}."
        )
    graphs = replace(graphs, notes=[re.sub(r" node(?=s? that | table)", " graph", note) for note in graphs.notes])
    return _Tables(graphs, own, graph_of_node, edges, ends, np.stack(rows), edge_weights(edges, edge_file.weight))


def _graph_listing(task: Task, usual_id: str | None) -> Listing:
    """The graphs' ids are in the column that is named like the membership, or else in the first."""
    reading = Reading(task.id or usual_id, spelled=[str(task.membership), *task.goal_columns])
    table = None if task.file is None else read_table(task.file, "graph", task.header, reading.spelled_in_keyed_table)
    if reading.id is None and table is not None and table.has_header and table.find(str(task.membership)):
        reading = replace(reading, id=task.membership)
    return read_listing(table, None, None, reading)


def _within_graphs(table: Table, ids: list[Column], graph: Column) -> Table:
    """With these columns' ids written as `graph › id`."""

    def scoped(column: Column) -> Column:
        parts = graph.text.take(graph.codes), column.text.take(column.codes)
        return column_of(column.name, pc.binary_join_element_wise(*parts, pa.scalar(" › ", TEXT)))

    return replace(table, columns=tuple(scoped(column) if column in ids else column for column in table.columns))


def _graph(tables: _Tables, encoding: Mapping[str, Any], memory: Memory) -> Graph:
    order = np.argsort(tables.graph_of_node, kind="stable")
    ends, directed = np.argsort(order)[tables.ends], encoding["directed"]
    links = canonical_links(ends[0], ends[1], len(order), tables.weights, directed=directed)
    features = encode_features(tables.nodes, encoding, memory).take(order)
    parts = tables.graph_of_node[order].astype(np.int64)
    graph = Graph(features, links, directed, tables.weights is not None, parts, level="graph")
    if not (recipes := encoding["pairs"]["columns"]["edges"]):
        return graph
    attributes = tamed(encode_columns(tables.edges, recipes), encoding["pairs"]["taming"])
    return replace(graph, edge_features=along_links(attributes, ends, links))
