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


def _rings(links: sparse.csr_array, rows: np.ndarray) -> list[np.ndarray]:
    """`rows`, then the nodes first met after each further step."""
    seen = np.zeros(links.shape[0], dtype=bool)
    rings = [rows]
    while len(rings[-1]) and len(rings) <= MAX_DEPTH:
        seen[rings[-1]] = True
        met = links[rings[-1]].indices
        fresh = np.zeros_like(seen)
        fresh[met] = True
        rings.append(np.flatnonzero(fresh & ~seen))
    return rings


class Reach:
    """The nodes that can influence some rows, nearest first, so that each layer needs only a prefix of them."""

    def __init__(
        self, graph: Graph, rows: np.ndarray, device: torch.device, positions: Tensor | None = None
    ) -> None:
        rings = _rings(graph.links + graph.links.T if graph.directed else graph.links, rows)
        self._nodes = np.concatenate(rings)
        total = len(self._nodes)
        sizes = np.cumsum([len(ring) for ring in rings]).tolist()
        self._sizes = [len(rows), *(total if size >= _NEARLY_ALL * total else size for size in sizes[1:])]
        self._device, self._positions = device, positions
        incoming = self._reordered(graph.links)
        self._whole = Hop(incoming, self._reordered(graph.links.T.tocsr()) if graph.directed else incoming)
        self._hops: dict[tuple[int, int], Hop] = {}
        self._numbers: WeakKeyDictionary[NodeInputs, tuple[Tensor, Tensor]] = WeakKeyDictionary()
        self._indicators: dict[int, Adjacency] = {}
        self._all_indicators = Adjacency.from_matrix(graph.features.indicators[self._nodes], device)
        self._lock = Lock()

    def _reordered(self, links: sparse.csr_array) -> Adjacency:
        return Adjacency.from_matrix(
            links[self._nodes][:, self._nodes], self._device, links.sum(axis=1)[self._nodes]
        )

    def _size(self, steps: int) -> int:
        return self._sizes[min(steps, len(self._sizes) - 1)]

    def hops(self, depth: int) -> list[Hop]:
        shapes = [(self._size(steps), self._size(steps + 1)) for steps in reversed(range(depth))]
        with self._lock:
            for shape in set(shapes) - self._hops.keys():
                incoming, outgoing = self._whole
                corner = incoming.first(*shape)
                self._hops[shape] = Hop(corner, corner if outgoing is incoming else outgoing.first(*shape))
        return [self._hops[shape] for shape in shapes]

    def indicators(self, depth: int) -> Adjacency | None:
        size, whole = self._size(depth), self._all_indicators
        if not whole.sender_count:
            return None
        return self._indicators.setdefault(size, whole.first(size, whole.sender_count))

    def batch(self, inputs: NodeInputs, depth: int) -> Batch:
        """`inputs` must have the graph's own indicators."""
        with self._lock:
            if inputs not in self._numbers:
                numbers, late = (
                    inputs.features.numbers[self._nodes],
                    inputs.late[self._nodes[: self._size(0)]],
                )
                self._numbers[inputs] = (
                    torch.from_numpy(numbers).to(self._device),
                    torch.from_numpy(late).to(self._device),
                )
            ordered, ordered_late = self._numbers[inputs]
        return Batch(
            ordered[: self._size(depth)],
            self.indicators(depth),
            self.hops(depth),
            ordered_late,
            self._positions,
        )


@SAMPLERS.register("full")
class FullSampler:
    """The whole graph in one batch; for a collection of graphs, a batch for each."""

    def __init__(self, graph: Graph, rows: np.ndarray, device: torch.device) -> None:
        if graph.parts is None:
            self.reaches = [Reach(graph, rows, device)]
        else:
            groups = [np.flatnonzero(graph.parts[rows] == part) for part in np.unique(graph.parts[rows])]
            self.reaches = [
                Reach(graph, rows[group], device, torch.from_numpy(group).to(device)) for group in groups
            ]

    def batches(self, inputs: NodeInputs, depth: int, rng: random.Random | None = None) -> list[Batch]:
        """One epoch's batches, shuffled if `rng` is given."""
        reaches = self.reaches if rng is None else rng.sample(self.reaches, len(self.reaches))
        return [reach.batch(inputs, depth) for reach in reaches]
