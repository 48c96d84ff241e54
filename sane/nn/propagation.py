"""Propagation that is kept apart from the layers, which are then an MLP. docs/propagation.md has the formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, ClassVar
from weakref import WeakKeyDictionary

import torch
from pydantic import Field
from torch import Tensor

from sane.errors import SaneError
from sane.graph.adjacency import Adjacency
from sane.graph.meta_paths import Step, source_of, walks
from sane.graph.primitives import weighted_sum
from sane.graph.schema import Relation
from sane.space.architecture import MAX_DEPTH, Need
from sane.space.registry import PROPAGATIONS

Steps = Annotated[int, Field(ge=1, le=MAX_DEPTH)]
Teleport = Annotated[float, Field(ge=0.01, le=1)]

MOST_EXACT_NODES = 10_000
_PPR_ROWS: WeakKeyDictionary[Adjacency, dict[tuple[float, int], Tensor]] = WeakKeyDictionary()


def check_solvable(nodes: int) -> None:
    if nodes > MOST_EXACT_NODES:
        raise SaneError(
            f"ppnp solves a dense system, of at most {MOST_EXACT_NODES:,} nodes, but here it has {nodes:,}.\n"
            'Use "propagation": "appnp", which approaches it in linear time.'
        )


def _step(adjacency: Adjacency, x: Tensor, loops: float | Tensor, symmetric: bool = True) -> Tensor:
    """D^-½·(A + loops)·D^-½·x, or else D⁻¹·(A + loops)·x. Scaling the nodes spares a copy of the edges."""
    loops = torch.as_tensor(loops, dtype=x.dtype, device=x.device).expand(adjacency.sender_count)[:, None]
    scale = (adjacency.degrees[:, None] + loops).pow_(-0.5 if symmetric else -1).nan_to_num_(posinf=0)
    sent = x * scale if symmetric else x
    total = weighted_sum(adjacency, sent).addcmul_(adjacency.own(sent), adjacency.own(loops))
    return total.mul_(adjacency.own(scale))


@PROPAGATIONS.register("none")
class Propagation:
    """None at all. The others override `before` or `after`, each of which treats every column alike."""

    precomputes: ClassVar[bool] = False  # `before` changes the features
    samplers_refused: ClassVar[str | None] = None  # why it takes no sampler but `full`
    steps: int = 0  # products with the adjacency

    def __init__(self) -> None: ...

    @property
    def copies(self) -> int:
        """How many matrices `before` gives."""
        return 1

    @property
    def depth(self) -> int:
        """How many hops `after` reads."""
        return 0 if self.precomputes else self.steps

    def before(self, adjacency: Adjacency, x: Tensor) -> list[Tensor]:
        """What the network reads, side by side, in place of a whole graph's features."""
        return [x]

    def after(self, hops: Sequence[Adjacency], logits: Tensor) -> Tensor:
        """From a row for each of the first hop's senders to one for each of the last hop's receivers."""
        return logits


@PROPAGATIONS.register("sgc")
@dataclass(frozen=True, kw_only=True)
class SGC(Propagation):
    """The network reads Â^steps·X."""

    precomputes = True
    steps: Steps = 2

    def before(self, adjacency: Adjacency, x: Tensor) -> list[Tensor]:
        for _ in range(self.steps):
            x = _step(adjacency, x, loops=1)
        return [x]


@PROPAGATIONS.register("sign")
@dataclass(frozen=True, kw_only=True)
class SIGN(Propagation):
    """The network reads X, S·X, …, S^steps·X, each through weights of its own, with S = D^-½·A·D^-½."""

    precomputes = True
    steps: Annotated[int, Field(ge=1, le=16)] = 2

    @property
    def copies(self) -> int:
        return self.steps + 1

    def before(self, adjacency: Adjacency, x: Tensor) -> list[Tensor]:
        powers = [x]
        for _ in range(self.steps):
            powers.append(_step(adjacency, powers[-1], loops=0))
        return powers


