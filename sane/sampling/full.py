"""Exact, full-neighbourhood batches that compute only what the target rows depend on."""

import math
import random
from functools import cache
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Graph
from sane.sampling.batch import Batch, Hop, NodeInputs, stays_sparse
from sane.sampling.sampler import Sampler, SetUp, Shape, hop_sizes, is_large
from sane.sampling.topology import typed_links_of
from sane.sampling.typed_links import UNLIMITED, TypedLinks
from sane.space.architecture import MAX_DEPTH
from sane.space.registry import SAMPLERS

# A hop that covers this share of the reachable nodes takes them all, and so shares the deeper hops' caches.
_NEARLY_ALL = 0.9
_PILES = 8
# For each link: reordering a large graph, and keeping its blocks with their loops and transposes.
_SECONDS, _BYTES = 1e-7, 70


def _rings(links: sparse.csr_array, rows: np.ndarray) -> list[np.ndarray]:
    """`rows`, then the nodes first met after each further step."""
    seen = np.zeros(links.shape[0], dtype=bool)
    rings = [rows]
    while len(rings[-1]) and len(rings) <= MAX_DEPTH:
        seen[rings[-1]] = True
        met = np.zeros_like(seen)
        met[links[rings[-1]].indices] = True
        rings.append(np.flatnonzero(met & ~seen))
    return rings


def _dealt_by_degree(degrees: np.ndarray) -> np.ndarray:
    """Runs of equal degree let the processor predict where a row ends; dealing into piles evens out the threads."""
    ascending = np.argsort(degrees, kind="stable")
    return np.concatenate([ascending[pile::_PILES] for pile in range(_PILES)])


class _Indicators:
    """Sparse columns in a reach's order, and the prefixes of them that were asked for."""

    def __init__(self, ordered: sparse.csr_array, device: torch.device) -> None:
        whole = Adjacency.from_matrix(ordered, device)
        self.first = cache(lambda size: whole.first(size, whole.sender_count))


class Reach:
    """The nodes that can influence `rows[positions]`, nearest first, so that each layer needs only a prefix."""

    def __init__(
        self,
        graph: Graph,
        rows: np.ndarray,
        positions: np.ndarray,
        device: torch.device,
        typed: TypedLinks | None = None,
    ) -> None:
        links = graph.links if typed is None else typed.links
        rings = _rings(links + links.T if graph.directed else links, rows[positions])
        degrees = np.diff(links.indptr)
        orders = [_dealt_by_degree(degrees[ring]) for ring in rings]
        self._nodes = np.concatenate([ring[order] for ring, order in zip(rings, orders, strict=True)])
        self._device = device
        self._positions = self._tensor(positions[orders[0]])
        total, (targets, *sizes) = len(self._nodes), np.cumsum([len(ring) for ring in rings]).tolist()
        self._sizes = [targets, *(total if size >= _NEARLY_ALL * total else size for size in sizes)]
        if typed is None:
            incoming = self._reordered(links)
            self._whole = Hop(incoming, self._reordered(links.T.tocsr()) if graph.directed else incoming)
        else:
            self._whole = self._typed_hop(typed)
        self._own_matrix = graph.features.indicators
        self._own_indicators = self._ordered(self._own_matrix)
        self._hops: dict[tuple[int, int], Hop] = {}
        self._inputs: WeakKeyDictionary[NodeInputs, tuple[Tensor, _Indicators | None, Tensor]] = WeakKeyDictionary()
        self._lock = Lock()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _reordered(self, links: sparse.csr_array) -> Adjacency:
        degrees = links.sum(axis=1)[self._nodes]
        return Adjacency.from_matrix(links[self._nodes][:, self._nodes], self._device, degrees)

    def _typed_hop(self, typed: TypedLinks) -> Hop:
        runs, places = typed.neighbours(self._nodes, UNLIMITED, 0), np.zeros(typed.schema.node_count, np.int32)
        places[self._nodes] = np.arange(len(self._nodes))  # any other sender is too far away to matter
        return typed.hop(runs._replace(senders=places[runs.senders]), self._nodes, len(self._nodes), self._device)

    def size(self, steps: int) -> int:
        """How many nodes are kept for a network that looks `steps` away."""
        return self._sizes[min(steps, len(self._sizes) - 1)]

    def hops(self, depth: int) -> list[Hop]:
        shapes = [(self.size(steps), self.size(steps + 1)) for steps in reversed(range(depth))]
        for shape in set(shapes) - self._hops.keys():
            self._hops[shape] = self._whole.first(*shape)
        return [self._hops[shape] for shape in shapes]

    def _ordered(self, indicators: sparse.csr_array) -> _Indicators | None:
        """None where there are none, or where they go in among the numbers."""
        return _Indicators(indicators[self._nodes], self._device) if stays_sparse(indicators) else None

    def shape(self, depth: int) -> Shape:
        entries = self._own_indicators.first(self.size(depth)).edge_count if self._own_indicators else None
        return Shape(self.size(depth), self.size(0), hop_sizes(self.hops(depth)), entries)

    def batch(self, inputs: NodeInputs, depth: int) -> Batch:
        size = self.size(depth)
        with self._lock:
            if inputs not in self._inputs or len(self._inputs[inputs][0]) < size:
                features, nodes = inputs.features, self._nodes if depth else self._nodes[:size]
                is_own = features.indicators is self._own_matrix
                indicators = self._own_indicators if is_own else self._ordered(features.indicators)
                numbers = features.numbers[nodes] if indicators else features.take(nodes).dense()
                late = inputs.late[nodes[: self.size(0)]]
                self._inputs[inputs] = self._tensor(numbers), indicators, self._tensor(late)
            ordered, indicators, ordered_late = self._inputs[inputs]
        return Batch(
            ordered[:size],
            indicators.first(size) if indicators else None,
            self.hops(depth),
            ordered_late,
            self._positions,
        )


