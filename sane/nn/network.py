"""The one network. With several candidates in its slots it is a supernet; with one in each, a derived model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sane.errors import SaneError
from sane.graph.layout import PLAIN, Layout
from sane.graph.primitives import weighted_sum
from sane.nn.heterogeneity import Shared
from sane.nn.layer import Layer, Pick, Slot, has_self_term, resizer, takes_heads
from sane.nn.linear import Linear
from sane.nn.projection import Seeds, projection_for
from sane.nn.readout import readout_for
from sane.nn.stacked import Stacked
from sane.nn.subgraphs import Stack, SubgraphModel
from sane.sampling.batch import Batch, Hop, subgraph_head
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.space.registry import PROPAGATIONS, SUBGRAPHS


@dataclass(frozen=True)
class Candidates:
    """What a supernet holds in place of an architecture's own choices."""

    aggregators: tuple[Choice, ...]
    layer_aggregators: tuple[Choice, ...]


@dataclass(frozen=True)
class Path:
    """Which candidates a supernet runs."""

    aggregators: Sequence[Pick]
    gates: Tensor | None  # [layers]: how far each one's skip is open
    layer_aggregator: Pick


def essence(architecture: Architecture) -> Hashable:
    """Equal for architectures that differ only in settings that their networks never read."""
    layers = architecture.live_layers()
    for settings in layers:
        settings["heads"] *= takes_heads(settings["aggregator"])
        settings["separate_self"] |= has_self_term(settings["aggregator"])
    combines = sum(settings["skip"] for settings in layers) > 1
    rest = ["input_dropout", "scaling", "inputs", "propagation", "sampler", "training"]
    rest += ["heterogeneity", "subgraphs", "readout"]
    rest += ["width", "dropout", "normalise_embedding"] * bool(layers)
    rest += ["activation"] * (architecture.propagation.make(PROPAGATIONS).copies > 1)
    kept = [getattr(architecture, key) for key in rest] + [architecture.layer_aggregator] * combines
    return *(tuple(settings.values()) for settings in layers), *kept


class Trunk(nn.Module):
    """The input projection and the layers."""

    keeps_input = False  # whether the projected input is the first of its states

    def __init__(
        self,
        architecture: Architecture,
        in_channels: int,
        out_channels: int,
        candidates: Candidates | None,
        layout: Layout,
    ) -> None:
        super().__init__()
        layers = architecture.live_layers()
        self.projection = projection_for(architecture, in_channels, out_channels, layout)
        widths = [len(self.projection.bias), *(settings["width"] for settings in layers)]

        def layer(index: int, **changes: Any) -> Layer:
            choices = candidates.aggregators if candidates else [layers[index]["aggregator"]]
            return Layer(choices, widths[index], layers[index] | changes, layout)

        self.layers: Any = nn.ModuleList(map(layer, range(len(layers))))
        self.skips = nn.ModuleDict(
            {
                str(index): resizer(settings["width"], architecture.width)
                for index, settings in enumerate(layers)
                if settings["skip"]
            }
        )
        self._stacked = Stacked(list(self.layers) if layout.level == "graph" else [])
        self.on_bags: SubgraphModel | None = None
        if architecture.subgraphs != NONE:
            if architecture.reads_types:
                raise SaneError('Subgraphs do not keep the types of their edges. Leave out the layers\' "relations".')
            read, both_ways = [each["skip"] for each in layers], any(each["directions"] == "both" for each in layers)
            stack = Stack(widths, read, both_ways, layout.level == "graph", partial(layer, residual=False))
            self.on_bags = architecture.subgraphs.make(SUBGRAPHS, stack)

    def hops_by_layer(self, hops: Sequence[Hop]) -> list[Hop | None]:
        """None for a layer that reads no neighbours."""
        remaining = iter(hops)
        return [next(remaining) if layer.reads_neighbours else None for layer in self.layers]

    def states(self, batch: Batch, seeds: Seeds, path: Path) -> list[Tensor]:
        """Those of the layers whose skip is on."""
        x, states, shared = self.projection(batch, seeds), [], Shared()
        states += [x] * self.keeps_input
        if self.on_bags is not None:
            read = self.on_bags(batch, x, self.layers, path.aggregators, seeds)
            return states + [skip(state) for skip, state in zip(self.skips.values(), read, strict=True)]
        if self._stacked.can_run(x):
            read = self._stacked(x, batch.hops[0], seeds)
            return states + [skip(read[int(index)]) for index, skip in self.skips.items()]
        steps = zip(self.layers, self.hops_by_layer(batch.hops), path.aggregators, strict=True)
        for index, (layer, hop, pick) in enumerate(steps):
            x = layer(x, hop, pick, seeds, shared)
            if str(index) in self.skips:
                states.append(self.skips[str(index)](x))
        return states


