"""PyTorch Geometric objects as input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from sane.data.arrays import GraphArrays, checked_edges
from sane.data.collection import Collection
from sane.data.matrices import Matrix
from sane.data.splits import Split, mask_splits
from sane.data.typed_arrays import EdgeArrays, NodeArrays, TypedArrays, as_typed
from sane.errors import SaneError
from sane.graph.graph import Level


def arrays_of(data: Any, *, level: Level | None = None) -> GraphArrays | TypedArrays | Collection:
    """The arrays of a `Data`, of a `HeteroData`, or of a data set or list of them."""
    import torch_geometric.data as pyg

    if isinstance(data, pyg.Batch):
        data = data.to_data_list()
    graphs = data if isinstance(data, pyg.Dataset | list | tuple) else [data]
    if len(graphs) != 1 or level == "graph":
        return _collection(graphs)
    if isinstance(data := graphs[0], pyg.HeteroData):
        return _typed(data, level)
    if level == "edge":
        typed = as_typed(_plain(data, labelled_nodes=False), None)
        return replace(typed, edges=dict.fromkeys(typed.edges, _labelled_edges(data)))
    arrays = _plain(data)
    return _relational(data, arrays) if "edge_type" in data and "train_y" in data else arrays


def _plain(data: Any, labelled_nodes: bool = True) -> GraphArrays:
    import torch_geometric.data as pyg

    if not isinstance(data, pyg.Data):
        raise SaneError(
            f"Cannot read a graph from {type(data).__name__}.\n"
            "Give a data set's name, a graph file, a PyG Data or HeteroData, a list or data set of Data, "
            "or the result of sane.from_tables."
        )
    edges, x, y = _edges(data), _optional(data, "x"), _optional(data, "y")
    if labelled_nodes and "num_nodes" not in data and x is None and y is not None and y.size > 1:
        node_count = len(y)  # PyG would guess from the edges, and lose isolated nodes
    else:
        node_count = int(data.num_nodes or 0)
    splits = _splits(data, node_count) if labelled_nodes else []
    return GraphArrays(node_count, x, edges.edge_index, y, splits, edges.edge_weight)


def _edges(store: Any) -> EdgeArrays:
    edges = _optional(store, "edge_index")
    if edges is None and ("adj_t" in store or "adj" in store):
        raise SaneError("The graph has a sparse adjacency and no edge_index.\nLeave out ToSparseTensor.")
    return EdgeArrays(np.empty((2, 0), dtype=np.int64) if edges is None else edges, _optional(store, "edge_weight"))


def _labelled_edges(store: Any) -> EdgeArrays:
    import torch

    edges = _edges(store)
    if "edge_label_index" in store and not np.array_equal(_array(store["edge_label_index"]), edges.edge_index):
        raise SaneError(
            "sane does not read edge_label_index.\nGive the whole graph, with a label for each column of edge_index."
        )
    count = edges.edge_index.size // 2
    fields = {
        name: _array(values)
        for name, values in store.to_dict().items()
        if isinstance(values, torch.Tensor | np.ndarray) and values.shape[:1] == (count,)
        if name not in ("x", "edge_index")
    }
    if "edge_attr" in store and "edge_attr" not in fields:
        raise SaneError(f"edge_attr does not have {count:,} rows.\nGive one for each column of edge_index.")
    return replace(edges, fields=fields, splits=_splits(fields, count))


def _typed(data: Any, level: Level | None) -> TypedArrays:
    edges = {key: (_labelled_edges if level == "edge" else _edges)(store) for key, store in data.edge_items()}
    stores, nodes = dict(data.node_items()), {}
    for name in dict.fromkeys([*stores, *(end for key in edges for end in key[::2])]):
        store = stores.get(name, {})
        x, y = _optional(store, "x"), _optional(store, "y")
        sizes = [store["num_nodes"]] if "num_nodes" in store else []
        sizes += [each.shape[0] for each in (x, y, _optional(store, "node_id")) if each is not None and each.ndim]
        ends = [each.edge_index[side:][:1] for key, each in edges.items() for side in (0, 1) if key[2 * side] == name]
        count = int(sizes[0] if sizes else max((each.max(initial=-1) + 1 for each in ends), default=0))
        nodes[name] = NodeArrays(count, x, y, _splits(store, count))
    if "train_y" in data and len(nodes) == 1:
        nodes = {name: _indexed(data, each.count, each.x) for name, each in nodes.items()}
    return TypedArrays(nodes, edges)


def _relational(data: Any, arrays: GraphArrays) -> TypedArrays:
    """The form of PyG's Entities: one node type, and a number for each edge's relation."""
    kinds = _array(data.edge_type)
    edges = {
        ("entity", f"relation_{kind}", "entity"): EdgeArrays(arrays.edge_index[:, kinds == kind])
        for kind in np.unique(kinds)
    }
    return TypedArrays({"entity": _indexed(data, arrays.node_count, arrays.x)}, edges)


def _indexed(data: Any, count: int, x: Matrix | None) -> NodeArrays:
    """Labels given as `train_idx` and `train_y`, and likewise for the test."""
    y, masks = np.full(count, -1), np.zeros((3, 1, count), dtype=bool)
    for part, mask in zip(("train", "val", "test"), masks, strict=True):
        if f"{part}_y" in data:
            rows = _array(getattr(data, f"{part}_idx"))
            y[rows], mask[0, rows] = _array(getattr(data, f"{part}_y")), True
    return NodeArrays(count, x, y, mask_splits(masks[0], masks[1], masks[2], "given indices"))


def _collection(graphs: Sequence[Any]) -> Collection:
    import torch_geometric.data as pyg

    if not len(graphs):
        raise SaneError("The data set holds no graph.\nGive at least one.")
    each, attributes = [], []
    for number, data in enumerate(graphs):
        if isinstance(data, pyg.HeteroData):
            raise SaneError("A collection cannot hold HeteroData.\nGive each graph as data.to_homogeneous().")
        each.append(arrays := _plain(data, labelled_nodes=False))
        attributes.append(_optional(data, "edge_attr"))
        if not arrays.node_count:
            raise SaneError(f"Graph {number} has no nodes.\nLeave it out, or set its num_nodes.")
        checked_edges(arrays.edge_index, (arrays.node_count,) * 2, f"edge_index of graph {number}")
    sizes, edge_counts = [arrays.node_count for arrays in each], [arrays.edge_index.shape[1] for arrays in each]
    edges = np.hstack([arrays.edge_index for arrays in each]).astype(np.int64)
    edges += np.repeat(np.cumsum(sizes) - sizes, edge_counts)
    if max(sizes) > 1 and all(arrays.y is not None and arrays.y.shape[:1] == (arrays.node_count,) for arrays in each):
        raise SaneError(
            "These graphs have a label for each node, and a collection has one for each graph.\n"
            "Join them into one Data, with masks that keep each graph in one part of the split."
        )
    x = _stacked([arrays.x for arrays in each], sizes, "x", "node")
    y = _stacked(
        [None if arrays.y is None else arrays.y.reshape(1, -1) for arrays in each], [1] * len(each), "y", "graph"
    )
    weights = _stacked([arrays.edge_weight for arrays in each], edge_counts, "edge_weight", "edge")
    whole = GraphArrays(sum(sizes), x, edges, y, (), weights, np.repeat(np.arange(len(each)), sizes))
    return Collection(whole, _stacked(attributes, edge_counts, "edge_attr", "edge"))


def _stacked(parts: Sequence[Any], counts: Sequence[int], name: str, noun: str) -> Any:
    """The graphs' rows, one below another. A graph that needs no rows need not have the field."""
    needed = [(number, part) for number, part in enumerate(parts) if counts[number]]
    if all(part is None for _, part in needed):
        return None
    shaped = []
    for number, part in needed:
        shaped.append(part if part is None or part.ndim > 1 else part.reshape(-1, 1))
        if part is None or shaped[-1].shape != (counts[number], shaped[0].shape[1]):
            found = f"no {name}" if part is None else f"{name} in shape {part.shape}"
            raise SaneError(
                f"Graph {number} has {found}.\nGive every graph {name}: one row a {noun}, all of one width."
            )
    return sparse.vstack(shaped) if any(map(sparse.issparse, shaped)) else np.vstack(shaped)


