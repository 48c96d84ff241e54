"""Batches whose targets are edges: a batch of their ends, and where in it each edge's two ends are."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Graph
from sane.sampling.batch import Batch, NodeInputs, PairBlock
from sane.sampling.drawing import Batches, TargetSampler, batch_around
from sane.sampling.sampler import Sampler, SetUp, Shape

_WHOLE_BATCH = 1 << 14  # edges in a step that computes every node; at least a sixteenth of them all
_MOST_STEPS = 16


def picking(rows: Tensor, count: int) -> Adjacency:
    """The block whose weighted sum is x[rows], for x of `count` rows."""
    offsets, ones = torch.arange(len(rows) + 1, device=rows.device), torch.ones(len(rows), device=rows.device)
    return Adjacency(offsets, rows.int(), ones, ones.new_ones(count), used_once=True)


@dataclass(eq=False, kw_only=True)
class PairSampler(Sampler):
    """`nodes` makes the sampler of the ends: one that takes the whole graph, or one that draws around targets."""

    nodes: Callable[[Graph, np.ndarray, torch.device], Sampler]
    batch_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        assert self.graph.pairs is not None
        self._features = self.graph.pairs.features
        ends, places = np.unique(self.graph.pairs.ends[self.rows], return_inverse=True)
        self._ends, self._inner = places.reshape(-1, 2), self.nodes(self.graph, ends, self.device)

    @cached_property
    def _size(self) -> int:
        if isinstance(self._inner, TargetSampler):
            return self.batch_size or self._inner.batch_size
        return self.batch_size or max(_WHOLE_BATCH, math.ceil(len(self.rows) / _MOST_STEPS))

    def step_count(self, limit: int | None = None) -> int:
        return math.ceil(self._share(limit) * len(self.rows) / self._size)

    def batches(
        self, inputs: NodeInputs, depth: int, rng: random.Random | None = None, limit: int | None = None
    ) -> Sequence[Batch]:
        count, steps = len(self.rows), self.step_count(limit)
        generator = np.random.default_rng(rng.getrandbits(64) if rng else 0)
        order = generator.choice(count, min(steps * self._size, count), replace=False) if rng else np.arange(count)
        plan = np.array_split(order[: steps * self._size], steps)
        seeds = generator.integers(2**62, size=steps) * bool(rng)
        return Batches(lambda step: self._batch(plan[step], inputs, depth, int(seeds[step])), range(steps))

    def _batch(self, positions: np.ndarray, inputs: NodeInputs, depth: int, seed: int) -> Batch:
        batch, places = batch_around(self._inner, self._ends[positions], inputs, depth, seed)
        sources, destinations = (picking(end, batch.target_count) for end in places.T)
        features = self.tensor(self._features.take(self.rows[positions]).dense().astype(np.float32, copy=False))
        return replace(batch, positions=self.tensor(positions), pairs=PairBlock(sources, destinations, features))

    def shapes(self, depth: int, limit: int | None = None) -> list[Shape]:
        steps, (shape,) = self.step_count(limit), self._inner.shapes(depth)
        pairs = min(self._size, len(self.rows))
        if isinstance(self._inner, TargetSampler):
            shape = shape.scaled(min(2 * pairs, len(self._inner.rows)) / shape.targets)
        return [shape._replace(targets=pairs, repeats=steps)]

    def set_up_cost(self) -> SetUp:
        return self._inner.set_up_cost()
