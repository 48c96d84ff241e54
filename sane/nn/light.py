"""Aggregators without weights, which smooth learned embeddings over the graph."""

import torch.nn.functional as F
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.primitives import weighted_sum
from sane.nn.aggregators import Staged
from sane.nn.layer import resizer
from sane.nn.layer_aggregators import Concat
from sane.space.registry import AGGREGATORS, LAYER_AGGREGATORS


@AGGREGATORS.register("lightgcn")
class LightGCN(Staged):
    """Σ x_u / √(d_v·d_u), with no self-loop. It has weights only if it must change the width."""

    edge_cost = 1.0

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.resize = resizer(in_channels, out_channels)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        return self.resize(weighted_sum(adjacency.symmetrically_normalised, *sent))


@LAYER_AGGREGATORS.register("unit_concat")
class UnitConcat(Concat):
    """Each state at unit length, so that every hop has the same say. Without `first`, that one stays as it is."""

    def __init__(self, width: int, layers: int, *, first: bool = True) -> None:
        super().__init__(width, layers)
        self.kept = int(not first)

    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        return super().forward([*states[: self.kept], *map(F.normalize, states[self.kept :])], gates)
