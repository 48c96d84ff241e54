"""The CPU loops behind the dense primitives. Matrices are C-ordered float32, and `out` is a multiple of LANES wide."""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from sane.graph.compiling import Kernel, inlined
from sane.graph.lanes import LANES, Lanes, load, load_heads, prefetch, sigmoid, store, store_head_sums, tanh, zeros

_TILE = 6  # rows of a product held in registers: 6 × 64 floats fill 24 of AVX-512's 32
_SLAB = 96  # terms of a long sum taken at a time, so that they stay in the nearest cache


@inlined
def _tile(
    like: Lanes, a: Array, b: Array, first: int, last: int, start: Array, out: Array, row: int, column: int
) -> None:
    """out = start + a[:, first:last]·b[first:last], on one tile. A `start` of one row serves them all."""
    # Rows past the end repeat the last one, which costs less than a loop for the remainder.
    end, step = len(out) - 1, np.uint64(len(start) > 1)
    r0, r1, r2 = np.uint64(row), np.uint64(min(row + 1, end)), np.uint64(min(row + 2, end))
    r3, r4, r5 = np.uint64(min(row + 3, end)), np.uint64(min(row + 4, end)), np.uint64(min(row + 5, end))
    t0, t1 = load(start, r0 * step, column, like), load(start, r1 * step, column, like)
    t2, t3 = load(start, r2 * step, column, like), load(start, r3 * step, column, like)
    t4, t5 = load(start, r4 * step, column, like), load(start, r5 * step, column, like)
    for term in range(first, last):
        k = np.uint64(term)
        right = load(b, k, column, like)
        t0, t1, t2 = t0 + right * a[r0, k], t1 + right * a[r1, k], t2 + right * a[r2, k]
        t3, t4, t5 = t3 + right * a[r3, k], t4 + right * a[r4, k], t5 + right * a[r5, k]
    store(out, r0, column, t0)
    store(out, r1, column, t1)
    store(out, r2, column, t2)
    store(out, r3, column, t3)
    store(out, r4, column, t4)
    store(out, r5, column, t5)


@inlined
def _rows(a: Array, b: Array, first: int, last: int, start: Array, out: Array, top: int, bottom: int) -> None:
    column, width = 0, out.shape[1]
    while column < width:
        span = 64 if width - column >= 64 else 32 if width - column >= 32 else 16
        for row in range(top, bottom, _TILE):
            if span == 64:
                _tile(zeros(64), a, b, first, last, start, out, row, column)
            elif span == 32:
                _tile(zeros(32), a, b, first, last, start, out, row, column)
            else:
                _tile(zeros(16), a, b, first, last, start, out, row, column)
        column += span


