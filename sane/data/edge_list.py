"""Link and edge tasks from one edge table, whose ends may be nodes of one type or of two."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data import cells
from sane.data.column import Column, folded
from sane.data.dataset import Dataset
from sane.data.description import Description, EdgeFile, NodeFiles, Task
from sane.data.ids import id_column, node_rows, positions, refuse_data_as_header
from sane.data.memory import Memory, refuse_past_memory
from sane.data.reading import Reading
from sane.data.table import Table
from sane.data.table_graph import END_NAME, end_columns
from sane.data.table_sizes import table_needs
from sane.data.table_sources import read_table
from sane.data.typed_tasks import edge_task, link_task
from sane.data.wording import quoted
from sane.errors import SaneError
from sane.graph.keys import are_among, pair_keys

RELATION = "links"
SHARED_IDS = 0.1  # with fewer of one end's ids at the other end too, they are different things


def edge_list_dataset(
    name: str,
    nodes: object,
    edges: object,
    features: object,
    reading: Reading,
    types: list[str],
    task: Task,
    memory: Memory,
) -> Dataset:
    """`types` are the user's names for the ends' types: one, two, or none to have it decided."""
    if edges is None:
        raise SaneError(f"A task of kind {task.kind!r} needs edges.\nGive --edges.")
    if len(types) > 2:
        raise SaneError("An edge has two ends.\nGive --types one name, or two as in user,item.")
    reading = replace(reading, not_ends=[*task.goal_columns, *reading.ignore])
    refuse_past_memory(table_needs(nodes, edges, features, None, reading), memory)
    table = read_table(edges, "edge", reading.edges_headed, reading.spelled_in_edges)
    ends = end_columns(table, reading)
    if not (reading.source and reading.destination):
        refuse_data_as_header(table, ends, pa.concat_arrays([end.text for end in ends]).unique())
    listing = None if nodes is None else read_table(nodes, "node", reading.header, reading.spelled_in_keyed_table)
    notes = []
    if not types:
        types, reason = _decided(table, ends)
        other = "--types user,item for two" if len(types) == 1 else "--types node for one"
        notes.append(f"Read as {'one node type' if len(types) == 1 else 'two node types'}, as {reason}. Give {other}")
    source, destination = types[0], types[-1]
    listed = (
        source if listing is None or source == destination else types[_listed_end(id_column(listing, reading.id), ends)]
    )
    of_edges = [each for each in reading.ignore if table.find(each)]
    of_nodes = [each for each in reading.ignore if each not in of_edges or (listing is not None and listing.find(each))]
    node_files = NodeFiles(file=listing, id=reading.id, features=features, ignore=of_nodes, header=reading.header)
    edge_file = EdgeFile(
        file=table,
        source=source,
        destination=destination,
        columns=[end.name for end in ends],
        weight=reading.weight,
        directed=reading.directed or None,
        ignore=of_edges,
        header=reading.edges_headed,
    )
    described = Description(nodes={listed: node_files}, edges={RELATION: edge_file}, task=task)
    dataset = (link_task if task.kind == "link" else edge_task)(name, described, memory)
    saved = {"listed": listed, "types": [source, destination], "options": reading.saved() | {"ignore": of_nodes}}
    return replace(dataset, summary=(*notes, *dataset.summary), encoding=dataset.encoding | {"edge_list": saved})


def described_like(
    saved: Mapping[str, Any], nodes: object = None, edges: object = None, features: object = None, **given: Any
) -> Description:
    """New tables, read as those of `encoding["edge_list"]` were. `given` replaces the saved options."""
    reading = Reading(**saved["options"]).overridden(given)
    if edges is None:
        raise SaneError("The model predicts from edges.\nGive --edges, with the earlier ones among them.")
    source, destination = saved["types"]
    columns = [reading.source, reading.destination] if reading.source and reading.destination else None
    files = NodeFiles(file=nodes, id=reading.id, features=features, ignore=list(reading.ignore), header=reading.header)
    edge_file = EdgeFile(
        file=edges,
        source=source,
        destination=destination,
        columns=columns,
        weight=reading.weight,
        header=reading.edges_headed,
    )
    return Description(nodes={saved["listed"]: files}, edges={RELATION: edge_file})


def _decided(table: Table, ends: list[Column]) -> tuple[list[str], str]:
    """Numbers that merely coincide must not merge users with items, so one type needs evidence."""
    source, destination = ends
    stems = [_stem(end.name) for end in ends]
    is_generic = all(re.match(END_NAME, end.name) for end in ends)
    two = (
        stems
        if table.has_header and not is_generic and all(stems) and len(set(stems)) == 2
        else ["source", "destination"]
    )
    among_sources = positions(destination.text, source.text)
    if np.count_nonzero(among_sources >= 0) <= SHARED_IDS * min(len(source.values), len(destination.values)):
        return two, "the two ends share few ids or none"
    if table.has_header and (is_generic or stems[0] == stems[1]):
        return ["node"], f"the ends share ids and are called {quoted(source.name)} and {quoted(destination.name)}"
    if cells.matches(destination.text, r"^-?\d+(\.0*)?$")[among_sources >= 0].mean() < 0.5:
        return ["node"], "the two ends share ids that are not mere numbers"
    senders, receivers = source.codes, among_sources[destination.codes]
    if (receivers >= 0).all() and are_among(pair_keys(receivers, senders), pair_keys(senders, receivers)).all():
        return ["node"], "the edges are listed both ways"
    return two, "nothing shows that equal numbers at the two ends mean one node"


def _stem(name: str) -> str:
    """`user` for the likes of userID, user_2 and from_user."""
    bare = re.sub(r"^(from|to|source|target|src|dst)[\W_]+", "", folded(re.sub(r"(?<=[a-z])I[dD]", "", name)))
    return re.sub(r"([\W_]+(id|a|b|from|to)|[\W_]*\d)+$", "", bare)


def _listed_end(key: Column, ends: list[Column]) -> int:
    """Which of two types the node table lists."""
    named = [_stem(end.name) == _stem(key.name) != "" for end in ends]
    matched = [2 * int(np.count_nonzero(node_rows(end, key.text) >= 0)) > len(end.codes) for end in ends]
    for evidence in (named, matched):
        if sum(evidence) == 1:
            return evidence.index(True)
    if all(matched):
        raise SaneError(
            f"The node table's ids fit both {quoted(ends[0].name)} and {quoted(ends[1].name)}.\n"
            "If it lists both, give --types node. Otherwise name its id column like the end that it lists."
        )
    return 0
