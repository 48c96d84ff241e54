"""Batch-normed GIN layers of one width, on one square block, as one step of autograd. For float32 on a CPU.

On a batch of small graphs, running them module by module takes longer than their arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sane.graph import dense_kernels, gin_kernels, norm_kernels
from sane.graph.adjacency import Adjacency
from sane.graph.launching import Primitive, once_differentiable

_SERIAL = 1, 0  # a kernel's threads and work
_NOTHING = np.empty(0, np.float32)


class Finish(NamedTuple):
    """What follows a layer's aggregation."""

    running: tuple[Any, ...]  # the norm's means and variances as arrays, its momentum and its epsilon
    slope: float
    rate: float
    seed: int
    residual: bool

    def dropped(self, x: np.ndarray, added: np.ndarray = _NOTHING) -> np.ndarray:
        flat, out = x.ravel(), torch.empty(x.shape, dtype=torch.float32).numpy()  # on a cache line
        dense_kernels.rectify_and_drop(*_SERIAL, flat, flat, added.ravel(), 1.0, self.rate, self.seed, out.ravel())
        return out


def _affine(first: Any, first_bias: Any, second: Any, second_bias: Any, *_: Any) -> tuple[np.ndarray, ...]:
    return first, first_bias[None], second, second_bias[None]


class GinStack(Primitive):
    """Every layer's output. Each has six `parameters`: the weight and bias of its two linear maps, and of its norm."""

    @staticmethod
    def forward(context: Any, adjacency: Adjacency, finishes: list[Finish], x: Tensor, *parameters: Tensor) -> Any:
        links, state, kept, blocks, outs = gin_kernels.links_of(adjacency), x.contiguous().numpy(), [], [], []
        for index, finish in enumerate(finishes):
            arrays = [each.contiguous().numpy() for each in parameters[6 * index : 6 * index + 6]]
            blocks.append(x.new_empty(4, *state.shape))
            summed, hidden, raw, out = blocks[-1].numpy()
            fitted, affine = np.empty((4, state.shape[1]), np.float32), _affine(*arrays)
            gin_kernels.forward(links, state, affine, summed, hidden, raw)
            norm_kernels.normalise(*_SERIAL, raw, *arrays[4:], *finish.running, finish.slope, fitted, out)
            if finish.rate or finish.residual:
                out = finish.dropped(out, state if finish.residual else _NOTHING)
            kept.append((finish, affine, fitted))
            outs.append(torch.from_numpy(state := out))
        context.links, context.kept = links, kept
        context.save_for_backward(*blocks, *parameters)  # autograd frees the ones, and notices a change to the others
        return tuple(outs)

    @staticmethod
    @once_differentiable
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        passed, (rows, width) = gradients[-1].contiguous().numpy(), gradients[-1].shape
        of_raw, *turns = gradients[-1].new_empty(3, rows, width).numpy()
        blocks = context.saved_tensors
        of_parameters: list[np.ndarray] = []
        for index, (finish, affine, fitted) in reversed(list(enumerate(context.kept))):
            summed, hidden, raw, _ = blocks[index].numpy()
            of_x = turns[index % 2]
            of_x[:] = gradients[index - 1].numpy() if index else 0
            if finish.residual:
                of_x += passed
            if finish.rate:
                passed = finish.dropped(passed)
            matrices, vectors = np.zeros((2, width, width), np.float32), np.zeros((4, width), np.float32)
            of_parameters[:0] = own = [matrices[0], vectors[0], matrices[1], *vectors[1:]]
            norm_kernels.normalise_gradient(*_SERIAL, raw, fitted, finish.slope, passed, of_raw, vectors[2:])
            gin_kernels.backward(context.links, affine, summed, hidden, of_raw, of_x, _affine(*own))
            passed = of_x
        return None, None, *map(torch.from_numpy, (passed, *of_parameters))
