"""One door for everything that names or holds a graph."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from sane.data.arrays import GraphArrays, dataset_of, with_target
from sane.data.collection import Collection, collection_dataset
from sane.data.dataset import Dataset
from sane.data.demo import demo_arrays, demo_needs, demo_size
from sane.data.download import PARSE_ERRORS
from sane.data.matrices import is_used_in_place
from sane.data.memory import Memory, Need, array_needs, refuse_past_memory
from sane.data.named import NAMED, Arrays
from sane.data.published import heterophilous_file
from sane.data.pyg import arrays_of
from sane.data.splits import parse_split
from sane.data.targets import requested_task
from sane.data.typed_arrays import (
    TargetName,
    as_typed,
    typed_edge_dataset,
    typed_link_dataset,
    typed_node_dataset,
)
from sane.errors import SaneError, unknown_name
from sane.graph.graph import RANKINGS, Level

_NOT_INDUCTIVE = "A link or alignment task always hides its held-out pairs, and hides no node.\nLeave out --inductive."


def load_dataset(
    data: object = None,
    *,
    split: str | int | None = None,
    directed: bool = False,
    inductive: bool = False,
    task: str | None = None,
    target: TargetName = None,
    metric: str | None = None,
    memory: Memory = None,
) -> Dataset:
    """Read a set's name, `demo[:N]` (also None), a `.toml` or `.npz` path, PyG's objects or a `Dataset`.

    `target` names what to predict among arrays: a column of y, a node type, a relation, or the edges' field.
    """
    split = parse_split(split)
    if isinstance(data, Dataset):
        if (split, task, target) != (None, None, None) or (directed and not data.problem.graph.directed):
            raise SaneError(
                "This data set's split, direction and task were fixed when it was read.\n"
                "Pass them to the call that made it."
            )
        return _overridden(data, inductive, metric)
    if is_graph_file(data):
        from sane.data.graph_file import read_graph_file

        given = {"split": split, "task": task, "target": target, "metric": metric, "inductive": inductive or None}
        overrides: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        return read_graph_file(str(data), directed=directed, memory=memory, **overrides)
    level, _ = requested_task(task, metric)
    name, arrays, origin = read_arrays(data, memory, level)
    if (entry := NAMED.get(origin.get("data", ""))) and level != "link":
        inductive, metric = inductive or entry.inductive, metric or entry.metric
        if entry.paper_split and split != "public" and isinstance(arrays, GraphArrays):
            arrays, split = replace(arrays, splits=()), "paper" if split is None else split
    return replace(_dataset(name, arrays, split, directed, inductive, task, target, metric, memory), origin=origin)


def is_graph_file(data: object) -> bool:
    return isinstance(data, str | Path) and str(data).strip().casefold().endswith(".toml")


def read_arrays(data: object, memory: Memory, level: Level | None) -> tuple[str, Arrays, dict[str, str]]:
    """Anything but a graph file or a Dataset: its name, its arrays and its `Dataset.origin`."""
    if not isinstance(data, str | Path | None):
        arrays = arrays_of(data, level=level)
        if isinstance(plain := arrays.arrays if isinstance(arrays, Collection) else arrays, GraphArrays):
            width = plain.x[:1].size if isinstance(plain.x, np.ndarray) and not is_used_in_place(plain.x) else 0
            refuse_past_memory(array_needs(plain.node_count, plain.edge_index.size // 2, width), memory)
        return "graphs" if isinstance(arrays, Collection) else "graph", arrays, {}
    text = "demo" if data is None else str(data)
    name = text.strip().casefold().replace("-", "_")
    if name.partition(":")[0] == "demo":
        refuse_past_memory(demo_needs(demo_size(name)), memory)
        return name, demo_arrays(demo_size(name)), {"data": name}
    if name.endswith(".npz"):
        path = Path(text).expanduser().absolute()
        return path.stem, _npz_arrays(path, memory), {"data": str(path)}
    if name not in NAMED:
        raise unknown_name("data set", text, ["demo", *NAMED])
    refuse_past_memory(array_needs(*NAMED[name].size), memory)
    return name, NAMED[name].read(), {"data": name}


def _dataset(
    name: str,
    arrays: Arrays,
    split: str | int | None,
    directed: bool,
    inductive: bool,
    task: str | None,
    target: TargetName,
    metric: str | None,
    memory: Memory,
) -> Dataset:
    level, kind = requested_task(task, metric)
    if level not in ((None, "graph") if isinstance(arrays, Collection) else (None, "node", "link", "edge")):
        raise SaneError(
            f"This data does not describe a task of kind {level!r}.\nLeave out the task, or write a graph file."
        )
    if isinstance(arrays, Collection):
        arrays = replace(arrays, arrays=with_target(arrays.arrays, target))
        return collection_dataset(name, arrays, split, directed, kind, metric)
    if isinstance(arrays, GraphArrays) and level in (None, "node"):
        return dataset_of(name, with_target(arrays, target), split, directed, inductive, kind, metric)
    if isinstance(arrays, GraphArrays):
        arrays = as_typed(arrays, directed)
    elif directed:
        arrays = replace(arrays, directed=True)
    if level == "link":
        if inductive:
            raise SaneError(_NOT_INDUCTIVE)
        return typed_link_dataset(name, arrays, target, split, metric, memory)
    typed_dataset = typed_edge_dataset if level == "edge" else typed_node_dataset
    return typed_dataset(name, arrays, target, split, inductive, kind, metric, memory)


def _overridden(dataset: Dataset, inductive: bool, metric: str | None) -> Dataset:
    problem = dataset.problem
    if not inductive and metric is None:
        return dataset
    if inductive and problem.graph.level in RANKINGS:
        raise SaneError(_NOT_INDUCTIVE)
    changed = replace(problem, inductive=inductive or problem.inductive, metric=metric or problem.metric)
    return replace(dataset, problem=changed)


def _npz_arrays(path: Path, memory: Memory) -> GraphArrays:
    try:
        with ZipFile(path) as archive:  # its arrays, and about as much again for what is made of them
            refuse_past_memory([Need(2 * sum(each.file_size for each in archive.infolist()), path.name)], memory)
        return heterophilous_file(path)
    except SaneError:
        raise
    except PARSE_ERRORS as error:
        raise SaneError(
            f"Cannot read {path}: {error}.\nA .npz graph has the arrays node_features, node_labels, "
            "edges, train_masks, val_masks and test_masks."
        ) from error
