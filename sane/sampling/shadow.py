"""shaDow: each target has a subgraph of its own, in training and in inference, however deep the network is."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from numpy import ndarray as Array
from numpy import uint64
from pydantic import Field

from sane.errors import SaneError
from sane.graph.compiling import compiled
from sane.sampling.batch import FARTHEST, Pool
from sane.sampling.drawing import Draw, TargetSampler, nested
from sane.sampling.kernels import Block, hashed, pick_distinct
from sane.sampling.ppr import PprTable
from sane.sampling.sampler import Count, SetUp
from sane.space.architecture import MAX_DEPTH
from sane.space.registry import SAMPLERS

_UNREACHED = MAX_DEPTH + 1
_MOST_NODES = 10_000_000  # in one batch

Members = tuple[Array, Array]  # the nodes of all subgraphs, each one's target first, and the bounds between them


@compiled
def _balls(links: Block, targets: Array, hops: int, fanout: int, seed: int, places: Array) -> Members:
    nodes, bounds = np.empty(64 * len(targets), np.int32), np.zeros(len(targets) + 1, np.int64)
    edges, taken, count = np.empty(min(fanout, len(places)), np.int64), np.zeros(1024, np.bool_), 0
    for row, target in enumerate(targets):
        key, ring = hashed(seed, target), count
        nodes[count], places[target] = target, 1
        count += 1
        for _ in range(hops):
            ring, receivers = count, nodes[ring:count]
            for node in receivers:
                start, stop = links.offsets[node], links.offsets[node + 1]
                picked = edges[: min(stop - start, fanout)]
                if stop - start > len(taken):
                    taken = np.zeros(2 * (stop - start), np.bool_)
                if count + len(picked) + len(targets) > len(nodes):
                    nodes = np.concatenate((nodes, np.empty(len(nodes) + len(picked), np.int32)))
                pick_distinct(hashed(key, node), start, stop, taken, picked)
                for edge in picked:
                    sender = nodes[uint64(count)] = links.senders[uint64(edge)]
                    count += places[uint64(sender)] == 0
                    places[uint64(sender)] = 1
        bounds[row + 1] = count
        for node in nodes[bounds[row] : count]:
            places[uint64(node)] = 0
        if count > _MOST_NODES:
            break
    return nodes[:count], bounds


@compiled
def _nearest_first(blocks: tuple[Block, ...], targets: Array) -> tuple[Array, Array]:
    """The nodes in order of distance from their targets, and those distances."""
    total = len(blocks[0].offsets) - 1
    order, distances = np.empty(total + 1, np.int32), np.full(total + 1, _UNREACHED, np.int64)
    seen, done, count = np.zeros(total, np.bool_), 0, len(targets)
    for index, target in enumerate(targets):
        order[index], distances[index], seen[target] = target, 0, True
    while done < count < total:
        node, known = order[done], count
        for block in blocks:
            for edge in range(block.offsets[node], block.offsets[node + 1]):
                sender = order[uint64(count)] = block.senders[uint64(edge)]
                count += not seen[uint64(sender)]
                seen[uint64(sender)] = True
        distances[known:count] = min(distances[done] + 1, _UNREACHED)
        done += 1
    for node in range(total):
        order[count] = node
        count += not seen[node]
    return order[:total], distances[:total]


@compiled
def _reordered(block: Block, order: Array, numbers: Array) -> Block:
    out, count = Block(np.zeros_like(block.offsets), np.empty_like(block.senders), np.empty_like(block.weights)), 0
    for row, node in enumerate(order):
        for edge in range(uint64(block.offsets[node]), uint64(block.offsets[node + 1])):
            out.senders[uint64(count)] = numbers[uint64(block.senders[edge])]
            out.weights[uint64(count)] = block.weights[edge]
            count += 1
        out.offsets[row + 1] = count
    return out


@dataclass(eq=False, kw_only=True)
class ShadowSampler(TargetSampler):
    """A batch is the disjoint union of its targets' induced subgraphs, each normalised as a graph of its own."""

    extractors: ClassVar[tuple[str, ...]]  # the methods that return Members

    batch_size: Count = 128
    readout: Pool = "target"
    whole: bool = field(default=False, init=False)  # whether every node is needed, as for a bag, whatever the readout

    def draw(self, chosen: Array, depth: int, seed: int) -> Draw:
        first, *others = (self._union(getattr(self, name)(chosen, seed), chosen, depth) for name in self.extractors)
        return replace(first, others=tuple(others))

    def _union(self, members: Members, chosen: Array, depth: int) -> Draw:
        nodes, bounds = members
        blocks = tuple(self.topology.induce(links, nodes, bounds)[0] for links, _ in self.directions)
        order, distances = _nearest_first(blocks, bounds[:-1])
        numbers = np.empty_like(order)
        numbers[order] = np.arange(len(order), dtype=np.int32)
        whole = self.hop([_reordered(block, order, numbers) for block in blocks], None)
        extras: dict[str, object] = {}
        if self.readout == "target" and not self.whole:
            sizes = np.searchsorted(distances, np.arange(depth + 1), side="right").tolist()
        else:
            sizes, counts = [len(nodes)] * (depth + 1), np.ones(len(nodes), np.float32)
            counts[: len(chosen)] = np.diff(bounds)
            extras["members"] = self.adjacency(Block(bounds, numbers, np.ones_like(counts)), counts)
        extras["distances"] = self.tensor(np.minimum(distances[: sizes[-1]], FARTHEST))
        return Draw(nodes.take(order[: sizes[-1]]), chosen, nested(whole, sizes), extras)


