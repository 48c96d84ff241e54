"""Exact, full-neighbourhood batches that compute only what the target rows depend on."""

import random
from threading import Lock
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.graph import Graph
from sane.sampling.batch import Batch, Hop, NodeInputs
from sane.space.architecture import MAX_DEPTH
from sane.space.registry import SAMPLERS

# A hop that covers this share of the reachable nodes takes them all, and so shares the deeper hops' caches.
_NEARLY_ALL = 0.9
# Indicators fuller than this multiply faster as a dense matrix.
_DENSE_SHARE = 0.2
_PILES = 8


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


class Reach:
    """The nodes that can influence `rows[positions]`, nearest first, so that each layer needs only a prefix."""

    def __init__(self, graph: Graph, rows: np.ndarray, positions: np.ndarray, device: torch.device) -> None:
        rings = _rings(graph.links + graph.links.T if graph.directed else graph.links, rows[positions])
        degrees = np.diff(graph.links.indptr)
        orders = [_dealt_by_degree(degrees[ring]) for ring in rings]
        self._nodes = np.concatenate([ring[order] for ring, order in zip(rings, orders, strict=True)])
        self._device = device
        self._positions = self._tensor(positions[orders[0]])
        total, (targets, *sizes) = len(self._nodes), np.cumsum([len(ring) for ring in rings]).tolist()
        self._sizes = [targets, *(total if size >= _NEARLY_ALL * total else size for size in sizes)]
        incoming = self._reordered(graph.links)
        self._whole = Hop(incoming, self._reordered(graph.links.T.tocsr()) if graph.directed else incoming)
        indicators = graph.features.indicators
        is_sparse = indicators.nnz < _DENSE_SHARE * indicators.shape[0] * indicators.shape[1]
        self._all_indicators = Adjacency.from_matrix(indicators[self._nodes], device) if is_sparse else None
        self._hops: dict[tuple[int, int], Hop] = {}
        self._indicators: dict[int, Adjacency] = {}
        self._numbers: WeakKeyDictionary[NodeInputs, tuple[Tensor, Tensor]] = WeakKeyDictionary()
        self._lock = Lock()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _reordered(self, links: sparse.csr_array) -> Adjacency:
        degrees = links.sum(axis=1)[self._nodes]
        return Adjacency.from_matrix(links[self._nodes][:, self._nodes], self._device, degrees)

    def size(self, steps: int) -> int:
        """How many nodes are kept for a network that looks `steps` away."""
        return self._sizes[min(steps, len(self._sizes) - 1)]

    def hops(self, depth: int) -> list[Hop]:
        shapes = [(self.size(steps), self.size(steps + 1)) for steps in reversed(range(depth))]
        for shape in set(shapes) - self._hops.keys():
            incoming, outgoing = self._whole
            corner = incoming.first(*shape)
            self._hops[shape] = Hop(corner, corner if outgoing is incoming else outgoing.first(*shape))
        return [self._hops[shape] for shape in shapes]

    def indicators(self, depth: int) -> Adjacency | None:
        """None where there are none, or where they go in among the numbers."""
        size, whole = self.size(depth), self._all_indicators
        if whole is not None and size not in self._indicators:
            self._indicators[size] = whole.first(size, whole.sender_count)
        return self._indicators.get(size)

    def batch(self, inputs: NodeInputs, depth: int) -> Batch:
        """`inputs` must have the graph's own indicators."""
        with self._lock:
            if inputs not in self._numbers:
                features, nodes = inputs.features, self._nodes
                numbers = features.take(nodes).dense() if self._all_indicators is None else features.numbers[nodes]
                self._numbers[inputs] = (
                    self._tensor(numbers),
                    self._tensor(inputs.late[nodes[: self.size(0)]]),
                )
            ordered, late = self._numbers[inputs]
        return Batch(ordered[: self.size(depth)], self.indicators(depth), self.hops(depth), late, self._positions)


@SAMPLERS.register("full")
class FullSampler:
    """The whole graph in one batch; for a collection of graphs, a batch for each."""

    def __init__(self, graph: Graph, rows: np.ndarray, device: torch.device) -> None:
        parts = np.zeros(len(rows)) if graph.parts is None else graph.parts[rows]
        self.reaches = [Reach(graph, rows, np.flatnonzero(parts == part), device) for part in np.unique(parts)]

    def batches(self, inputs: NodeInputs, depth: int, rng: random.Random | None = None) -> list[Batch]:
        """One epoch's batches, shuffled if `rng` is given. `training.loop.infer` puts rows back in order."""
        reaches = self.reaches if rng is None else rng.sample(self.reaches, len(self.reaches))
        return [reach.batch(inputs, depth) for reach in reaches]
