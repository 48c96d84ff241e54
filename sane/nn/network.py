"""The one network. With several candidates in its slots it is a supernet; with one in each, a derived model."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from sane.graph.primitives import linear, linear_sum, rectify_and_drop, weighted_sum
from sane.nn.layer_aggregators import Concat
from sane.nn.linear import Linear
from sane.nn.mixture import mixture
from sane.sampling.batch import Batch, Hop
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.registry import ACTIVATIONS, AGGREGATORS, LAYER_AGGREGATORS, NORMS

Pick = int | Tensor  # one candidate's index, or a weight for every candidate
Seeds = Callable[[], int]  # a fresh seed for each dropout mask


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


class Slot(nn.ModuleList):
    def forward(self, pick: Pick, *arguments: Any) -> Tensor:
        if isinstance(pick, int):
            return self[pick](*arguments)
        return mixture(pick, [candidate(*arguments) for candidate in self])


def takes_heads(aggregator: Choice) -> bool:
    return "heads" in inspect.signature(AGGREGATORS[aggregator.name]).parameters


def has_self_term(aggregator: Choice) -> bool:
    return getattr(AGGREGATORS[aggregator.name], "has_self_term", False)


def essence(architecture: Architecture) -> Hashable:
    """Equal for architectures that differ only in settings that their networks never read."""
    layers = architecture.live_layers()
    for settings in layers:
        settings["heads"] *= takes_heads(settings["aggregator"])
        settings["separate_self"] |= has_self_term(settings["aggregator"])
    combines = sum(settings["skip"] for settings in layers) > 1
    rest = ("width", "dropout", "input_dropout", "scaling", "inputs", "sampler", "training")
    kept = [getattr(architecture, key) for key in rest] + [architecture.layer_aggregator] * combines
    return *(tuple(settings.values()) for settings in layers), *kept


class Aggregation(nn.Module):
    """One aggregator, for each direction that is read, and the node's own term where that is kept apart."""

    def __init__(self, choice: Choice, in_channels: int, settings: dict[str, Any]) -> None:
        super().__init__()
        entry, width = AGGREGATORS[choice.name], settings["width"]
        heads = {"heads": settings["heads"]} if takes_heads(choice) else {}
        self.incoming = entry(in_channels, width, **heads | choice.options)
        both = settings["directions"] == "both"
        self.outgoing = entry(in_channels, width, **heads | choice.options) if both else None
        apart = settings["separate_self"] and not has_self_term(choice)
        self.own = Linear(in_channels, width, bias=False) if apart else None

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        out = self.incoming(x, hop.incoming)
        if self.outgoing is not None:
            out = out + self.outgoing(x, hop.outgoing)
        return out if self.own is None else linear_sum(len(out), out, x, self.own.weight)


class Layer(nn.Module):
    """dropout(activation(norm(aggregation(x)))), plus x if residual."""

    def __init__(self, choices: Sequence[Choice], in_channels: int, settings: dict[str, Any]) -> None:
        super().__init__()
        width = settings["width"]
        self.slot = Slot(Aggregation(choice, in_channels, settings) for choice in choices)
        self.norm = settings["norm"].make(NORMS, width)
        self.activation = settings["activation"].make(ACTIVATIONS)
        self.dropout = settings["dropout"]
        self.residual = _resizer(in_channels, width) if settings["residual"] else None

    def forward(self, x: Tensor, hop: Hop, pick: Pick, seeds: Seeds) -> Tensor:
        out = self.norm(self.slot(pick, x, hop))
        if self.activation.function is not None:
            out = self.activation.function(out)
        residual = None if self.residual is None else self.residual(hop.incoming.own(x))
        rate, seed = (self.dropout, seeds()) if self.training else (0.0, 0)
        return rectify_and_drop(out, slope=self.activation.slope, rate=rate, seed=seed, residual=residual)


class Projection(nn.Module):
    """The linear map from the features, which stay sparse where they are, between two dropouts."""

    def __init__(self, in_channels: int, architecture: Architecture) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(in_channels, architecture.width)))
        self.bias = nn.Parameter(torch.zeros(architecture.width))
        self.input_dropout, self.dropout = architecture.input_dropout, architecture.dropout

    def _drop(self, x: Tensor, rate: float, seeds: Seeds) -> Tensor:
        return rectify_and_drop(x, rate=rate, seed=seeds()) if self.training and rate else x

    def forward(self, batch: Batch, seeds: Seeds) -> Tensor:
        numbers, indicators = self._drop(batch.numbers, self.input_dropout, seeds), batch.indicators
        if indicators is None:
            return self._drop(linear(numbers, self.weight.T, self.bias), self.dropout, seeds)
        if self.training and self.input_dropout:
            indicators = indicators.reweighted(self._drop(indicators.weights, self.input_dropout, seeds))
        if dense := numbers.shape[1]:
            of_numbers, of_indicators = self.weight.split([dense, indicators.sender_count])
            out = linear(numbers, of_numbers.T, weighted_sum(indicators, of_indicators).add_(self.bias))
        else:
            out = weighted_sum(indicators, self.weight).add_(self.bias)
        return self._drop(out, self.dropout, seeds)


