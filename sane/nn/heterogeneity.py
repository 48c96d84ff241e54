"""How a network treats the types of nodes and edges. Importing this registers every built-in choice.

In the formulas v receives and u sends by the relation r. docs/typed.md lists the departures from the papers.
"""

import math
from collections.abc import Hashable, Sequence
from functools import cache, partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from sane.graph import primitives
from sane.graph.layout import Layout
from sane.graph.meta_paths import RoundTrips
from sane.graph.typed_block import TypedBlock
from sane.graph.typed_primitives import Groups, edge_softmax, grouped_linear
from sane.nn.aggregators import head_width
from sane.nn.linear import Linear, glorot_linear
from sane.space.architecture import TYPED_SAMPLERS, Need, Width
from sane.space.registry import HETEROGENEITIES

Shared = dict[Hashable, Any]  # what the earlier layers of one forward pass left for the later ones


class Site(NamedTuple):
    """Where in a network a typed layer stands."""

    in_channels: int
    out_channels: int
    heads: int
    layout: Layout
    is_first: bool = True


def _glorot(*shape: int) -> nn.Parameter:
    """A stack of matrices, which are the last two axes."""
    bound = math.sqrt(6 / sum(shape[-2:]))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


@HETEROGENEITIES.register("blind")
class Blind:
    """Each type has its own input projection, and the layers see no types."""

    def __init__(self) -> None: ...


class TypedAggregator(nn.Module):
    """Takes the place of a layer's aggregator: `module(x, block, shared)` is [receivers, out_channels]."""

    needs = (
        Need("subgraphs", ("none",), "subgraphs have no types"),
        Need("propagation", ("none",), "both take the place of the layers' aggregators"),
        Need("sampler", TYPED_SAMPLERS, "its batches have no types"),
    )
    has_self_term = True
    splits_heads = False
    floats_formed = 0  # about how many a pass writes to make each relation's matrices, however small the batch

    def __init__(self, site: Site) -> None:
        super().__init__()
        self.site = site
        # For each relation of its blocks, the graph's own relations that it is made of.
        self.routes: Sequence[tuple[int, ...]] = [(kind,) for kind in range(len(site.layout.relations))]

    def matrices_used(self, runs: float) -> float:
        """About how many products of in_channels × out_channels a node with that many relations costs."""
        raise NotImplementedError


@HETEROGENEITIES.register("rgcn")
class RGCN(TypedAggregator):
    """W_0·x_v + Σ_r W_r·mean x_u. With more relations than `bases`, W_r = Σ_b a_rb·V_b."""

    edge_cost = 1.5

    def __init__(self, site: Site, *, bases: Annotated[int, Field(ge=1, le=4096)] = 30) -> None:
        super().__init__(site)
        relations = len(site.layout.relations)
        self.own = glorot_linear(site.in_channels, site.out_channels)
        self.bases = _glorot(min(bases, relations), site.in_channels, site.out_channels)
        self.mix = _glorot(relations, bases) if bases < relations else None
        self.floats_formed = 0 if self.mix is None else 3 * relations * site.in_channels * site.out_channels

    def matrices_used(self, runs: float) -> float:
        return 1 + runs

    def forward(self, x: Tensor, block: TypedBlock, shared: Shared) -> Tensor:
        weights = self.bases if self.mix is None else torch.tensordot(self.mix, self.bases, 1)
        received = grouped_linear(block.into_receivers, primitives.weighted_sum(block.means, x), weights)
        return primitives.linear_sum(len(received), received, x, self.own.weight).add_(self.own.bias)


