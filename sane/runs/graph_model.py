"""A network on whole graphs that is called as PyG's models are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sane.data.edge_features import listed_edges, tamed
from sane.data.matrix_encoding import encode_matrix
from sane.errors import SaneError
from sane.graph.adjacency import Adjacency
from sane.graph.layout import Layout
from sane.graph.primitives import weighted_sum
from sane.nn.network import Network
from sane.runs.model import Model
from sane.sampling.batch import Batch
from sane.sampling.collection import runs
from sane.searchers.playbooks.graph import refusal_for_graphs
from sane.space.architecture import Architecture


class GraphModel(Model):
    """`model(x, edge_index, batch=None, edge_attr=None, edge_weight=None)` gives a row of logits for each graph.

    The arguments are those of a batch from PyG's `DataLoader`; without `batch`, all the nodes are one graph. Nothing
    is kept from one call to the next. With a run's `encoding`, `x` and `edge_attr` are read as that run read them.
    """

    def __init__(
        self,
        architecture: Architecture,
        in_channels: int,
        out_channels: int,
        edge_channels: int = 0,
        directed: bool = True,
        encoding: Mapping[str, Any] | None = None,
    ) -> None:
        layout = Layout("graph", edge_channels=edge_channels)
        super().__init__(architecture, max(in_channels, 1), out_channels, directed, layout)
        self._encoding = encoding or {}

    refusal = staticmethod(refusal_for_graphs)

    def forward(  # type: ignore[override]
        self,
        x: Tensor | None,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        parts = _parts(x, batch)
        x = self._encoded(x, "x", len(parts), "node")
        links, hop = self._edges(x, edge_index, edge_weight)
        if (np.repeat(parts, np.diff(links.indptr)) != parts[links.indices]).any():
            raise SaneError("edge_index links nodes of different graphs.\nGive the batch that belongs to it.")
        hop = hop._replace(features=self._along(links, edge_index, edge_attr))
        if self.fitted_inputs is not None:
            features = None if hop.features is None else hop.features.float().numpy(force=True)
            x, _ = self._inputs(x, links, weighted=edge_weight is not None, parts=parts, edge_features=features)
        else:
            self._check_unfitted(x := x if x.shape[1] else x.new_ones(len(x), 1))
        members = self._block(runs(np.searchsorted(parts, np.arange(parts[-1] + 2))))
        return Network.forward(self, Batch(x, None, [hop] * self.depth, members=members))

    def _block(self, matrix: sparse.csr_array) -> Adjacency:
        like = self.projection.weight
        return Adjacency.from_matrix(matrix.astype(np.float64) if like.dtype == torch.float64 else matrix, like.device)

    def _encoded(self, given: Tensor | None, name: str, rows: int, noun: str) -> Tensor:
        """What needs no encoding keeps its gradient."""
        like, recipe = self.projection.weight, self._encoding.get(name)
        if given is None:
            given = like.new_empty(rows, 0)
        given = given.to_dense()[:, None] if given.ndim == 1 else given.to_dense()
        taming = self._encoding.get("taming") if name == "edge_attr" else None
        if recipe is not None and (recipe["codes"] or taming):
            features = encode_matrix(given.numpy(force=True), recipe, name, rows, noun)
            given = torch.from_numpy(tamed(features, taming).dense() if taming else features.dense())
        return given.to(like)

    def _along(self, links: sparse.csr_array, edge_index: Tensor, edge_attr: Tensor | None) -> Tensor | None:
        """A row of features for each link."""
        expected = [edge_index.shape[1], self._layout.edge_channels]
        if (listed := self._encoded(edge_attr, "edge_attr", expected[0], "edge")).shape != torch.Size(expected):
            raise SaneError(
                f"edge_attr has shape {list(listed.shape)}, but the model reads {expected}.\n"
                "Give a row for each edge, with as many columns as the model's edge_channels."
            )
        if not self._layout.edge_channels:
            return None
        edges = listed_edges(edge_index.numpy(force=True), links)
        return weighted_sum(self._block(edges), listed) / listed.new_tensor(np.diff(edges.indptr))[:, None]


def _parts(x: Tensor | None, batch: Tensor | None) -> np.ndarray:
    if batch is not None:
        parts = batch.numpy(force=True)
    elif x is not None:
        parts = np.zeros(len(x), np.int64)
    else:
        raise SaneError("Without x, the model cannot tell how many nodes there are.\nGive batch.")
    is_vector = parts.ndim == 1 and parts.dtype.kind == "i" and len(parts) == len(parts if x is None else x) > 0
    if not is_vector or parts[0] or not np.isin(np.diff(parts), (0, 1)).all():
        raise SaneError(
            "batch must give each node's graph, as 0, 0, …, 1, 1, … with no number left out.\n"
            "Pass the batch that PyG's DataLoader makes, of graphs that have at least one node."
        )
    return parts
