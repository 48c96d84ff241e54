"""The loops that bags of subgraphs are built from.

`sides` are the blocks that a search follows: the incoming links, and the outgoing ones where those are read too.
"""

import numpy as np
from numpy import ndarray as Array
from numpy import uint64

from sane.graph.compiling import compiled, inlined
from sane.sampling.kernels import Block

Sides = tuple[Block, ...]
_STRIDE = 2_147_483_647  # a prime, so that its multiples visit every node of a graph in a scattered order


@inlined
def _ball(sides: Sides, root: int, hops: int, seen: Array, nodes: Array, distances: Array, start: int) -> int:
    """Write the nodes within `hops` of the root from `start` on, nearest first, and return where they stop."""
    nodes[start], distances[start], seen[root] = root, 0, True
    done, stop = start, start + 1
    while done < stop and distances[done] < hops:
        node, further = uint64(nodes[done]), distances[done] + 1
        for side in sides:
            for edge in range(uint64(side.offsets[node]), uint64(side.offsets[node + uint64(1)])):
                sender = side.senders[edge]
                nodes[uint64(stop)], distances[uint64(stop)] = sender, further
                stop += not seen[uint64(sender)]
                seen[uint64(sender)] = True
        done += 1
    for index in range(uint64(start), uint64(stop)):
        seen[uint64(nodes[index])] = False
    return stop


@compiled
def ball_sizes(sides: Sides, bounds: Array, hops: int, enough: float) -> tuple[Array, Array, Array]:
    """For each graph, the mean count of a ball's nodes and of their links, and the most nodes in one.

    Counting stops once it passes `enough`.
    """
    total, offsets = bounds[-1], sides[0].offsets
    seen, nodes, distances = np.zeros(total, np.bool_), np.empty(total + 1, np.int32), np.empty(total + 1, np.int32)
    copies, links, largest = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1, np.int64)
    for graph in range(len(copies)):
        size, counted, node_count, link_count = bounds[graph + 1] - bounds[graph], 0, 0, 0
        while counted < size and node_count + link_count <= enough:
            stop = _ball(sides, bounds[graph] + counted * _STRIDE % size, hops, seen, nodes, distances, 0)
            for node in nodes[:stop]:
                link_count += offsets[uint64(node + 1)] - offsets[uint64(node)]
            counted, node_count, largest[graph] = counted + 1, node_count + stop, max(largest[graph], stop)
        copies[graph], links[graph] = node_count / counted, link_count / counted
    return copies, links, largest


@compiled
def balls(sides: Sides, roots: Array, hops: int, expected: int) -> tuple[Array, Array, Array]:
    """The nodes of every root's ball, their distances from it, and the bounds between the balls."""
    total = len(sides[0].offsets) - 1
    seen, bounds = np.zeros(total, np.bool_), np.zeros(len(roots) + 1, np.int64)
    nodes, distances = np.empty(expected + total + 1, np.int32), np.empty(expected + total + 1, np.int32)
    for index, root in enumerate(roots):
        if bounds[index] + total >= len(nodes):
            nodes, distances = np.concatenate((nodes, nodes)), np.concatenate((distances, distances))
        bounds[index + 1] = _ball(sides, root, hops, seen, nodes, distances, bounds[index])
    return nodes[: bounds[-1]], distances[: bounds[-1]], bounds


@compiled
def copy_links(links: Block, origins: Array, bounds: Array, linked: Array, cuts: Array) -> tuple[Array, Array, Array]:
    """The offsets and senders of the links among each subgraph's `linked` copies, and their numbers in `links`.

    Subgraph s loses those between the two nodes cuts[s].
    """
    room = 1
    for node in origins:
        room += links.offsets[uint64(node + 1)] - links.offsets[uint64(node)]
    offsets, senders, edges = np.zeros(len(origins) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.int32)
    places, count = np.full(len(links.offsets) - 1, -1, np.int32), uint64(0)
    for part in range(len(bounds) - 1):
        first, last, one, other = uint64(bounds[part]), uint64(bounds[part + 1]), cuts[part, 0], cuts[part, 1]
        for copy in range(first, last):
            places[uint64(origins[copy])] = np.int32(copy) if linked[copy] else -1
        for copy in range(first, last):
            node = origins[copy]
            if linked[copy]:
                cut = other if node == one else one if node == other else -1
                for edge in range(uint64(links.offsets[uint64(node)]), uint64(links.offsets[uint64(node + 1)])):
                    sender = links.senders[edge]
                    senders[count], edges[count] = places[uint64(sender)], edge
                    count += uint64((places[uint64(sender)] >= 0) & (sender != cut))
            offsets[copy + uint64(1)] = count
        for copy in range(first, last):
            places[uint64(origins[copy])] = -1
    return offsets, senders[:count], edges[:count]


@compiled
def resistances(links: Block, bounds: Array) -> Array:
    """The effective resistance between each copy and the first of its subgraph, whichever way the links point.

    It is the diagonal of the inverse of the Laplacian without the first's row and column, found by Gauss-Jordan.
    """
    out = np.zeros(bounds[-1])
    for part in range(len(bounds) - 1):
        first, size = bounds[part], bounds[part + 1] - bounds[part]
        matrix = np.zeros((size, size))
        for row in range(size):
            for edge in range(links.offsets[first + row], links.offsets[first + row + 1]):
                column = links.senders[edge] - first
                matrix[row, column] = matrix[column, row] = min(matrix[row, column], -links.weights[edge])
        for row in range(size):
            matrix[row, row] = -matrix[row].sum()
        for pivot in range(1, size):
            leading, scale = matrix[pivot], 1 / matrix[pivot, pivot]
            leading[pivot] = 1
            leading *= scale
            for row in range(1, size):
                own, factor = matrix[row], matrix[row, pivot]
                if row != pivot and factor != 0:
                    own[pivot] = 0
                    for column in range(size):
                        own[column] -= factor * leading[column]
        for row in range(1, size):
            out[first + row] = matrix[row, row]
    return out
