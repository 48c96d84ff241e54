"""The CPU loops behind the sparse primitives.

Matrices are C-ordered float32. Node matrices are a multiple of LANES wide, and channel c belongs to head
c mod heads, so one register serves all heads at once. Edge matrices have a column a head. `offsets` and
`columns` are a CSR pattern; where that pattern is a transpose, `edges` gives each entry's row in the edge
matrices, and it is empty where the two orders agree.
"""

import numpy as np
from numba import prange
from numpy import ndarray as Array

from sane.graph.compiling import Kernel, inlined
from sane.graph.lanes import (
    LANES,
    Lanes,
    exp,
    if_equal,
    if_greater,
    load,
    load_heads,
    maximum,
    prefetch,
    store,
    store_head_sums,
    store_heads,
    tanh,
    zeros,
)

_LOWEST = np.float32(-np.inf)
# Rows of a matrix with more floats than the cache holds are requested this many entries before they are read.
_CACHED_FLOATS, _AHEAD = 1 << 20, 16


@inlined
def _sum_span(
    total: Lanes, start: int, stop: int, columns: Array, edges: Array, weights: Array, x: Array, channel: int
) -> Lanes:
    for entry in range(start, stop):
        weight = load_heads(weights, edges[np.uint64(entry)] if len(edges) else entry, total)
        total = total + weight * load(x, columns[np.uint64(entry)], channel, total)
    return total


@inlined
def _sum_distant(start: int, stop: int, columns: Array, edges: Array, weights: Array, x: Array, channel: int) -> Lanes:
    """`_sum_span` of 64 lanes, with requests. It is a loop of its own because a test in that one slows small graphs."""
    total = zeros(64)
    for entry in range(start, stop):
        coming = columns[np.uint64(min(entry + _AHEAD, len(columns) - 1))] * x.shape[1] + channel
        for lane in range(0, 64, LANES):
            prefetch(x, 4 * (coming + lane))
        total = _sum_span(total, entry, entry + 1, columns, edges, weights, x, channel)
    return total


@Kernel
def weighted_sum(offsets: Array, columns: Array, edges: Array, weights: Array, x: Array, out: Array) -> None:
    width = x.shape[1]
    distant = width if x.size > _CACHED_FLOATS else 0
    for row in prange(len(out)):
        start, stop, channel = offsets[row], offsets[row + 1], 0
        while channel + 64 <= distant:
            store(out, row, channel, _sum_distant(start, stop, columns, edges, weights, x, channel))
            channel += 64
        while channel + 64 <= width:
            store(out, row, channel, _sum_span(zeros(64), start, stop, columns, edges, weights, x, channel))
            channel += 64
        if channel + 32 <= width:
            store(out, row, channel, _sum_span(zeros(32), start, stop, columns, edges, weights, x, channel))
            channel += 32
        if channel < width:
            store(out, row, channel, _sum_span(zeros(16), start, stop, columns, edges, weights, x, channel))


