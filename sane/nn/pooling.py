"""Readouts: from the states of a graph's nodes to one row for the graph."""

from collections.abc import Callable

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
