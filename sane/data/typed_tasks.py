"""The tables of a typed graph into a Dataset, for a node, link, edge or alignment task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sane.data.assemble import assemble, labelled_part
from sane.data.column import Column
from sane.data.dataset import Dataset
from sane.data.description import Description, EdgeFile, Goal, NodeFiles, Task
from sane.data.edge_features import fit_edge_columns
from sane.data.edge_split import split_edges
from sane.data.encoding import fit_encoding
from sane.data.files import is_same_file
from sane.data.memory import Memory
from sane.data.ranking import PAIR_BOUNDS, alignment_dataset, link_dataset
from sane.data.reading import is_named, names_of
from sane.data.splits import Split, parse_split
from sane.data.table import Table
from sane.data.table_labels import DECIDES_SPLIT, ignored_columns, read_labels
from sane.data.table_splits import split_by_column, split_rule
from sane.data.table_targets import read_answers
from sane.data.targets import requested_task
from sane.data.typed import EdgeSet, all_ids, typed_graph, with_pairs
from sane.data.typed_tables import KNOWN_PAIRS, EdgeTable, TypedTables, edge_sets, node_sets, read_typed_tables
from sane.data.wording import listed, quoted
from sane.errors import SaneError, unknown_name


def node_task(name: str, described: Description, memory: Memory) -> Dataset:
    predicted = _target_type(described)
    own = described.nodes.get(predicted, NodeFiles())
    if own.file is None and own.labels is None:
        raise SaneError(f"No table holds the target.\nGive [nodes.{predicted}] a file, or labels.")
    task = Task(**own.model_dump(include=set(Goal.model_fields)) | described.task.model_dump(exclude_unset=True))
    tables = read_typed_tables(described.model_copy(update={"task": task}), None, memory)
    _refuse_target_in_edges(described, tables, targets_of(task), [own.file, own.labels])
    kind = requested_task(task.task, task.metric)[1]
    labelled = read_labels(tables.nodes[predicted], targets_of(task), kind, rule_of(task), task.split)
    train = labelled_part(labelled.split, labelled.answers).train
    copies = _copies(described, tables, targets_of(task), [own.file, own.labels])
    types, notes = _fit_types(described, tables, [predicted], train, copies | labelled.reserved)
    edges = edge_sets(tables, described.edges, None)
    nodes = node_sets(tables, types, memory)
    notes += [*labelled.notes, f"Predicted: nodes of type {quoted(predicted)}"]
    graph = typed_graph(nodes, edges, "node", memory)
    dataset = assemble(
        name, graph, labelled.answers, labelled.split, metric=task.metric, inductive=task.inductive, notes=notes
    )
    return replace(
        _encoded(dataset, tables, types, edges, None),
        ids=all_ids(nodes),
        id_column=types[0]["id"] if own.header else "id",
    )


def link_task(name: str, described: Description, memory: Memory) -> Dataset:
    predicted, task = _predicted_edges(described), described.task
    tables = read_typed_tables(described, predicted, memory)
    links, file = tables.edges[predicted], described.edges[predicted]
    split, split_notes = _pair_split(links.table, task, "link")
    copies = _copies(described, tables, [*(end.name for end in links.ends), *names_of(file.weight)], [file.file])
    types, notes = _fit_types(described, tables, described.end_types(predicted), reserved=copies)
    nodes, edges = node_sets(tables, types, memory), edge_sets(tables, described.edges, predicted)
    dataset = link_dataset(name, nodes, edges, split, metric=task.metric, notes=notes + split_notes, memory=memory)
    return _encoded(dataset, tables, types, edges, predicted)


def alignment_task(name: str, described: Description, memory: Memory) -> Dataset:
    task = described.task
    if task.file is None or task.source is None or task.destination in (None, task.source):
        raise SaneError(
            "An alignment needs the known pairs, and a node type for each of the two graphs.\n"
            "Give [task] a file, a source and another type as destination."
        )
    assert task.destination is not None
    for end in (task.source, task.destination):
        if end not in described.types:
            raise unknown_name("node type", end, described.types)
    if task.train_share is not None and rule_of(task):
        raise SaneError("A column decides the split, so train_share cannot.\nLeave one out.")
    pairs = EdgeFile(**task.model_dump(include={"file", "source", "destination", "columns", "header"}))
    with_known = described.model_copy(update={"edges": described.edges | {KNOWN_PAIRS: pairs}})
    tables = read_typed_tables(with_known, KNOWN_PAIRS, memory)
    matches = tables.edges.pop(KNOWN_PAIRS)
    _refuse_unknown_matches(tables, matches)
    split, split_notes = _pair_split(matches.table, task, "pair")
    copies = _copies(described, tables, [end.name for end in matches.ends], [task.file])
    types, notes = _fit_types(described, tables, [task.source, task.destination], reserved=copies)
    nodes, edges = node_sets(tables, types, memory), edge_sets(tables, described.edges, None)
    dataset = alignment_dataset(
        name,
        nodes,
        edges,
        replace(matches.edges, name="matches"),
        split,
        train_share=task.train_share,
        metric=task.metric,
        notes=notes + split_notes,
        memory=memory,
    )
    return _encoded(dataset, tables, types, edges, None)


def edge_task(name: str, described: Description, memory: Memory) -> Dataset:
    predicted, task = _predicted_edges(described), described.task
    targets, rule = targets_of(task), rule_of(task)
    tables = read_typed_tables(described, predicted, memory)
    own, file = tables.edges[predicted], described.edges[predicted]
    _refuse_target_in_edges(described, tables, targets, [file.file])
    table, kind = own.table, requested_task(task.task, task.metric)[1]
    columns = list(dict.fromkeys(map(table.column, targets)))
    answers, target_notes = read_answers(table, np.arange(len(table)), columns, kind, "edge")
    reserved = dict.fromkeys(map(table.column, names_of(file.ignore)), "ignored")
    reserved |= dict.fromkeys(columns, "the target")
    reserved |= dict(zip(own.ends, ("the source", "the destination"), strict=True))
    if rule:
        reserved[table.column(rule[1])] = DECIDES_SPLIT
        split, split_notes = split_by_column(
            rule[0], table, table.column(rule[1]), answers.rows, int(task.split or 0), "edge"
        )
    else:
        others = (each.comparable() for each in table.columns if each not in reserved and is_named(each.name))
        split, split_notes = split_edges(task.split, answers, own.edges, others), []
    pair_encoding, features, column_notes = fit_edge_columns(table, labelled_part(split, answers).train, reserved)
    copies = _copies(described, tables, targets, [file.file])
    types, notes = _fit_types(described, tables, described.end_types(predicted), reserved=copies)
    nodes, edges = node_sets(tables, types, memory), edge_sets(tables, described.edges, predicted)
    graph = with_pairs(typed_graph(nodes, edges, "edge", memory), edges[0], features)
    notes += [*column_notes, *target_notes, *split_notes, f"Predicted: the rows of {quoted(predicted)}"]
    inductive = task.inductive or (rule is not None and rule[0] == "time")
    dataset = assemble(name, graph, answers, split, metric=task.metric, inductive=inductive, notes=notes)
    dataset = _encoded(dataset, tables, types, edges, predicted)
    return replace(dataset, ids=all_ids(nodes), encoding=dataset.encoding | {"pairs": pair_encoding})


def targets_of(task: Task) -> list[str]:
    if not (targets := names_of(task.target)):
        raise SaneError("No target is named.\nGive the column to predict as target.")
    return targets


def rule_of(task: Task) -> tuple[str, str] | None:
    return split_rule(task.split_column, task.split_by, parse_split(task.split))


def _target_type(described: Description) -> str:
    if (named := described.task.type) is not None:
        if named not in described.types:
            raise unknown_name("node type", named, described.types)
        return named
    aimed = [name for name, nodes in described.nodes.items() if nodes.target or nodes.labels is not None]
    if len(candidates := aimed or list(described.nodes) or described.types) > 1:
        raise SaneError(f"Which node type is to be predicted?\nGive [task] a type: {listed(candidates)}.")
    return candidates[0]


def _predicted_edges(described: Description) -> str:
    name = described.task.edges
    if name is None and len(described.edges) != 1:
        choices = listed(list(described.edges)) or "there are none"
        raise SaneError(f"Which edges are to be predicted?\nName them in [task], as edges: {choices}.")
    if (name := name or next(iter(described.edges))) not in described.edges:
        raise unknown_name("edge file", name, described.edges)
    if described.edges[name].relation is not None:
        raise SaneError(f"The edges to predict must be one relation.\nLeave out the relation key of [edges.{name}].")
    return name


def _pair_split(table: Table, task: Task, noun: str) -> tuple[Split | str | int | None, list[str]]:
    if (rule := rule_of(task)) is None:
        return task.split, []
    rows = np.arange(len(table))
    return split_by_column(rule[0], table, table.column(rule[1]), rows, int(task.split or 0), noun, PAIR_BOUNDS)


def _refuse_unknown_matches(tables: TypedTables, matches: EdgeTable) -> None:
    """A type without a table would take any ids for new nodes, even the other graph's."""
    pairs = matches.edges
    for kind, column, rows in zip((pairs.source, pairs.destination), matches.ends, pairs.ends, strict=True):
        nodes = tables.nodes[kind]
        known = np.full(len(nodes.ids), bool(nodes.tables or nodes.matrix))
        for edges in (each.edges for each in tables.edges.values()):
            known[edges.ends[[edges.source == kind, edges.destination == kind]]] = True
        if 2 * np.count_nonzero(known[rows]) < len(rows):
            mend = "Name the pairs' two columns under [task], as columns, with the source's first."
            matches.table.refuse(~known[rows], column, f"is in no edge of {quoted(kind)}, like most here.\n{mend}")


