"""Networks that run on a bag of subgraphs. Importing this registers every built-in choice.

Each runs the architecture's own layers on copies of the nodes, and gives back a state for each node, so any
aggregator fits inside and any readout follows. Below, h(v|s) is the state of node v's copy in subgraph s.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from sane.errors import SaneError
from sane.graph.primitives import weighted_sum
from sane.nn.layer import Layer, Pick
from sane.nn.linear import Linear
from sane.nn.projection import Seeds
from sane.sampling.bag import Bag
from sane.sampling.bag_policies import Balls, EdgeDeleted, Egos, NodeDeleted, Policy, Tuples
from sane.sampling.bagging import Bagging
from sane.sampling.batch import Batch, Hop
from sane.space.architecture import Need
from sane.space.registry import SUBGRAPHS

Hops = Annotated[int, Field(ge=1, le=16)]
Fraction = Annotated[float, Field(gt=0, le=1)]


class Stack(NamedTuple):
    """What a subgraph model must know of the layers that it runs."""

    widths: list[int]  # of the first layer's input, then of each layer's output
    read: list[bool]  # whether each layer's states are wanted
    both_ways: bool
    on_graphs: bool  # False within the subgraphs of a node task's targets
    twin: Callable[[int], Layer]  # another layer like this one, with no residual


class Step(NamedTuple):
    """One layer's turn on one bag."""

    number: int
    layer: Layer
    pick: Pick
    seeds: Seeds
    bag: Bag
    hop: Hop  # between the copies
    features: Tensor | None  # of the batch's edges


@SUBGRAPHS.register("none")
class NoSubgraphs:
    """Ordinary message passing."""

    def __init__(self) -> None: ...


class SubgraphModel(nn.Module):
    """By default the layers run on the copies, which start as their node plus their mark, and a node is their mean."""

    needs = (
        Need("propagation", ("none",), "that would replace the layers that run on the subgraphs"),
        Need("heterogeneity", ("blind",), "subgraphs do not keep the types of their edges"),
        Need("sampler", ("shadow_hop", "shadow_ppr", "shadow_ensemble", "full"), "a bag is made of a whole (sub)graph"),
    )
    passes = 1.0  # over the copies' states, which it adds to each layer

    def __init__(self, stack: Stack, policy: Policy, fraction: float, inverts: bool = False) -> None:
        super().__init__()
        self.bagging = Bagging(policy, tuple(stack.widths[1:]), stack.both_ways, fraction, inverts)
        self.read, self.marks = stack.read, nn.ParameterList()

    def _mark(self, widths: Sequence[int]) -> None:
        if count := self.bagging.policy.mark_count:
            self.marks.extend(torch.randn(count, width) for width in widths)

    def _copied(self, bag: Bag, x: Tensor, number: int = 0) -> Tensor:
        copies = weighted_sum(bag.to_copies, x)
        return copies + weighted_sum(bag.marks, self.marks[number]) if self.marks else copies

    def enter(self, bag: Bag, x: Tensor) -> Tensor:
        return self._copied(bag, x)

    def advance(self, step: Step, h: Tensor) -> Tensor:
        return step.layer(h, step.hop, step.pick, step.seeds)

    def leave(self, step: Step, h: Tensor) -> Tensor:
        return weighted_sum(step.bag.mean_of_copies, h)

    def forward(
        self, batch: Batch, x: Tensor, layers: Sequence[Layer], picks: Sequence[Pick], seeds: Seeds
    ) -> list[Tensor]:
        """The nodes' states after each layer that is read."""
        whole, rows, pieces = batch.hops[0], [], []
        for bag in self.bagging.bags(whole, batch.members, seeds() if self.training else None):
            h, hop, states = self.enter(bag, x.index_select(0, bag.nodes)), bag.links.hop(whole.features), []
            for number, (layer, pick) in enumerate(zip(layers, picks, strict=True)):
                step = Step(number, layer, pick, seeds, bag, hop, whole.features)
                h = self.advance(step, h)
                if self.read[number]:
                    states.append(self.leave(step, h))
            rows.append(bag.nodes)
            pieces.append(states)
        order = torch.cat(rows).argsort()
        return [torch.cat(parts).index_select(0, order) for parts in zip(*pieces, strict=True)]


def _at_roots(bag: Bag, rows: Tensor) -> Tensor:
    """From a row for each subgraph. A node whose own was not sampled gets its graph's mean, so sums keep their size."""
    if len(rows) == len(bag.nodes):
        return rows
    return weighted_sum(bag.to_roots, torch.cat([rows, weighted_sum(bag.mean_of_bag, rows)]))


@SUBGRAPHS.register("nested")
class Nested(SubgraphModel):
    """The layers run on each node's ball of `hops` steps, whose copies know their distance from its root.

    A node v is then the `mean` of its ball, its `root` h(v|v), or the mean of its `copies` in all balls.
    """

    def __init__(
        self,
        stack: Stack,
        *,
        hops: Hops = 3,
        resistance: bool = False,
        pool: Literal["mean", "root", "copies"] | None = None,
        fraction: Fraction = 1.0,
    ) -> None:
        super().__init__(stack, Balls(hops), fraction, resistance)
        self._mark(stack.widths[:1])
        self.resistance = nn.Parameter(torch.randn(stack.widths[0])) if resistance else None
        # A target that read only its own ball would gain nothing from the others.
        self.pool = pool or ("mean" if stack.on_graphs else "copies")

    def enter(self, bag: Bag, x: Tensor) -> Tensor:
        h = super().enter(bag, x)
        return h if self.resistance is None else h.addcmul(bag.resistances.to(h), self.resistance)

    def leave(self, step: Step, h: Tensor) -> Tensor:
        if self.pool == "copies":
            return super().leave(step, h)
        bag = step.bag
        return _at_roots(bag, weighted_sum(bag.mean_of_subgraph if self.pool == "mean" else bag.first_of_subgraph, h))


