"""The primitives for float32 on a CPU: each ties kernels into autograd. `primitives` documents them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function
from torch.autograd.function import once_differentiable

from sane.graph import dense_kernels, kernels
from sane.graph.adjacency import Adjacency
from sane.graph.compiling import Kernel
from sane.graph.lanes import LANES

_SAME_ORDER = np.empty(0, dtype=np.int32)
_NO_ROWS = np.empty((0, 0), dtype=np.float32)
_NO_VALUES = np.empty(0, dtype=np.float32)


def _run(kernel: Kernel, work: int, *arguments: Any) -> None:
    """Autograd is off in here, which lets a tensor that needs gradients be viewed as an array."""
    arrays = [
        value.contiguous().numpy() if isinstance(value, Tensor) else _NO_ROWS if value is None else value
        for value in arguments
    ]
    kernel(torch.get_num_threads(), work, *arrays)


def _sum_to_receivers(adjacency: Adjacency, weights: Tensor, x: Tensor) -> Tensor:
    out = x.new_empty(adjacency.receiver_count, x.shape[1])
    work = adjacency.edge_count * x.shape[1]
    _run(kernels.weighted_sum, work, adjacency.offsets, adjacency.senders, _SAME_ORDER, weights, x, out)
    return out


def _sum_to_senders(adjacency: Adjacency, weights: Tensor, x: Tensor) -> Tensor:
    out = x.new_empty(adjacency.sender_count, x.shape[1])
    _run(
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
    _run(kernels.dot_scores, work, adjacency.offsets, adjacency.senders, receiving, sending, out)
    return out


class _Forgetful:
    """Stands in for autograd's context when nothing will be differentiated."""

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...

    def set_materialize_grads(self, value: bool) -> None: ...


class _Primitive(Function):
    @classmethod
    def run(cls, *arguments: Any) -> Any:
        """`apply`, without its bookkeeping where gradients are off."""
        return cls.apply(*arguments) if torch.is_grad_enabled() else cls.forward(_Forgetful(), *arguments)


class WeightedSum(_Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor) -> Tensor:
        context.adjacency = adjacency
        return _sum_to_receivers(adjacency, adjacency.weights.view(-1, 1), x)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        adjacency = context.adjacency
        if adjacency.receiver_count > 4 * adjacency.sender_count and gradient.shape[1] % 32 == 0:
            # Nodes × feature columns: the result is far smaller than what the transpose would gather from.
            out, work = gradient.new_zeros(adjacency.sender_count, gradient.shape[1]), adjacency.edge_count
            _run(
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
        _run(kernels.weighted_sum, work, offsets, receivers, _SAME_ORDER, weights, gradient, out)
        return None, out


class Largest(_Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, x: Tensor, differentiable: bool) -> Tensor:
        out = x.new_empty(adjacency.receiver_count, x.shape[1])
        context.adjacency, context.winners = adjacency, torch.empty_like(out) if differentiable else None
        work = adjacency.edge_count * x.shape[1]
        _run(kernels.largest, work, adjacency.offsets, adjacency.senders, x, out, context.winners)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        adjacency = context.adjacency
        offsets, receivers, _ = adjacency.transposed_pattern
        out = gradient.new_empty(adjacency.sender_count, gradient.shape[1])
        places, work = adjacency.transposed_places, adjacency.edge_count * gradient.shape[1]
        _run(kernels.largest_gradient, work, offsets, receivers, places, context.winners, gradient, out)
        return None, out, None


class AdditiveScores(_Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, receiving: Tensor, sending: Tensor, slope: float) -> Tensor:
        context.adjacency, context.slope = adjacency, slope
        context.save_for_backward(receiving, sending)
        out = sending.new_empty(adjacency.edge_count, sending.shape[1])
        pattern = adjacency.offsets, adjacency.senders
        _run(kernels.additive_scores, 16 * adjacency.edge_count, *pattern, receiving, sending, slope, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        adjacency, (receiving, sending) = context.adjacency, context.saved_tensors

        def of(pattern: tuple[Any, ...], own: Tensor, other: Tensor) -> Tensor:
            out, work = own.new_empty(own.shape), 16 * adjacency.edge_count
            _run(kernels.additive_gradient, work, *pattern, own, other, context.slope, gradient, out)
            return out

        by_receiver = adjacency.offsets, adjacency.senders, _SAME_ORDER
        return (
            None,
            of(by_receiver, receiving, sending),
            of(adjacency.transposed_pattern, sending, receiving),
            None,
        )


class DotScores(_Primitive):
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


class TanhScores(_Primitive):
    @staticmethod
    def forward(
        context: Any, adjacency: Adjacency, receiving: Tensor, sending: Tensor, mix: Tensor, heads: int
    ) -> Tensor:
        context.adjacency = adjacency
        context.save_for_backward(receiving, sending, mix)
        out, work = sending.new_empty(adjacency.edge_count, heads), adjacency.edge_count * sending.shape[1]
        _run(kernels.tanh_scores, work, adjacency.offsets, adjacency.senders, receiving, sending, mix, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, Tensor, None]:
        adjacency, (receiving, sending, mix) = context.adjacency, context.saved_tensors

        def of(pattern: tuple[Any, ...], own: Tensor, other: Tensor, mix_out: Tensor | None) -> Tensor:
            out, work = own.new_empty(own.shape), adjacency.edge_count * own.shape[1]
            _run(kernels.tanh_gradient, work, *pattern, own, other, mix, gradient, out, mix_out)
            return out

        mix_shares = receiving.new_empty(receiving.shape)
        of_receiving = of((adjacency.offsets, adjacency.senders, _SAME_ORDER), receiving, sending, mix_shares)
        of_sending = of(adjacency.transposed_pattern, sending, receiving, None)
        return None, of_receiving, of_sending, mix_shares.sum(0, keepdim=True), None


class Attend(_Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, scores: Tensor, x: Tensor) -> Tensor:
        weights = scores.new_empty(scores.shape)
        _run(kernels.softmax, 16 * adjacency.edge_count, adjacency.offsets, scores, weights)
        context.adjacency = adjacency
        context.save_for_backward(weights, x)
        return _sum_to_receivers(adjacency, weights, x)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor]:
        adjacency, (weights, x) = context.adjacency, context.saved_tensors
        of_scores = _dots(adjacency, gradient, x, weights.shape[1])
        _run(kernels.softmax_gradient, 16 * adjacency.edge_count, adjacency.offsets, weights, of_scores)
        return None, of_scores, _sum_to_senders(adjacency, weights, gradient)


class RectifyAndDrop(_Primitive):
    @staticmethod
    def forward(context: Any, x: Tensor, residual: Tensor | None, slope: float, rate: float, seed: int) -> Tensor:
        context.settings = slope, rate, seed
        out, flat = x.new_empty(x.shape), x.reshape(-1)
        added = _NO_VALUES if residual is None else residual.reshape(-1)
        _run(dense_kernels.rectify_and_drop, x.numel(), flat, flat, added, slope, rate, seed, out.view(-1))
        # Without a residual the output has the input's signs, and the next layer keeps it alive anyway.
        context.save_for_backward(out if residual is None else x)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None, None, None]:
        out = gradient.new_empty(gradient.shape)
        signs, flat = context.saved_tensors[0].reshape(-1), gradient.reshape(-1)
        _run(
            dense_kernels.rectify_and_drop,
            out.numel(),
            signs,
            flat,
            _NO_VALUES,
            *context.settings,
            out.view(-1),
        )
        return out, gradient if context.needs_input_grad[1] else None, None, None, None


