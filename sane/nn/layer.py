"""One layer: a slot of aggregators, and what follows it."""

import inspect
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from sane.graph.layout import Layout
from sane.graph.primitives import linear_sum
from sane.nn.linear import Linear
from sane.nn.mixture import mixture
from sane.nn.projection import Seeds
from sane.sampling.batch import Hop
from sane.space.choice import Choice
from sane.space.registry import ACTIVATIONS, AGGREGATORS, NORMS

Pick = int | Tensor  # one candidate's index, or a weight for every candidate
UNKNOWN_EDGE_COST = 20.0  # a plugin may well build a message for every edge


class Slot(nn.ModuleList):
    def forward(self, pick: Pick, *arguments: Any) -> Tensor:
        if isinstance(pick, int):
            return self[pick](*arguments)
        return mixture(pick, [candidate(*arguments) for candidate in self])


def takes_heads(aggregator: Choice) -> bool:
    return "heads" in inspect.signature(AGGREGATORS[aggregator.name]).parameters


def has_self_term(aggregator: Choice) -> bool:
    return getattr(AGGREGATORS[aggregator.name], "has_self_term", False)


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

    def forward(self, x: Tensor, hop: Hop | None) -> Tensor:
        incoming, outgoing = (hop.incoming, hop.outgoing) if hop else (None, None)
        out = self.incoming(x, incoming)
        if self.outgoing is not None:
            out = out + self.outgoing(x, outgoing)
        return out if self.own is None else linear_sum(len(out), out, x, self.own.weight)


class Layer(nn.Module):
    """dropout(activation(norm(aggregation(x)))), plus x if residual."""

    def __init__(self, choices: Sequence[Choice], in_channels: int, settings: dict[str, Any], layout: Layout) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.width = width = settings["width"]
        self.reads_neighbours = any(getattr(AGGREGATORS[each.name], "reads_neighbours", True) for each in choices)
        self.slot = Slot(Aggregation(choice, in_channels, settings) for choice in choices)
        self.norm = settings["norm"].make(NORMS, width)
        self.activation = settings["activation"].make(ACTIVATIONS)
        self.dropout = settings["dropout"]
        self.residual = resizer(in_channels, width) if settings["residual"] else None

    def finish(self, aggregated: Tensor, x: Tensor, seeds: Seeds) -> Tensor:
        """The first rows of x are the receivers'."""
        rows = len(aggregated)
        residual = None if self.residual is None else self.residual(x if len(x) == rows else x[:rows])
        rate, seed = (self.dropout, seeds()) if self.training else (0.0, 0)
        return self.activation(self.norm(aggregated), rate, seed, residual)

    def forward(self, x: Tensor, hop: Hop | None, pick: Pick, seeds: Seeds) -> Tensor:
        return self.finish(self.slot(pick, x, hop), x, seeds)


def resizer(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Identity() if in_channels == out_channels else Linear(in_channels, out_channels, bias=False)