def _refuse_target_in_edges(
    described: Description, tables: TypedTables, targets: list[str], holders: list[Any]
) -> None:
    for name, each in described.edges.items():
        if any(is_same_file(holder, each.file) for holder in holders):
            table = tables.edges[name].table
            used = [*tables.edges[name].ends, *map(table.column, [*names_of(each.weight), *names_of(each.relation)])]
            if leaked := [target for target in targets if table.find(target) in used]:
                raise SaneError(
                    f"The edges {quoted(name)} are made from the target, {quoted(leaked[0])}, and would give it away.\n"
                    "Use that column as neither an end, a weight nor a relation."
                )


def _copies(described: Description, tables: TypedTables, targets: list[str], holders: list[Any]) -> dict[Column, str]:
    """The target, wherever a node type reads a file that holds it."""
    return {
        column: "the target"
        for name, each in described.nodes.items()
        if any(is_same_file(holder, file) for holder in holders for file in (each.file, each.features))
        for target in targets
        for column in tables.nodes[name].find(target)
        if column.name != tables.nodes[name].key_name
    }


def _fit_types(
    described: Description,
    tables: TypedTables,
    first: Iterable[str],
    train: np.ndarray | None = None,
    reserved: Mapping[Column, str] | None = None,
) -> tuple[list[dict[str, Any]], list[str]]:
    """Each type's encoding. The first is fitted on the `train` rows, if there are such, and others on all nodes."""
    types: list[dict[str, Any]] = []
    notes = list(tables.notes)
    for name in dict.fromkeys([*first, *tables.nodes]):
        nodes = tables.nodes[name]
        unused = ignored_columns(nodes, names_of(described.nodes.get(name, NodeFiles()).ignore)) | dict(reserved or {})
        encoding, lines = fit_encoding(nodes, np.arange(len(nodes.ids)) if train is None or types else train, unused)
        types.append({"name": name, "id": nodes.key_name, **encoding})
        notes += [f"{quoted(name)}: {line}" for line in lines]
    return types, notes


def _encoded(
    dataset: Dataset, tables: TypedTables, types: list[dict[str, Any]], edges: Sequence[EdgeSet], predicted: str | None
) -> Dataset:
    graph = dataset.problem.graph
    assert graph.schema is not None
    kept = {relation.name for relation in graph.schema.relations}
    encoding = {
        "form": "typed tables",
        "level": graph.level,
        "predicted": predicted,
        "types": types,
        "ends": {name: [column.name for column in each.ends] for name, each in tables.edges.items()},
        "relations": [
            [each.name, each.source, each.destination, each.undirected] for each in edges if each.name in kept
        ],
        "unused": [each.name for each in edges if each.name not in kept],
    }
    return replace(dataset, encoding=encoding)