@PROPAGATIONS.register("sehgnn")
@dataclass(frozen=True, kw_only=True)
class SeHGNN(Propagation):
    """The network reads a typed graph's features averaged along each meta-path, and with the input `labels`, those."""

    precomputes = True
    needs = (Need("subgraphs", ("none",), "subgraphs have no types"),)
    hops: Annotated[int, Field(ge=1, le=8)] = 2
    label_hops: Annotated[int, Field(ge=1, le=8)] = 4
    paths: Annotated[int, Field(ge=2, le=256)] = 16  # the most, of features; of labels, half as many
    components: Annotated[int, Field(ge=1, le=1024)] = 128  # that each type's features are reduced to

    @property
    def copies(self) -> int:
        """At most, of features."""
        return self.paths

    def meta_paths(self, relations: Sequence[Relation], *, labels: bool) -> tuple[list[tuple[Step, ...]], ...]:
        """Those of the features, from a node's own, and those of the labels."""
        of_features = [(), *islice(walks(relations, self.hops, self.paths), self.paths - 1)]
        returning = (path for path in walks(relations, self.label_hops, self.paths) if not source_of(relations, path))
        return of_features, list(islice(returning, labels * self.paths // 2))


@PROPAGATIONS.register("appnp")
@dataclass(frozen=True, kw_only=True)
class APPNP(Propagation):
    """Z ← (1 − teleport)·Â·Z + teleport·H, `steps` times from the network's logits H."""

    samplers_refused = "its gradients flow through many hops of the whole graph"
    steps: Steps = 10
    teleport: Teleport = 0.1

    def step(self, adjacency: Adjacency, z: Tensor) -> Tensor:
        return _step(adjacency, z, loops=1)

    def after(self, hops: Sequence[Adjacency], logits: Tensor) -> Tensor:
        z = logits
        for adjacency in hops:
            z = self.step(adjacency, z).lerp(adjacency.own(logits), self.teleport)
        return z


@PROPAGATIONS.register("ppnp")
@dataclass(frozen=True, kw_only=True)
class PPNP(Propagation):
    """teleport·(I − (1 − teleport)·Â)⁻¹·H, which APPNP approaches, by a dense solve."""

    samplers_refused = "it solves a system over the whole graph"
    teleport: Teleport = 0.1

    @property
    def depth(self) -> int:
        return MAX_DEPTH

    def after(self, hops: Sequence[Adjacency], logits: Tensor) -> Tensor:
        solved, key = _PPR_ROWS.setdefault(hops[0], {}), (self.teleport, hops[-1].receiver_count)
        if key not in solved:
            with torch.inference_mode(False):  # it may be used in training next
                solved[key] = self._first_rows(hops[0], hops[-1].receiver_count)
        return solved[key].to(logits.dtype) @ logits

    def _first_rows(self, adjacency: Adjacency, count: int) -> Tensor:
        check_solvable(nodes := adjacency.sender_count)
        normalised = adjacency.with_loops.symmetrically_normalised
        system = torch.eye(nodes, dtype=normalised.weights.dtype, device=normalised.weights.device)
        first = self.teleport * system[:count]
        ends = normalised.receivers, normalised.senders.long()
        system.index_put_(ends, (self.teleport - 1) * normalised.weights, accumulate=True)
        return torch.linalg.solve(system, first, left=False)


@PROPAGATIONS.register("pprgo")
@dataclass(frozen=True, kw_only=True)
class PPRGo(APPNP):
    """Trains on batches that hold each target's `top` PageRank scores, and predicts by `steps` power iterations."""

    samplers_refused = "it makes its own batches, of each target's top PageRank scores"
    steps: Steps = 2
    teleport: Teleport = 0.5
    top: Annotated[int, Field(ge=1, le=4096)] = 32
    tolerance: Annotated[float, Field(ge=1e-8, le=1)] = 1e-4
    walks: Annotated[int, Field(ge=0, le=1_000_000)] = 0  # Monte Carlo walks from each target; 0: push
    symmetric: bool = False

    def step(self, adjacency: Adjacency, z: Tensor) -> Tensor:
        return _step(adjacency, z, loops=adjacency.degrees == 0, symmetric=self.symmetric)
