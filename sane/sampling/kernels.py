"""The loops that samplers are built from. Each costs only what it reads, never a pass over all the nodes.

`places` has an entry for every node of the graph: 1 + its number in the batch, or 0 while it is not in it.
Random numbers are hashes of a seed and a counter, so a draw depends on nothing that was drawn beside it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from numpy import uint64

from sane.graph.compiling import compiled, inlined
from sane.graph.lanes import prefetch

UNWEIGHTED = np.empty(0, dtype=np.float32)
# Rows are requested from memory this many turns before they are read.
_AHEAD = 8
# A node with this many links for each node of a subgraph is searched for them instead of scanned.
_HUB = 24


class Block(NamedTuple):
    """CSR arrays of receivers × senders. A whole graph's `weights` are UNWEIGHTED where all are 1."""

    offsets: Array
    senders: Array
    weights: Array


@inlined
def hashed(seed: Any, counter: Any) -> Any:
    """SplitMix64's output number `counter`."""
    bits = uint64(seed) + (uint64(counter) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@inlined
def uniform(seed: Any, counter: Any) -> float:
    return np.int64(hashed(seed, counter) >> uint64(11)) * 2.0**-53


@inlined
def below(seed: Any, counter: Any, stop: Any) -> int:
    return int(uniform(seed, counter) * stop)


@inlined
def weight_of(links: Block, edge: Any) -> Any:
    return links.weights[uint64(edge)] if len(links.weights) else np.float32(1)


@inlined
def pick_distinct(seed: Any, start: int, stop: int, taken: Array, out: Array) -> None:
    """Fill `out` with a uniform subset of range(start, stop), by Floyd's method. `taken` is all False."""
    count, size = len(out), stop - start
    for index in range(count):
        last = size - count + index
        pick = below(seed, index, last + 1) if count < size else last
        pick = last if taken[uint64(pick)] else pick
        taken[uint64(pick)] = True
        out[index] = start + pick
    for edge in out:
        taken[uint64(edge - start)] = False


@inlined
def spans(links: Block, nodes: Array) -> tuple[Array, Array]:
    """Each node's first link and number of links. In a loop of their own, the cache misses overlap."""
    starts, sizes = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    for row, node in enumerate(nodes):
        starts[row] = links.offsets[uint64(node)]
        sizes[row] = links.offsets[uint64(node + 1)] - starts[row]
    return starts, sizes


@compiled
def neighbours(links: Block, nodes: Array, fanout: int, seed: int) -> Block:
    """At most `fanout` links of each node, weighted up so that their sum is unbiased. Senders keep their ids."""
    starts, sizes = spans(links, nodes)
    offsets, largest = np.zeros(len(nodes) + 1, np.int64), 0
    for row, size in enumerate(sizes):
        offsets[row + 1], largest = offsets[row] + min(size, fanout), max(largest, size)
    edges, weights = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.float32)
    taken = np.zeros(largest, np.bool_)
    for row, size in enumerate(sizes):
        first, last = offsets[row], offsets[row + 1]
        if size > fanout:
            pick_distinct(hashed(seed, nodes[row]), starts[row], starts[row] + size, taken, edges[first:last])
            weights[first:last] = size / fanout
        else:
            for index in range(size):
                edges[uint64(first + index)], weights[uint64(first + index)] = starts[row] + index, 1
    senders = np.empty(len(edges), np.int32)
    for index, edge in enumerate(edges):
        senders[index] = links.senders[uint64(edge)]
        weights[index] *= weight_of(links, edge)
    return Block(offsets, senders, weights)


@compiled
def renumber(nodes: Array, places: Array, count: int) -> Array:
    """Overwrite `nodes` with their numbers in a batch that has `count` so far, and return those that are new."""
    met, known = np.empty(len(nodes) + 1, np.int32), count
    for index in range(len(nodes)):
        prefetch(places, 4 * nodes[min(index + 4 * _AHEAD, len(nodes) - 1)])
        node = nodes[index]
        place = places[uint64(node)]
        met[uint64(count - known)] = node
        count += place == 0
        place = place if place else count
        places[uint64(node)], nodes[index] = place, place - 1
    return met[: count - known]