class _PerType(nn.Module):
    """A linear map for each type of node."""

    def __init__(self, types: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = _glorot(types, in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(types, out_channels))

    def forward(self, x: Tensor, block: TypedBlock) -> Tensor:
        return grouped_linear(block.by_type, x, self.weight, self.bias)


@HETEROGENEITIES.register("hgt")
class HGT(TypedAggregator):
    """Attention across all relations, with e_vu = μ_r·Q_v·(K_u·A_r)/√d and the message V_u·M_r, head by head.

    Q, K, V and O are by type. The result is g·O(GELU(sum)) + (1 − g)·x_v, with a learned gate g for each type.
    """

    edge_cost = 6.0
    splits_heads = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        types, relations, width = site.layout.type_count, site.layout.relations, site.out_channels
        each = head_width(width, site.heads)
        self.query, self.key, self.value = (_PerType(types, site.in_channels, width) for _ in range(3))
        self.out = _PerType(types, width, width)
        self.attention, self.message = (_glorot(len(relations), site.heads, each, each) for _ in range(2))
        self.prior = nn.Parameter(torch.ones(len(relations), site.heads))
        self.skip = nn.Parameter(torch.ones(types)) if site.in_channels == width else None
        self._sources = [relation.source for relation in relations]
        self.floats_formed = 12 * len(relations) * site.in_channels * width

    def matrices_used(self, runs: float) -> float:
        return 2 + 2 * runs

    def _sent(self, x: Tensor, block: TypedBlock, of_type: _PerType, of_relation: Tensor) -> Tensor:
        """The two maps are multiplied first, so that each outlet costs one product."""
        both = torch.cat([of_type.weight, of_type.bias[:, None]], dim=1)[self._sources]
        both = torch.einsum("riah,rhab->ribh", both.unflatten(2, (-1, self.site.heads)), of_relation).flatten(2)
        return grouped_linear(block.outlets.groups, x, both[:, :-1], both[:, -1])

    def forward(self, x: Tensor, block: TypedBlock, shared: Shared) -> Tensor:
        edges, scale = block.outlets.adjacency, self.prior[..., None, None] / math.sqrt(self.attention.shape[-1])
        keys = self._sent(x, block, self.key, self.attention * scale)
        scores = primitives.dot_scores(edges, self.query(x, block), keys, self.site.heads)
        received = F.gelu(primitives.attend(edges, scores, self._sent(x, block, self.value, self.message)))
        if self.skip is None:
            return self.out(received, block)
        gates = self.skip.sigmoid()
        out = grouped_linear(
            block.by_type, received, self.out.weight * gates[:, None, None], self.out.bias * gates[:, None]
        )
        kept = (1 - gates).index_select(0, block.tensor(block.node_types[: len(out)]))
        return out.addcmul_(edges.own(x), kept[:, None])


@HETEROGENEITIES.register("simple_hgn")
class SimpleHGN(TypedAggregator):
    """gat with e_vu = LeakyReLU(a·z_v + b·z_u + c·e_r), where the loops are a relation of their own.

    The share `memory` of its attention is the previous layer's.
    """

    edge_cost = 6.0
    has_self_term = False
    splits_heads = True

    def __init__(
        self, site: Site, *, relation_width: Width = 64, memory: Annotated[float, Field(ge=0, lt=1)] = 0.05
    ) -> None:
        super().__init__(site)
        self.memory = memory
        self.linear = glorot_linear(site.in_channels, site.out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(site.out_channels))
        self.ends = _glorot(2, head_width(site.out_channels, site.heads), site.heads)
        self.relations = nn.Parameter(torch.randn(len(site.layout.relations) + 1, relation_width))
        self.of_relations = _glorot(relation_width, site.heads)

    def matrices_used(self, runs: float) -> float:
        return 1

    def forward(self, x: Tensor, block: TypedBlock, shared: Shared) -> Tensor:
        z, looped, outlets = self.linear(x), block.adjacency.with_loops, block.looped_outlets
        receiving, sending = primitives.head_dots(z, self.ends.flatten(1), self.site.heads)
        of_relations = (self.relations @ self.of_relations).index_select(0, outlets.kinds)
        sending = sending.index_select(0, outlets.senders) + of_relations
        scores = primitives.additive_scores(outlets.adjacency, looped.own(receiving), sending, 0.05)
        if self.memory:
            # A later layer's edges are the first of an earlier one's, if both read the same relations.
            shares, key = edge_softmax(looped, scores), (self.site.heads, shared.get("relations"))
            if key in shared:
                shares = shares.lerp(shared[key][: len(shares)], self.memory)
                scores = shares.log() - looped.log_weights if looped.weighted else shares.log()
            shared[key] = shares.detach()
        return primitives.attend(looped, scores, z).add_(self.bias)


class TransR(nn.Module):
    """Each relation's own space W_r, and its translation e_r there."""

    def __init__(self, relations: int, channels: int, relation_width: int) -> None:
        super().__init__()
        self.spaces, self.shifts = _glorot(relations, channels, relation_width), _glorot(relations, relation_width)

    def distances(self, heads: Tensor, relations: np.ndarray, tails: Tensor) -> Tensor:
        """|W_r·e_h + e_r − W_r·e_t|², for each triple."""
        groups = Groups.of(relations, len(self.spaces))
        return grouped_linear(groups, heads - tails, self.spaces, self.shifts).square().sum(1)

    def scores(self, embeddings: Tensor, block: TypedBlock) -> Tensor:
        """(W_r·e_u)·tanh(W_r·e_v + e_r), for each edge. All but the last product is done once a run."""
        heads = primitives.tanh(grouped_linear(block.into_receivers.reversed, embeddings, self.spaces, self.shifts))
        heads = grouped_linear(block.by_relation, heads, self.spaces.mT)
        return primitives.dot_scores(block.runs, heads, embeddings[: block.runs.sender_count], 1)


@HETEROGENEITIES.register("kgat")
class KGAT(TypedAggregator):
    """LeakyReLU(W_1·(x_v + n_v)) + LeakyReLU(W_2·(x_v ⊙ n_v)), where n_v attends across all relations.

    Every layer's scores are the TransR's of the first layer's input. If `detached`, no gradient flows through them.
    """

    edge_cost = 4.0

    def __init__(self, site: Site, *, relation_width: Width = 64, detached: bool = False) -> None:
        super().__init__(site)
        self.detached = detached
        self.added, self.multiplied = (glorot_linear(site.in_channels, site.out_channels) for _ in range(2))
        self.triples = TransR(len(site.layout.relations), site.in_channels, relation_width) if site.is_first else None

    def matrices_used(self, runs: float) -> float:
        return 2 + (0.7 if self.detached else 2) * runs

    def forward(self, x: Tensor, block: TypedBlock, shared: Shared) -> Tensor:
        if self.triples is not None:
            shared[TransR] = cache(partial(self.triples.scores, x))
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.detached):
            scores = shared[TransR](block)
        own, near = block.adjacency.own(x), primitives.attend(block.adjacency, scores, x)
        rectified = partial(primitives.rectify_and_drop, slope=0.2)
        return rectified(self.added(own + near), residual=rectified(self.multiplied(own * near)))