@Kernel
def scattered_sum(offsets: Array, columns: Array, weights: Array, x: Array, out: Array) -> None:
    """Adds the transpose's product to `out`, for a width that 32 divides. Best where `out` fits the cache."""
    for span in prange(x.shape[1] // 32):
        channel = 32 * span
        for row in range(len(x)):
            value = load(x, row, channel, zeros(32))
            for entry in range(offsets[row], offsets[row + 1]):
                column, weight = columns[np.uint64(entry)], weights[np.uint64(entry)]
                store(out, column, channel, load(out, column, channel, value) + value * weight)


@Kernel
def largest(offsets: Array, columns: Array, x: Array, out: Array, winners: Array) -> None:
    """Row-wise maxima, for a width that 32 divides. `winners`, unless empty, gets each one's place in its row."""
    for row in prange(len(out)):
        start, stop = offsets[row], offsets[row + 1]
        for channel in range(0, x.shape[1], 32):
            winner = zeros(32)
            best = load(x, columns[start], channel, winner) if stop > start else winner
            for entry in range(start + 1, stop):
                value = load(x, columns[np.uint64(entry)], channel, best)
                winner = if_greater(value, best, entry - start, winner)
                best = maximum(value, best)
            store(out, row, channel, best)
            if len(winners):
                store(winners, row, channel, winner)


@Kernel
def largest_gradient(
    offsets: Array, columns: Array, places: Array, winners: Array, gradient: Array, out: Array
) -> None:
    """Over the transpose; `places` holds each entry's place in its receiver's row."""
    for row in prange(len(out)):
        for channel in range(0, out.shape[1], 32):
            total = zeros(32)
            for entry in range(offsets[row], offsets[row + 1]):
                receiver, place = columns[np.uint64(entry)], places[np.uint64(entry)]
                passed = load(gradient, receiver, channel, total)
                total = total + if_equal(load(winners, receiver, channel, total), place, passed, 0)
            store(out, row, channel, total)


@Kernel
def softmax(offsets: Array, scores: Array, out: Array) -> None:
    for row in prange(len(offsets) - 1):
        start, stop, total = offsets[row], offsets[row + 1], zeros(LANES)
        peak = total + _LOWEST
        for edge in range(start, stop):
            peak = maximum(load_heads(scores, edge, peak), peak)
        for edge in range(start, stop):
            # The floor keeps negligible weights from becoming denormal numbers, which are slow.
            weight = exp(maximum(-60, load_heads(scores, edge, peak) - peak))
            store_heads(out, edge, weight)
            total = total + weight
        share = 1 / total
        for edge in range(start, stop):
            store_heads(out, edge, load_heads(out, edge, share) * share)


@Kernel
def softmax_gradient(offsets: Array, weights: Array, gradient: Array) -> None:
    """Turns the gradient of the weights into that of the scores, in place."""
    for row in prange(len(offsets) - 1):
        mean = zeros(LANES)
        for edge in range(offsets[row], offsets[row + 1]):
            mean = mean + load_heads(weights, edge, mean) * load_heads(gradient, edge, mean)
        for edge in range(offsets[row], offsets[row + 1]):
            centred = load_heads(gradient, edge, mean) - mean
            store_heads(gradient, edge, load_heads(weights, edge, mean) * centred)


@Kernel
def additive_scores(offsets: Array, columns: Array, own: Array, other: Array, slope: float, out: Array) -> None:
    for row in prange(len(own)):
        mine = load_heads(own, row, zeros(LANES))
        for edge in range(offsets[row], offsets[row + 1]):
            total = mine + load_heads(other, columns[np.uint64(edge)], mine)
            store_heads(out, edge, if_greater(total, 0, total, total * slope))


@Kernel
def additive_gradient(
    offsets: Array,
    columns: Array,
    edges: Array,
    own: Array,
    other: Array,
    slope: float,
    gradient: Array,
    out: Array,
) -> None:
    for row in prange(len(own)):
        total = zeros(LANES)
        mine = load_heads(own, row, total)
        for entry in range(offsets[row], offsets[row + 1]):
            passed = load_heads(gradient, edges[np.uint64(entry)] if len(edges) else entry, total)
            summed = mine + load_heads(other, columns[np.uint64(entry)], total)
            total = total + if_greater(summed, 0, passed, passed * slope)
        store_heads(out, row, total)


@Kernel
def dot_scores(offsets: Array, columns: Array, own: Array, other: Array, out: Array) -> None:
    for row in prange(len(own)):
        for edge in range(offsets[row], offsets[row + 1]):
            sender, total = columns[np.uint64(edge)], zeros(LANES)
            for channel in range(0, own.shape[1], LANES):
                total = total + load(own, row, channel, total) * load(other, sender, channel, total)
            store_head_sums(out, edge, total)


@Kernel
def tanh_scores(offsets: Array, columns: Array, own: Array, other: Array, mix: Array, out: Array) -> None:
    for row in prange(len(own)):
        for edge in range(offsets[row], offsets[row + 1]):
            sender, total = columns[np.uint64(edge)], zeros(LANES)
            for channel in range(0, own.shape[1], LANES):
                squashed = tanh(load(own, row, channel, total) + load(other, sender, channel, total))
                total = total + load(mix, 0, channel, total) * squashed
            store_head_sums(out, edge, total)


@Kernel
def tanh_gradient(
    offsets: Array,
    columns: Array,
    edges: Array,
    own: Array,
    other: Array,
    mix: Array,
    gradient: Array,
    out: Array,
    mix_out: Array,
) -> None:
    """`mix_out`, unless empty, gets each row's share of the gradient of `mix`."""
    for row in prange(len(own)):
        for channel in range(0, own.shape[1], LANES):
            total, mix_total = zeros(LANES), zeros(LANES)
            mine = load(own, row, channel, total)
            for entry in range(offsets[row], offsets[row + 1]):
                passed = load_heads(gradient, edges[np.uint64(entry)] if len(edges) else entry, total)
                squashed = tanh(mine + load(other, columns[np.uint64(entry)], channel, total))
                mix_total = mix_total + passed * squashed
                total = total + passed * (1 - squashed * squashed)
            store(out, row, channel, total * load(mix, 0, channel, total))
            if len(mix_out):
                store(mix_out, row, channel, mix_total)
