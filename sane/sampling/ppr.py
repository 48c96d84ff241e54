"""Personalised PageRank: rows of Π = α·(I − (1 − α)·P)⁻¹, with P = D⁻¹·A and a loop at each dead end."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array
from numpy import uint64
from scipy import sparse

from sane.graph.compiling import compiled, inlined
from sane.sampling.kernels import Block, hashed, row_totals, uniform, weight_of
from sane.sampling.sampler import SetUp
from sane.sampling.topology import Direction, Topology, block_of

# Up to this many sources are computed once and kept; with more, each batch computes its own.
_KEPT_SOURCES = 100_000
_SECONDS_A_LINK = 6e-9


@inlined
def _push(
    links: Block, degrees: Array, teleport: float, tolerance: float, places: Array, met: Array, scores: Array
) -> int:
    """From met[0]. Leaves each met node's estimate in `scores`, and returns how many there are."""
    residuals, limits = np.empty(len(met)), np.empty(len(met))
    queue, head, tail, count = np.empty(len(met) + 1, np.int32), 0, 1, 1
    queue[0], residuals[0], limits[0] = 0, 1, 0
    while head != tail:
        own, head = queue[head], head + 1 if head < len(met) else 0
        node, mass = met[own], residuals[own]
        start, stop = links.offsets[node], links.offsets[node + 1]
        limits[own] = tolerance * max(stop - start, 1)
        if mass < limits[own] and scores[0]:  # the source is pushed once, however many links it has
            continue
        residuals[own] = 0
        scores[own] += teleport * mass if stop > start else mass
        share = (1 - teleport) * mass / degrees[node]
        for edge in range(start, stop):
            sender = links.senders[uint64(edge)]
            if not places[uint64(sender)]:
                # Its degree is read only if it passes the least limit that any node can have.
                met[count], scores[count], residuals[count], limits[count] = sender, 0, 0, tolerance
                count += 1
                places[uint64(sender)] = count
            place = uint64(places[uint64(sender)] - 1)
            before = residuals[place]
            residuals[place] = before + share * weight_of(links, edge)
            if before < limits[place] <= residuals[place]:
                queue[tail], tail = place, tail + 1 if tail < len(met) else 0
    for index in range(count):
        scores[index] += teleport * residuals[index]  # this much of what is left is certain to stay
    return count


@inlined
def _walk(
    links: Block, degrees: Array, teleport: float, walks: int, seed: int, places: Array, met: Array, scores: Array
) -> int:
    """As `_push`, from where walks end."""
    count, turn, key = 1, 0, hashed(seed, met[0])
    for _ in range(walks):
        node = met[0]
        while uniform(key, turn) >= teleport and links.offsets[node] < links.offsets[node + 1]:
            edge, rest = np.int64(links.offsets[node]), uniform(key, turn + 1) * degrees[node]
            if len(links.weights):
                while edge + 1 < links.offsets[node + 1] and rest >= links.weights[edge]:
                    rest, edge = rest - links.weights[edge], edge + 1
            else:
                edge = min(edge + int(rest), links.offsets[node + 1] - 1)
            node, turn = links.senders[edge], turn + 2
        turn += 1
        if not places[node]:
            met[count], scores[count] = node, 0
            count += 1
            places[node] = count
        scores[places[node] - 1] += 1 / walks
    return count


@inlined
def _select(met: Array, scores: Array, low: int, high: int, stop: int) -> None:
    """Quickselect: move the largest scores of low..high, and their nodes, to before `stop`."""
    while low < stop <= high:
        pivot, left, right = scores[(low + high) // 2], low, high
        while left <= right:
            while scores[left] > pivot:
                left += 1
            while scores[right] < pivot:
                right -= 1
            if left <= right:
                scores[left], scores[right], met[left], met[right] = scores[right], scores[left], met[right], met[left]
                left, right = left + 1, right - 1
        low, high = (low, right) if stop <= right else (left, high)


@compiled
def _top_rows(
    direction: Direction,
    sources: Array,
    teleport: float,
    top: int,
    tolerance: float,
    walks: int,
    seed: int,
    places: Array,
) -> Block:
    links, degrees = direction
    # Each push after the first settles at least teleport·tolerance for every link that it reads.
    room = walks + 1.0
    if not walks:
        for source in sources:
            room = max(room, links.offsets[source + 1] - links.offsets[source] + 2 + 1 / (teleport * tolerance))
    met = np.empty(int(min(room, len(places))), np.int32)
    scores, size = np.empty(len(met)), len(sources) * min(top, len(met))
    offsets, nodes, values = np.zeros(len(sources) + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.float32)
    for row, source in enumerate(sources):
        met[0], scores[0], places[source] = source, 0, 1
        if walks:
            count = _walk(links, degrees, teleport, walks, seed, places, met, scores)
        else:
            count = _push(links, degrees, teleport, tolerance, places, met, scores)
        for node in met[:count]:
            places[uint64(node)] = 0
        _select(met, scores, 1, count - 1, top)
        offsets[row + 1] = offsets[row] + min(count, top)
        for index in range(min(count, top)):
            nodes[offsets[row] + index], values[offsets[row] + index] = met[index], scores[index]
    return Block(offsets, nodes[: offsets[-1]], values[: offsets[-1]])


def top_ppr(
    links: sparse.csr_array,
    sources: Array,
    *,
    teleport: float,
    top: int,
    tolerance: float = 1e-4,
    walks: int = 0,
    seed: int = 0,
) -> sparse.csr_array:
    """Each source's own entry of Π and then the largest others, `top` in all, not renormalised.

    By push, which stops when every residual is under `tolerance` for each link of its node and never
    overestimates; or, with `walks`, by how often that many walks end at each node, which is unbiased.
    """
    block, places = block_of(links, bool((links.data != 1).any())), np.zeros(links.shape[0], np.int32)
    rows = _top_rows(Direction(block, row_totals(block)), sources, teleport, top, tolerance, walks, seed, places)
    return sparse.csr_array(rows[::-1], shape=(len(sources), links.shape[0]))


@dataclass(eq=False)
class PprTable:
    """`top_ppr` of a sampler's rows."""

    topology: Topology
    direction: Direction
    sources: Array
    teleport: float
    top: int
    tolerance: float
    walks: int
    _kept: sparse.csr_array | None = None

    def of(self, positions: Array) -> Block:
        if self._kept is not None:
            taken = self._kept[positions]
            return Block(taken.indptr.astype(np.int64), taken.indices.astype(np.int32), taken.data)
        settings = float(self.teleport), self.top, float(self.tolerance), self.walks, 0
        with self.topology.places() as places:
            return _top_rows(self.direction, self.sources[positions], *settings, places)

    def set_up(self) -> None:
        if len(self.sources) <= _KEPT_SOURCES:
            shape = len(self.sources), len(self.direction.degrees)
            self._kept = sparse.csr_array(self.of(np.arange(len(self.sources)))[::-1], shape=shape)

    @property
    def _links_a_source(self) -> float:
        """Push reads about a tenth of its bound, and a walk's step costs several links."""
        return (5 * self.walks or 0.1 / self.tolerance) / self.teleport

    def set_up_cost(self) -> SetUp:
        kept = len(self.sources) * (len(self.sources) <= _KEPT_SOURCES)
        return SetUp(_SECONDS_A_LINK * kept * self._links_a_source, 12 * kept * self.top)

    def links_read(self, sources: int) -> float:
        """For a batch."""
        return sources * (self.top if len(self.sources) <= _KEPT_SOURCES else self._links_a_source)
