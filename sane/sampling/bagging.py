"""From a batch to its bags: how much of each graph's bag is taken, in what pieces, and which are kept."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy import ndarray as Array

from sane.errors import SaneError
from sane.graph.adjacency import Adjacency
from sane.sampling.bag import Bag, Links, block_in
from sane.sampling.bag_policies import Census, Copies, Policy, Union
from sane.sampling.batch import Hop

MOST_BYTES = 2e9  # for the states of one step's bags
_BYTES_A_CELL = 32  # a layer holds about eight floats for each channel of each copy
_FEWEST = 8  # subgraphs that can stand for a bag
_LARGEST_INVERTED = 512  # nodes in a subgraph, for resistances
PIECE = 1 << 16  # rows that evaluation takes at a time, so that they stay in the cache
_KEPT = 2e6  # rows, in all the bags that are kept for their batches to come again


class _Kept(NamedTuple):
    stamp: tuple[object, ...]
    load: float
    bags: list[Bag]


_KEPT_BAGS: WeakKeyDictionary[Adjacency, _Kept] = WeakKeyDictionary()
_KEEPING = Lock()


class _Graphs(NamedTuple):
    """Some of a batch's graphs, with their nodes renumbered graph by graph."""

    nodes: Array
    links: Links
    union: Union

    @classmethod
    def of(cls, links: Links, nodes: Array, bounds: Array) -> "_Graphs":
        own = links.among(Copies(nodes, bounds))
        return cls(nodes, own, Union(tuple(map(block_in, own.sides)), bounds))

    def between(self, first: int, last: int) -> "_Graphs":
        if last - first == len(self.union.sizes):
            return self
        bounds = self.union.bounds[first : last + 1]
        part = self.of(self.links, np.arange(bounds[0], bounds[-1], dtype=np.int32), bounds - bounds[0])
        return part._replace(nodes=self.nodes[part.nodes])


def _level(loads: Array, room: float) -> float:
    """The highest cap under which the loads add up to no more than `room`."""
    ordered = np.sort(loads)
    return float(((room - np.cumsum(ordered) + ordered) / np.arange(len(loads), 0, -1)).max())