@SAMPLERS.register("shadow_hop")
@dataclass(eq=False, kw_only=True)
class ShadowHopSampler(ShadowSampler):
    """The nodes within `hops` steps, following at most `fanout` links of each."""

    extractors: ClassVar[tuple[str, ...]] = ("ball",)

    hops: Annotated[int, Field(ge=1, le=16)] = 2
    fanout: Count = 10

    def ball(self, chosen: Array, seed: int) -> Members:
        with self.topology.places() as places:
            nodes, bounds = _balls(self.routes.links, self.rows[chosen], self.hops, self.fanout, seed, places)
        if len(nodes) > _MOST_NODES:
            raise SaneError(
                f"The subgraphs of one shaDow batch hold over {_MOST_NODES:,} nodes.\n"
                "Lower the sampler's hops, fanout or batch_size."
            )
        return nodes, bounds


@SAMPLERS.register("shadow_ppr")
@dataclass(eq=False, kw_only=True)
class ShadowPprSampler(ShadowSampler):
    """The `top` nodes by personalised PageRank, less those under `threshold` times the best but the target."""

    extractors: ClassVar[tuple[str, ...]] = ("ranked",)

    top: Annotated[int, Field(ge=1, le=4096)] = 48
    teleport: Annotated[float, Field(ge=0.01, le=1)] = 0.26  # the paper's lazy walk with 0.15
    tolerance: Annotated[float, Field(ge=1e-9, le=1)] = 1e-4
    walks: Annotated[int, Field(ge=0, le=10**7)] = 0
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.0

    @cached_property
    def _table(self) -> PprTable:
        return PprTable(self.topology, self.routes, self.rows, self.teleport, self.top, self.tolerance, self.walks)

    def set_up(self) -> None:
        self._table.set_up()

    def set_up_cost(self) -> SetUp:
        return self._table.set_up_cost()

    def links_read(self, draw: Draw) -> float:
        return super().links_read(draw) + self._table.links_read(len(draw.positions)) / len(self.extractors)

    def ranked(self, chosen: Array, seed: int) -> Members:
        bounds, nodes, scores = self._table.of(chosen)
        starts = bounds[:-1]
        scores[starts] = 0
        kept = scores >= np.repeat(self.threshold * np.maximum.reduceat(scores, starts), np.diff(bounds))
        kept[starts] = True
        return nodes[kept], np.append(0, np.cumsum(kept))[bounds]


@SAMPLERS.register("shadow_ensemble")
@dataclass(eq=False, kw_only=True)
class ShadowEnsembleSampler(ShadowHopSampler, ShadowPprSampler):
    """Both subgraphs of each target, for a network each."""

    extractors: ClassVar[tuple[str, ...]] = ("ball", "ranked")
