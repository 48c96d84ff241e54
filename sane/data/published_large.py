"""The file formats of the large named sets: Flickr, Reddit and the Open Graph Benchmark's."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from sane.data.arrays import GraphArrays
from sane.data.download import RawFolder
from sane.data.splits import mask_splits

OGB_PARTS = ("train", "valid", "test")


def read_flickr(folder: RawFolder) -> GraphArrays:
    x = folder.read("feats.npy", np.load)
    edges = folder.read("adj_full.npz", _csr_edges)
    y = folder.read("class_map.json", partial(_class_map, len(x)))
    masks = folder.read("role.json", partial(_roles, len(x)))
    return _with_public_split(x, edges, y, masks)


def _csr_edges(path: Path) -> np.ndarray:
    with path.open("rb") as stream, np.load(stream) as file:
        sizes = np.diff(file["indptr"])
        return np.stack([np.repeat(np.arange(len(sizes)), sizes), file["indices"]])


def _class_map(node_count: int, path: Path) -> np.ndarray:
    classes, y = dict(json.loads(path.read_bytes())), np.full(node_count, -1)
    y[list(map(int, classes))] = list(classes.values())
    return y


def _roles(node_count: int, path: Path) -> list[np.ndarray]:
    rows = json.loads(path.read_bytes())
    return [_mask(node_count, rows[role]) for role in ("tr", "va", "te")]


def read_reddit(folder: RawFolder) -> GraphArrays:
    x, y, part = folder.read("reddit_data.npz", partial(_members, ("feature", "label", "node_types")))
    edges = np.stack(folder.read("reddit_graph.npz", partial(_members, ("row", "col"))))
    return _with_public_split(x, edges, y, [part == number for number in (1, 2, 3)])


def _members(names: tuple[str, ...], path: Path) -> list[np.ndarray]:
    with path.open("rb") as stream, np.load(stream) as file:
        return [file[name] for name in names]


def read_ogb(folder: RawFolder) -> GraphArrays:
    """A set without node features gets the mean of each node's edge features."""
    y = folder.read("raw/node-label.csv.gz", partial(_numbers, np.float32))
    edges = folder.read("raw/edge.csv.gz", partial(_numbers, np.int32)).T
    if "raw/node-feat.csv.gz" in folder.files:
        x = folder.read("raw/node-feat.csv.gz", partial(_numbers, np.float32))
    else:
        x = folder.read("raw/edge-feat.csv.gz", partial(_edge_means, edges, len(y)))
    split_files = (name for part in OGB_PARTS for name in folder.files if name.endswith(f"/{part}.csv.gz"))
    masks = [folder.read(name, lambda path: _mask(len(y), _numbers(np.int64, path))) for name in split_files]
    return _with_public_split(x, edges, np.nan_to_num(y, nan=-1).astype(np.int64), masks)


def _numbers(dtype: type, path: Path) -> np.ndarray:
    return np.loadtxt(path, dtype, delimiter=",", ndmin=2)


def _edge_means(edges: np.ndarray, node_count: int, path: Path) -> np.ndarray:
    values, places = _numbers(np.float32, path), np.arange(edges.shape[1], dtype=np.int32)
    ones, shape = np.ones(len(places), dtype=np.float32), (node_count, len(places))
    sums = sum(sparse.coo_array((ones, (end, places)), shape) @ values for end in edges)
    return sums / np.maximum(sum(np.bincount(end, minlength=node_count) for end in edges), 1)[:, None]


def _mask(node_count: int, rows: np.ndarray | list[int]) -> np.ndarray:
    mask = np.zeros(node_count, dtype=bool)
    mask[rows] = True
    return mask


def _with_public_split(x: np.ndarray, edges: np.ndarray, y: np.ndarray, masks: list[np.ndarray]) -> GraphArrays:
    train, validation, test = (mask[None] for mask in masks)
    return GraphArrays(len(y), x, edges, y, mask_splits(train, validation, test, "public split"))
