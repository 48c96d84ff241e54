"""The largest of a node's weighted messages, without building a vector for each edge on a CPU."""

from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import ndarray as Array
from torch import Tensor
from torch.autograd.function import once_differentiable

from sane.graph import kernels
from sane.graph.adjacency import Adjacency
from sane.graph.compiling import Kernel
from sane.graph.lanes import LANES, if_greater, load, load_heads, maximum, store, zeros
from sane.graph.launching import Primitive, launch
from sane.graph.portable import _max_messages, sum_messages
from sane.graph.primitives import _cut, _is_tuned, _padded

_LOWEST = np.float32(-np.inf)


def weighted_max(adjacency: Adjacency, scores: Tensor | None, x: Tensor) -> Tensor:
    """max_u c_vu·x_u, where c is `attend`'s softmax of the scores or, without scores, the adjacency's weights.

    Every receiver must have a sender.
    """
    if scores is not None and adjacency.weighted:
        scores = scores + adjacency.log_weights
    if _is_tuned(x, 1 if scores is None else scores.shape[1]):
        return _cut(_WeightedMax.run(adjacency, scores, _padded(x)), x)
    shares, receivers = adjacency.weights[:, None], adjacency.receivers
    if scores is not None:
        shares = (scores - _max_messages(adjacency, scores.detach())[receivers]).exp()
        shares = shares / sum_messages(adjacency, shares)[receivers]
    messages = x[adjacency.senders].unflatten(1, (-1, shares.shape[1])) * shares[:, None]
    return _max_messages(adjacency, messages.flatten(1))


@Kernel
def _largest(offsets: Array, senders: Array, shares: Array, x: Array, out: Array, winners: Array) -> None:
    """`winners` gets each maximum's place among its receiver's edges."""
    for row in prange(len(out)):
        start = offsets[row]
        for channel in range(0, x.shape[1], LANES):
            winner: Any = zeros(LANES)  # type: ignore[call-arg]
            best = winner + _LOWEST
            for edge in range(start, offsets[row + 1]):
                value = load_heads(shares, edge, best) * load(x, senders[np.uint64(edge)], channel, best)
                winner = if_greater(value, best, edge - start, winner)
                best = maximum(value, best)
            store(out, row, channel, best)
            store(winners, row, channel, winner)


@Kernel
def _largest_gradient(
    offsets: Array,
    senders: Array,
    shares: Array,
    x: Array,
    winners: Array,
    passed: Array,
    of_shares: Array,
    of_x: Array,
) -> None:
    last_head = np.uint64(shares.shape[1] - 1)  # a mask, since tuned head counts are powers of two
    for row in range(len(winners)):
        for channel in range(np.uint64(x.shape[1])):
            edge, head = np.uint64(offsets[row] + np.int64(winners[row, channel])), channel & last_head
            sender = np.uint64(senders[edge])
            of_shares[edge, head] += passed[row, channel] * x[sender, channel]
            of_x[sender, channel] += passed[row, channel] * shares[edge, head]


class _WeightedMax(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, scores: Tensor | None, x: Tensor) -> Tensor:
        shares = adjacency.weights.view(-1, 1)
        if scores is not None:
            shares = scores.new_empty(scores.shape)
            launch(kernels.softmax, LANES * adjacency.edge_count, adjacency.offsets, scores, shares)
        out, winners = (x.new_empty(adjacency.receiver_count, x.shape[1]) for _ in range(2))
        work = adjacency.edge_count * x.shape[1]
        launch(_largest, work, adjacency.offsets, adjacency.senders, shares, x, out, winners)
        context.adjacency = adjacency
        context.save_for_backward(shares, x, winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        adjacency, (shares, x, winners) = context.adjacency, context.saved_tensors
        of_shares, of_x = torch.zeros(shares.shape), torch.zeros(x.shape)
        # No work is declared, which keeps it serial: receivers share their senders' rows.
        launch(
            _largest_gradient, 0, adjacency.offsets, adjacency.senders, shares, x, winners, gradient, of_shares, of_x
        )
        if not context.needs_input_grad[1]:
            return None, None, of_x
        launch(kernels.softmax_gradient, LANES * adjacency.edge_count, adjacency.offsets, shares, of_shares)
        return None, of_shares, of_x
