"""A user's own tables: into a Dataset to search on, and later into a Graph to predict on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from sane.data.assemble import assemble, labelled_part
from sane.data.dataset import Dataset
from sane.data.description import Task
from sane.data.edge_list import edge_list_dataset
from sane.data.encoding import encode_features, fit_encoding, spelled_columns
from sane.data.ids import positions
from sane.data.memory import Memory
from sane.data.reading import Names, Reading, names_of
from sane.data.splits import parse_split
from sane.data.table_graph import TableGraph, read_graph
from sane.data.table_labels import ignored_columns, read_labels
from sane.data.table_splits import split_rule
from sane.data.targets import requested_task
from sane.errors import SaneError
from sane.graph.graph import Graph

ENCODING_FORMAT = 1


def from_tables(
    nodes: object = None,
    edges: object = None,
    *,
    target: Names = None,
    id: str | None = None,
    source: str | None = None,
    destination: str | None = None,
    features: object = None,
    labels: object = None,
    ignore: Names = (),
    header: bool = True,
    edges_header: bool | None = None,
    split_column: str | None = None,
    split_by: str | None = None,
    split: str | int | None = None,
    inductive: bool = False,
    weight: str | None = None,
    directed: bool = False,
    task: str | None = None,
    types: Names = None,
    metric: str | None = None,
    memory: Memory = None,
) -> Dataset:
    """Read a graph from tables, each a path or a DataFrame. docs/tables.md explains every option."""
    targets, (level, kind), split = names_of(target), requested_task(task, metric), parse_split(split)
    rule = split_rule(_name(split_column), split_by, split)
    reading = Reading(
        _name(id),
        _name(source),
        _name(destination),
        _name(weight),
        directed,
        header,
        edges_header,
        names_of(ignore),
        spelled=[*targets, rule[1]] if rule else targets,
    )
    if level in ("link", "edge"):
        if labels is not None or (level == "link" and (targets or inductive)):
            unused = "--labels, --target and --inductive" if level == "link" else "--labels"
            raise SaneError(f"A task of kind {level!r} has no use for {unused}.\nGive only the edges, and any nodes.")
        goal = Task(
            kind=level,
            target=targets,
            split_column=_name(split_column),
            split_by=split_by,
            split=split,
            inductive=inductive,
            task=task,
            metric=metric,
        )
        type_names = [name.strip() for names in names_of(types) for name in names.split(",")]
        return edge_list_dataset(_named_after(edges), nodes, edges, features, reading, type_names, goal, memory)
    if level not in (None, "node") or types:
        what = "Node types in a node task need" if types else f"A task of kind {level!r} needs"
        raise SaneError(f"{what} a graph file.\nDescribe the tables in one, and give it as --dataset.")
    if not targets:
        raise SaneError("No target is named.\nGive --target with the column to predict, or --task link.")
    if nodes is None and labels is None:
        raise SaneError("No table holds the target.\nGive --nodes or --labels, or --task edge if the edges have it.")
    graph = read_graph(nodes, edges, features, labels, reading, memory)
    own = graph.nodes
    labelled = read_labels(own, targets, kind, rule, split)
    reserved = ignored_columns(own, reading.ignore) | labelled.reserved
    encoding, column_notes = fit_encoding(own, labelled_part(labelled.split, labelled.answers).train, reserved)
    notes = [*own.notes, *column_notes, *labelled.notes]
    name, encoded = _named_after(labels if nodes is None else nodes), _encoded(graph, encoding, reading, memory)
    dataset = assemble(name, encoded, labelled.answers, labelled.split, metric=metric, inductive=inductive, notes=notes)

    pa.default_memory_pool().release_unused()

    key = own.key_name
    options = replace(reading, id=key).saved()
    encoding = {"format": ENCODING_FORMAT, "options": options, "ends": list(graph.ends), **encoding}
    files = {"nodes": nodes, "features": features, "labels": labels}
    if nodes is None or len(own.ids) > len(own.tables["nodes"].key.values):
        files["edges"] = edges  # which named some of the nodes
    origin = _origin({role: given for role, given in files.items() if given is not None})
    return replace(dataset, ids=own.ids, id_column=(header and key) or "id", encoding=encoding, origin=origin)


def encode_tables(
    encoding: Mapping[str, Any],
    nodes: object = None,
    edges: object = None,
    *,
    features: object = None,
    labels: object = None,
    beside: tuple[Callable[[], Graph], pa.Array | None] | None = None,
    memory: Memory = None,
    **overrides: Any,
) -> tuple[Graph, pa.Array]:
    """Other nodes with the same columns, encoded as a Dataset's `encoding` says, and their ids.

    `overrides` replace the saved `id`, `source`, `destination`, `weight`, `directed`, `header`,
    `edges_header` or `ignore`; None changes nothing. Of `labels`, only the ids are read.
    Tables of new nodes alone, whose edges lead into the graph `beside`, give that graph with them added. It is
    given as a function, which is called only then, and its ids.
    """
    if encoding.get("format") != ENCODING_FORMAT:
        raise SaneError(
            "This model was not trained on tables that this version of sane read.\n"
            "Give the new graph in the form that the model was trained on."
        )
    reading = Reading(**encoding["options"], usual_ends=encoding["ends"], spelled=spelled_columns(encoding))
    reading = reading.overridden(overrides)
    earlier_ids = None if beside is None else beside[1]
    graph = read_graph(nodes, edges, features, labels, reading, memory, earlier_ids)
    encoded, ids = _encoded(graph, encoding, reading, memory), graph.nodes.ids
    if beside is None or earlier_ids is None or not graph.joins_earlier:
        return encoded, ids
    rows = positions(ids, earlier_ids)
    return beside[0]().joined_by(encoded, rows), pa.concat_arrays([earlier_ids, ids.filter(rows < 0)])


def _encoded(graph: TableGraph, encoding: Mapping[str, Any], reading: Reading, memory: Memory) -> Graph:
    features = encode_features(graph.nodes, encoding, memory, graph.links.nnz // 2)
    return Graph(features, graph.links, reading.directed, reading.weight is not None)


def _name(given: object) -> str | None:
    return None if given is None else str(given)


def _named_after(given: object) -> str:
    return Path(given).name.partition(".")[0] if isinstance(given, str | os.PathLike) else "tables"


def _origin(tables: Mapping[str, Any]) -> dict[str, str]:
    if not all(isinstance(given, str | os.PathLike) for given in tables.values()):
        return {}
    return {role: str(Path(given).expanduser().absolute()) for role, given in tables.items()}