@inlined
def _first_at_least(ordered: Array, start: int, size: int, value: Any) -> int:
    """Within the `size` entries from `start`; their last if there is none."""
    while size > 1:
        half = size // 2
        start += half * (ordered[uint64(start + half - 1)] < value)
        size -= half
    return start


@compiled
def induce(links: Block, nodes: Array, bounds: Array, places: Array, bits: Array) -> tuple[Block, Array]:
    """The disjoint union of the subgraphs on each nodes[bounds[i]:bounds[i + 1]], and its edges' ids in `links`.

    Most links lead outside. `bits`, all zero too, gets a bit for each node, so that asking stays in the cache.
    """
    starts, sizes = spans(links, nodes)
    room = 1
    for part in range(len(bounds) - 1):
        for row in range(bounds[part], bounds[part + 1]):
            room += min(sizes[row], bounds[part + 1] - bounds[part])
    offsets, senders, edges = np.zeros(len(nodes) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int64)
    count, ids = uint64(0), links.senders
    for part in range(len(bounds) - 1):
        first, last = bounds[part], bounds[part + 1]
        for row in range(first, last):
            places[uint64(nodes[row])] = row + 1
            bits[uint64(nodes[row] >> 5)] |= 1 << (nodes[row] & 31)
        for row in range(first, last):
            coming = ids.itemsize * starts[min(row + _AHEAD, len(nodes) - 1)]
            for byte in range(0, 192, 64):
                prefetch(ids, coming + byte)
            if sizes[row] > _HUB * (last - first):
                for other in range(first, last):
                    edge = _first_at_least(ids, starts[row], sizes[row], nodes[other])
                    edges[count], senders[count] = edge, nodes[other]
                    count += uint64(ids[edge] == nodes[other])
            else:
                for entry in range(uint64(starts[row]), uint64(starts[row] + sizes[row])):
                    sender = ids[entry]
                    edges[count], senders[count] = entry, sender
                    count += uint64((bits[uint64(sender >> 5)] >> (sender & 31)) & 1)
            offsets[row + 1] = count
        for index in range(uint64(offsets[first]), count):
            senders[index] = places[uint64(senders[index])] - 1
        for row in range(first, last):
            places[uint64(nodes[row])] = bits[uint64(nodes[row] >> 5)] = 0
    weights = np.empty(offsets[-1], np.float32)
    for index in range(len(weights)):
        weights[index] = weight_of(links, edges[index])
    return Block(offsets, senders[:count], weights), edges[:count]


@compiled
def row_totals(block: Block) -> Array:
    totals = np.empty(len(block.offsets) - 1, np.float32)
    for row in range(len(totals)):
        total = 0.0
        for edge in range(block.offsets[row], block.offsets[row + 1]):
            total += weight_of(block, edge)
        totals[row] = total
    return totals


@compiled
def scale_rows(block: Block, factors: Array) -> None:
    """One flat loop: short rows of unforeseeable lengths would each cost a mispredicted branch."""
    endings = np.zeros(len(block.weights) + 1, np.int32)
    for end in block.offsets[1:]:
        endings[uint64(end)] += 1
    row = uint64(0)
    for edge in range(len(block.weights)):
        row += uint64(endings[edge])
        block.weights[edge] *= factors[row]


@compiled
def take_rows(matrix: Array, rows: Array, out: Array) -> None:
    """matrix[rows] into the first columns of `out`."""
    for index in range(len(rows)):
        coming = rows[min(index + _AHEAD, len(rows) - 1)] * matrix.strides[0]
        for byte in range(0, min(matrix.shape[1] * matrix.itemsize, 512), 64):
            prefetch(matrix, coming + byte)
        source, target = matrix[rows[index]], out[index]
        for column in range(len(source)):
            target[column] = source[column]
