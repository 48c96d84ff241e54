"""Which subgraphs a graph's bag holds. A policy counts them first, and then lays out those that were picked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from sane.graph.keys import distinct, key_ends, pair_keys
from sane.sampling import bag_kernels
from sane.sampling.bag_kernels import Sides

LINKS_A_ROW = 4  # this many links take about as much memory as one node's state


@dataclass(frozen=True, eq=False)
class Union:
    """Graphs side by side: graph g's nodes are bounds[g]:bounds[g + 1]."""

    sides: Sides
    bounds: Array

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.bounds)

    @cached_property
    def link_counts(self) -> Array:
        return np.diff(self.sides[0].offsets[self.bounds])

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The linked pairs of nodes, graph by graph, and the bounds between the graphs."""
        offsets, senders, _ = self.sides[0]
        receivers = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        keys = distinct(pair_keys(np.minimum(senders, receivers), np.maximum(senders, receivers)))
        return key_ends(keys).T, np.searchsorted(keys, self.bounds << 32)

    def repeated(self, graphs: Array) -> tuple[Array, Array]:
        """All the nodes of each of these graphs in turn, and the bounds between them."""
        sizes = self.sizes[graphs]
        bounds = np.append(0, np.cumsum(sizes))
        shifts = np.repeat((self.bounds[graphs] - bounds[:-1]).astype(np.int32), sizes)
        return np.arange(bounds[-1], dtype=np.int32) + shifts, bounds


class Census(NamedTuple):
    """For each graph: how many subgraphs its bag has, and the mean size of one."""

    counts: Array
    copies: Array
    links: Array
    largest: Array  # the most nodes that one was seen to have

    @property
    def loads(self) -> Array:
        """One subgraph's memory, in rows of states."""
        return self.copies + self.links / LINKS_A_ROW


class Copies(NamedTuple):
    """The copies of nodes that make up some subgraphs: subgraph s has bounds[s]:bounds[s + 1]."""

    origins: Array  # int32: the node of each copy
    bounds: Array
    marks: Array | None = None  # what each copy is to its subgraph, as a number under the policy's `mark_count`
    linked: Array | None = None  # False for a copy that loses its links
    cuts: Array | None = None  # [subgraphs, 2]: the ends of an edge that is deleted


class Policy(ABC):
    @property
    def mark_count(self) -> int:
        return 0

    def ceiling(self, union: Union) -> Census:
        """As if each subgraph were its whole graph."""
        return Census(self.counts(union), union.sizes, union.link_counts, union.sizes)

    def census(self, union: Union, room: float) -> Census:
        """It may be an estimate for a graph whose bag is far beyond `room` rows."""
        return self.ceiling(union)

    def counts(self, union: Union) -> Array:
        return union.sizes

    @abstractmethod
    def copies(self, union: Union, graphs: Array, picks: Array) -> Copies:
        """Subgraph s is number picks[s] in the bag of graphs[s]."""


def _balls(union: Union, graphs: Array, picks: Array, hops: int) -> tuple[Array, Array, Array]:
    return bag_kernels.balls(union.sides, union.bounds[graphs] + picks, hops, 16 * len(picks))


def _places(union: Union, graphs: Array, bounds: Array, nodes: Array, ball_bounds: Array) -> Array:
    """Where the nodes of each subgraph's ball are, among whole copies of the graphs."""
    return nodes + np.repeat(bounds[:-1] - union.bounds[graphs], np.diff(ball_bounds))


@dataclass(frozen=True)
class Balls(Policy):
    """Each node's neighbourhood of `hops` steps and nothing else, with the root first. The marks are distances."""

    hops: int

    @property
    def mark_count(self) -> int:
        return self.hops + 1

    def census(self, union: Union, room: float) -> Census:
        enough = float(LINKS_A_ROW * room)
        return Census(union.sizes, *bag_kernels.ball_sizes(union.sides, union.bounds, self.hops, enough))

    def copies(self, union: Union, graphs: Array, picks: Array) -> Copies:
        nodes, distances, bounds = _balls(union, graphs, picks, self.hops)
        return Copies(nodes, bounds, distances)


@dataclass(frozen=True)
class Egos(Policy):
    """All the nodes, and the links within one node's neighbourhood. The root is marked if `flagged`."""

    hops: int
    flagged: bool

    @property
    def mark_count(self) -> int:
        return 2 * self.flagged

    def copies(self, union: Union, graphs: Array, picks: Array) -> Copies:
        origins, bounds = union.repeated(graphs)
        nodes, _, ball_bounds = _balls(union, graphs, picks, self.hops)
        linked, marks = np.zeros(len(origins), bool), np.zeros(len(origins), np.int32)
        linked[_places(union, graphs, bounds, nodes, ball_bounds)] = marks[bounds[:-1] + picks] = True
        return Copies(origins, bounds, marks if self.flagged else None, linked)


@dataclass(frozen=True)
class NodeDeleted(Policy):
    """All the nodes, of which one has lost its links."""

    def copies(self, union: Union, graphs: Array, picks: Array) -> Copies:
        origins, bounds = union.repeated(graphs)
        linked = np.ones(len(origins), bool)
        linked[bounds[:-1] + picks] = False
        return Copies(origins, bounds, linked=linked)


@dataclass(frozen=True)
class EdgeDeleted(Policy):
    """The graph without the links between one pair of nodes. A graph with no links is its own bag."""

    def counts(self, union: Union) -> Array:
        return np.maximum(np.diff(union.pairs[1]), 1)

    def copies(self, union: Union, graphs: Array, picks: Array) -> Copies:
        pairs, starts = union.pairs
        # A graph with no links is handed another's pair, or the spare one, and so loses nothing.
        return Copies(*union.repeated(graphs), cuts=np.vstack([pairs, [-1, -1]])[starts[graphs] + picks])


@dataclass(frozen=True)
class Tuples(Policy):
    """The whole graph, for each ordered tuple of `k` nodes.

    A mark's digits say how the copy stands to each node of the tuple, and how the tuple's second stands to its first.
    """

    k: int

    _SAME, _STANDINGS = 4, 5  # below _SAME, a bit for a link each way

    @property
    def mark_count(self) -> int:
        return self._STANDINGS ** (2 * self.k - 1)

    def counts(self, union: Union) -> Array:
        return union.sizes**self.k

    def _standings(self, union: Union, graphs: Array, bounds: Array, picks: Array) -> Array:
        standings = np.zeros(bounds[-1], np.int32)
        # One side stands for both, so an undirected graph is marked alike whether or not it comes with its transpose.
        for bit, side in enumerate((union.sides[0], union.sides[-1])):
            nodes, _, ball_bounds = _balls(Union((side,), union.bounds), graphs, picks, 1)
            standings[_places(union, graphs, bounds, nodes, ball_bounds)] += 1 << bit
        standings[bounds[:-1] + picks] = self._SAME
        return standings

    def copies(self, union: Union, graphs: Array, picks: Array) -> Copies:
        origins, bounds = union.repeated(graphs)
        seconds, firsts = np.divmod(picks, union.sizes[graphs])
        marks = self._standings(union, graphs, bounds, firsts)
        if self.k == 2:
            within = np.repeat(marks[bounds[:-1] + seconds], np.diff(bounds))
            marks += self._STANDINGS * (self._standings(union, graphs, bounds, seconds) + self._STANDINGS * within)
        return Copies(origins, bounds, marks)
