"""Samplers that draw each batch when it is needed, as a pure function of a seed."""

import math
import random
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.lanes import LANES
from sane.sampling import kernels
from sane.sampling.batch import Batch, Hop, NodeInputs, stays_sparse
from sane.sampling.kernels import Block
from sane.sampling.sampler import Count, Sampler, Shape, hop_sizes, is_large
from sane.sampling.topology import Direction, block_of, link_counts, topology_of

# The fixed draws of up to this many rows are kept, for validation to read again, up to this many edges in all.
_KEPT_ROWS, _KEPT_EDGES = 20_000, 8_000_000


class Batches(Sequence[Batch]):
    """Made on demand. Iterating makes the next batch on another thread while this one is used."""

    def __init__(self, make: Callable[[int], Batch], numbers: Sequence[int]) -> None:
        self._make, self._numbers = make, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self._numbers[index])

    def __iter__(self) -> Iterator[Batch]:
        batch = self[0]
        with ThreadPoolExecutor(1, "sampler") as thread:
            for number in self._numbers[1:]:
                coming = thread.submit(self._make, number)
                yield batch
                batch = coming.result()
        yield batch


@dataclass(frozen=True, eq=False)
class Draw:
    """A batch before its features are gathered."""

    nodes: np.ndarray  # the targets first
    positions: np.ndarray
    hops: list[Hop]
    extras: dict[str, Any] = field(default_factory=dict)  # further fields of the batch
    others: tuple["Draw", ...] = ()


def _aligned_matrix(rows: int, columns: int) -> np.ndarray:
    """It starts on a cache line. Its room is one of a few sizes, so that the next batch can reuse it when freed."""
    room = np.empty(1 << (rows * columns + LANES).bit_length(), np.float32)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + rows * columns].reshape(rows, columns)


class DrawingSampler(Sampler):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.topology = topology_of(self.graph)
        self._is_set_up = False
        self._kept: dict[tuple[int, int], Draw] = {}
        self._kept_edges = 0

    @abstractmethod
    def plan(self, generator: np.random.Generator, limit: int | None) -> Sequence[Any]:
        """What `draw` is given for each batch of an epoch."""

    @abstractmethod
    def draw(self, chosen: Any, depth: int, seed: int) -> Draw: ...

    def set_up(self) -> None:
        """Runs once, before the first batch."""

    def pilot(self, depth: int) -> Draw:
        """A typical draw, without the set-up."""
        return self.draw(self.plan(np.random.default_rng(0), None)[0], depth, 0)

    def links_read(self, draw: Draw) -> float:
        """By default, those of a subgraph's nodes."""
        return sum(int(link_counts(links, draw.nodes).sum()) for links, _ in self.directions)

    @cached_property
    def directions(self) -> list[Direction]:
        """Those that the network reads."""
        topology = self.topology
        return [topology.incoming, topology.outgoing] if self.both_ways and self.graph.directed else [topology.incoming]

    @property
    def routes(self) -> Direction:
        """The links along which a node can find those that it depends on."""
        return self.topology.either_way if self.both_ways else self.topology.incoming

    def batches(
        self, inputs: NodeInputs, depth: int, rng: random.Random | None = None, limit: int | None = None
    ) -> Batches:
        with self._lock:
            if not self._is_set_up:
                self.set_up()
                self._is_set_up = True
        generator = np.random.default_rng(0 if rng is None else rng.getrandbits(64))
        plan = self.plan(generator, limit)
        # With one seed for all fixed batches, a target's draw does not depend on which of them it is in.
        seeds = [0] * len(plan) if rng is None else generator.integers(2**62, size=len(plan)).tolist()
        is_kept = rng is None and limit is None and len(self.rows) <= _KEPT_ROWS

        def make(number: int) -> Batch:
            if is_kept and (depth, number) in self._kept:
                return self._filled(self._kept[depth, number], inputs)
            draw = self.draw(plan[number], depth, seeds[number])
            if is_kept and self._kept_edges < _KEPT_EDGES:
                self._kept[depth, number] = draw
                self._kept_edges += sum(each.hops[0].incoming.edge_count for each in (draw, *draw.others) if each.hops)
            return self._filled(draw, inputs)

        return Batches(make, range(len(plan)))

    def shapes(self, depth: int, limit: int | None = None) -> list[Shape]:
        pilot = self.pilot(depth)
        return [self._shape(draw)._replace(repeats=self.step_count(limit)) for draw in (pilot, *pilot.others)]

    def _shape(self, draw: Draw) -> Shape:
        nodes = len(draw.nodes)
        return Shape(nodes, len(draw.positions), hop_sizes(draw.hops), self._entries(nodes), self.links_read(draw))

    def adjacency(self, block: Block, degrees: np.ndarray) -> Adjacency:
        offsets, senders, weights = map(self.tensor, (block.offsets.astype(np.int64, copy=False), *block[1:]))
        return Adjacency(offsets, senders, weights, self.tensor(degrees), bool((block.weights != 1).any()))

    def hop(self, blocks: Sequence[Block], nodes: np.ndarray | None) -> Hop:
        """From a block for each direction, with the graph's degrees of `nodes`, or else the blocks' own."""
        sides = [
            self.adjacency(block, kernels.row_totals(block) if nodes is None else direction.degrees.take(nodes))
            for block, direction in zip(blocks, self.directions, strict=True)
        ]
        return Hop(sides[0], sides[-1])

    def _filled(self, draw: Draw, inputs: NodeInputs) -> Batch:
        nodes, numbers, indicators = draw.nodes, np.asarray(inputs.features.numbers), inputs.features.indicators
        sparse, columns = None, numbers.shape[1]
        width = columns if stays_sparse(indicators) else inputs.features.width
        gathered = _aligned_matrix(len(nodes), width)
        if columns:
            kernels.take_rows(numbers, nodes, gathered)
        if stays_sparse(indicators):
            block = kernels.neighbours(block_of(indicators), nodes, indicators.shape[1], 0)  # whole rows
            sparse = replace(self.adjacency(block, np.ones(indicators.shape[1], np.float32)), used_once=True)
        elif indicators.shape[1] and is_large(self.graph):  # a dense copy of them all would be too dear
            gathered[:, columns:] = indicators[nodes].toarray()
        elif indicators.shape[1]:
            kernels.take_rows(inputs.dense_indicators, nodes, gathered[:, columns:] if columns else gathered)
        late, positions = self.tensor(inputs.late[nodes[: len(draw.positions)]]), self.tensor(draw.positions)
        others = tuple(self._filled(other, inputs) for other in draw.others)
        return Batch(self.tensor(gathered), sparse, draw.hops, late, positions, others=others, **draw.extras)


