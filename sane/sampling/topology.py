"""A graph's links as the samplers read them: in place, and with scratch space that batches hand on."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from sane.graph.graph import Graph, either_way
from sane.graph.meta_paths import RoundTrips
from sane.sampling import kernels
from sane.sampling.kernels import UNWEIGHTED, Block
from sane.sampling.typed_links import TypedLinks, meta_path_schema


class Direction(NamedTuple):
    links: Block
    degrees: np.ndarray  # each row's total weight


def block_of(matrix: sparse.csr_array, weighted: bool = True) -> Block:
    return Block(matrix.indptr, matrix.indices, matrix.data if weighted else UNWEIGHTED)


def link_counts(links: Block, nodes: np.ndarray) -> np.ndarray:
    return links.offsets[nodes + 1] - links.offsets[nodes]


class Numbering:
    """The nodes of one batch, numbered in the order they were first met."""

    def __init__(self, places: np.ndarray) -> None:
        self._places = places
        self.nodes = np.empty(0, dtype=np.int32)

    def renumber(self, nodes: np.ndarray) -> None:
        """Overwrite int32 ids with their numbers."""
        self.nodes = np.concatenate([self.nodes, kernels.renumber(nodes, self._places, len(self.nodes))])

    def neighbours(self, links: Block, receivers: np.ndarray, fanout: int, seed: int) -> Block:
        block = kernels.neighbours(links, receivers, fanout, seed)
        self.renumber(block.senders)
        return block


class Topology:
    """Safe to use from several threads. Only the other directions of a directed graph are copies."""

    def __init__(self, graph: Graph) -> None:
        self._links, self._directed, self._weighted = graph.links, graph.directed, graph.weighted
        self._spare: list[np.ndarray] = []

    def _direction(self, matrix: sparse.csr_array) -> Direction:
        links = block_of(matrix, self._weighted)
        return Direction(links, kernels.row_totals(links) if self._weighted else np.diff(links.offsets).astype("f4"))

    @cached_property
    def incoming(self) -> Direction:
        return self._direction(self._links)

    @cached_property
    def outgoing(self) -> Direction:
        return self._direction(self._links.T.tocsr()) if self._directed else self.incoming

    @cached_property
    def either_way(self) -> Direction:
        return self._direction(either_way(self._links, directed=True)) if self._directed else self.incoming

    @contextmanager
    def places(self) -> Iterator[np.ndarray]:
        """A zero for every node, which the borrower must leave so."""
        try:
            places = self._spare.pop()
        except IndexError:
            places = np.zeros(self._links.shape[0], dtype=np.int32)
        yield places
        self._spare.append(places)

    @contextmanager
    def numbering(self, first: np.ndarray) -> Iterator[Numbering]:
        with self.places() as places:
            numbering = Numbering(places)
            numbering.renumber(first.astype(np.int32))
            yield numbering
            places[numbering.nodes] = 0

    def induce(self, links: Block, nodes: np.ndarray, bounds: np.ndarray | None = None) -> tuple[Block, np.ndarray]:
        """As `kernels.induce`; by default the nodes are one subgraph."""
        with self.places() as places, self.places() as bits:
            return kernels.induce(links, nodes, np.array([0, len(nodes)]) if bounds is None else bounds, places, bits)


_TOPOLOGIES: WeakKeyDictionary[Graph, Topology] = WeakKeyDictionary()


def topology_of(graph: Graph) -> Topology:
    return _TOPOLOGIES.setdefault(graph, Topology(graph))


_TYPED: WeakKeyDictionary[Graph, dict[bool | RoundTrips, TypedLinks]] = WeakKeyDictionary()


def typed_links_of(graph: Graph, view: bool | RoundTrips) -> TypedLinks:
    """Of the graph's own relations, or of its meta-paths."""
    assert graph.schema is not None
    if view not in (made := _TYPED.setdefault(graph, {})):
        made[view] = TypedLinks.of(meta_path_schema(graph, view) if isinstance(view, RoundTrips) else graph.schema)
    return made[view]


def rescaled(block: Block, degrees: np.ndarray) -> Block:
    """The links left in each row share its whole degree: a mean is that of the block, and a sum keeps its scale."""
    totals = kernels.row_totals(block)
    kernels.scale_rows(block, degrees[: len(totals)] / (totals + (totals == 0)))
    return block
