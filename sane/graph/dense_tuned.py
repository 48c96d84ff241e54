"""The dense primitives for float32 on a CPU: each ties kernels into autograd. `primitives` documents them."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sane.graph import dense_kernels, norm_kernels, pool_kernels
from sane.graph.lanes import LANES
from sane.graph.launching import Primitive, launch, once_differentiable

_NO_VALUES = np.empty(0, dtype=np.float32)


class RectifyAndDrop(Primitive):
    @staticmethod
    def forward(context: Any, x: Tensor, residual: Tensor | None, slope: float, rate: float, seed: int) -> Tensor:
        context.settings = slope, rate, seed
        out, flat = x.new_empty(x.shape), x.reshape(-1)
        added = _NO_VALUES if residual is None else residual.reshape(-1)
        launch(dense_kernels.rectify_and_drop, x.numel(), flat, flat, added, slope, rate, seed, out.view(-1))
        # Without a residual the output has the input's signs, and the next layer keeps it alive anyway.
        context.save_for_backward(out if residual is None else x)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None, None, None]:
        out = gradient.new_empty(gradient.shape)
        flat = gradient.reshape(-1)
        signs = flat if context.settings[0] == 1 else context.saved_tensors[0].reshape(-1)  # slope 1 ignores them
        launch(
            dense_kernels.rectify_and_drop,
            out.numel(),
            signs,
            flat,
            _NO_VALUES,
            *context.settings,
            out.view(-1),
        )
        return out, gradient if context.needs_input_grad[1] else None, None, None, None


class Normalise(Primitive):
    @staticmethod
    def forward(
        context: Any, x: Tensor, weight: Tensor, bias: Tensor, running: tuple[Any, ...], slope: float
    ) -> Tensor:
        context.save_for_backward(x)
        context.fitted, context.slope, out = np.empty((4, x.shape[1]), np.float32), slope, x.new_empty(x.shape)
        launch(norm_kernels.normalise, x.numel(), x, weight, bias, *running, slope, context.fitted, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = context.saved_tensors
        of_x, of_affine = x.new_empty(x.shape), np.empty((2, x.shape[1]), np.float32)
        launch(norm_kernels.normalise_gradient, x.numel(), x, context.fitted, context.slope, gradient, of_x, of_affine)
        return of_x, *map(torch.from_numpy, of_affine), None, None


class RunSums(Primitive):
    @staticmethod
    def forward(context: Any, bounds: Tensor, *matrices: Tensor) -> Tensor:
        context.bounds, context.shape = bounds.numpy(), matrices[0].shape
        out = matrices[0].new_empty(bounds.shape[0] - 1, len(matrices) * (width := context.shape[1]))
        for index, matrix in enumerate(matrices):
            pool_kernels.sum_runs(context.bounds, matrix.contiguous().numpy(), out.numpy(), index * width)
        return out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        passed, width = gradient.contiguous().numpy(), context.shape[1]
        outs = [gradient.new_empty(*context.shape) for _ in range(passed.shape[1] // width)]
        for index, out in enumerate(outs):
            pool_kernels.spread_runs(context.bounds, out.numpy(), passed, index * width)
        return None, *outs


class Linear(Primitive):
    """start + Σ x[:rows]·weightᵀ over alternating xs and weights. `start` is None, one row, or a matrix."""

    @staticmethod
    def forward(context: Any, rows: int, start: Tensor | None, *operands: Tensor) -> Tensor:
        context.save_for_backward(*operands)
        context.shared_start = start is not None and start.ndim == 1
        outputs = operands[1].shape[0]
        out = operands[0].new_empty(rows, outputs + -outputs % LANES)
        total, width = out.numpy(), out.shape[1]
        running = np.zeros((1, width), np.float32) if start is None else _widened(np.atleast_2d(start.numpy()), width)
        for x, weight in zip(operands[::2], operands[1::2], strict=True):
            _multiply(x.contiguous().numpy()[:rows], _widened(weight.numpy().T, width), running, total)
            running = total
        return out if width == outputs else out[:, :outputs].contiguous()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        operands, (_, wants_start, *wants) = context.saved_tensors, context.needs_input_grad
        gradient, sums = gradient.contiguous(), None
        outs: list[Tensor | None] = [None] * len(operands)
        for index in range(0, len(operands), 2):
            x, weight = operands[index : index + 2]
            if wants[index]:
                outs[index] = _of_input(gradient, weight, x.shape[0])
            if wants[index + 1]:
                outs[index + 1], sums = _of_weight(gradient, x)
        if not wants_start or not context.shared_start:
            return None, gradient if wants_start else None, *outs
        return None, gradient.sum(0) if sums is None else sums, *outs


def _widened(matrix: np.ndarray, width: int) -> np.ndarray:
    if matrix.shape[1] == width:
        return np.ascontiguousarray(matrix)
    wider = np.zeros((len(matrix), width), np.float32)
    wider[:, : matrix.shape[1]] = matrix
    return wider


def _multiply(a: np.ndarray, b: np.ndarray, start: np.ndarray, out: np.ndarray) -> None:
    dense_kernels.product(torch.get_num_threads(), a.size * b.shape[1] // 8, a, b, start, out)


def _of_input(gradient: Tensor, weight: Tensor, all_rows: int) -> Tensor:
    (rows, _), inputs = gradient.shape, weight.shape[1]
    if inputs % LANES:
        return F.pad(gradient @ weight, (0, 0, 0, all_rows - rows))
    out = gradient.new_empty(all_rows, inputs)
    array = out.numpy()
    _multiply(gradient.numpy(), np.ascontiguousarray(weight.numpy()), np.zeros((1, inputs), np.float32), array[:rows])
    if rows < all_rows:
        out[rows:].zero_()
    return out


def _of_weight(gradient: Tensor, x: Tensor) -> tuple[Tensor, Tensor | None]:
    """gradientᵀ·x and, where they come for free, the gradient's column sums."""
    passed, read = gradient.numpy(), x.contiguous().numpy()[: gradient.shape[0]]
    if passed.shape[1] % LANES == 0:
        product, sums = _transposed_product(read, passed)
        return torch.from_numpy(np.ascontiguousarray(product.T)), torch.from_numpy(sums)
    if read.shape[1] % LANES == 0:
        return torch.from_numpy(_transposed_product(passed, read)[0]), None
    return gradient.T @ x[: len(passed)], None