def _picked(counts: Array, taken: Array, generator: np.random.Generator | None) -> tuple[Array, Array]:
    """Each subgraph's graph and number: one from each of `taken` even stretches of a bag, which start anywhere.

    So every subgraph is as likely as any other. Without a generator it is each stretch's first.
    """
    graphs = np.repeat(np.arange(len(counts)), taken)
    turns = np.arange(len(graphs)) - (np.cumsum(taken) - taken)[graphs]
    count, stretches = counts[graphs], taken[graphs]
    picks = turns * count // stretches
    if generator is None:
        return graphs, picks
    picks = generator.integers(picks, (turns + 1) * count // stretches)
    return graphs, (picks + generator.integers(counts)[graphs]) % count


@dataclass(frozen=True)
class Bagging:
    """A training step takes `fraction` of each bag, and less of the largest if the batch's would not fit in memory.

    Evaluation takes a graph's whole bag, or as much of it as fits on its own: always the same part.
    """

    policy: Policy
    widths: tuple[int, ...]  # of the layers
    both_ways: bool = False
    fraction: float = 1.0
    inverts: bool = False  # whether the network asks for resistances

    def room(self, training: bool) -> float:
        """In rows. Only training keeps every layer's states."""
        return MOST_BYTES / _BYTES_A_CELL / (sum(self.widths) if training else max(self.widths))

    def wanted(self, census: Census, training: bool) -> Array:
        """How many subgraphs of each bag are taken where memory allows."""
        return np.ceil(census.counts * self.fraction) if training else census.counts

    def _graphs(self, hop: Hop, members: Adjacency | None) -> _Graphs:
        incoming = hop.incoming
        sides = (incoming, hop.outgoing) if self.both_ways and hop.outgoing is not incoming else (incoming,)
        links, count = Links(sides), incoming.receiver_count
        if members is None:
            return _Graphs.of(links, np.arange(count, dtype=np.int32), np.array([0, count]))
        bounds, nodes, _ = block_in(members)
        return _Graphs.of(links, nodes, bounds)

    def census(self, hop: Hop, members: Adjacency | None, training: bool) -> tuple[Census, Array]:
        """The sizes of a batch's bags, and how many subgraphs of each are taken. No bag is built."""
        return self._census(self._graphs(hop, members).union, training)

    def _census(self, union: Union, training: bool, *, roughly: bool = False) -> tuple[Census, Array]:
        """`roughly`: the graphs' own sizes may stand for their subgraphs', where even that would fit."""
        room, census = self.room(training), self.policy.ceiling(union)
        if not roughly or self.inverts or census.counts @ census.loads > room:
            census = self.policy.census(union, room)
        self._check(union, census, room)
        taken = self.wanted(census, training)
        if training and taken @ census.loads > room:
            room = _level(taken * census.loads, room)
        return census, np.clip(room // census.loads, 1, taken).astype(np.int64)

    def _check(self, union: Union, census: Census, room: float) -> None:
        least = np.minimum(census.counts, _FEWEST) * census.loads
        if least[worst := least.argmax()] > room:
            count, copies, load = float(census.counts[worst]), census.copies[worst], census.loads[worst]
            raise SaneError(
                f"A graph of {union.sizes[worst]:,} nodes has a bag of {count:,.0f} subgraphs with "
                f"{count * copies:,.0f} nodes in all, which would take {count * load / room * MOST_BYTES / 1e9:,.0f} GB"
                f". Not even a sample of {_FEWEST} fits in {MOST_BYTES / 1e9:g} GB.\n"
                'Use a narrower network, "nested" or "gnn_ak" with fewer hops, or "subgraphs": "none".'
            )
        self._check_inverses(census.largest)

    def _check_inverses(self, sizes: Array) -> None:
        if self.inverts and sizes.max() > _LARGEST_INVERTED:
            raise SaneError(
                f"Resistance distances need subgraphs of at most {_LARGEST_INVERTED} nodes, and one has "
                f'{sizes.max():,}.\nLower "hops", or leave out "resistance".'
            )

    def bags(self, hop: Hop, members: Adjacency | None, seed: int | None) -> Iterable[Bag]:
        """One for a training step, which has a `seed`; for evaluation, one for each few graphs.

        `hop` is square, and `members` lists each graph's nodes. Without it they are all one graph.
        """
        training = seed is not None
        stamp = self, members, training, torch.is_inference_mode_enabled()
        if (kept := _KEPT_BAGS.get(hop.incoming)) and kept.stamp == stamp:
            return kept.bags
        graphs = self._graphs(hop, members)
        census, taken = self._census(graphs.union, training, roughly=training)
        loads = taken * census.loads
        is_drawn = training and (taken < census.counts).any()
        breaks = [] if training else (np.flatnonzero(np.diff((np.cumsum(loads) - loads) // PIECE)) + 1).tolist()

        def pieces() -> Iterator[Bag]:
            for first, last in pairwise([0, *breaks, len(loads)]):
                generator = np.random.default_rng(seed) if is_drawn else None
                yield self._bag(graphs.between(first, last), census.counts[first:last], taken[first:last], generator)

        with _KEEPING:
            _KEPT_BAGS.pop(hop.incoming, None)
            if is_drawn or sum(each.load for each in _KEPT_BAGS.values()) + loads.sum() > _KEPT:
                return pieces()
        kept = _Kept(stamp, loads.sum(), list(pieces()))
        with _KEEPING:
            _KEPT_BAGS[hop.incoming] = kept
        return kept.bags

    def _bag(self, graphs: _Graphs, counts: Array, taken: Array, generator: np.random.Generator | None) -> Bag:
        owners, picks = _picked(counts, taken, generator)
        copies = self.policy.copies(graphs.union, owners, picks)
        self._check_inverses(np.diff(copies.bounds))  # a census that stopped early may have missed the largest
        nodes = torch.from_numpy(graphs.nodes).to(graphs.links.sides[0].weights.device)
        parts = graphs.union, graphs.links, owners, picks, taken / counts, copies, graphs.links.among(copies)
        return Bag(self.policy, nodes, *parts)