@SUBGRAPHS.register("gnn_ak")
class GnnAsKernel(SubgraphModel):
    """Every layer copies the nodes' states into the balls anew, and aggregates there, which gives e(v|s).

    A node v is then MLP(e(v|v) ‖ Σ_u e(u|v)). With `plus`, copies know their distance from the root, the MLP also
    reads the context Σ_u e(v|u), and the terms of both sums are gated by their distance.
    """

    def __init__(self, stack: Stack, *, hops: Hops = 3, plus: bool = True, fraction: Fraction = 1.0) -> None:
        super().__init__(stack, Balls(hops), fraction)
        self._mark(stack.widths[:-1] if plus else [])
        self.passes, widths = 6.0 if plus else 1.5, stack.widths[1:]
        self.gates = nn.ParameterList(torch.randn(2, hops + 1, width) for width in widths if plus)
        self.fusions = nn.ModuleList(
            nn.Sequential(Linear((2 + plus) * width, width), nn.ReLU(), Linear(width, width)) for width in widths
        )

    def enter(self, bag: Bag, x: Tensor) -> Tensor:
        return x

    def advance(self, step: Step, h: Tensor) -> Tensor:
        bag, layer = step.bag, step.layer
        e = layer.activation(layer.aggregate(self._copied(bag, h, step.number), step.hop, step.pick))
        inward, context = e, []
        if self.gates:
            inward, outward = (e * weighted_sum(bag.marks, gate) for gate in self.gates[step.number].sigmoid())
            context = [weighted_sum(bag.sum_of_copies, outward)]
        own = torch.cat([weighted_sum(bag.first_of_subgraph, e), weighted_sum(bag.sum_of_subgraph, inward)], dim=1)
        return layer.finish(self.fusions[step.number](torch.cat([_at_roots(bag, own), *context], dim=1)), h, step.seeds)

    def leave(self, step: Step, h: Tensor) -> Tensor:
        return h


@SUBGRAPHS.register("esan")
class Esan(SubgraphModel):
    """Each subgraph has all the nodes. With `sharing` (DSS), a layer adds a twin's output on the whole graph and
    the mean over subgraphs. Without it (DS), the subgraphs meet only at the end, in mean_s MLP(mean_v h(v|s)).
    """

    def __init__(
        self,
        stack: Stack,
        *,
        policy: Literal["node_deleted", "edge_deleted", "ego", "ego_plus"] = "node_deleted",
        sharing: bool = True,
        hops: Hops | None = None,
        fraction: Fraction = 1.0,
    ) -> None:
        deletions = {"node_deleted": NodeDeleted(), "edge_deleted": EdgeDeleted()}
        if hops and policy in deletions:
            raise SaneError(f'The esan policy {policy} has no hops. Remove "hops", or use the policy ego or ego_plus.')
        super().__init__(stack, deletions.get(policy) or Egos(hops or 2, policy == "ego_plus"), fraction)
        self._mark(stack.widths[:1])
        self.passes = 2.0
        self.twins = nn.ModuleList(stack.twin(number) for number in range(len(stack.read)) if sharing)
        self.sets = nn.ModuleDict(
            {
                str(number): nn.Sequential(Linear(width, width), nn.ReLU(), Linear(width, width))
                for number, width in enumerate(stack.widths[1:])
                if stack.read[number] and not sharing
            }
        )

    def advance(self, step: Step, h: Tensor) -> Tensor:
        if not self.twins:
            return super().advance(step, h)
        bag, layer, twin = step.bag, step.layer, self.twins[step.number]
        assert isinstance(twin, Layer)
        shared = twin.aggregate(weighted_sum(bag.mean_of_copies, h), bag.whole.hop(step.features), step.pick)
        added = weighted_sum(bag.to_copies, twin.norm(shared))
        return layer.finish(layer.aggregate(h, step.hop, step.pick), h, step.seeds, added)

    def leave(self, step: Step, h: Tensor) -> Tensor:
        bag, nodes = step.bag, super().leave(step, h)
        if self.twins:
            return nodes
        subgraphs = self.sets[str(step.number)](weighted_sum(bag.mean_of_subgraph, h))
        return nodes + weighted_sum(bag.to_nodes, weighted_sum(bag.mean_of_bag, subgraphs))


@SUBGRAPHS.register("osan")
class Osan(SubgraphModel):
    """A copy of the graph for each ordered tuple of `k` nodes, marked by which of them a node is or is linked to."""

    def __init__(self, stack: Stack, *, k: Annotated[int, Field(ge=1, le=2)] = 1, fraction: Fraction = 1.0) -> None:
        super().__init__(stack, Tuples(k), fraction)
        self._mark(stack.widths[:1])
