"""One door for everything that names or holds a graph."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from sane.data.arrays import GraphArrays, dataset_of
from sane.data.dataset import Dataset
from sane.data.demo import demo_arrays, demo_needs, demo_size
from sane.data.download import PARSE_ERRORS
from sane.data.matrices import is_used_in_place
from sane.data.memory import Memory, Need, array_needs, refuse_past_memory
from sane.data.named import NAMED
from sane.data.published import heterophilous_file
from sane.data.pyg import arrays_of
from sane.data.splits import parse_split
from sane.errors import SaneError, unknown_name


def load_dataset(
    data: object = None,
    *,
    split: str | int | None = None,
    directed: bool = False,
    inductive: bool = False,
    task: str | None = None,
    metric: str | None = None,
    memory: Memory = None,
) -> Dataset:
    """Read a set's name, `demo[:N]` (also None), a `.toml` or `.npz` path, a PyG `Data` or a `Dataset`."""
    split = parse_split(split)
    if isinstance(data, Dataset):
        if split is not None or (directed and not data.problem.graph.directed) or task is not None:
            raise SaneError(
                "This data set's split, direction and task were fixed when it was read.\n"
                "Pass them to the call that made it."
            )
        return _overridden(data, inductive, metric)
    build = partial(dataset_of, split=split, directed=directed, inductive=inductive, task=task, metric=metric)
    if not isinstance(data, str | Path | None):
        arrays = arrays_of(data)
        width = arrays.x[:1].size if isinstance(arrays.x, np.ndarray) and not is_used_in_place(arrays.x) else 0
        refuse_past_memory(array_needs(arrays.node_count, arrays.edge_index.size // 2, width), memory)
        return build("graph", arrays)

    text = "demo" if data is None else str(data)
    name = text.strip().casefold().replace("-", "_")
    if name.partition(":")[0] == "demo":
        refuse_past_memory(demo_needs(demo_size(name)), memory)
        return replace(build(name, demo_arrays(demo_size(name))), origin={"data": name})
    if name.endswith(".toml"):
        from sane.data.graph_file import read_graph_file

        given = {"split": split, "task": task, "metric": metric, "memory": memory}
        given |= {"directed": directed or None, "inductive": inductive or None}
        return read_graph_file(text, **{key: value for key, value in given.items() if value is not None})
    if name.endswith(".npz"):
        path = Path(text).expanduser().absolute()
        return replace(build(path.stem, _npz_arrays(path, memory)), origin={"data": str(path)})
    if name not in NAMED:
        raise unknown_name("data set", text, ["demo", *NAMED])
    entry = NAMED[name]
    refuse_past_memory(array_needs(*entry.size), memory)
    arrays = entry.read()
    if entry.paper_split and split != "public":
        arrays, split = replace(arrays, splits=()), "paper" if split is None else split
    dataset = build(name, arrays, split=split, inductive=inductive or entry.inductive, metric=metric or entry.metric)
    return replace(dataset, origin={"data": name})


def _overridden(dataset: Dataset, inductive: bool, metric: str | None) -> Dataset:
    problem = dataset.problem
    if not inductive and metric is None:
        return dataset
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
