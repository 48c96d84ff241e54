"""GraphSAINT: random subgraphs, corrected by how often each node and link appears in them."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy import ndarray as Array
from pydantic import Field

from sane.graph.compiling import compiled, inlined
from sane.sampling.drawing import Draw
from sane.sampling.induced import InducingSampler, on_subgraph
from sane.sampling.kernels import Block, below, scale_rows, spans
from sane.sampling.sampler import Count, SetUp
from sane.space.registry import SAMPLERS

_PILOTS = 4
_COUNTING_SEEDS = 2**62  # above every seed that a training draws
# A small graph is covered more often than the paper's 25 times, as long as that reads only so many links.
_COVERAGE, _MOST_COVERAGE, _CHEAP_LINKS = 25, 200, 3e7
_SECONDS_A_LINK = 5e-9
_MOST_NODE_DRAWS = 250_000


@compiled
def _walks(links: Block, roots: int, steps: int, seed: int) -> Array:
    """All walks take each step together, so that their cache misses overlap. A walk stays at a dead end."""
    visits = np.empty(roots * (steps + 1), np.int32)
    for index in range(roots):
        visits[index] = below(seed, index, len(links.offsets) - 1)
    for done in range(roots, len(visits), roots):
        edges, sizes = spans(links, visits[done - roots : done])
        for walk in range(roots):
            edges[walk] += below(seed, done + walk, sizes[walk])
        for walk in range(roots):
            visits[done + walk] = links.senders[edges[walk]] if sizes[walk] else visits[done + walk - roots]
    return visits


@inlined
def _add(sums: Array, slot: int, change: int) -> None:
    """In a binary tree of sums, whose root is entry 1 and whose leaves are its second half."""
    entry = len(sums) // 2 + slot
    while entry:
        sums[entry] += change
        entry //= 2


@compiled
def _frontier_walk(links: Block, size: int, count: int, seed: int) -> Array:
    """A dead end counts as having one link, which leads to a uniform node."""
    offsets, node_count, leaves = links.offsets, len(links.offsets) - 1, 1
    while leaves < size:
        leaves *= 2
    frontier, sums, visits = np.empty(size, np.int32), np.zeros(2 * leaves, np.int64), np.empty(count, np.int32)
    for turn in range(size + count):
        slot, node = turn, below(seed, 2 * turn, node_count)
        if turn >= size:
            entry, rest = 1, below(seed, 2 * turn + 1, sums[1])
            while entry < leaves:
                goes_right = rest >= sums[2 * entry]
                rest -= goes_right * sums[2 * entry]
                entry = 2 * entry + goes_right
            slot = entry - leaves
            visited = visits[turn - size] = frontier[slot]
            if offsets[visited] < offsets[visited + 1]:
                node = links.senders[offsets[visited] + rest]  # what is left of a uniform draw is uniform
        frontier[slot] = node
        _add(sums, slot, max(offsets[node + 1] - offsets[node], 1) - sums[leaves + slot])
    return visits


@dataclass(eq=False, kw_only=True)
class _SaintSampler(InducingSampler):
    """N subgraphs are counted beforehand, until they cover the graph `coverage` times.

    With `aggregation_norm` a link u → v is weighted by C_v/C_uv, and with `loss_norm` a target's loss by
    N/(C_v·rows). Every count includes the subgraph at hand, so none is zero and no weight needs a cap.
    """

    coverage: Annotated[int, Field(ge=1, le=100_000)] | None = None
    aggregation_norm: bool = True
    loss_norm: bool = True

    @abstractmethod
    def visits(self, seed: int) -> Array:
        """The nodes of one subgraph, with repeats."""

    def _members(self, seed: int) -> tuple[Array, Array]:
        with self.topology.numbering(self.visits(seed)) as numbering:
            nodes, positions = self.targets_first(numbering.nodes)
        if len(positions):
            return nodes, positions
        # A step needs a target. The counts correct for this as for any other way of drawing.
        return self.targets_first(np.append(nodes, np.int32(np.random.default_rng(seed).choice(self.rows))))

    @cached_property
    def _typical(self) -> tuple[float, float]:
        """A subgraph's nodes and targets."""
        nodes, targets = np.mean([list(map(len, self._members(seed))) for seed in range(_PILOTS)], axis=0).tolist()
        return nodes, targets

    @property
    def _counted(self) -> int:
        """N."""
        if not (self.aggregation_norm or self.loss_norm):
            return 0
        graph = self.graph
        cheap = min(max(_CHEAP_LINKS / (graph.links.nnz + graph.node_count), _COVERAGE), _MOST_COVERAGE)
        return math.ceil((self.coverage or cheap) * graph.node_count / self._typical[0])

    def set_up(self) -> None:
        kind = np.min_scalar_type(self._counted + 1)
        sides = [links for links, _ in self.directions if self.aggregation_norm]
        self._node_counts = np.ones(self.graph.node_count, kind)
        self._link_counts = [np.ones(len(links.senders), kind) for links in sides]
        for number in range(self._counted):
            nodes, _ = self._members(_COUNTING_SEEDS + number)
            self._node_counts[nodes] += 1
            for links, counts in zip(sides, self._link_counts, strict=True):
                counts[self.topology.induce(links, nodes)[1]] += 1

    def set_up_cost(self) -> SetUp:
        pilot = self.pilot(1)
        links = self.aggregation_norm * self.links_read(pilot) + 10 * len(pilot.nodes)
        counts = self.aggregation_norm * len(self.directions) * self.graph.links.nnz + self.graph.node_count
        return SetUp(_SECONDS_A_LINK * self._counted * links, np.min_scalar_type(self._counted + 1).itemsize * counts)

    def step_count(self, limit: int | None = None) -> int:
        return math.ceil(self._share(limit) * len(self.rows) / self._typical[1])

    def plan(self, generator: np.random.Generator, limit: int | None) -> range:
        return range(self.step_count(limit))

    def draw(self, chosen: int, depth: int, seed: int) -> Draw:
        nodes, positions = self._members(seed)
        induced = [self.topology.induce(links, nodes) for links, _ in self.directions]
        extras = {}
        if self._is_set_up:
            seen = self._node_counts.take(nodes).astype(np.float32)
            for (block, edges), counts in zip(induced, self._link_counts, strict=False):
                scale_rows(block, seen)
                np.divide(block.weights, counts.take(edges), out=block.weights)
            if self.loss_norm:
                weights = np.float32((self._counted + 1) / len(self.rows)) / seen[: len(positions)]
                extras["loss_weights"] = self.tensor(weights)
        whole = self.hop([block for block, _ in induced], nodes if self.aggregation_norm else None)
        return on_subgraph(nodes, positions, whole, depth, **extras)


