"""The CPU loops behind messages that read a row of their edge. The arrays are as in `kernels`."""

from numba import prange
from numpy import ndarray as Array

from sane.graph.compiling import Kernel
from sane.graph.lanes import LANES, if_greater, load, maximum, store, zeros


@Kernel
def rectified_sum(offsets: Array, senders: Array, weights: Array, x: Array, of_edges: Array, out: Array) -> None:
    for row in prange(len(out)):
        for channel in range(0, x.shape[1], LANES):
            total = zeros(LANES)
            for edge in range(offsets[row], offsets[row + 1]):
                message = load(x, senders[edge], channel, total) + load(of_edges, edge, channel, total)
                total = total + maximum(message, 0) * weights[edge]
            store(out, row, channel, total)


@Kernel
def rectified_sum_gradient(
    offsets: Array,
    senders: Array,
    weights: Array,
    x: Array,
    of_edges: Array,
    gradient: Array,
    x_out: Array,
    edges_out: Array,
) -> None:
    """Adds to `x_out`. Threads share the channels, as any row may add to any sender."""
    for block in prange(x.shape[1] // LANES):
        channel = block * LANES
        for row in range(len(gradient)):
            passed = load(gradient, row, channel, zeros(LANES))
            for edge in range(offsets[row], offsets[row + 1]):
                sender = senders[edge]
                message = load(x, sender, channel, passed) + load(of_edges, edge, channel, passed)
                share = if_greater(message, 0, passed * weights[edge], 0)
                store(edges_out, edge, channel, share)
                store(x_out, sender, channel, load(x_out, sender, channel, passed) + share)
