"""A hop's edges with their relations, and the views of them that typed layers run on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sane.graph.adjacency import Adjacency
from sane.graph.typed_primitives import Groups

_KEPT_SUBSETS = 4


class Outlets(NamedTuple):
    """The distinct pairs of a sender and a relation that it sends by."""

    adjacency: Adjacency  # receivers × outlets, with the block's edges in their order
    senders: Tensor  # int64 [outlets]
    kinds: Tensor  # int64 [outlets]
    groups: Groups  # by relation: reads senders and writes outlets


@dataclass(frozen=True, eq=False)
class TypedBlock:
    """A run is the edges that one receiver has of one relation. Runs follow each other in the adjacency, and
    are numbered as the first entries of `totals`. Views are cached, as an adjacency's are.
    """

    adjacency: Adjacency  # two nodes may be joined once by each relation
    bounds: np.ndarray  # int64 [runs + 1]: run i's edges are bounds[i]:bounds[i + 1]
    totals: sparse.csr_array  # senders × relations: the weight that each receives in the whole graph
    node_types: np.ndarray  # [senders]
    type_count: int
    _subsets: dict[bytes, "TypedBlock"] = field(default_factory=dict)

    @property
    def relation_count(self) -> int:
        return self.totals.shape[1]

    @property
    def run_kinds(self) -> np.ndarray:
        return self.totals.indices[: len(self.bounds) - 1]

    @cached_property
    def run_receivers(self) -> np.ndarray:
        count = self.adjacency.receiver_count
        return np.repeat(np.arange(count, dtype=np.int32), np.diff(self.totals.indptr[: count + 1]))

    def per_edge(self, of_runs: np.ndarray) -> np.ndarray:
        return np.repeat(of_runs, np.diff(self.bounds))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.adjacency.offsets.device)

    def first(self, corner: Adjacency) -> "TypedBlock":
        """Of a corner of its adjacency."""
        if corner is self.adjacency:
            return self
        runs, senders = self.totals.indptr[corner.receiver_count], corner.sender_count
        return TypedBlock(
            corner, self.bounds[: runs + 1], self.totals[:senders], self.node_types[:senders], self.type_count
        )

    def keeping(self, relations: np.ndarray) -> "TypedBlock":
        """With only the relations that the mask keeps, and the degrees that those give."""
        if relations.all():
            return self
        if (subset := self._subsets.get(key := relations.tobytes())) is None:
            if len(self._subsets) >= _KEPT_SUBSETS:
                self._subsets.clear()
            subset = self._subsets[key] = self._subset(relations)
        return subset

    def _subset(self, relations: np.ndarray) -> "TypedBlock":
        whole, runs, totals = self.adjacency, relations[self.run_kinds], self.totals.copy()
        totals.data *= relations[totals.indices]
        totals.eliminate_zeros()
        edges = self.tensor(np.flatnonzero(self.per_edge(runs)))
        bounds = np.r_[0, np.diff(self.bounds)[runs].cumsum()]
        offsets, degrees = bounds[totals.indptr[: whole.receiver_count + 1]], totals @ relations.astype(totals.dtype)
        senders, weights = whole.senders.index_select(0, edges), whole.weights.index_select(0, edges)
        adjacency = Adjacency(self.tensor(offsets), senders, weights, self.tensor(degrees), whole.weighted)
        return TypedBlock(adjacency, bounds, totals, self.node_types, self.type_count)

    @cached_property
    def runs(self) -> Adjacency:
        """Runs × senders."""
        whole = self.adjacency
        return Adjacency(self.tensor(self.bounds), whole.senders, whole.weights, whole.degrees, whole.weighted)

    @cached_property
    def means(self) -> Adjacency:
        """Runs × senders, whose weighted sum is each run's mean; if it was sampled, an unbiased estimate."""
        totals = self.per_edge(self.totals.data[: len(self.bounds) - 1])
        return self.runs.reweighted(self.adjacency.weights / self.tensor(totals))

    @cached_property
    def run_outlets(self) -> Adjacency:
        """Runs × outlets."""
        return replace(self.outlets.adjacency, offsets=self.runs.offsets)

    @cached_property
    def gathering(self) -> Adjacency:
        """Receivers × runs."""
        offsets = self.tensor(self.totals.indptr[: self.adjacency.receiver_count + 1].astype(np.int64))
        ones = self.adjacency.weights.new_ones(len(self.bounds) - 1)
        return Adjacency(offsets, torch.arange(len(ones), dtype=torch.int32, device=ones.device), ones, ones)

    @cached_property
    def by_relation(self) -> Groups:
        """Reads and writes runs."""
        return Groups.of(self.run_kinds, self.relation_count)

    @cached_property
    def into_receivers(self) -> Groups:
        """By relation: reads runs, and writes their receivers."""
        return self.by_relation.writing(self.run_receivers, self.adjacency.receiver_count)

    @cached_property
    def by_type(self) -> Groups:
        """Reads and writes receivers."""
        return Groups.of(self.node_types[: self.adjacency.receiver_count], self.type_count)

    @cached_property
    def outlets(self) -> Outlets:
        return self._outlets(self.adjacency, self.per_edge(self.run_kinds))

    @cached_property
    def looped_outlets(self) -> Outlets:
        """Of `adjacency.with_loops`, where the loops are one more relation."""
        starts = self.adjacency.offsets[:-1].numpy(force=True)
        kinds = np.insert(self.per_edge(self.run_kinds), starts, self.relation_count)
        return self._outlets(self.adjacency.with_loops, kinds)

    def _outlets(self, adjacency: Adjacency, edge_kinds: np.ndarray) -> Outlets:
        count = adjacency.sender_count
        pairs = edge_kinds.astype(np.int64) * count + adjacency.senders.numpy(force=True)
        pairs, places = np.unique(pairs, return_inverse=True)
        kinds, senders = np.divmod(pairs, count)
        offsets, numbers = np.searchsorted(kinds, np.arange(self.relation_count + 1)), np.arange(len(pairs), dtype="i4")
        groups = Groups(offsets, senders.astype(np.int32), numbers, count, len(pairs))
        degrees = adjacency.degrees[self.tensor(senders)]
        split = Adjacency(
            adjacency.offsets, self.tensor(places.astype(np.int32)), adjacency.weights, degrees, adjacency.weighted
        )
        return Outlets(split, self.tensor(senders), self.tensor(kinds), groups)

    @cached_property
    def apart(self) -> Adjacency:
        """The adjacency, if the senders are its receivers and then its outlets."""
        whole, split = self.adjacency, self.outlets.adjacency
        degrees = torch.cat([whole.own(whole.degrees), split.degrees])
        return replace(split, senders=split.senders + whole.receiver_count, degrees=degrees)
