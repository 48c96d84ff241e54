"""The network of a ranking: an embedding for each node, with no head."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sane.graph.graph import RANKINGS
from sane.graph.layout import PLAIN, Layout
from sane.nn.heterogeneity import TransR
from sane.nn.layer import Slot
from sane.nn.network import Candidates, Network, Path
from sane.nn.projection import Seeds
from sane.sampling.batch import Batch
from sane.sampling.links import LinkBatch, Triples
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.registry import LAYER_AGGREGATORS

_SPREAD = 0.03  # of a new embedding's entries, however many nodes there are


class _Embedding(nn.Module):
    """A layer aggregator over the projected input and the layers."""

    def __init__(self, choice: Choice, architecture: Architecture, states: int) -> None:
        super().__init__()
        self.combine = choice.make(LAYER_AGGREGATORS, architecture.width, states)
        self.normalises = architecture.normalise_embedding

    def forward(self, states: list[Tensor], gates: Tensor | None) -> Tensor:
        combined = self.combine(states, None if gates is None else F.pad(gates, (1, 0), value=1.0))
        return F.normalize(combined) if self.normalises else combined


class Encoder(Network):
    """Gives the embeddings of a batch's targets. For a `LinkBatch`, it gives those of the batch's groups of nodes,
    and the loss on its triples.
    """

    keeps_input = True

    def __init__(
        self,
        architecture: Architecture,
        in_channels: int,
        out_channels: int,
        late_channels: int = 0,
        candidates: Candidates | None = None,
        layout: Layout = PLAIN,
    ) -> None:
        super().__init__(architecture, in_channels, out_channels, late_channels, candidates, layout)
        nn.init.normal_(self.projection.weight, std=_SPREAD)
        choices = candidates.layer_aggregators if candidates else [architecture.layer_aggregator]
        self.readout = Slot(_Embedding(choice, architecture, 1 + len(self.skips)) for choice in choices)
        self.out_channels = max(each.combine.out_channels for each in self.readout)

    def _outputs(self, batch: Batch, seeds: Seeds, path: Path, embeddings: bool) -> Any:
        states = self.states(batch, seeds, path)
        if not isinstance(batch, LinkBatch):
            return self._combined([state[: batch.target_count] for state in states], path)
        picked = self._combined([state.index_select(0, batch.picked) for state in states], path)
        return picked.split(batch.sizes), batch.triples and self._triple_loss(states[0], batch.triples)

    def _combined(self, states: list[Tensor], path: Path) -> Tensor:
        if isinstance(pick := path.layer_aggregator, int):
            return self.readout[pick](states, path.gates)
        # Side by side under these weights, their dot products are the mixture of each one's own.
        shares = pick.clamp_min(1e-12).sqrt()
        return torch.cat(
            [share * each(states, path.gates) for share, each in zip(shares, self.readout, strict=True)], 1
        )

    def _triple_loss(self, inputs: Tensor, triples: Triples) -> Tensor:
        """KGAT's: softplus(g_true − g_corrupt), where g is TransR's distance."""
        transr = next(module for module in self.modules() if isinstance(module, TransR))
        heads, tails, corrupt = inputs.index_select(0, triples.places).chunk(3)
        distances = partial(transr.distances, heads, triples.relations)
        return F.softplus(distances(tails) - distances(corrupt)).mean()


def network_class(layout: Layout) -> type[Network]:
    return Encoder if layout.level in RANKINGS else Network
