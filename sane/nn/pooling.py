"""Readouts: from the states of a graph's nodes to one row for the graph."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from sane.graph.adjacency import Adjacency
from sane.graph.primitives import largest, weighted_sum
from sane.space.registry import READOUTS

POOLS: dict[str, Callable[[Adjacency, Tensor], Tensor]] = {
    "sum": weighted_sum,
    "mean": lambda members, x: weighted_sum(members.row_normalised, x),
    "max": largest,
}


class _Pool(nn.Module):
    def __init__(self, name: str, channels: int) -> None:
        super().__init__()
        self.name, self.out_channels = name, channels

    def forward(self, members: Adjacency, x: Tensor) -> Tensor:
        return POOLS[self.name](members, x)


def _register(name: str) -> None:
    READOUTS.register(name)(lambda channels: _Pool(name, channels))


for _name in POOLS:
    _register(_name)


@READOUTS.register("combined")
class Combined(nn.Module):
    """sum ‖ mean ‖ max: how much of a pattern a graph has, how densely, and whether it has any."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.out_channels = 3 * channels

    def forward(self, members: Adjacency, x: Tensor) -> Tensor:
        total = weighted_sum(members, x)
        mean = (total / members.own(members.degrees)[:, None]).to(x.dtype)
        return torch.cat([total, mean, largest(members, x)], dim=1)