@HETEROGENEITIES.register("han")
class HAN(TypedAggregator):
    """Σ_m β_m·z_v^m, where z^m is ReLU(gat) along the meta-path m, and β = softmax_m(mean_v q·tanh(W·z_v^m + b)).

    Outside training, β is a running average, so that no prediction depends on which others are made with it.
    """

    edge_cost = 4.0
    has_self_term = False
    splits_heads = True
    merits: Tensor

    def __init__(
        self,
        site: Site,
        *,
        hops: Annotated[int, Field(ge=2, le=8)] = 4,
        paths: Annotated[int, Field(ge=1, le=256)] = 8,
        neighbours: Annotated[int, Field(ge=1, le=2048)] = 32,
    ) -> None:
        super().__init__(site)
        self.routes, width = RoundTrips(hops, paths, neighbours).of(site.layout), site.out_channels
        self.linear = _PerType(site.layout.type_count, site.in_channels, width)
        self.receiving, self.sending = (
            _glorot(len(self.routes), head_width(width, site.heads), site.heads) for _ in range(2)
        )
        self.semantic, self.query = Linear(width, width), _glorot(1, width)
        self.register_buffer("merits", torch.zeros(len(self.routes)))

    @classmethod
    def view(cls, options: dict[str, Any]) -> RoundTrips:
        """What its sampler puts in place of the graph's relations."""
        return RoundTrips(**cls.__init__.__kwdefaults__ | options)  # type: ignore[operator]

    def matrices_used(self, runs: float) -> float:
        return 1 + 3 * len(self.routes)

    def _dots(self, groups: Groups, z: Tensor, vectors: Tensor) -> Tensor:
        """vector·z within each head, with each group's own vector."""
        heads = torch.eye(self.site.heads, dtype=z.dtype, device=z.device)
        return grouped_linear(groups, z, (vectors[..., None] * heads).flatten(1, 2))

    def _merits(self, along: Tensor, kinds: Tensor) -> Tensor:
        if not self.training:
            return self.merits
        each = (primitives.tanh(self.semantic(along)) @ self.query[0]).to(self.merits.dtype)
        counts = torch.bincount(kinds, minlength=len(self.merits))
        merits = torch.zeros_like(self.merits).index_add(0, kinds, each) / counts.clamp(min=1)
        self.merits.lerp_(torch.where(counts > 0, merits.detach(), self.merits), 0.3)
        return merits

    def forward(self, x: Tensor, block: TypedBlock, shared: Shared) -> Tensor:
        z = grouped_linear(Groups.of(block.node_types, block.type_count), x, self.linear.weight, self.linear.bias)
        receiving = self._dots(block.into_receivers.reversed, z, self.receiving)
        sending = self._dots(block.outlets.groups, z, self.sending)
        along = primitives.attend(block.runs, primitives.additive_scores(block.run_outlets, receiving, sending), z)
        along, kinds = along.relu(), block.tensor(block.run_kinds)
        return primitives.attend(block.gathering, self._merits(along, kinds).index_select(0, kinds)[:, None], along)