class Readout(nn.Module):
    """A layer aggregator and the linear head that follows it."""

    def __init__(self, choice: Choice, width: int, layers: int, out_channels: int) -> None:
        super().__init__()
        self.combine = choice.make(LAYER_AGGREGATORS, width, layers)
        self.head = Linear(self.combine.out_channels, out_channels)

    def embed(self, states: list[Tensor], rows: int, gates: Tensor | None = None) -> Tensor:
        """Of each state, only the first `rows` rows are read."""
        return self.combine([state if len(state) == rows else state[:rows] for state in states], gates)

    def forward(self, states: list[Tensor], rows: int, gates: Tensor | None) -> Tensor:
        if not isinstance(self.combine, Concat) or gates is not None:
            return self.head(self.embed(states, rows, gates))
        # The same product block by block, without copying the states side by side.
        blocks = zip(states, self.head.weight.chunk(len(states), dim=1), strict=True)
        return linear_sum(rows, self.head.bias, *chain.from_iterable(blocks))


class Network(nn.Module):
    """An input projection, the layers, a layer aggregator over those whose skip is on, and a linear head."""

    def __init__(
        self,
        architecture: Architecture,
        in_channels: int,
        out_channels: int,
        late_channels: int = 0,
        candidates: Candidates | None = None,
    ) -> None:
        super().__init__()
        layers, width = architecture.live_layers(), architecture.width
        widths = [width, *(settings["width"] for settings in layers)]
        self.projection = Projection(in_channels, architecture)
        self.layers = nn.ModuleList(
            Layer(candidates.aggregators if candidates else [settings["aggregator"]], incoming, settings)
            for settings, incoming in zip(layers, widths, strict=False)
        )
        self.skips = nn.ModuleDict(
            {
                str(index): _resizer(settings["width"], width)
                for index, settings in enumerate(layers)
                if settings["skip"]
            }
        )
        self.readout = Slot(
            Readout(choice, width, len(self.skips), out_channels)
            for choice in (candidates.layer_aggregators if candidates else [architecture.layer_aggregator])
        )
        self.late = None
        if late_channels:
            self.late = nn.Sequential(Linear(late_channels, width), nn.ReLU(), Linear(width, out_channels))
        self.depth = len(layers)
        self._only_path = Path([0] * self.depth, None, 0)

    def _states(self, batch: Batch, seeds: Seeds, path: Path) -> list[Tensor]:
        x = self.projection(batch, seeds)
        states = []
        for index, (layer, hop, pick) in enumerate(zip(self.layers, batch.hops, path.aggregators, strict=True)):
            x = layer(x, hop, pick, seeds)
            if str(index) in self.skips:
                states.append(self.skips[str(index)](x))
        return states

    def forward(self, batch: Batch, seeds: Seeds | None = None, path: Path | None = None) -> Tensor:
        """The logits of the batch's targets. Without `seeds`, dropout follows torch's global generator."""
        path = path or self._only_path
        states = self._states(batch, seeds or _torch_seed, path)
        logits = self.readout(path.layer_aggregator, states, batch.target_count, path.gates)
        return logits if self.late is None else logits + self.late(batch.late)

    def embed(self, batch: Batch) -> Tensor:
        """What the head of a derived model reads."""
        readout = self.readout[0]
        assert isinstance(readout, Readout)
        return readout.embed(self._states(batch, _torch_seed, self._only_path), batch.target_count)

    @torch.no_grad()
    def scale_logits(self, factor: float) -> None:
        heads = [self.readout.get_submodule("0.head"), *([] if self.late is None else [self.late[-1]])]
        for parameter in nn.ModuleList(heads).parameters():
            parameter.mul_(factor)


def _resizer(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Identity() if in_channels == out_channels else Linear(in_channels, out_channels, bias=False)


def _torch_seed() -> int:
    return int(torch.randint(2**32, ()))