def _shares(rows: int) -> int:
    """The parts of a sum over rows. They depend on the shape alone, so the thread count cannot change the sum."""
    return 16 if rows > 100_000 else 4 if rows > 8192 else 2 if rows > 2048 else 1


def _transposed_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parts = np.zeros((_shares(len(a)), a.shape[1], b.shape[1]), np.float32)
    sums = np.zeros((len(parts), b.shape[1]), np.float32)
    dense_kernels.transposed_product(torch.get_num_threads(), a.size * b.shape[1] // 8, a, b, parts, sums)
    return (parts[0], sums[0]) if len(parts) == 1 else (parts.sum(0), sums.sum(0))


class HeadDots(Primitive):
    @staticmethod
    def forward(context: Any, x: Tensor, vectors: Tensor, heads: int) -> tuple[Tensor, ...]:
        context.save_for_backward(x, vectors)
        out = x.new_empty(vectors.shape[0], x.shape[0], heads)
        launch(dense_kernels.head_dots, x.numel(), x, vectors, out.view(-1, heads))
        return out.unbind()

    @staticmethod
    @once_differentiable
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        x, vectors = context.saved_tensors
        of_x, of_vectors = x.new_empty(x.shape), x.new_zeros(_shares(x.shape[0]), *vectors.shape)
        launch(dense_kernels.head_dots_gradient, x.numel(), x, vectors, torch.cat(gradients), of_x, of_vectors)
        return of_x, of_vectors.sum(0), None


class Cell(Primitive):
    @staticmethod
    def forward(
        context: Any, admit: Tensor, content: Tensor, emit: Tensor, carried: Tensor | None, remember: bool
    ) -> tuple[Tensor, Tensor | None]:
        context.save_for_backward(admit, content, emit, carried)
        context.set_materialize_grads(False)
        hidden, memory = admit.new_empty(admit.shape), admit.new_empty(admit.shape) if remember else None
        launch(dense_kernels.cell, 8 * admit.numel(), admit, content, emit, carried, hidden, memory)
        return hidden, memory

    @staticmethod
    @once_differentiable
    def backward(context: Any, of_hidden: Tensor | None, of_memory: Tensor | None) -> tuple[Tensor | None, ...]:
        inputs = context.saved_tensors
        of_hidden = torch.zeros_like(inputs[0]) if of_hidden is None else of_hidden
        outs = [None if given is None else given.new_empty(given.shape) for given in inputs]
        launch(dense_kernels.cell_gradient, 8 * of_hidden.numel(), *inputs, of_hidden, of_memory, *outs)
        return *outs, None