@SAMPLERS.register("full")
class FullSampler(Sampler):
    """The whole graph in one batch; for a collection of graphs, a batch for each."""

    _reaches: list[Reach] | None = None

    @property
    def _parts(self) -> np.ndarray:
        """Which graph each row is in."""
        return np.zeros(len(self.rows), np.int8) if self.graph.parts is None else self.graph.parts[self.rows]

    @property
    def reaches(self) -> list[Reach]:
        with self._lock:
            if self._reaches is None:
                parts = self._parts
                groups = (np.flatnonzero(parts == part) for part in np.unique(parts))
                typed = typed_links_of(self.graph, self.typed) if self.typed else None
                self._reaches = [Reach(self.graph, self.rows, positions, self.device, typed) for positions in groups]
            return self._reaches

    def step_count(self, limit: int | None = None) -> int:
        return 1 if self.graph.parts is None else math.ceil(len(np.unique(self._parts)) * self._share(limit))

    def batches(
        self, inputs: NodeInputs, depth: int, rng: random.Random | None = None, limit: int | None = None
    ) -> list[Batch]:
        reaches = self.reaches
        count = math.ceil(len(reaches) * self._share(limit))
        return [reach.batch(inputs, depth) for reach in (rng.sample(reaches, count) if rng else reaches[:count])]

    def shapes(self, depth: int, limit: int | None = None) -> list[Shape]:
        if is_large(self.graph):
            return [self._estimate(depth, limit)]
        repeats = self.step_count(limit) / len(self.reaches)
        return [reach.shape(depth)._replace(repeats=repeats) for reach in self.reaches]

    def _estimate(self, depth: int, limit: int | None) -> Shape:
        """As if links led to uniform nodes, and as if a collection's graphs were all as large as its largest."""
        graph, count = self.graph, self.graph.node_count
        share = 1.0 if graph.parts is None else np.unique(graph.parts, return_counts=True)[1].max() / count
        reached, hops = float(len(self.rows)), []
        for _ in range(depth):
            links = graph.links.nnz * reached / count
            hops.append((share * reached, share * links))
            reached = count - (count - reached) * math.exp(-(1 + graph.directed) * links / count)
        nodes, repeats = share * reached, max(self._share(limit) / share, 1)
        return Shape(nodes, share * len(self.rows), hops[::-1], self._entries(nodes), repeats=repeats)

    def set_up_cost(self) -> SetUp:
        links = is_large(self.graph) * self.graph.links.nnz * (1 + self.graph.directed)
        return SetUp(_SECONDS * links, _BYTES * links)
