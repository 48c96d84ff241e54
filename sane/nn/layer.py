"""One layer: a slot of aggregators, and what follows it."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sane.errors import unknown_name
from sane.graph.layout import Layout
from sane.graph.primitives import linear_sum
from sane.nn.edge_term import EdgeTerm
from sane.nn.heterogeneity import Shared, Site, TypedAggregator
from sane.nn.linear import Linear
from sane.nn.mixture import mixture
from sane.nn.projection import Seeds
from sane.sampling.batch import Hop
from sane.space.architecture import TypedChoice
from sane.space.choice import Choice
from sane.space.registry import ACTIVATIONS, AGGREGATORS, HETEROGENEITIES, NORMS

Pick = int | Tensor  # one candidate's index, or a weight for every candidate
UNKNOWN_EDGE_COST = 20.0  # a plugin may well build a message for every edge


class Reading(NamedTuple):
    """A supernet's pick for a layer whose relations are searched too."""

    aggregator: Pick
    relations: np.ndarray  # a mask
    gates: Tensor | None = None  # [relations]: what each one's messages are multiplied by


class Slot(nn.ModuleList):
    def forward(self, pick: Pick, *arguments: Any) -> Tensor:
        if isinstance(pick, int):
            return self[pick](*arguments)
        return mixture(pick, [candidate(*arguments) for candidate in self])


def _entry(aggregator: Choice) -> Any:
    return (HETEROGENEITIES if isinstance(aggregator, TypedChoice) else AGGREGATORS)[aggregator.name]


def takes_heads(aggregator: Choice) -> bool:
    entry = _entry(aggregator)
    return getattr(entry, "splits_heads", False) or "heads" in inspect.signature(entry).parameters


def relation_mask(names: Sequence[str], layout: Layout) -> np.ndarray:
    known = {relation.name: kind for kind, relation in enumerate(layout.relations)}
    for name in names:
        if name not in known:
            raise unknown_name("relation", name, known)
    return np.isin(np.arange(len(layout.relations)), [known[name] for name in names])


def has_self_term(aggregator: Choice) -> bool:
    return getattr(_entry(aggregator), "has_self_term", False)


class Aggregation(nn.Module):
    """One aggregator, for each direction that is read, and the node's own term where that is kept apart."""

    def __init__(self, choice: Choice, in_channels: int, settings: dict[str, Any], layout: Layout) -> None:
        super().__init__()
        entry, width = _entry(choice), settings["width"]
        heads = {"heads": settings["heads"]} if takes_heads(choice) else {}
        if isinstance(choice, TypedChoice):
            site = Site(in_channels, width, settings["heads"], layout, settings["is_first"])
            self.incoming = entry(site, **choice.options)
        else:
            self.incoming = entry(in_channels, width, **heads | choice.options)
        both = settings["directions"] == "both"
        self.outgoing = entry(in_channels, width, **heads | choice.options) if both else None
        apart = settings["separate_self"] and not has_self_term(choice)
        self.own = Linear(in_channels, width, bias=False) if apart else None

    def forward(self, x: Tensor, hop: Hop | None, shared: Shared | None = None) -> Tensor:
        incoming, outgoing = (hop.incoming, hop.outgoing) if hop else (None, None)
        is_typed = isinstance(self.incoming, TypedAggregator)
        out = self.incoming(x, hop and hop.typed, shared) if is_typed else self.incoming(x, incoming)
        if self.outgoing is not None:
            out = out + self.outgoing(x, outgoing)
        return out if self.own is None else linear_sum(len(out), out, x, self.own.weight)


class Layer(nn.Module):
    """dropout(activation(norm(aggregation(x)))), plus x if residual."""

    def __init__(self, choices: Sequence[Choice], in_channels: int, settings: dict[str, Any], layout: Layout) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.width = width = settings["width"]
        self.reads_neighbours = any(getattr(_entry(each), "reads_neighbours", True) for each in choices)
        self.slot = Slot(Aggregation(choice, in_channels, settings, layout) for choice in choices)
        self._listed = listed = settings["relations"]
        self._mask = None if listed is None else relation_mask(listed, layout)
        if self._mask is not None and self.typed is not None:
            self._mask = np.array([self._mask[list(route)].all() for route in self.typed.routes], dtype=bool)
        reads_edges = layout.edge_channels and self.reads_neighbours
        self.edges = EdgeTerm(layout.edge_channels, in_channels, width) if reads_edges else None
        self.norm = settings["norm"].make(NORMS, width)
        self.activation = settings["activation"].make(ACTIVATIONS)
        self.dropout = settings["dropout"]
        self.residual = resizer(in_channels, width) if settings["residual"] else None

    @property
    def typed(self) -> TypedAggregator | None:
        return next((each for each in self.slot.modules() if isinstance(each, TypedAggregator)), None)

    def weights_used(self, degree: float) -> float:
        """How many of its weights multiply a receiver that has this many edges."""
        if (typed := self.typed) is None:
            return sum(parameter.numel() for parameter in self.parameters())
        layout = typed.site.layout
        runs = min(degree, len(layout.relations) / layout.type_count)
        return (typed.matrices_used(runs) + 1) * self.in_channels * self.width

    def aggregate(self, x: Tensor, hop: Hop | None, pick: Pick | Reading, shared: Shared | None = None) -> Tensor:
        pick, mask, gates = pick if isinstance(pick, Reading) else (pick, self._mask, None)
        if hop is not None and mask is not None:
            x, hop = _narrowed(x, hop, mask, gates)
        shared = {} if shared is None else shared
        shared["relations"] = self._listed
        aggregated = self.slot(pick, x, hop, shared)
        return aggregated if self.edges is None else self.edges(x, hop, aggregated)

    def finish(self, aggregated: Tensor, x: Tensor, seeds: Seeds, added: Tensor | None = None) -> Tensor:
        """The first rows of x are the receivers'."""
        rows = len(aggregated)
        residual = None if self.residual is None else self.residual(x if len(x) == rows else x[:rows])
        rate, seed = (self.dropout, seeds()) if self.training else (0.0, 0)
        if added is None:
            return self.activation(aggregated, rate, seed, residual, self.norm)
        return self.activation(self.norm(aggregated) + added, rate, seed, residual)

    def forward(
        self, x: Tensor, hop: Hop | None, pick: Pick | Reading, seeds: Seeds, shared: Shared | None = None
    ) -> Tensor:
        return self.finish(self.aggregate(x, hop, pick, shared), x, seeds)


def _narrowed(x: Tensor, hop: Hop, relations: np.ndarray, gates: Tensor | None) -> tuple[Tensor, Hop]:
    """To some relations. To be gated, a sender needs a row for each relation that it sends by."""
    assert hop.typed is not None
    block = hop.typed.keeping(relations)
    if gates is None:
        return x, Hop(block.adjacency, block.adjacency, typed=block)
    sent = x.index_select(0, block.outlets.senders) * gates.index_select(0, block.outlets.kinds)[:, None]
    return torch.cat([block.adjacency.own(x), sent]), Hop(block.apart, block.apart)


def resizer(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Identity() if in_channels == out_channels else Linear(in_channels, out_channels, bias=False)