@Kernel
def product(a: Array, b: Array, start: Array, out: Array) -> None:
    """out = start + a·b, for a tall `a` and a small `b`."""
    for slab in prange((len(a) + _SLAB - 1) // _SLAB):
        top = np.int64(slab) * _SLAB
        _rows(a, b, 0, len(b), start, out, top, min(top + _SLAB, len(a)))


@inlined
def _request(matrix: Array, top: int, bottom: int) -> None:
    for byte in range(top * matrix.strides[0], bottom * matrix.strides[0], 64):
        prefetch(matrix, byte)


@Kernel
def transposed_product(a: Array, b: Array, out: Array, sums: Array) -> None:
    """Adds aᵀ·b to `out`, and b's column sums to `sums`, each share of the rows to its own slice of both."""
    share = (len(a) + len(out) - 1) // len(out)
    for part in prange(len(out)):
        total, stop = out[part], min((np.int64(part) + 1) * share, len(a))
        for first in range(np.int64(part) * share, stop, _SLAB):
            last = min(first + _SLAB, stop)
            for column in range(0, b.shape[1], LANES):
                running = load(sums, part, column, zeros(LANES))
                for row in range(first, last):
                    running = running + load(b, row, column, running)
                store(sums, part, column, running)
            for top in range(0, len(total), _TILE):
                # Tiles read down columns, which no processor foresees, so each requests some of the next slab.
                bottom = min(top + _TILE, len(total))
                start, end = last + _SLAB * top // len(total), last + _SLAB * bottom // len(total)
                _request(a, start, end)
                _request(b, start, end)
                _rows(a.T, b, first, last, total, total, top, bottom)


@Kernel
def head_dots(x: Array, vectors: Array, out: Array) -> None:
    """`out` has a block of rows for each vector, and a column a head."""
    for node in prange(len(x)):
        row = np.int64(node)
        for vector in range(len(vectors)):
            total = zeros(LANES)
            for column in range(0, x.shape[1], LANES):
                total = total + load(x, row, column, total) * load(vectors, vector, column, total)
            store_head_sums(out, vector * len(x) + row, total)


@Kernel
def head_dots_gradient(x: Array, vectors: Array, gradient: Array, of_x: Array, of_vectors: Array) -> None:
    """Each share of the rows adds to its own slice of `of_vectors`."""
    share = (len(x) + len(of_vectors) - 1) // len(of_vectors)
    for part in prange(len(of_vectors)):
        totals, first, like = of_vectors[part], np.int64(part) * share, zeros(LANES)
        for row in range(first, min(first + share, len(x))):
            for vector in range(len(vectors)):
                passed = load_heads(gradient, vector * len(x) + row, like)
                for column in range(0, x.shape[1], LANES):
                    earlier = load(of_x, row, column, like) if vector else like
                    store(of_x, row, column, earlier + passed * load(vectors, vector, column, like))
                    total = load(totals, vector, column, like)
                    store(totals, vector, column, total + passed * load(x, row, column, like))


@Kernel
def cell(admit: Array, content: Array, emit: Array, carried: Array, hidden: Array, memory: Array) -> None:
    """An LSTM cell's pointwise part. `carried` is empty without a past, and `memory` without a future."""
    for row in prange(len(admit)):
        like = zeros(LANES)
        for column in range(0, admit.shape[1], LANES):
            state = sigmoid(load(admit, row, column, like)) * tanh(load(content, row, column, like))
            if len(carried):
                state = state + load(carried, row, column, like)
            if len(memory):
                store(memory, row, column, state)
            store(hidden, row, column, sigmoid(load(emit, row, column, like)) * tanh(state))


@Kernel
def cell_gradient(
    admit: Array,
    content: Array,
    emit: Array,
    carried: Array,
    of_hidden: Array,
    of_memory: Array,
    of_admit: Array,
    of_content: Array,
    of_emit: Array,
    of_carried: Array,
) -> None:
    for row in prange(len(admit)):
        like = zeros(LANES)
        for column in range(0, admit.shape[1], LANES):
            admitted, emitted = (
                sigmoid(load(admit, row, column, like)),
                sigmoid(load(emit, row, column, like)),
            )
            news, passed = tanh(load(content, row, column, like)), load(of_hidden, row, column, like)
            state = admitted * news
            squashed = tanh(state + load(carried, row, column, like) if len(carried) else state)
            of_state = passed * emitted * (1 - squashed * squashed)
            if len(of_memory):
                of_state = of_state + load(of_memory, row, column, like)
            store(of_admit, row, column, of_state * state * (1 - admitted))
            store(of_content, row, column, of_state * admitted * (1 - news * news))
            store(of_emit, row, column, passed * squashed * emitted * (1 - emitted))
            if len(carried):
                store(of_carried, row, column, of_state)


@inlined
def _random_bits(position: int, seed: int) -> np.uint32:
    """An integer hash: the backward pass redraws the same mask instead of storing it."""
    bits = np.uint32(np.uint32(position) + np.uint32(seed))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(16))) * np.uint32(0x7FEB352D))
    bits = np.uint32(np.uint32(bits ^ (bits >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.uint32(bits ^ (bits >> np.uint32(16)))


@Kernel
def rectify_and_drop(signs: Array, x: Array, residual: Array, slope: float, rate: float, seed: int, out: Array) -> None:
    """Flat `x`, times `slope` where `signs` is not positive, dropped out, plus `residual` unless empty.

    With `signs = x` this is the forward pass, and with the gradient as `x` the backward one.
    """
    threshold = np.uint32(rate * 2.0**32)
    high, low = np.float32(1 / (1 - rate)), np.float32(slope / (1 - rate))
    for position in prange(len(out)):
        value = x[position] * (high if signs[position] > 0 else low)
        value = value if _random_bits(position, seed) >= threshold else np.float32(0)
        out[position] = value + residual[position] if len(residual) else value
