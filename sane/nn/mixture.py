"""A supernet slot's weighted sum of its candidates' outputs, as one step of autograd."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


class _Mixture(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, weights: Tensor, *outs: Tensor) -> Tensor:
        context.weights = weights.tolist()
        context.save_for_backward(*(outs if context.needs_input_grad[0] else ()))
        total = outs[0] * context.weights[0]
        for out, weight in zip(outs[1:], context.weights[1:], strict=True):
            total.add_(out, alpha=weight)
        return total

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        flat, dots = gradient.reshape(-1), context.saved_tensors
        of_weights = torch.stack([flat @ out.reshape(-1) for out in dots]) if dots else None
        wanted = zip(context.weights, context.needs_input_grad[1:], strict=True)
        return of_weights, *(gradient * weight if wants else None for weight, wants in wanted)


def mixture(weights: Tensor, outs: list[Tensor]) -> Tensor:
    return _Mixture.apply(weights, *outs)
