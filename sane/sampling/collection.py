"""Minibatches of whole graphs from a collection, stacked into one graph whose parts share no link."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from sane.graph.adjacency import Adjacency
from sane.graph.compiling import compiled
from sane.graph.graph import Graph
from sane.sampling.batch import Batch, NodeInputs
from sane.sampling.drawing import Batches, Draw, TargetSampler
from sane.sampling.kernels import Block

_STEPS = 64  # the default batch gives an epoch about this many,
_FEWEST, _MOST = 32, 128  # within these counts of graphs,
_NODES = 1 << 15  # unless it would then have more nodes than this, on average


def graph_starts(graph: Graph) -> Array:
    """int64 [graphs + 1]: graph g's nodes are starts[g]:starts[g + 1]."""
    assert graph.parts is not None
    return np.searchsorted(graph.parts, np.arange(graph.row_count + 1, dtype=graph.parts.dtype))


def runs(starts: Array) -> sparse.csr_array:
    """Row r has ones in the columns starts[r]:starts[r + 1]."""
    count = starts[-1]
    return sparse.csr_array((np.ones(count, np.float32), np.arange(count), starts), shape=(len(starts) - 1, count))


def usual_batch_size(graph: Graph) -> int:
    wanted = min(max(graph.row_count // _STEPS, _FEWEST), _MOST)
    return max(min(wanted, _NODES * graph.row_count // graph.node_count), 1)


@compiled
def _spans(starts: Array, stops: Array) -> tuple[Array, Array]:
    """The ranges one after another, and where each begins."""
    bounds = np.zeros(len(starts) + 1, np.int64)
    bounds[1:] = np.cumsum(stops - starts)
    numbers = np.empty(bounds[-1], np.int32)
    for span in range(len(starts)):
        own = numbers[bounds[span] : bounds[span + 1]]
        for place in range(len(own)):
            own[place] = starts[span] + place
    return numbers, bounds


@compiled
def _stacked(links: Block, starts: Array, bounds: Array) -> tuple[Block, Array]:
    """The links of the graphs that begin at `starts`, moved to `bounds`, and each one's number in `links`."""
    stops = starts + bounds[1:] - bounds[:-1]
    edges, edge_bounds = _spans(links.offsets[starts].astype(np.int64), links.offsets[stops].astype(np.int64))
    offsets, senders = np.zeros(bounds[-1] + 1, np.int64), np.empty(len(edges), np.int32)
    for part in range(len(starts)):
        first, shift = links.offsets[starts[part]], bounds[part] - starts[part]
        for node in range(starts[part], stops[part]):
            offsets[node + shift + 1] = links.offsets[node + 1] - first + edge_bounds[part]
        own, given = senders[edge_bounds[part] : edge_bounds[part + 1]], links.senders[first:]
        for edge in range(len(own)):
            own[edge] = given[edge] + shift
    weights = links.weights[edges] if len(links.weights) else np.ones(len(edges), np.float32)
    return Block(offsets, senders, weights), edges


class _InTurn(Batches):
    """Stacking a batch takes less time than handing it from one thread to another."""

    def __iter__(self) -> Iterator[Batch]:
        return map(self._make, self._numbers)


@dataclass(eq=False, kw_only=True)
class CollectionSampler(TargetSampler):
    """`rows` are graphs. A batch holds their nodes graph by graph, all its hops are one, and `members` pools them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        starts = graph_starts(self.graph)
        self._starts, self._stops = starts[self.rows], starts[self.rows + 1]

    def batches(
        self, inputs: NodeInputs, depth: int, rng: random.Random | None = None, limit: int | None = None
    ) -> Batches:
        batches = super().batches(inputs, depth, rng, limit)
        return _InTurn(batches.__getitem__, range(len(batches)))

    def draw(self, chosen: Array, depth: int, seed: int) -> Draw:
        starts = self._starts[chosen]
        nodes, bounds = _spans(starts, self._stops[chosen])
        extras = {"members": self._members(bounds)}
        if not depth:
            return Draw(nodes, chosen, [], extras)
        blocks, edges = zip(*(_stacked(links, starts, bounds) for links, _ in self.directions), strict=True)
        hop = self.hop(blocks, nodes)
        if (features := self.graph.edge_features) is not None:
            hop = hop._replace(features=self.tensor(features.take(edges[0], axis=0)))
        return Draw(nodes, chosen, [hop] * depth, extras)

    def _members(self, bounds: Array) -> Adjacency:
        count = bounds[-1]
        sizes = np.ones(count, np.float32)
        sizes[: len(bounds) - 1] = bounds[1:] - bounds[:-1]
        arrays = bounds, np.arange(count, dtype=np.int32), np.ones(count, np.float32), sizes
        offsets, senders, weights, degrees = map(self.tensor, arrays)
        return Adjacency(offsets, senders, weights, degrees, used_once=True)

    def links_read(self, draw: Draw) -> float:
        return 0.0  # they are copied in runs