class Linear(_Primitive):
    """start + x·weight, where `start` is one row or a matrix."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, start: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        context.shared_start = start.ndim == 1
        return _product(x, weight, start.view(1, -1) if context.shared_start else start)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        x, weight = context.saved_tensors
        wants_x, wants_weight, wants_start = context.needs_input_grad
        gradient = gradient.contiguous()
        of_x = of_weight = sums = None
        if wants_x:
            tileable = x.shape[1] % LANES == 0
            of_x = _product(gradient, weight.T, x.new_zeros(1, x.shape[1])) if tileable else gradient @ weight.T
        if wants_weight or (wants_start and context.shared_start):
            # The shares depend on the shape alone, so that the thread count cannot change the sum.
            shares = 8 if x.shape[0] > 8192 else 2
            of_weight, sums = x.new_zeros(shares, *weight.shape), x.new_zeros(shares, weight.shape[1])
            _run(
                dense_kernels.transposed_product,
                x.numel() * weight.shape[1] // 8,
                x,
                gradient,
                of_weight,
                sums,
            )
            of_weight, sums = of_weight.sum(0), sums.sum(0)
        return of_x, of_weight, sums if context.shared_start else gradient


def _product(a: Tensor, b: Tensor, start: Tensor) -> Tensor:
    out = a.new_empty(a.shape[0], b.shape[1])
    _run(dense_kernels.product, a.numel() * b.shape[1] // 8, a, b, start, out)
    return out


class Cell(_Primitive):
    @staticmethod
    def forward(
        context: Any, admit: Tensor, content: Tensor, emit: Tensor, carried: Tensor | None, remember: bool
    ) -> tuple[Tensor, Tensor | None]:
        context.save_for_backward(admit, content, emit, carried)
        context.set_materialize_grads(False)
        hidden, memory = admit.new_empty(admit.shape), admit.new_empty(admit.shape) if remember else None
        _run(dense_kernels.cell, 8 * admit.numel(), admit, content, emit, carried, hidden, memory)
        return hidden, memory

    @staticmethod
    @once_differentiable
    def backward(context: Any, of_hidden: Tensor | None, of_memory: Tensor | None) -> tuple[Tensor | None, ...]:
        inputs = context.saved_tensors
        of_hidden = torch.zeros_like(inputs[0]) if of_hidden is None else of_hidden
        outs = [None if given is None else given.new_empty(given.shape) for given in inputs]
        _run(dense_kernels.cell_gradient, 8 * of_hidden.numel(), *inputs, of_hidden, of_memory, *outs)
        return *outs, None