@SAMPLERS.register("saint_node")
@dataclass(eq=False, kw_only=True)
class SaintNodeSampler(_SaintSampler):
    """`nodes` draws in proportion to degree. By default a drawn node finds about four of its neighbours drawn."""

    nodes: Count | None = None

    @cached_property
    def _silent(self) -> Array:
        """The rows that no link leads to, which are drawn as if one did."""
        sends = np.zeros(self.graph.node_count, dtype=bool)
        sends[self.routes.links.senders] = True
        return self.rows[~sends[self.rows]].astype(np.int32)

    def visits(self, seed: int) -> Array:
        senders, silent, count = self.routes.links.senders, self._silent, self.graph.node_count
        needed = min(4 * count**2 // max(len(senders), 1), count // 2, _MOST_NODE_DRAWS)
        size = self.nodes or max(needed, self.usual_size)
        draws = np.random.default_rng(seed).integers(len(senders) + len(silent), size=size)
        is_link = draws < len(senders)
        return np.concatenate([senders.take(draws[is_link]), silent.take(draws[~is_link] - len(senders))])


@SAMPLERS.register("saint_edge")
@dataclass(eq=False, kw_only=True)
class SaintEdgeSampler(_SaintSampler):
    """The ends of `edges` links drawn in proportion to 1/d_u + 1/d_v: a uniform link of a uniform node."""

    edges: Count | None = None

    def visits(self, seed: int) -> Array:
        return _walks(self.routes.links, self.edges or math.ceil(self.usual_size / 2), 1, seed)


@SAMPLERS.register("saint_walk")
@dataclass(eq=False, kw_only=True)
class SaintWalkSampler(_SaintSampler):
    """Walks of `steps` steps from `roots` uniform nodes."""

    roots: Annotated[int, Field(ge=1, le=10**6)] | None = None
    steps: Annotated[int, Field(ge=1, le=100)] = 2

    def visits(self, seed: int) -> Array:
        return _walks(self.routes.links, self.roots or math.ceil(self.usual_size / (self.steps + 1)), self.steps, seed)


@SAMPLERS.register("saint_frontier")
@dataclass(eq=False, kw_only=True)
class SaintFrontierSampler(_SaintSampler):
    """`nodes` times, one of `frontier` walkers is picked in proportion to its degree, recorded, and moved on."""

    nodes: Count | None = None
    frontier: Count | None = None

    def visits(self, seed: int) -> Array:
        count = self.nodes or self.usual_size
        return _frontier_walk(self.routes.links, self.frontier or math.ceil(count / 4), count, seed)

    def links_read(self, draw: Draw) -> float:
        return super().links_read(draw) + 60 * len(draw.nodes)  # each step waits for the one before
