"""The types of a graph's nodes and edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Relation(NamedTuple):
    """Messages go from nodes of type `source` to nodes of type `destination`."""

    name: str
    source: int
    destination: int
    reverse: int  # the relation that has the same edges the other way; itself, if it is undirected


@dataclass(frozen=True, eq=False)
class Schema:
    """Nodes are numbered type by type. Two nodes may be joined by several relations.

    The edges of all relations form one CSR of receivers × senders, sorted by relation within each receiver.
    """

    types: tuple[str, ...]
    starts: np.ndarray  # int64 [types + 1]: type t's nodes are starts[t]:starts[t + 1]
    number_counts: tuple[int, ...]  # how many of the features' numbers each type has; they stand in this order
    featureless: tuple[bool, ...]  # for each type
    relations: tuple[Relation, ...]
    offsets: np.ndarray  # int64 [nodes + 1]
    senders: np.ndarray  # int32 [edges]
    kinds: np.ndarray  # int32 [edges]: each one's relation
    weights: np.ndarray  # float32 [edges], positive

    @property
    def node_count(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def node_types(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.types), dtype=np.int32), np.diff(self.starts))

    @property
    def receivers(self) -> np.ndarray:
        return np.repeat(np.arange(self.node_count, dtype=np.int32), np.diff(self.offsets))

    def nodes_of(self, node_type: int) -> range:
        return range(*self.starts[node_type : node_type + 2])

    def block(self, relation: int) -> sparse.csr_array:
        """One relation's receivers × senders, each numbered within its type."""
        sending, receiving = map(self.nodes_of, self.relations[relation][1:3])
        offsets = self.offsets[receiving.start : receiving.stop + 1]
        edges = offsets[0] + np.flatnonzero(self.kinds[offsets[0] : offsets[-1]] == relation)
        parts = self.weights[edges], self.senders[edges] - np.int32(sending.start), np.searchsorted(edges, offsets)
        return sparse.csr_array(parts, shape=(len(receiving), len(sending)))

    def keeping(self, kept: np.ndarray) -> "Schema":
        """With only the edges that the mask keeps."""
        offsets = np.r_[0, np.cumsum(kept)][self.offsets]
        return replace(
            self, offsets=offsets, senders=self.senders[kept], kinds=self.kinds[kept], weights=self.weights[kept]
        )

    def adding(
        self, kinds: np.ndarray | int, sources: np.ndarray, destinations: np.ndarray, weights: np.ndarray | float = 1.0
    ) -> "Schema":
        """With more edges, and their reverses.

        As in `canonical_links`, self-loops and edges of weight zero are dropped, and an edge that a relation
        has more than once keeps its largest weight.
        """
        kinds, weights = (np.broadcast_to(each, len(sources)) for each in (kinds, weights))
        new = (sources != destinations) & (weights > 0)
        kinds, sources, destinations, weights = kinds[new], sources[new], destinations[new], weights[new]
        reverses = np.array([relation.reverse for relation in self.relations], dtype=np.int32)[kinds]
        receivers = np.concatenate([self.receivers, destinations, sources], dtype=np.int64)
        groups = receivers * len(self.relations) + np.concatenate([self.kinds, kinds, reverses])
        del receivers, kinds, reverses  # this is the peak of reading a typed graph
        senders = np.concatenate([self.senders, sources, destinations], dtype=np.int32)
        if self.node_count**2 * len(self.relations) < 2**63:  # one key sorts several times as fast as two
            order = np.argsort(groups * self.node_count + senders)
        else:
            order = np.lexsort((senders, groups))
        groups, senders = groups[order], senders[order]
        firsts = np.flatnonzero((np.diff(groups, prepend=-1) != 0) | (np.diff(senders, prepend=-1) != 0))
        weights = np.concatenate([self.weights, weights, weights], dtype=np.float32)[order]
        del order
        groups = groups[firsts]
        receivers, kinds = np.divmod(groups, max(len(self.relations), 1))
        return replace(
            self,
            offsets=np.searchsorted(receivers, np.arange(self.node_count + 1)),
            senders=senders[firsts],
            kinds=kinds.astype(np.int32),
            weights=np.maximum.reduceat(weights, firsts),
        )


def edgeless_schema(
    types: Sequence[str],
    counts: Sequence[int],
    number_counts: Sequence[int],
    featureless: Sequence[bool],
    relations: Sequence[Relation],
) -> Schema:
    starts, nothing = np.cumsum([0, *counts], dtype=np.int64), np.empty(0, np.int32)
    edges = np.zeros(starts[-1] + 1, np.int64), nothing, nothing, np.empty(0, np.float32)
    return Schema(tuple(types), starts, tuple(number_counts), tuple(featureless), tuple(relations), *edges)
