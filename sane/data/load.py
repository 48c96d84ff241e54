"""One door for everything that names or holds a graph."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from sane.data.arrays import GraphArrays, dataset_of
from sane.data.dataset import Dataset
from sane.data.demo import demo_arrays, demo_size
from sane.data.download import PARSE_ERRORS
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
        return build("graph", arrays_of(data))

    text = "demo" if data is None else str(data)
    name = text.strip().casefold().replace("-", "_")
    if name.partition(":")[0] == "demo":
        return build(name, demo_arrays(demo_size(name)))
    if name.endswith(".toml"):
        from sane.data.graph_file import read_graph_file

        given = {"split": split, "task": task, "metric": metric}
        given |= {"directed": directed or None, "inductive": inductive or None}
        return read_graph_file(text, **{key: value for key, value in given.items() if value is not None})
    if name.endswith(".npz"):
        return build(Path(text).stem, _npz_arrays(Path(text).expanduser()))
    if name not in NAMED:
        raise unknown_name("data set", text, ["demo", *NAMED])
    entry = NAMED[name]
    arrays = entry.read()
    if entry.paper_split and split != "public":
        arrays, split = replace(arrays, splits=()), "paper" if split is None else split
    return build(name, arrays, split=split, inductive=inductive or entry.inductive)


def _overridden(dataset: Dataset, inductive: bool, metric: str | None) -> Dataset:
    problem = dataset.problem
    if not inductive and metric is None:
        return dataset
    changed = replace(problem, inductive=inductive or problem.inductive, metric=metric or problem.metric)
    return replace(dataset, problem=changed)


def _npz_arrays(path: Path) -> GraphArrays:
    try:
        return heterophilous_file(path)
    except PARSE_ERRORS as error:
        raise SaneError(
            f"Cannot read {path}: {error}.\nA .npz graph has the arrays node_features, node_labels, "
            "edges, train_masks, val_masks and test_masks."
        ) from error
