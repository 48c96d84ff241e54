"""The sparse primitives for float32 on a CPU: each ties kernels into autograd. `primitives` documents them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from sane.graph import edge_kernels, gin_kernels, kernels
from sane.graph.adjacency import Adjacency
from sane.graph.launching import Primitive, launch, once_differentiable

_SAME_ORDER = np.empty(0, dtype=np.int32)


def _sum_to_receivers(adjacency: Adjacency, weights: Tensor, x: Tensor) -> Tensor:
    out = x.new_empty(adjacency.receiver_count, x.shape[1])
    work = adjacency.edge_count * x.shape[1]
    launch(kernels.weighted_sum, work, adjacency.offsets, adjacency.senders, _SAME_ORDER, weights, x, out)
    return out


def _sum_to_senders(adjacency: Adjacency, weights: Tensor, x: Tensor) -> Tensor:
    out = x.new_empty(adjacency.sender_count, x.shape[1])
    launch(
        kernels.weighted_sum,
        adjacency.edge_count * x.shape[1],
        *adjacency.transposed_pattern,
        weights,
        x,
        out,
    )
    return out


def _dots(adjacency: Adjacency, receiving: Tensor, sending: Tensor, heads: int) -> Tensor:
    out = sending.new_empty(adjacency.edge_count, heads)
    work = adjacency.edge_count * sending.shape[1]
    launch(kernels.dot_scores, work, adjacency.offsets, adjacency.senders, receiving, sending, out)
    return out


class WeightedSum(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor) -> Tensor:
        context.adjacency = adjacency
        return _sum_to_receivers(adjacency, adjacency.weights.view(-1, 1), x)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        adjacency = context.adjacency
        # Nodes × feature columns: the result is far smaller than what the transpose would gather from.
        is_tall = adjacency.receiver_count > 4 * adjacency.sender_count
        if (is_tall or adjacency.used_once) and gradient.shape[1] % 32 == 0:
            out, work = gradient.new_zeros(adjacency.sender_count, gradient.shape[1]), adjacency.edge_count
            launch(
                kernels.scattered_sum,
                work,
                adjacency.offsets,
                adjacency.senders,
                adjacency.weights,
                gradient,
                out,
            )
            return None, out
        offsets, receivers, _ = adjacency.transposed_pattern
        out = gradient.new_empty(adjacency.sender_count, gradient.shape[1])
        weights, work = adjacency.transposed_weights.view(-1, 1), adjacency.edge_count * gradient.shape[1]
        launch(kernels.weighted_sum, work, offsets, receivers, _SAME_ORDER, weights, gradient, out)
        return None, out


class Gin(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor, *parameters: Tensor) -> Tensor:
        rows, width = adjacency.receiver_count, parameters[0].shape[0]
        links = gin_kernels.links_of(adjacency)
        arrays = tuple(each.contiguous().numpy().reshape(-1, each.shape[-1]) for each in parameters)
        between = x.new_empty(rows, x.shape[1]), x.new_empty(rows, width)
        out = x.new_empty(rows, width)
        gin_kernels.forward(links, x.contiguous().numpy(), arrays, *(each.numpy() for each in (*between, out)))
        context.save_for_backward(*between, *parameters)  # so that autograd notices a change to those
        context.arrays, context.senders = (links, arrays), x.shape[0]
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (summed, hidden, *_), (links, arrays) = context.saved_tensors, context.arrays
        of_x, outs = (
            summed.new_zeros(context.senders, summed.shape[1]),
            [np.zeros(each.shape, np.float32) for each in arrays],
        )
        rows = (each.numpy() for each in (summed, hidden, gradient.contiguous(), of_x))
        gin_kernels.backward(links, arrays, *rows, tuple(outs))
        return None, of_x, *map(torch.from_numpy, (outs[0], outs[1][0], outs[2], outs[3][0]))


class RectifiedSum(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor, of_edges: Tensor) -> Tensor:
        context.links = adjacency.offsets, adjacency.senders, adjacency.weights
        context.save_for_backward(x, of_edges)
        out = x.new_empty(adjacency.receiver_count, x.shape[1])
        launch(edge_kernels.rectified_sum, of_edges.numel(), *context.links, x, of_edges, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        x, of_edges = context.saved_tensors
        outs = x.new_zeros(x.shape), x.new_empty(of_edges.shape)
        launch(edge_kernels.rectified_sum_gradient, of_edges.numel(), *context.links, x, of_edges, gradient, *outs)
        return None, *outs


class Largest(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor, differentiable: bool) -> Tensor:
        out = x.new_empty(adjacency.receiver_count, x.shape[1])
        context.adjacency, context.winners = adjacency, torch.empty_like(out) if differentiable else None
        work = adjacency.edge_count * x.shape[1]
        launch(kernels.largest, work, adjacency.offsets, adjacency.senders, x, out, context.winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        adjacency = context.adjacency
        offsets, receivers, _ = adjacency.transposed_pattern
        out = gradient.new_empty(adjacency.sender_count, gradient.shape[1])
        places, work = adjacency.transposed_places, adjacency.edge_count * gradient.shape[1]
        launch(kernels.largest_gradient, work, offsets, receivers, places, context.winners, gradient, out)
        return None, out, None


class AdditiveScores(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, receiving: Tensor, sending: Tensor, slope: float) -> Tensor:
        context.adjacency, context.slope = adjacency, slope
        context.save_for_backward(receiving, sending)
        out = sending.new_empty(adjacency.edge_count, sending.shape[1])
        pattern = adjacency.offsets, adjacency.senders
        launch(kernels.additive_scores, 16 * adjacency.edge_count, *pattern, receiving, sending, slope, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        adjacency, (receiving, sending) = context.adjacency, context.saved_tensors

        def of(pattern: tuple[Any, ...], own: Tensor, other: Tensor) -> Tensor:
            out, work = own.new_empty(own.shape), 16 * adjacency.edge_count
            launch(kernels.additive_gradient, work, *pattern, own, other, context.slope, gradient, out)
            return out

        by_receiver = adjacency.offsets, adjacency.senders, _SAME_ORDER
        return (
            None,
            of(by_receiver, receiving, sending),
            of(adjacency.transposed_pattern, sending, receiving),
            None,
        )


class DotScores(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, receiving: Tensor, sending: Tensor, heads: int) -> Tensor:
        context.adjacency = adjacency
        context.save_for_backward(receiving, sending)
        return _dots(adjacency, receiving, sending, heads)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        adjacency, (receiving, sending) = context.adjacency, context.saved_tensors
        of_receiving = _sum_to_receivers(adjacency, gradient, sending)
        return None, of_receiving, _sum_to_senders(adjacency, gradient, receiving), None


class TanhScores(Primitive):
    @staticmethod
    def forward(
        context: Any, adjacency: Adjacency, receiving: Tensor, sending: Tensor, mix: Tensor, heads: int
    ) -> Tensor:
        context.adjacency = adjacency
        context.save_for_backward(receiving, sending, mix)
        out, work = sending.new_empty(adjacency.edge_count, heads), adjacency.edge_count * sending.shape[1]
        launch(kernels.tanh_scores, work, adjacency.offsets, adjacency.senders, receiving, sending, mix, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, Tensor, None]:
        adjacency, (receiving, sending, mix) = context.adjacency, context.saved_tensors

        def of(pattern: tuple[Any, ...], own: Tensor, other: Tensor, mix_out: Tensor | None) -> Tensor:
            out, work = own.new_empty(own.shape), adjacency.edge_count * own.shape[1]
            launch(kernels.tanh_gradient, work, *pattern, own, other, mix, gradient, out, mix_out)
            return out

        mix_shares = receiving.new_empty(receiving.shape)
        of_receiving = of((adjacency.offsets, adjacency.senders, _SAME_ORDER), receiving, sending, mix_shares)
        of_sending = of(adjacency.transposed_pattern, sending, receiving, None)
        return None, of_receiving, of_sending, mix_shares.sum(0, keepdim=True), None


class Attend(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, scores: Tensor, x: Tensor) -> Tensor:
        weights = scores.new_empty(scores.shape)
        launch(kernels.softmax, 16 * adjacency.edge_count, adjacency.offsets, scores, weights)
        context.adjacency = adjacency
        context.save_for_backward(weights, x)
        return _sum_to_receivers(adjacency, weights, x)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        adjacency, (weights, x) = context.adjacency, context.saved_tensors
        of_scores = _dots(adjacency, gradient, x, weights.shape[1])
        launch(kernels.softmax_gradient, 16 * adjacency.edge_count, adjacency.offsets, weights, of_scores)
        return None, of_scores, _sum_to_senders(adjacency, weights, gradient)
