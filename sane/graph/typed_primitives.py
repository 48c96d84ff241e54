"""The two differentiable operations that typed layers need beyond `primitives`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sane.graph import grouped_kernels, kernels
from sane.graph.adjacency import Adjacency
from sane.graph.lanes import HEAD_COUNTS, LANES
from sane.graph.launching import Primitive, launch, once_differentiable
from sane.graph.portable import sum_messages


@dataclass(frozen=True, eq=False)
class Groups:
    """Entries that each read one row and write one. No group reads or writes the same row twice."""

    offsets: np.ndarray  # int64 [groups + 1]: group g's entries are offsets[g]:offsets[g + 1]
    reads: np.ndarray  # int32 [entries]
    writes: np.ndarray  # int32 [entries]
    rows_read: int
    rows_written: int

    @classmethod
    def of(cls, kinds: np.ndarray, count: int) -> "Groups":
        """Row i is read and written by the group `kinds[i]`, of `count`."""
        order = np.argsort(kinds.astype(np.min_scalar_type(count)), kind="stable").astype(np.int32)
        return cls(np.r_[0, np.bincount(kinds, minlength=count).cumsum()], order, order, len(kinds), len(kinds))

    def writing(self, rows: np.ndarray, count: int) -> "Groups":
        """With `rows[i]`, of `count`, written in place of row i."""
        return Groups(self.offsets, self.reads, rows[self.writes].astype(np.int32), self.rows_read, count)

    @cached_property
    def reversed(self) -> "Groups":
        return Groups(self.offsets, self.writes, self.reads, self.rows_written, self.rows_read)

    @cached_property
    def writes_once(self) -> bool:
        return len(self.writes) == self.rows_written and bool(np.bincount(self.writes, minlength=1).max() <= 1)


def _product(groups: Groups, x: Tensor, weights: Tensor, biases: Tensor | None) -> Tensor:
    adds, width = not groups.writes_once, weights.shape[2]
    out = (x.new_zeros if adds else x.new_empty)(groups.rows_written, width)
    biases = x.new_zeros(len(weights), width) if biases is None else biases
    work = len(groups.reads) * x.shape[1] * width // (8 * max(len(weights), 1))
    launch(grouped_kernels.product, work, groups.offsets, groups.reads, groups.writes, x, weights, biases, adds, out)
    return out


class _GroupedLinear(Primitive):
    @staticmethod
    def forward(context: Any, groups: Groups, x: Tensor, weights: Tensor, biases: Tensor | None) -> Tensor:
        context.groups = groups
        context.save_for_backward(x, weights)
        return _product(groups, x, weights, biases)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor, Tensor | None]:
        groups, (x, weights), gradient = context.groups, context.saved_tensors, gradient.contiguous()
        of_weights, of_biases = x.new_zeros(weights.shape), x.new_zeros(len(weights), weights.shape[2])
        entries, work = (groups.offsets, groups.reads, groups.writes), len(groups.reads) * x.shape[1] * 8
        launch(grouped_kernels.weight_gradient, work, *entries, x, gradient, of_weights, of_biases)
        of_x = _product(groups.reversed, gradient, weights.mT, None) if context.needs_input_grad[1] else None
        return None, of_x, of_weights, of_biases if context.needs_input_grad[3] else None


def _portable_product(groups: Groups, x: Tensor, weights: Tensor, biases: Tensor | None) -> Tensor:
    reads, writes = (torch.from_numpy(rows).to(x.device) for rows in (groups.reads, groups.writes))
    sizes = [stop - start for start, stop in pairwise(groups.offsets.tolist())]
    starts = x.new_zeros(len(weights), 1) if biases is None else biases
    parts = [x.new_zeros(0, weights.shape[2]), *map(torch.addmm, starts, x[reads].split(sizes), weights)]
    return x.new_zeros(groups.rows_written, weights.shape[2]).index_add(0, writes, torch.cat(parts))


def grouped_linear(groups: Groups, x: Tensor, weights: Tensor, biases: Tensor | None = None) -> Tensor:
    """Each entry of group g adds x[read]·weights[g] + biases[g] to the row that it writes.

    `weights` are [groups, in, out], and x may have further rows.
    """
    count, inputs, outputs = weights.shape
    if count != len(groups.offsets) - 1 or x.shape[1] != inputs or len(x) < groups.rows_read:
        raise ValueError(f"x {list(x.shape)} and weights {list(weights.shape)} do not fit these groups")
    x = x if len(x) == groups.rows_read else x[: groups.rows_read]
    if not x.is_cpu or x.dtype is not torch.float32:
        return _portable_product(groups, x, weights, biases)
    more_inputs, more_outputs = -inputs % LANES, -outputs % LANES
    if not more_inputs and not more_outputs:
        return _GroupedLinear.run(groups, x, weights, biases)
    x, weights = F.pad(x, (0, more_inputs)), F.pad(weights, (0, more_outputs, 0, more_inputs))
    biases = None if biases is None else F.pad(biases, (0, more_outputs))
    return _GroupedLinear.run(groups, x, weights, biases)[:, :outputs].contiguous()


class _Softmax(Primitive):
    @staticmethod
    def forward(context: Any, adjacency: Adjacency, scores: Tensor) -> Tensor:
        context.adjacency, shares = adjacency, scores.new_empty(scores.shape)
        launch(kernels.softmax, 16 * adjacency.edge_count, adjacency.offsets, scores, shares)
        context.save_for_backward(shares)
        return shares

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        adjacency, out = context.adjacency, gradient.clone(memory_format=torch.contiguous_format)
        launch(kernels.softmax_gradient, 16 * adjacency.edge_count, adjacency.offsets, *context.saved_tensors, out)
        return None, out


def edge_softmax(adjacency: Adjacency, scores: Tensor) -> Tensor:
    """The share that `attend` gives each edge, for each head."""
    if adjacency.weighted:
        scores = scores + adjacency.log_weights
    if scores.is_cpu and scores.dtype is torch.float32 and scores.shape[1] in HEAD_COUNTS:
        return _Softmax.run(adjacency, scores)
    receivers = adjacency.receivers
    below = scores - torch.segment_reduce(scores.detach(), "max", offsets=adjacency.offsets)[receivers]
    shares = below.clamp(min=-60).exp()  # never 0, so that its logarithm has a gradient
    return shares / sum_messages(adjacency, shares)[receivers]
