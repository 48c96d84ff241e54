"""The file formats of the named collections of graphs."""

import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from sane.data.arrays import GraphArrays
from sane.data.collection import Collection
from sane.data.download import RawFolder
from sane.errors import SaneError

CSL_FILES = ("graphs_Kary_Deterministic_Graphs.pkl", "y_Kary_Deterministic_Graphs.pt")


def read_tu(folder: RawFolder) -> Collection:
    """The labels of nodes and edges are their features, as in PyG's TUDataset."""
    files = {name.removesuffix(".txt").split("_", 1)[1]: folder.read(name, _integers) for name in folder.files}
    parts, edges, labels = files["graph_indicator"] - 1, files["A"].T - 1, files["graph_labels"]
    lengths = {"graph_labels": parts[-1] + 1, "node_labels": len(parts), "edge_labels": edges.shape[1]}
    is_whole = all(len(files[key]) == length for key, length in lengths.items() if key in files)
    if not is_whole or edges.max() >= len(parts) or parts[edges.max()] != parts[-1]:
        raise SaneError(f"The files in {folder.path} differ in length.\nDelete them to download them again.")
    y = np.unique(labels, return_inverse=True)[1]
    return _shuffled(files.get("node_labels"), edges, y, parts, files.get("edge_labels"))


def _integers(path: Path) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # of an empty file
        values = np.loadtxt(path, dtype=np.int64, delimiter=",")
    if values.size < 2:
        raise ValueError("it is empty")
    return values


def read_csl(folder: RawFolder) -> Collection:
    graphs, y = folder.read(CSL_FILES[0], _csl_graphs), folder.read(CSL_FILES[1], _csl_labels)
    sizes = [int(ends.max()) + 1 for ends in graphs]
    edges = np.hstack([ends + start for ends, start in zip(graphs, np.cumsum([0, *sizes]), strict=False)])
    return _shuffled(None, edges, y, np.repeat(np.arange(len(sizes)), sizes), None)


class _Fields:
    """Stands in for scipy's coo_matrix."""


class _ArraysOnly(pickle.Unpickler):
    """Builds nothing but arrays, whatever the file asks for."""

    def find_class(self, module: str, name: str) -> Any:
        allowed: dict[str, Any] = {"dtype": np.dtype, "ndarray": np.ndarray, "coo_matrix": _Fields}
        allowed["_reconstruct"] = np.empty(0).__reduce__()[0]
        if name not in allowed:
            raise ValueError(f"it asks for {module}.{name}")
        return allowed[name]


def _csl_graphs(path: Path) -> list[np.ndarray]:
    with path.open("rb") as file:
        return [np.stack([vars(each)["row"], vars(each)["col"]]) for each in _ArraysOnly(file).load()]


def _csl_labels(path: Path) -> np.ndarray:
    import torch

    try:
        return torch.load(path, weights_only=True).numpy()
    except RuntimeError as error:
        raise ValueError(error) from error


def _shuffled(
    x: np.ndarray | None, edges: np.ndarray, y: np.ndarray, parts: np.ndarray, edge_attr: np.ndarray | None
) -> Collection:
    """With each graph's nodes in a random order, as the published order can tell of the label."""
    order = np.lexsort((np.random.default_rng(0).random(len(parts)), parts))
    arrays = GraphArrays(len(parts), None if x is None else x[order], np.argsort(order)[edges], y, parts=parts)
    return Collection(arrays, edge_attr)
