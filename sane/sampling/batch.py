"""What a network is run on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Features


class Hop(NamedTuple):
    """One layer's edges. The two are one object on an undirected graph."""

    incoming: Adjacency
    outgoing: Adjacency


@dataclass(frozen=True, eq=False)
class NodeInputs:
    """A row for each node of a graph. `late` joins after message passing, so no neighbour can read it."""

    features: Features
    late: np.ndarray


@dataclass(frozen=True, eq=False)
class Batch:
    """Each hop's receivers are the next one's senders, and the last one's are the targets."""

    numbers: Tensor  # [first hop's senders, dense columns]
    indicators: Adjacency | None  # the sparse columns, as a block of nodes × columns
    hops: list[Hop]
    late: Tensor | None = None  # [targets, columns]
    positions: Tensor | None = None  # which of the sampler's rows the targets are; None: all, in order

    @property
    def target_count(self) -> int:
        return self.hops[-1].incoming.receiver_count
