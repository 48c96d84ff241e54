"""Graph files: a graph's tables and its task, written down in TOML."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sane.data.dataset import Dataset
from sane.data.description import Description, EdgeFile, Goal, NodeFiles, Section, Task
from sane.data.files import existing_file, open_text
from sane.data.memory import Memory
from sane.data.table_collection import graph_task
from sane.data.tables import from_tables
from sane.data.targets import requested_task
from sane.data.typed_tasks import alignment_task, edge_task, link_task, node_task
from sane.errors import SaneError, unknown_name

MAX_BYTES = 10**6
_TASKS = {"node": node_task, "link": link_task, "edge": edge_task, "alignment": alignment_task, "graph": graph_task}
_COMMON_KEYS = ("kind", "split_column", "split_by", "split", "metric")
_TASK_KEYS = {
    "node": ("type", "target", "task", "inductive"),
    "link": ("edges",),
    "edge": ("edges", "target", "task", "inductive"),
    "alignment": ("file", "source", "destination", "columns", "header", "train_share"),
    "graph": ("file", "membership", "target", "id", "header", "task"),
}


def read_graph_file(given: str | Path, *, directed: bool = False, memory: Memory = None, **overrides: Any) -> Dataset:
    """The graph that a file describes. `overrides` are keys of [task], and win over the file's."""
    described, name = _overridden(read_description(given), directed, overrides), Path(given).stem
    task = described.task
    if unused := sorted(task.model_fields_set - {*_COMMON_KEYS, *_TASK_KEYS[task.kind]}):
        raise SaneError(
            f"{given}: a task of kind {task.kind!r} has no use for {unused[0]}.\n"
            f"It takes {', '.join([*_TASK_KEYS[task.kind], *_COMMON_KEYS[1:]])}."
        )
    if task.kind == "node" and _is_plain(described):
        return replace(from_tables(**_table_options(described), memory=memory), name=name)
    return replace(
        _TASKS[task.kind](name, described, memory), origin={"data": str(Path(given).expanduser().absolute())}
    )


def _overridden(described: Description, directed: bool, overrides: dict[str, Any]) -> Description:
    task, (level, kind) = described.task, requested_task(overrides.pop("task", None), None)
    if level not in (None, task.kind):
        task = Task(kind=str(level))
    if task.kind == "link" and "target" in overrides:
        overrides["edges"] = overrides.pop("target")
    edges = {
        name: each.model_copy(update={"directed": directed or each.directed}) for name, each in described.edges.items()
    }
    task = task.model_copy(update=overrides | ({"task": kind} if kind else {}))
    return described.model_copy(update={"task": task, "edges": edges})


def _is_plain(described: Description) -> bool:
    """One node type and at most one relation."""
    edges = described.edges.values()
    return len(described.types) == 1 and len(edges) <= 1 and not any(each.relation for each in edges)


def table_options(given: str | Path) -> dict[str, Any]:
    """The arguments of `from_tables` that a plain graph file stands for."""
    return _table_options(read_description(given))


def _table_options(described: Description) -> dict[str, Any]:
    if not _is_plain(described):
        raise SaneError("The model was trained on one node type and one relation.\nGive a graph file of that kind.")
    if not described.nodes:
        raise SaneError("The graph file has no node table.\nAdd [nodes.NAME] with file or labels.")
    if described.task.type not in (None, *described.types):
        raise unknown_name("node type", described.task.type, described.types)
    (nodes,) = described.nodes.values()
    options = nodes.model_dump() | described.task.model_dump(include=set(Goal.model_fields), exclude_unset=True)
    options["nodes"] = options.pop("file")
    for name, link in described.edges.items():
        if link.ignore and not link.columns:
            raise SaneError(f"Only the ends and the weight of [edges.{name}] are read.\nReplace ignore with columns.")
        options |= {"edges": link.file, "edges_header": link.header, "weight": link.weight}
        options |= dict(zip(("source", "destination"), link.columns or (), strict=False), directed=bool(link.directed))
    return options


def read_description(given: str | Path) -> Description:
    path = existing_file(given, MAX_BYTES)
    with open_text(path) as file:
        try:
            document = tomllib.loads(file.read())
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise SaneError(f"{path} is not valid TOML: {error}.\nMend it there.") from error
    described = _validated(document, path)
    if described.task.kind not in _TASKS:
        raise SaneError(f"{path}: {unknown_name('task kind', described.task.kind, _TASKS)}")
    for name, nodes in described.nodes.items() if described.task.kind != "node" else ():
        if unused := sorted(nodes.model_fields_set & {*Goal.model_fields, "labels"}):
            raise SaneError(f"{path}, [nodes.{name}]: {unused[0]} is for node tasks.\nRemove it or move it to [task].")
    return described


def _validated(document: dict[str, Any], path: Path) -> Description:
    try:
        return Description.model_validate(document, context=path.parent)
    except ValidationError as error:
        problem = error.errors()[0]
        *sections, key = map(str, problem["loc"])
        if problem["type"] != "extra_forbidden":
            place = ".".join([*sections, key][: 2 if sections[:1] == ["task"] else 3])
            raise SaneError(f"{path}: {place}: {problem['msg']}.\nMend that key.") from error
        models: dict[str, type[Section]] = {"nodes": NodeFiles, "edges": EdgeFile, "task": Task}
        model = models[sections[0]] if sections else Description
        where = f"{path}, [{'.'.join(sections)}]" if sections else path
        raise SaneError(f"{where}: {unknown_name('key', key, model.model_fields)}") from error