def _optional(store: Any, name: str) -> Any:
    return _matrix(store[name]) if name in store else None


def _array(values: Any) -> np.ndarray:
    import torch

    if not isinstance(values, torch.Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).detach().cpu().numpy()


def _matrix(x: Any) -> Matrix:
    import torch

    if isinstance(x, torch.Tensor) and x.layout != torch.strided:
        entries = x.to_sparse_coo().coalesce()
        return sparse.coo_array((_array(entries.values()), tuple(_array(entries.indices()))), shape=x.shape)
    return x if sparse.issparse(x) else _array(x)


def _splits(data: Any, node_count: int) -> list[Split]:
    names = ("train_mask", "val_mask", "test_mask")
    if not any(name in data for name in names):
        return []
    masks = []
    for name in names:
        if name not in data and name == "train_mask":
            raise SaneError(f"The graph has masks but no {name}.\nAdd it, or remove the others.")
        mask = _array(data[name]) if name in data else np.zeros(node_count, dtype=bool)
        if mask.ndim not in (1, 2) or len(mask) != node_count or not np.isin(mask, (0, 1)).all():
            raise SaneError(
                f"{name} holds {mask.dtype} in shape {mask.shape}.\n"
                f"Give booleans in shape ({node_count},), or ({node_count}, splits)."
            )
        masks.append(mask.reshape(node_count, -1).T)
    if len({len(mask) for mask in masks} - {1}) > 1:
        raise SaneError("The masks have different numbers of columns.\nGive each one column a split.")
    train, validation, test = np.broadcast_arrays(*masks)
    return mask_splits(train, validation, test, "given masks")
