"""The file formats of the named sets, read into the arrays that PyG's loaders give."""

import json
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sane.data.arrays import GraphArrays
from sane.data.download import RawFolder
from sane.data.splits import Split, mask_splits

PPI_STAGES = ("train", "valid", "test")
GEOM_GCN_NODES, GEOM_GCN_EDGES = "out1_node_feature_label.txt", "out1_graph_edges.txt"


def read_planetoid(folder: RawFolder) -> GraphArrays:
    """Cora, CiteSeer, PubMed. These are pickles: `RawFolder` checks their pinned hashes first."""
    files = {name.split(".", 2)[2]: folder.read(name, _planetoid_file) for name in folder.files}
    test_rows, first_test = files["test.index"], files["allx"].shape[0]
    node_count = int(test_rows.max()) + 1
    # CiteSeer's test range has gaps: nodes with no features, which PyG puts in class 0.
    rows = np.concatenate([np.arange(first_test), test_rows])
    stacked = sparse.coo_array(sparse.vstack([files["allx"], files["tx"]]))
    x = sparse.csr_array((stacked.data, (rows[stacked.row], stacked.col)), (node_count, stacked.shape[1]))
    y = np.zeros(node_count, dtype=np.int64)
    y[rows] = np.vstack([files["ally"], files["ty"]]).argmax(axis=1)
    edges = np.array([(node, other) for node, others in files["graph"].items() for other in others]).T
    trained = len(files["y"])
    public = Split(np.arange(trained), np.arange(trained, trained + 500), np.sort(test_rows), "public split")
    return GraphArrays(node_count, x, edges, y, [public])


def _planetoid_file(path: Path) -> Any:
    if path.suffix == ".index":
        return np.loadtxt(path, dtype=np.int64)
    with warnings.catch_warnings(action="ignore"):  # they name modules that numpy and scipy have moved
        return pickle.loads(path.read_bytes(), encoding="latin1")


def read_gnn_benchmark(folder: RawFolder) -> GraphArrays:
    """Amazon and Coauthor."""
    return folder.read(next(iter(folder.files)), _gnn_benchmark_file)


def _gnn_benchmark_file(path: Path) -> GraphArrays:
    with path.open("rb") as stream, np.load(stream) as file:
        x, adjacency = (
            sparse.csr_array((file[f"{key}_data"], file[f"{key}_indices"], file[f"{key}_indptr"]), file[f"{key}_shape"])
            for key in ("attr", "adj")
        )
        y = file["labels"].astype(np.int64)
    x.sum_duplicates()
    x.data[x.data > 0] = 1
    return GraphArrays(len(y), x, np.stack(adjacency.tocoo().coords), y)


def read_heterophilous(folder: RawFolder) -> GraphArrays:
    return folder.read(next(iter(folder.files)), heterophilous_file)


def heterophilous_file(path: Path) -> GraphArrays:
    with path.open("rb") as stream, np.load(stream) as file:
        y = file["node_labels"]
        masks = file["train_masks"], file["val_masks"], file["test_masks"]
        if any(mask.shape[1:] != y.shape[:1] for mask in masks):
            raise ValueError("the masks are not [splits, nodes]")
        return GraphArrays(
            len(y),
            file["node_features"],
            file["edges"].T,
            y,
            mask_splits(*masks, "published split", random=True),
        )


def read_webkb(folder: RawFolder) -> GraphArrays:
    return _geom_gcn(folder, listed_words=False)


def read_actor(folder: RawFolder) -> GraphArrays:
    return _geom_gcn(folder, listed_words=True)


def _geom_gcn(folder: RawFolder, *, listed_words: bool) -> GraphArrays:
    split_names = [name for name in folder.files if name.endswith(".npz")]
    train, validation, test = np.stack([folder.read(name, _geom_gcn_masks) for name in split_names], axis=1)
    node_count = train.shape[1]
    x, y = folder.read(GEOM_GCN_NODES, lambda path: _geom_gcn_nodes(path, node_count, listed_words))
    edges = folder.read(GEOM_GCN_EDGES, lambda path: np.array(_records(path), dtype=np.int64)[:, [0, 1]].T)
    return GraphArrays(node_count, x, edges, y, mask_splits(train, validation, test, "published split", random=True))


def _geom_gcn_masks(path: Path) -> np.ndarray:
    with path.open("rb") as stream, np.load(stream) as file:
        return np.stack([file["train_mask"], file["val_mask"], file["test_mask"]]).astype(bool)


def _geom_gcn_nodes(path: Path, node_count: int, listed_words: bool) -> tuple[np.ndarray, np.ndarray]:
    records = _records(path)
    if len(records) != node_count:
        raise ValueError(f"it has {len(records)} of {node_count} nodes")
    if listed_words:
        records.sort(key=lambda record: int(record[0]))
    y = np.array([label for _, _, label in records], dtype=np.int64)
    rows = [np.array(values.split(","), dtype=np.float32) for _, values, _ in records]
    if not listed_words:
        return np.stack(rows), y
    x = np.zeros((node_count, int(max(row.max() for row in rows)) + 1), dtype=np.float32)
    for node, words in enumerate(rows):
        x[node, words.astype(np.int64)] = 1
    return x, y


def _records(path: Path) -> list[list[str]]:
    _header, *lines, rest = path.read_text(encoding="utf-8").split("\n")
    if rest:
        raise ValueError("its last line is unfinished")
    return [line.split("\t") for line in lines]


def read_ppi(folder: RawFolder) -> GraphArrays:
    """All 24 graphs side by side: the training ones, then the validation and test ones."""
    x, y, edges, parts, rows = [], [], [], [], []
    node_count = graph_count = 0
    for stage in PPI_STAGES:
        x.append(folder.read(f"{stage}_feats.npy", np.load))
        y.append(folder.read(f"{stage}_labels.npy", np.load))
        graph_of_node = np.unique(folder.read(f"{stage}_graph_id.npy", np.load), return_inverse=True)[1]
        links = folder.read(f"{stage}_graph.json", _node_link_edges)
        edges.append(node_count + links[:, graph_of_node[links[0]] == graph_of_node[links[1]]])
        parts.append(graph_count + graph_of_node)
        rows.append(node_count + np.arange(len(graph_of_node)))
        node_count += len(graph_of_node)
        graph_count += graph_of_node.max() + 1
    public = Split(rows[0], rows[1], rows[2], "public split, by graph")
    return GraphArrays(node_count, np.vstack(x), np.hstack(edges), np.vstack(y), [public], parts=np.hstack(parts))


def _node_link_edges(path: Path) -> np.ndarray:
    links = json.loads(path.read_bytes())["links"]
    return np.array([[link[end] for link in links] for end in ("source", "target")], dtype=np.int64)
