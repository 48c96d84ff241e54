"""What a network is run on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Features
from sane.graph.typed_block import TypedBlock
from sane.space.choice import Choice
from sane.space.registry import SAMPLERS

FARTHEST = 7  # a batch's distances stop here; so does that of a node with no path to its target
Pool = Literal["target", "mean", "max", "sum"]
# Indicators fuller than this multiply faster as a dense matrix.
_DENSE_SHARE = 0.2


def stays_sparse(indicators: sparse.csr_array) -> bool:
    """If not, a batch has them among its numbers."""
    return indicators.nnz < _DENSE_SHARE * indicators.shape[0] * indicators.shape[1]


class Hop(NamedTuple):
    """One layer's edges. The two are one object on an undirected graph."""

    incoming: Adjacency
    outgoing: Adjacency
    features: Tensor | None = None  # a row for each incoming edge, where the graph has edge features
    typed: TypedBlock | None = None  # `incoming` with its relations, for a network that reads them

    def first(self, receivers: int, senders: int) -> "Hop":
        corner = self.incoming.first(receivers, senders)
        outgoing = corner if self.outgoing is self.incoming else self.outgoing.first(receivers, senders)
        return Hop(corner, outgoing, typed=self.typed and self.typed.first(corner))


@dataclass(frozen=True, eq=False)
class NodeInputs:
    """A row for each node of a graph. `late` joins after message passing, so no neighbour can read it."""

    features: Features
    late: np.ndarray

    @cached_property
    def dense_indicators(self) -> np.ndarray:
        return self.features.indicators.toarray()


@dataclass(frozen=True, eq=False)
class PairBlock:
    """Edges to predict, among a batch's last receivers."""

    sources: Adjacency  # pairs × those receivers, with one entry in a row
    destinations: Adjacency
    features: Tensor


@dataclass(frozen=True, eq=False)
class Batch:
    """Each hop's receivers are the next one's senders. The targets are the first of the last one's receivers,
    and all of them unless `members` or `ppr` gathers from further ones.
    """

    numbers: Tensor  # [first hop's senders, dense columns]
    indicators: Adjacency | None  # the sparse columns, as a block of nodes × columns
    hops: list[Hop]  # none for a network that reads no neighbours
    late: Tensor | None = None  # [targets, columns]
    positions: Tensor | None = None  # which of the sampler's rows the targets are; None: all, in order
    loss_weights: Tensor | None = None  # [targets]: the loss is the sum weighted by these; None: the mean
    distances: Tensor | None = None  # int64 [first hop's senders]: hops from the target whose subgraph it is in
    members: Adjacency | None = None  # targets × last hop's receivers: each target's graph or subgraph
    others: tuple["Batch", ...] = ()  # the same targets, in the subgraphs of further extractors
    ppr: Adjacency | None = None  # targets × last hop's receivers: the weights of their logits in each target's
    pairs: PairBlock | None = None  # where the targets are edges

    @property
    def target_count(self) -> int:
        last = self.members or self.ppr or (self.hops[-1].incoming if self.hops else None)
        return len(self.numbers) if last is None else last.receiver_count


class SubgraphHead(NamedTuple):
    """What a network needs to know of a sampler that gives each target subgraphs of its own."""

    extractors: int  # a batch and its `others`
    readout: Pool  # how the subgraph is pooled beside the target's row; with "target" there are no `members`


def subgraph_head(sampler: Choice) -> SubgraphHead | None:
    """None for a sampler whose network is that of the whole graph."""
    entry: Any = SAMPLERS[sampler.name]
    extractors = len(getattr(entry, "extractors", ()))
    return SubgraphHead(extractors, sampler.options.get("readout", entry.readout)) if extractors else None
