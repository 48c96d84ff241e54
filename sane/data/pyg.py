"""PyTorch Geometric objects as input."""

from typing import Any

import numpy as np
from scipy import sparse

from sane.data.arrays import GraphArrays
from sane.data.matrices import Matrix
from sane.data.splits import Split, mask_splits
from sane.errors import SaneError


def arrays_of(data: object) -> GraphArrays:
    """The arrays of a `Data`, or of a data set that holds one."""
    import torch_geometric.data as pyg

    if isinstance(data, pyg.Dataset | pyg.Batch | list | tuple):
        if len(data) != 1:
            raise SaneError(
                f"A data set of {len(data):,} graphs is not supported.\nGive one graph with a label a node."
            )
        data = data[0]
    if isinstance(data, pyg.HeteroData):
        raise SaneError("HeteroData is not supported.\nGive a graph with one node type: data.to_homogeneous().")
    if not isinstance(data, pyg.Data):
        raise SaneError(
            f"Cannot read a graph from {type(data).__name__}.\n"
            "Give a data set's name, a graph file, a PyG Data, or the result of sane.from_tables."
        )
    if data.edge_index is None and ("adj_t" in data or "adj" in data):
        raise SaneError("The graph has a sparse adjacency and no edge_index.\nLeave out ToSparseTensor.")
    edges = np.empty((2, 0), dtype=np.int64) if data.edge_index is None else _array(data.edge_index)
    x = None if data.x is None else _matrix(data.x)
    y = None if data.y is None else _array(data.y)
    weights = None if data.edge_weight is None else _array(data.edge_weight)
    if "num_nodes" not in data and x is None and y is not None and y.size > 1:
        node_count = len(y)  # PyG would guess from the edges, and lose isolated nodes
    else:
        node_count = int(data.num_nodes or 0)
    return GraphArrays(node_count, x, edges, y, _splits(data, node_count), weights)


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
        if name not in data and name != "test_mask":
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
