"""A bag of subgraphs as one graph of copies of nodes, with the blocks that lead from nodes to copies and back."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.sampling import bag_kernels
from sane.sampling.bag_policies import Copies, Policy, Union
from sane.sampling.batch import Hop
from sane.sampling.kernels import Block, row_totals


@cache
def _all_ones(bits: int, kind: np.dtype) -> Array:
    return np.ones(1 << bits, kind)


def _ones(count: int, kind: np.dtype) -> Array:
    """Shared, so never to be written to: touching fresh memory would be a fifth of the work of making a bag."""
    return _all_ones(int(count).bit_length(), kind)[:count]


def block_in(adjacency: Adjacency) -> Block:
    return Block(*(each.numpy(force=True) for each in (adjacency.offsets, adjacency.senders, adjacency.weights)))


@dataclass(frozen=True, eq=False)
class Links:
    """Some of a batch's links, between copies of its nodes."""

    sides: tuple[Adjacency, ...]  # the incoming ones, and the outgoing ones where those differ and are read
    edges: tuple[Array, ...] = ()  # each incoming link's number among those that it was copied from, back to the batch

    def among(self, copies: Copies) -> "Links":
        linked = np.ones(len(copies.origins), bool) if copies.linked is None else copies.linked
        cuts = np.full((len(copies.bounds) - 1, 2), -1) if copies.cuts is None else copies.cuts
        sides, numbers = [], []
        for side in self.sides:
            block = block_in(side)
            offsets, senders, edges = bag_kernels.copy_links(block, copies.origins, copies.bounds, linked, cuts)
            weights = block.weights.take(edges) if side.weighted else _ones(len(edges), block.weights.dtype)
            degrees = np.subtract(offsets[1:], offsets[:-1], out=np.empty(len(linked), weights.dtype))
            if side.weighted:
                degrees[:] = row_totals(Block(offsets, senders, weights))
            arrays = offsets, senders, weights, degrees
            offsets, senders, weights, degrees = (torch.from_numpy(each).to(side.weights.device) for each in arrays)
            sides.append(Adjacency(offsets, senders, weights, degrees, side.weighted))
            numbers.append(edges)
        return Links(tuple(sides), (*self.edges, numbers[0]))

    def hop(self, features: Tensor | None) -> Hop:
        """With their rows of the batch's edge `features`."""
        for edges in self.edges:
            features = (
                None if features is None else features.index_select(0, torch.from_numpy(edges).to(features.device))
            )
        return Hop(self.sides[0], self.sides[-1], features)


@dataclass(frozen=True, eq=False)
class Bag:
    """The subgraphs of some graphs. The blocks are named for their weighted sums, and made when first asked for."""

    policy: Policy
    nodes: Tensor  # the rows that these graphs' nodes have in the batch; they are numbered in this order here
    union: Union
    whole: Links  # between the nodes
    graphs: Array  # each subgraph's graph
    picks: Array  # its number in that graph's whole bag
    shares: Array  # for each graph, how much of its whole bag is here
    copies: Copies
    links: Links  # between the copies

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.nodes.device)

    def _block(self, offsets: Array, senders: Array, columns: int, scales: Array | None = None) -> Adjacency:
        """Row i weighs its senders by scales[i]."""
        kind = self.union.sides[0].weights.dtype
        weights = _ones(len(senders), kind) if scales is None else np.repeat(scales.astype(kind), np.diff(offsets))
        arrays = offsets, senders.astype(np.int32, copy=False), weights, _ones(columns, kind)
        starts, sending, weighing, degrees = map(self._tensor, arrays)
        return Adjacency(starts, sending, weighing, degrees, scales is not None, used_once=True)

    def _picking(self, rows: Array, count: int) -> Adjacency:
        return self._block(np.arange(len(rows) + 1), rows, count)

    def _pooling(self, bounds: Array, *, mean: bool) -> Adjacency:
        count = bounds[-1]
        return self._block(bounds, np.arange(count, dtype=np.int32), count, 1 / np.diff(bounds) if mean else None)

    @cached_property
    def _graph_of_nodes(self) -> Array:
        return np.repeat(np.arange(len(self.shares)), self.union.sizes)

    @cached_property
    def to_copies(self) -> Adjacency:
        """copies × nodes."""
        return self._picking(self.copies.origins, len(self.nodes))

    def _of_copies(self, *, mean: bool) -> Adjacency:
        offsets, copies, _ = (each.numpy(force=True) for each in self.to_copies.transposed_pattern)
        divisors = np.maximum(np.diff(offsets), 1) if mean else self.shares[self._graph_of_nodes]
        return self._block(offsets, copies, len(copies), 1 / divisors)

    @cached_property
    def mean_of_copies(self) -> Adjacency:
        """nodes × copies."""
        return self._of_copies(mean=True)

    @cached_property
    def sum_of_copies(self) -> Adjacency:
        """nodes × copies. A sampled bag's sum is scaled up to the whole one's."""
        return self._of_copies(mean=False)

    @cached_property
    def sum_of_subgraph(self) -> Adjacency:
        """subgraphs × copies."""
        return self._pooling(self.copies.bounds, mean=False)

    @cached_property
    def mean_of_subgraph(self) -> Adjacency:
        """subgraphs × copies."""
        return self._pooling(self.copies.bounds, mean=True)

    @cached_property
    def first_of_subgraph(self) -> Adjacency:
        """subgraphs × copies."""
        return self._picking(self.copies.bounds[:-1], len(self.copies.origins))

    @cached_property
    def mean_of_bag(self) -> Adjacency:
        """graphs × subgraphs."""
        return self._pooling(np.searchsorted(self.graphs, np.arange(len(self.shares) + 1)), mean=True)

    @cached_property
    def to_nodes(self) -> Adjacency:
        """nodes × graphs."""
        return self._picking(self._graph_of_nodes, len(self.shares))

    @cached_property
    def to_roots(self) -> Adjacency:
        """nodes × (subgraphs, then graphs): a node's own subgraph if that is here, and otherwise its graph."""
        rows = len(self.picks) + self._graph_of_nodes
        rows[self.union.bounds[self.graphs] + self.picks] = np.arange(len(self.picks))
        return self._picking(rows, len(self.picks) + len(self.shares))

    @cached_property
    def marks(self) -> Adjacency:
        """copies × marks."""
        assert self.copies.marks is not None
        return self._picking(self.copies.marks, self.policy.mark_count)

    @cached_property
    def resistances(self) -> Tensor:
        """[copies, 1]: from the first copy of the subgraph."""
        return self._tensor(bag_kernels.resistances(block_in(self.links.sides[0]), self.copies.bounds))[:, None]
