"""A user's own tables: into a Dataset to search on, and later into a Graph to predict on."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.assemble import assemble, labelled_part
from sane.data.column import Column
from sane.data.dataset import Dataset
from sane.data.encoding import encode_features, fit_encoding
from sane.data.ids import node_rows, positions
from sane.data.memory import Memory
from sane.data.reading import Reading
from sane.data.splits import Split, choose_split, parse_split
from sane.data.table import Table
from sane.data.table_graph import TableGraph, read_graph
from sane.data.table_splits import split_by_column, split_rule
from sane.data.table_targets import read_answers
from sane.data.targets import Answers, requested_task
from sane.errors import SaneError, unknown_name
from sane.graph.graph import Graph

ENCODING_FORMAT = 1
Names = str | int | Sequence[str | int] | None


def from_tables(
    nodes: object = None,
    edges: object = None,
    *,
    target: Names,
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
    metric: str | None = None,
    memory: Memory = None,
) -> Dataset:
    """Read a graph from tables, each a path or a DataFrame. docs/tables.md explains every option."""
    targets, kind, split = _names(target), requested_task(task, metric)[1], parse_split(split)
    rule = split_rule(_name(split_column), split_by, split)
    if not targets:
        raise SaneError("No target is named.\nGive --target with the column to predict.")
    if nodes is None and labels is None:
        raise SaneError("No table holds the target.\nGive --nodes, or --labels.")
    reading = Reading(
        _name(id),
        _name(source),
        _name(destination),
        _name(weight),
        directed,
        header,
        edges_header,
        _names(ignore),
        spelled=[*targets, rule[1]] if rule else targets,
    )
    graph = read_graph(nodes, edges, features, labels, reading, memory)

    holder = graph.labels or graph.tables["nodes"]
    columns = list(dict.fromkeys(holder.table.column(name) for name in targets))
    if holder.key in columns:
        raise SaneError(f"The column {holder.key.name!r} is both the id and the target.\nName the id with --id.")
    node_of_row = node_rows(holder.key, graph.ids) if graph.labels else np.arange(len(graph.ids))
    answers, target_notes = read_answers(holder.table, node_of_row, columns, kind)

    # A column that is named like the target holds the target, in whichever table it stands.
    reserved = dict.fromkeys(_ignored(graph, reading.ignore), "ignored")
    named_alike = [column for name in targets for column in _find(graph, name)] if header else []
    reserved |= dict.fromkeys([*columns, *named_alike], "the target")
    chosen, split_notes = _split(graph, answers, rule, split)
    if rule:
        reserved = dict.fromkeys(_find(graph, rule[1]), "decides the split; not a feature") | reserved

    encoding, column_notes = fit_encoding(graph, labelled_part(chosen, answers).train, reserved)
    notes = [*graph.notes, *column_notes, *target_notes, *split_notes]
    named_after = labels if nodes is None else nodes
    name = Path(named_after).name.partition(".")[0] if isinstance(named_after, str | os.PathLike) else "tables"
    encoded = Graph(encode_features(graph, encoding, memory), graph.links, directed, weight is not None)
    dataset = assemble(name, encoded, answers, chosen, metric=metric, inductive=inductive, notes=notes)

    pa.default_memory_pool().release_unused()

    key = graph.tables.get("nodes", holder).key.name
    options = replace(reading, id=key).saved()
    encoding = {"format": ENCODING_FORMAT, "options": options, "ends": list(graph.ends), **encoding}
    files = {"nodes": nodes, "features": features, "labels": labels}
    if nodes is None or len(graph.ids) > len(graph.tables["nodes"].key.values):
        files["edges"] = edges  # which named some of the nodes
    origin = _origin({role: given for role, given in files.items() if given is not None})
    return replace(dataset, ids=graph.ids, id_column=key if header else "id", encoding=encoding, origin=origin)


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
    options = dict(encoding["options"])
    for option, value in overrides.items():
        if option not in options:
            raise unknown_name("table option", option, options)
        if value is not None:
            options[option] = _names(value) if option == "ignore" else value
    spelled = [each["name"] for recipes in encoding["columns"].values() for each in recipes if each["kind"] != "number"]
    reading = Reading(**options, usual_ends=encoding["ends"], spelled=spelled)
    earlier_ids = None if beside is None else beside[1]
    graph = read_graph(nodes, edges, features, labels, reading, memory, earlier_ids)
    encoded = Graph(encode_features(graph, encoding, memory), graph.links, reading.directed, reading.weight is not None)
    if beside is None or earlier_ids is None or not graph.joins_earlier:
        return encoded, graph.ids
    rows = positions(graph.ids, earlier_ids)
    return beside[0]().joined_by(encoded, rows), pa.concat_arrays([earlier_ids, graph.ids.filter(rows < 0)])


def _name(given: object) -> str | None:
    return None if given is None else str(given)


def _names(given: Names) -> list[str]:
    if given is None:
        return []
    return [str(given)] if isinstance(given, str | int) else [str(name) for name in given]


def _origin(tables: Mapping[str, Any]) -> dict[str, str]:
    if not all(isinstance(given, str | os.PathLike) for given in tables.values()):
        return {}
    return {role: str(Path(given).expanduser().absolute()) for role, given in tables.items()}


def _find(graph: TableGraph, name: str) -> list[Column]:
    return [column for keyed in graph.tables.values() if (column := keyed.table.find(name))]


def _ignored(graph: TableGraph, names: Sequence[str]) -> list[Column]:
    for name in names:
        if not _find(graph, name):
            known = [column.name for keyed in graph.tables.values() for column in keyed.table.columns[:100]]
            raise unknown_name("column to ignore", name, known)
    return [column for name in names for column in _find(graph, name)]


def _split(
    graph: TableGraph, answers: Answers, rule: tuple[str, str] | None, split: str | int | None
) -> tuple[Split, list[str]]:
    if rule is None:
        return choose_split(split, answers.rows, answers.strata()), []
    how, name = rule
    table = _table_with(graph, name)
    return split_by_column(how, table, table.column(name), answers.rows, int(split or 0))


def _table_with(graph: TableGraph, name: str) -> Table:
    """The table, with a row a node, that has this column; else one whose lookup will name the mistake."""
    tables = [keyed.table for keyed in graph.tables.values()]
    found = [table for table in tables if table.find(name)]
    if found or graph.labels is None:
        return (found or tables)[0]
    labels = graph.labels
    wanted = (tables[0] if tables and not labels.table.find(name) else labels.table).column(name)
    others = [column.name for column in labels.table.columns if column is not wanted]
    return labels.by_node(graph.ids, ignore=others).table