@dataclass(eq=False, kw_only=True)
class TargetSampler(DrawingSampler):
    """Deals the rows into batches of at most `batch_size`, and draws outwards from each batch's positions."""

    batch_size: Count = 512

    def _epoch_size(self, limit: int | None) -> int:
        return min(max(limit or len(self.rows), self.batch_size), len(self.rows))

    def step_count(self, limit: int | None = None) -> int:
        return math.ceil(self._epoch_size(limit) / self.batch_size)

    def plan(self, generator: np.random.Generator, limit: int | None) -> list[np.ndarray]:
        size = self._epoch_size(limit)
        return np.array_split(generator.choice(len(self.rows), size, replace=False), self.step_count(limit))

    def batch_of(self, positions: np.ndarray, inputs: NodeInputs, depth: int, seed: int) -> Batch:
        """For a caller that chooses the targets itself."""
        return self._filled(self.draw(positions, depth, seed), inputs)

    def pilot(self, depth: int) -> Draw:
        size = math.ceil(len(self.rows) / self.step_count())
        return self.draw(np.random.default_rng(0).choice(len(self.rows), size, replace=False), depth, 0)


def distinct_nodes(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with its inverse, without the sort."""
    is_there = np.zeros(nodes.max() + 1, bool)
    is_there[nodes] = True
    return np.flatnonzero(is_there), np.cumsum(is_there)[nodes] - 1


def batch_around(
    sampler: Sampler, positions: np.ndarray, inputs: NodeInputs, depth: int, seed: int
) -> tuple[Batch, Tensor]:
    """A batch that has these of the sampler's rows among its targets, and their places there. They may repeat."""
    if isinstance(sampler, TargetSampler):
        targets, places = distinct_nodes(positions)
        return sampler.batch_of(targets, inputs, depth, seed), sampler.tensor(places)
    (batch,) = sampler.batches(inputs, depth)
    assert batch.positions is not None
    order = torch.arange(len(batch.positions), device=sampler.device)
    return batch, torch.empty_like(order).index_copy_(0, batch.positions, order)[sampler.tensor(positions)]


def nested(whole: Hop, sizes: Sequence[int]) -> list[Hop]:
    """The hops of a block whose first sizes[k] nodes hold all within k steps of the targets. Equal hops are one."""
    shapes = list(pairwise(sizes))[::-1]
    corners = {shape: whole.first(*shape) for shape in shapes}
    return [corners[shape] for shape in shapes]
