"""The labels and the split of whatever keyed tables list: nodes, or graphs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sane.data.column import Column
from sane.data.dataset import TaskKind
from sane.data.ids import node_rows
from sane.data.splits import Split, choose_split
from sane.data.table import Table
from sane.data.table_graph import NodeTables
from sane.data.table_splits import split_by_column
from sane.data.table_targets import read_answers
from sane.data.targets import Answers
from sane.errors import SaneError, unknown_name

DECIDES_SPLIT = "decides the split; not a feature"


@dataclass(frozen=True, eq=False)
class Labelled:
    answers: Answers
    split: Split
    reserved: dict[Column, str]  # why a column is not a feature
    notes: list[str]


def read_labels(
    nodes: NodeTables,
    targets: Sequence[str],
    kind: TaskKind | None,
    rule: tuple[str, str] | None,
    split: str | int | None,
    noun: str = "node",
) -> Labelled:
    holder = nodes.labels or nodes.tables["nodes"]
    columns = list(dict.fromkeys(holder.table.column(name) for name in targets))
    if holder.key in columns:
        raise SaneError(f"The column {holder.key.name!r} is both the id and the target.\nName the id with --id.")
    node_of_row = node_rows(holder.key, nodes.ids) if nodes.labels else np.arange(len(nodes.ids))
    answers, notes = read_answers(holder.table, node_of_row, columns, kind, noun)
    # A column that is named like the target holds the target, in whichever table it stands.
    named_alike = [column for name in targets for column in nodes.find(name)] if holder.table.has_header else []
    reserved = dict.fromkeys([*columns, *named_alike], "the target")
    if rule is None:
        return Labelled(answers, choose_split(split, answers.rows, answers.strata()), reserved, notes)
    how, name = rule
    table = _table_with(nodes, name)
    chosen, split_notes = split_by_column(how, table, table.column(name), answers.rows, int(split or 0), noun)
    return Labelled(answers, chosen, dict.fromkeys(nodes.find(name), DECIDES_SPLIT) | reserved, notes + split_notes)


def ignored_columns(nodes: NodeTables, names: Sequence[str]) -> dict[Column, str]:
    for name in names:
        if not nodes.find(name):
            known = [column.name for keyed in nodes.tables.values() for column in keyed.table.columns[:100]]
            raise unknown_name("column to ignore", name, known)
    return {column: "ignored" for name in names for column in nodes.find(name)}


def _table_with(nodes: NodeTables, name: str) -> Table:
    """The table, with a row a node, that has this column; else one whose lookup will name the mistake."""
    tables = [keyed.table for keyed in nodes.tables.values()]
    found = [table for table in tables if table.find(name)]
    if found or nodes.labels is None:
        return (found or tables)[0]
    labels = nodes.labels
    wanted = (tables[0] if tables and not labels.table.find(name) else labels.table).column(name)
    others = [column.name for column in labels.table.columns if column is not wanted]
    return labels.by_node(nodes.ids, ignore=others).table
