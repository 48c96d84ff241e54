"""The CPU loops behind the grouped product. Matrices are C-ordered float32, and a multiple of LANES wide.

Entry i reads row `reads[i]` and writes row `writes[i]`; group g's entries are offsets[g]:offsets[g + 1].
Rows are copied a slab at a time, which stays in the cache, so their order costs next to nothing.
"""
# mypy: disable-error-code="call-arg, var-annotated"

import numpy as np
from numba import prange
from numpy import ndarray as Array

from sane.graph.compiling import Kernel, inlined
from sane.graph.dense_kernels import _SLAB, _rows
from sane.graph.lanes import LANES, load, store, zeros


@inlined
def _taken(matrix: Array, rows: Array, first: int, stop: int) -> Array:
    slab, like = np.empty((min(_SLAB, stop - first), matrix.shape[1]), np.float32), zeros(LANES)
    for row in range(len(slab)):
        for column in range(0, matrix.shape[1], LANES):
            store(slab, row, column, load(matrix, rows[np.uint64(first + row)], column, like))
    return slab


@inlined
def _put_product(slab: Array, weight: Array, bias: Array, rows: Array, first: int, adds: bool, out: Array) -> None:
    product, like = np.empty((len(slab), out.shape[1]), np.float32), zeros(LANES)
    _rows(slab, weight, 0, len(weight), bias, product, 0, len(slab))
    for row in range(len(slab)):
        target = rows[np.uint64(first + row)]
        for column in range(0, out.shape[1], LANES):
            value = load(product, row, column, like)
            store(out, target, column, value + load(out, target, column, like) if adds else value)


@Kernel
def product(
    offsets: Array, reads: Array, writes: Array, x: Array, weights: Array, biases: Array, adds: bool, out: Array
) -> None:
    """No group may write a row twice."""
    for group in range(len(weights)):
        start, stop, weight, bias = offsets[group], offsets[group + 1], weights[group], biases[group : group + 1]
        for slab in prange((stop - start + _SLAB - 1) // _SLAB):
            first = start + np.int64(slab) * _SLAB
            _put_product(_taken(x, reads, first, stop), weight, bias, writes, first, adds, out)


@Kernel
def weight_gradient(
    offsets: Array, reads: Array, writes: Array, x: Array, gradient: Array, of_weights: Array, of_biases: Array
) -> None:
    for group in prange(len(of_weights)):
        total, stop = of_weights[group], offsets[group + 1]
        for first in range(offsets[group], stop, _SLAB):
            read, passed = _taken(x, reads, first, stop), _taken(gradient, writes, first, stop)
            _rows(read.T, passed, 0, len(passed), total, total, 0, len(total))
            for column in range(0, passed.shape[1], LANES):
                running = load(of_biases, group, column, zeros(LANES))
                for row in range(len(passed)):
                    running = running + load(passed, row, column, running)
                store(of_biases, group, column, running)
