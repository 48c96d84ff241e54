"""The primitives in plain torch, for any device and precision. `primitives` documents them."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from sane.graph.adjacency import Adjacency


def _bag_sum(offsets: Tensor, columns: Tensor, weights: Tensor, x: Tensor) -> Tensor:
    if not len(columns):
        return x.new_zeros(len(offsets) - 1, x.shape[1])
    return F.embedding_bag(
        columns,
        x,
        offsets.int(),
        mode="sum",
        per_sample_weights=weights.to(x.dtype),
        include_last_offset=True,
    )


class _WeightedSum(torch.autograd.Function):
    """Going back through the transpose is several times faster than embedding_bag's own backward pass."""

    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor) -> Tensor:
        context.adjacency = adjacency
        return _bag_sum(adjacency.offsets, adjacency.senders, adjacency.weights, x)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        offsets, receivers, _ = context.adjacency.transposed_pattern
        return None, _bag_sum(offsets, receivers, context.adjacency.transposed_weights, gradient.contiguous())


weighted_sum = _WeightedSum.apply


def sum_messages(adjacency: Adjacency, messages: Tensor) -> Tensor:
    """Add up a row for each edge into a row for each receiver."""
    total = messages.new_zeros(adjacency.receiver_count, *messages.shape[1:])
    return total.index_add(0, adjacency.receivers, messages)


def _max_messages(adjacency: Adjacency, messages: Tensor) -> Tensor:
    best = messages.new_full((adjacency.receiver_count, messages.shape[1]), -torch.inf)
    best = best.scatter_reduce(0, adjacency.receivers[:, None].expand_as(messages), messages, "amax")
    return best.masked_fill((adjacency.offsets.diff() == 0)[:, None], 0)


def _sent(adjacency: Adjacency, x: Tensor) -> Tensor:
    return x.index_select(0, adjacency.senders)


def _received(adjacency: Adjacency, x: Tensor) -> Tensor:
    return x.index_select(0, adjacency.receivers)


def rectified_sum(adjacency: Adjacency, x: Tensor, of_edges: Tensor) -> Tensor:
    return sum_messages(adjacency, (_sent(adjacency, x) + of_edges).relu() * adjacency.weights[:, None].to(x.dtype))


def largest(adjacency: Adjacency, x: Tensor) -> Tensor:
    return _max_messages(adjacency, _sent(adjacency, x))


def additive_scores(adjacency: Adjacency, receiving: Tensor, sending: Tensor, slope: float) -> Tensor:
    return F.leaky_relu(_received(adjacency, receiving) + _sent(adjacency, sending), slope)


def dot_scores(adjacency: Adjacency, receiving: Tensor, sending: Tensor, heads: int) -> Tensor:
    return (_received(adjacency, receiving) * _sent(adjacency, sending)).unflatten(1, (-1, heads)).sum(1)


def tanh_scores(adjacency: Adjacency, receiving: Tensor, sending: Tensor, mix: Tensor, heads: int) -> Tensor:
    squashed = torch.tanh(_received(adjacency, receiving) + _sent(adjacency, sending))
    return (squashed * mix).unflatten(1, (-1, heads)).sum(1)


def attend(adjacency: Adjacency, scores: Tensor, x: Tensor) -> Tensor:
    weights = (scores - _received(adjacency, _max_messages(adjacency, scores.detach()))).exp()
    weights = weights / _received(adjacency, sum_messages(adjacency, weights))
    messages = _sent(adjacency, x).unflatten(1, (-1, scores.shape[1])) * weights[:, None]
    return sum_messages(adjacency, messages.flatten(1))


def rectify_and_drop(x: Tensor, residual: Tensor | None, slope: float, rate: float, seed: int) -> Tensor:
    if slope != 1:
        x = F.leaky_relu(x, slope)
    if rate:
        generator = torch.Generator(x.device).manual_seed(seed)
        x = x * torch.empty_like(x).bernoulli_(1 - rate, generator=generator).div_(1 - rate)
    return x if residual is None else x + residual


def lstm_cell(
    admit: Tensor, content: Tensor, emit: Tensor, carried: Tensor | None, remember: bool
) -> tuple[Tensor, Tensor | None]:
    memory = admit.sigmoid() * content.tanh()
    if carried is not None:
        memory = memory + carried
    return emit.sigmoid() * memory.tanh(), memory if remember else None
