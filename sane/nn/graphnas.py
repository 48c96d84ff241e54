"""The aggregators of the spaces that the SANE paper compares its own with."""

from itertools import pairwise
from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from sane.graph import primitives
from sane.graph.adjacency import Adjacency
from sane.graph.weighted_max import weighted_max
from sane.nn.aggregators import Staged, head_width
from sane.nn.linear import Linear, glorot_linear
from sane.space.registry import AGGREGATORS

# GraphNAS's names for the attention aggregators.
ATTENTIONS = {
    "gat": "gat",
    "sym_gat": "gat_sym",
    "cos": "gat_cos",
    "linear": "gat_linear",
    "gen_linear": "gat_gen_linear",
}
_POOL_COSTS = {"max": 3.0, "mlp": 2.0}  # beyond a sum, in the units of `edge_cost`


def _sum(looped: Adjacency, scores: Tensor | None, z: Tensor) -> Tensor:
    return primitives.weighted_sum(looped, z) if scores is None else primitives.attend(looped, scores, z)


def _mean(looped: Adjacency, scores: Tensor | None, z: Tensor) -> Tensor:
    return _sum(looped, scores, z) / looped.own(looped.degrees)[:, None]


_POOLS = {"sum": _sum, "mean": _mean, "max": weighted_max, "mlp": _sum}


def _mlp(*widths: int) -> nn.Sequential:
    return nn.Sequential(*[part for sizes in pairwise(widths) for part in (Linear(*sizes), nn.ReLU())][:-1])


class _Unlearned(Staged):
    """pool c_vu·z_u over v's senders and v itself, where c is A + I, or Â if `normalised`."""

    def __init__(self, in_channels: int, out_channels: int, normalised: bool, pool: str) -> None:
        super().__init__()
        self.linear = glorot_linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self.normalised, self.pool = normalised, _POOLS[pool]
        # A sum commutes with W, so it is taken on the narrower side.
        self.pools_first = pool != "max" and in_channels <= out_channels
        self.edge_cost = in_channels / out_channels if self.pools_first else 1.0

    def send(self, x: Tensor) -> tuple[Tensor, ...]:
        return (x if self.pools_first else self.linear(x),)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        looped = adjacency.with_loops
        pooled = self.pool(looped.symmetrically_normalised if self.normalised else looped, None, *sent)
        return primitives.linear(pooled, self.linear.weight, self.bias) if self.pools_first else pooled + self.bias


@AGGREGATORS.register("graphnas")
class GraphNAS(Staged):
    """pool c_vu·z_u over v's senders and v itself, where `attention` gives c, head by head.

    `mean` divides the sum by v's degree in A + I. `mlp` passes each head's sum through one shared two-layer MLP.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int,
        *,
        attention: Literal["const", "gcn", "gat", "sym_gat", "cos", "linear", "gen_linear"] = "gat",
        pool: Literal["sum", "mean", "max", "mlp"] = "sum",
    ) -> None:
        super().__init__()
        self.shape = head_width(out_channels, heads), heads
        self.weighting = (
            AGGREGATORS[ATTENTIONS[attention]](in_channels, out_channels, heads, _POOLS[pool])
            if attention in ATTENTIONS
            else _Unlearned(in_channels, out_channels, attention == "gcn", pool)
        )
        self.mlp = _mlp(*[self.shape[0]] * 3) if pool == "mlp" else None
        self.edge_cost = self.weighting.edge_cost + _POOL_COSTS.get(pool, 0.0)
        self.is_lean = self.weighting.is_lean

    def send(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.weighting.send(x)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        out = self.weighting.receive(adjacency, *sent)
        if self.mlp is None:
            return out
        by_head = out.unflatten(1, self.shape).transpose(1, 2).flatten(0, 1)
        return self.mlp(by_head).reshape(out.shape)


@AGGREGATORS.register("mlp")
class MLP(Staged):
    """MLP(x_v + Σ x_u), with `depth` hidden layers of `width` units."""

    edge_cost = 1.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        width: Annotated[int, Field(ge=8, le=64)] = 32,
        depth: Annotated[int, Field(ge=1, le=3)] = 2,
    ) -> None:
        super().__init__()
        self.mlp = _mlp(in_channels, *[width] * depth, out_channels)

    def receive(self, adjacency: Adjacency, *sent: Tensor) -> Tensor:
        return self.mlp(primitives.weighted_sum(adjacency.with_loops, *sent))
