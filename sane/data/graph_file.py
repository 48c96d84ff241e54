"""Graph files: the table options, written down in TOML."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sane.data.dataset import Dataset
from sane.data.files import existing_file, open_text
from sane.data.tables import from_tables
from sane.errors import SaneError, unknown_name

MAX_BYTES = 10**6
TASK_KINDS = ("node", "link", "edge", "alignment", "graph")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Goal(_Section):
    """What to predict and how to split. These keys may stand under the node type or under [task]."""

    target: str | list[str] | None = None
    split_column: str | None = None
    split_by: str | None = None
    split: str | int | None = None
    inductive: bool = False
    task: str | None = None
    metric: str | None = None


class _Nodes(_Goal):
    file: str | None = None
    id: str | None = None
    features: str | None = None
    labels: str | None = None
    ignore: str | list[str] = []
    header: bool = True


class _Edges(_Section):
    file: str
    source: str | None = None  # node types
    destination: str | None = None
    columns: list[str] | None = Field(None, min_length=2, max_length=2)
    relation: str | None = None
    weight: str | None = None
    directed: bool = False
    header: bool = True


class _Task(_Goal):
    kind: str = "node"
    type: str | None = None


class _GraphFile(_Section):
    nodes: dict[str, _Nodes] = {}
    edges: dict[str, _Edges] = {}
    task: _Task = _Task()


def read_graph_file(given: str | Path, **overrides: Any) -> Dataset:
    """The graph that a file describes. `overrides` are options of `from_tables`, and win over the file's."""
    return replace(from_tables(**table_options(given) | overrides), name=Path(given).stem)


def table_options(given: str | Path) -> dict[str, Any]:
    """The arguments of `from_tables` that a graph file stands for."""
    path = existing_file(given, MAX_BYTES)
    described = _parsed(path)
    links = list(described.edges.values())
    types = {*described.nodes, *(end for link in links for end in (link.source, link.destination) if end)}
    if len(types) > 1 or len(links) > 1 or any(link.relation for link in links):
        raise SaneError(
            f"{path}: several node types or relations are not supported.\n"
            "Describe one [nodes.NAME] and one [edges.NAME] between its nodes."
        )
    if not described.nodes:
        raise SaneError(f"{path} has no node table.\nAdd [nodes.NAME] with file or labels.")
    if described.task.type not in (None, *types):
        raise SaneError(f"{path}: {unknown_name('node type', described.task.type, types)}")

    (nodes,) = described.nodes.values()
    options = nodes.model_dump() | described.task.model_dump(exclude={"kind", "type"}, exclude_unset=True)
    options["nodes"] = options.pop("file")
    for link in links:
        options |= {"edges": link.file, "edges_header": link.header, "weight": link.weight}
        options |= dict(zip(("source", "destination"), link.columns or (), strict=False), directed=link.directed)
    for key in ("nodes", "edges", "features", "labels"):
        if options.get(key) is not None:
            options[key] = path.parent / Path(options[key]).expanduser()
    return options


def _parsed(path: Path) -> _GraphFile:
    with open_text(path) as file:
        try:
            document = tomllib.loads(file.read())
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise SaneError(f"{path} is not valid TOML: {error}.\nMend it there.") from error
    task = document.get("task")
    kind = task.get("kind", "node") if isinstance(task, dict) else "node"
    if kind not in TASK_KINDS:
        raise SaneError(f"{path}: {unknown_name('task kind', kind, ['node'])}")
    if kind != "node":
        raise SaneError(f'{path}: tasks of kind {kind!r} are not supported.\nUse kind = "node".')
    try:
        return _GraphFile.model_validate(document)
    except ValidationError as error:
        problem = error.errors()[0]
        *sections, key = map(str, problem["loc"])
        if problem["type"] != "extra_forbidden":
            place = ".".join([*sections, key][: 2 if sections[:1] == ["task"] else 3])
            raise SaneError(f"{path}: {place}: {problem['msg']}.\nMend that key.") from error
        models: dict[str, type[_Section]] = {"nodes": _Nodes, "edges": _Edges, "task": _Task}
        model = models[sections[0]] if sections else _GraphFile
        where = f"{path}, [{'.'.join(sections)}]" if sections else path
        raise SaneError(f"{where}: {unknown_name('key', key, model.model_fields)}") from error