class Network(Trunk):
    """An input projection, the layers, a layer aggregator over those whose skip is on, a linear head, and any
    propagation of its logits. `in_channels` is the width of the features before any propagation.
    """

    def __init__(
        self,
        architecture: Architecture,
        in_channels: int,
        out_channels: int,
        late_channels: int = 0,
        candidates: Candidates | None = None,
        layout: Layout = PLAIN,
    ) -> None:
        super().__init__(architecture, in_channels, out_channels, candidates, layout)
        self.out_channels, width = out_channels, architecture.width
        self.propagation = architecture.propagation.make(PROPAGATIONS)
        self.subgraphs = subgraphs = subgraph_head(architecture.sampler)
        choices = candidates.layer_aggregators if candidates else [architecture.layer_aggregator] * bool(self.layers)
        self.readout: Any = Slot(
            readout_for(choice, architecture, len(self.skips), out_channels, layout) for choice in choices
        )
        # Whether `training.inference` can run it, a layer at a time.
        is_plain = not (subgraphs or architecture.reads_types or architecture.subgraphs != NONE)
        self.runs_by_layers = is_plain and layout.level == "node"
        self.gathers = layout.level in ("edge", "graph")  # its rows are not nodes
        self.late = None
        if late_channels:
            self.late = nn.Sequential(Linear(late_channels, width), nn.ReLU(), Linear(width, out_channels))
        self.others: Any = nn.ModuleList(  # shaDow's ensemble has a GNN for each further extractor
            Trunk(architecture, in_channels, out_channels, candidates, layout)
            for _ in range(1, subgraphs.extractors if subgraphs else 1)
        )
        # The hops that a batch must have.
        self.depth = sum(layer.reads_neighbours for layer in self.layers) + self.propagation.depth
        if self.on_bags is not None:
            self.depth = 1  # a bag is made from one square hop
        self.only_path = Path([0] * len(self.layers), None, 0)

    def read_out(self, path: Path, embeddings: bool, *arguments: Any) -> Tensor:
        if embeddings:
            return self.readout[path.layer_aggregator].embed(*arguments, path.gates)
        return self.readout(path.layer_aggregator, *arguments, path.gates)

    def _outputs(self, batch: Batch, seeds: Seeds, path: Path, embeddings: bool) -> Tensor:
        if self.subgraphs:
            batches = batch, *batch.others
            states = [each.states(own, seeds, path) for each, own in zip((self, *self.others), batches, strict=True)]
            return self.read_out(path, embeddings, states, batches)
        if self.gathers:
            return self.read_out(path, embeddings, self.states(batch, seeds, path), batch)
        hops = [hop.incoming for hop in batch.hops[len(batch.hops) - self.propagation.depth :]]
        gathering = batch.ppr or next(iter(hops), None)
        rows = batch.target_count if gathering is None else gathering.sender_count
        if self.layers:
            out = self.read_out(path, embeddings, self.states(batch, seeds, path), rows)
        else:
            out = self.projection(batch, seeds)[:rows]
        return self.propagation.after(hops, out) if batch.ppr is None else weighted_sum(batch.ppr, out)

    def forward(self, batch: Batch, seeds: Seeds | None = None, path: Path | None = None) -> Tensor:
        """The logits of the batch's targets. Without `seeds`, dropout follows torch's global generator."""
        logits = self._outputs(batch, seeds or _torch_seed, path or self.only_path, embeddings=False)
        return logits if self.late is None else logits + self.late(batch.late)

    def embed(self, batch: Batch) -> Tensor:
        """What the head of a derived model reads, propagated as its logits are; without layers, the logits."""
        return self._outputs(batch, _torch_seed, self.only_path, embeddings=True)

    @torch.no_grad()
    def scale_logits(self, factor: float) -> None:
        head = self.readout[0].head if self.layers else self.projection
        for parameter in nn.ModuleList([head, *([] if self.late is None else [self.late[-1]])]).parameters():
            parameter.mul_(factor)


def _torch_seed() -> int:
    return int(torch.randint(2**32, ()))
