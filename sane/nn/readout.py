"""From the states of a network's layers to its logits."""

from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from sane.graph.adjacency import Adjacency
from sane.graph.layout import Layout
from sane.graph.primitives import linear_sum, weighted_sum
from sane.nn.graph_readout import GraphReadout
from sane.nn.head import Headed
from sane.nn.layer_aggregators import Concat, Mean, Sum
from sane.nn.linear import Linear
from sane.nn.pooling import POOLS
from sane.sampling.batch import Batch, SubgraphHead, subgraph_head
from sane.space.architecture import Architecture
from sane.space.choice import Choice


class Readout(Headed):
    """Reads each node's own states."""

    def head_blocks(self) -> Sequence[Tensor] | None:
        """Where the logits are the head's bias + Σ state·blockᵀ, each layer's block."""
        kind, weight = type(self.combine), self.head.weight
        if self.normalises or kind not in (Concat, Sum, Mean):
            return None
        if kind is Concat:
            return weight.chunk(self.layers, dim=1)
        return [weight / self.layers if kind is Mean else weight] * self.layers

    def embed(self, states: list[Tensor], rows: int, gates: Tensor | None) -> Tensor:
        return self.normalised(self.combined(states, rows, gates))

    def forward(self, states: list[Tensor], rows: int, gates: Tensor | None) -> Tensor:
        blocks = self.head_blocks() if isinstance(self.combine, Concat) and gates is None else None
        if blocks is None:
            return self.logits(self.embed(states, rows, gates))
        # The same product block by block, without copying the states side by side.
        return linear_sum(rows, self.head.bias, *chain.from_iterable(zip(states, blocks, strict=True)))


class SubgraphReadout(Headed):
    """shaDow's: for each extractor z_i, the target's row or MLP(target ‖ pool of its subgraph), and over
    several extractors Σ softmax_i(q·ReLU(W·z_i + b))·z_i.
    """

    def __init__(
        self, choice: Choice, width: int, layers: int, out_channels: int, normalises: bool, subgraphs: SubgraphHead
    ) -> None:
        super().__init__(choice, width, layers, out_channels, normalises)
        channels, self.pool = self.combine.out_channels, subgraphs.readout
        joins = subgraphs.extractors if self.pool in POOLS else 0
        self.joins = nn.ModuleList(nn.Sequential(Linear(2 * channels, channels), nn.ReLU()) for _ in range(joins))
        self.score = None
        if subgraphs.extractors > 1:
            self.score = nn.Sequential(Linear(channels, width), nn.ReLU(), Linear(width, 1, bias=False))

    def _pooled(self, extractor: int, states: list[Tensor], members: Adjacency, gates: Tensor | None) -> Tensor:
        nodes = self.combined(states, members.sender_count, gates)
        return self.joins[extractor](torch.cat([members.own(nodes), POOLS[self.pool](members, nodes)], dim=1))

    def embed(self, states: list[list[Tensor]], batches: Sequence[Batch], gates: Tensor | None) -> Tensor:
        """`states` and `batches` have an entry for each extractor."""
        embeddings = [
            self.normalised(
                self.combined(own, batch.target_count, gates)
                if batch.members is None or self.pool not in POOLS
                else self._pooled(extractor, own, batch.members, gates)
            )
            for extractor, (own, batch) in enumerate(zip(states, batches, strict=True))
        ]
        if self.score is None:
            return embeddings[0]
        shares = torch.stack([self.score(each) for each in embeddings]).softmax(0)
        return (shares * torch.stack(embeddings)).sum(0)

    def forward(self, states: list[list[Tensor]], batches: Sequence[Batch], gates: Tensor | None) -> Tensor:
        return self.logits(self.embed(states, batches, gates))


class PairReadout(Headed):
    """For an edge from u to v with features e: ReLU(A·z_u + B·z_v + C·e) ‖ P·z_u ⊙ Q·z_v.

    The product lets it match the two ends, as a factorised matrix of ratings does.
    """

    def __init__(
        self, choice: Choice, width: int, layers: int, out_channels: int, normalises: bool, columns: int
    ) -> None:
        super().__init__(choice, width, layers, out_channels, normalises)
        self.source, self.destination = (Linear(self.combine.out_channels, 2 * width) for _ in range(2))
        self.own = nn.Sequential(Linear(columns, width), nn.ReLU(), Linear(width, width)) if columns else None
        self.head = Linear(2 * width, out_channels)

    def embed(self, states: list[Tensor], batch: Batch, gates: Tensor | None) -> Tensor:
        pairs = batch.pairs
        assert pairs is not None
        nodes = self.combined(states, pairs.sources.sender_count, gates)
        a, p = weighted_sum(pairs.sources, self.source(nodes)).chunk(2, dim=1)
        b, q = weighted_sum(pairs.destinations, self.destination(nodes)).chunk(2, dim=1)
        added = a + b if self.own is None else a + b + self.own(pairs.features)
        return self.normalised(torch.cat([added.relu_(), p * q], dim=1))

    def forward(self, states: list[Tensor], batch: Batch, gates: Tensor | None) -> Tensor:
        return self.logits(self.embed(states, batch, gates))


def readout_for(
    choice: Choice, architecture: Architecture, layers: int, out_channels: int, layout: Layout
) -> nn.Module:
    """`choice` is the layer aggregator."""
    sizes = architecture.width, layers, out_channels, architecture.normalise_embedding
    if layout.level == "graph":
        return GraphReadout(choice, architecture, layers, out_channels)
    if layout.level == "edge":
        return PairReadout(choice, *sizes, layout.pair_channels)
    if subgraphs := subgraph_head(architecture.sampler):
        return SubgraphReadout(choice, *sizes, subgraphs)
    return Readout(choice, *sizes)
