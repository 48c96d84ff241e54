"""A GIN layer in one pass each way, a slab of rows at a time, so that what lies between its steps stays in the cache.

Matrices are C-ordered float32, and a multiple of LANES wide. Weights are outputs × inputs, and a bias is one row.
"""

import numpy as np
from numpy import ndarray as Array

from sane.graph.adjacency import Adjacency
from sane.graph.compiling import compiled, inlined
from sane.graph.dense_kernels import _SLAB, _rows
from sane.graph.lanes import LANES, Lanes, if_greater, load, maximum, store, zeros


def links_of(adjacency: Adjacency) -> tuple[Array, ...]:
    return tuple(each.contiguous().numpy() for each in (adjacency.offsets, adjacency.senders, adjacency.weights))


@compiled
def _multiply(a: Array, b: Array, start: Array, out: Array) -> None:
    _rows(a, b, 0, len(b), start, out, 0, len(a))


@compiled
def _add_gradients(passed: Array, read: Array, of_weight: Array, of_bias: Array) -> None:
    _rows(passed.T, read, 0, len(read), of_weight, of_weight, 0, len(of_weight))
    for column in range(0, passed.shape[1], LANES):
        total = load(of_bias, 0, column, zeros(LANES))
        for row in range(len(passed)):
            total = total + load(passed, row, column, total)
        store(of_bias, 0, column, total)


@inlined
def _gather(like: Lanes, links: tuple[Array, ...], x: Array, row: int, column: int, out: Array) -> None:
    offsets, senders, weights = links
    total = load(x, row, column, like)
    for edge in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        total = total + load(x, senders[edge], column, like) * weights[edge]
    store(out, row, column, total)


@inlined
def _scatter(passed: Lanes, links: tuple[Array, ...], row: int, column: int, out: Array) -> None:
    offsets, senders, weights = links
    store(out, row, column, load(out, row, column, passed) + passed)
    for edge in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
        store(out, senders[edge], column, load(out, senders[edge], column, passed) + passed * weights[edge])


@compiled
def forward(
    links: tuple[Array, ...], x: Array, parameters: tuple[Array, ...], summed: Array, hidden: Array, out: Array
) -> None:
    """`parameters` are the first weight and bias, then the second. The backward pass needs `summed` and `hidden`."""
    first, second, width = parameters[0].T.copy(), parameters[2].T.copy(), x.shape[1]
    for top in range(0, len(out), _SLAB):
        bottom = min(top + _SLAB, len(out))
        for row in range(top, bottom):
            for column in range(0, width - LANES, 2 * LANES):
                _gather(zeros(32), links, x, row, column, summed)
            if width % (2 * LANES):
                _gather(zeros(LANES), links, x, row, width - LANES, summed)
        _multiply(summed[top:bottom], first, parameters[1], hidden[top:bottom])
        for row in range(top, bottom):
            for column in range(0, hidden.shape[1], LANES):
                store(hidden, row, column, maximum(0, load(hidden, row, column, zeros(LANES))))
        _multiply(hidden[top:bottom], second, parameters[3], out[top:bottom])


@compiled
def backward(
    links: tuple[Array, ...],
    parameters: tuple[Array, ...],
    summed: Array,
    hidden: Array,
    gradient: Array,
    of_x: Array,
    of_parameters: tuple[Array, ...],
) -> None:
    """Adds to `of_x` and `of_parameters`."""
    width = summed.shape[1]
    of_hidden, of_summed = np.empty((_SLAB, hidden.shape[1]), np.float32), np.empty((_SLAB, width), np.float32)
    no_bias = np.zeros((1, max(width, hidden.shape[1])), np.float32)
    for top in range(0, len(gradient), _SLAB):
        rows = min(_SLAB, len(gradient) - top)
        passed = gradient[top : top + rows]
        _add_gradients(passed, hidden[top : top + rows], of_parameters[2], of_parameters[3])
        _multiply(passed, parameters[2], no_bias, of_hidden[:rows])
        for row in range(rows):
            for column in range(0, hidden.shape[1], LANES):
                value = load(of_hidden, row, column, zeros(LANES))
                store(of_hidden, row, column, if_greater(load(hidden, top + row, column, value), 0, value, 0))
        _add_gradients(of_hidden[:rows], summed[top : top + rows], of_parameters[0], of_parameters[1])
        _multiply(of_hidden[:rows], parameters[0], no_bias, of_summed[:rows])
        for row in range(rows):
            for column in range(0, width - LANES, 2 * LANES):
                _scatter(load(of_summed, row, column, zeros(32)), links, top + row, column, of_x)
            if width % (2 * LANES):
                _scatter(load(of_summed, row, width - LANES, zeros(LANES)), links, top + row, width - LANES, of_x)
