"""The one sparse structure that every aggregator runs on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sane.errors import SaneError
from sane.graph.compiling import compiled
from sane.graph.graph import canonical_links


def links_of(edge_index: Tensor, node_count: int, weights: Tensor | None, *, directed: bool) -> sparse.csr_array:
    """`canonical_links` of PyG's [2, edges] of senders and receivers."""
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
        raise SaneError(f"edge_index must be integers of shape [2, edges], not {list(edge_index.shape)}.")
    senders, receivers = pairs = edge_index.numpy(force=True)
    if pairs.size and not 0 <= pairs.min() <= pairs.max() < node_count:
        raise SaneError(f"edge_index names nodes {pairs.min()} to {pairs.max()}, but x has {node_count} rows.")
    if weights is not None and (weights.shape != senders.shape or not bool((weights >= 0).all())):
        raise SaneError("edge_weight must hold one number, zero or more, for each column of edge_index.")
    values = None if weights is None else weights.numpy(force=True)
    return canonical_links(senders, receivers, node_count, values, directed=directed)


@compiled
def _by_sender(offsets: np.ndarray, senders: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort. A sampled block is transposed in every step, where scipy's checks would cost more than this."""
    starts = np.zeros(count + 2, np.int64)
    for sender in senders:
        starts[np.uint64(sender + 2)] += 1
    starts = np.cumsum(starts)
    receivers, numbers = np.empty(len(senders), np.int32), np.empty(len(senders), np.int32)
    for receiver in range(len(offsets) - 1):
        for edge in range(np.uint64(offsets[receiver]), np.uint64(offsets[receiver + 1])):
            cursor = np.uint64(senders[edge] + 1)
            place = np.uint64(starts[cursor])
            receivers[place], numbers[place] = receiver, edge
            starts[cursor] += 1
    return starts[:-1], receivers, numbers


@compiled
def _looped(offsets: np.ndarray, senders: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row begins with its own loop."""
    count = len(senders) + len(offsets) - 1
    all_senders, all_weights = np.empty(count, senders.dtype), np.ones(count, weights.dtype)
    for row in range(len(offsets) - 1):
        all_senders[offsets[row] + row] = row
        for edge in range(offsets[row], offsets[row + 1]):
            all_senders[edge + row + 1], all_weights[edge + row + 1] = senders[edge], weights[edge]
    return offsets + np.arange(len(offsets)), all_senders, all_weights


@dataclass(frozen=True, eq=False)
class Adjacency:
    """A CSR block of receivers × senders, in which receiver i is also sender i.

    Edges are numbered in row order. Derived blocks are cached, so asking for one in every forward pass is free.
    """

    offsets: Tensor  # int64 [receivers + 1]: receiver v's edges are offsets[v]:offsets[v + 1]
    senders: Tensor  # int32 [edges]
    weights: Tensor  # [edges], positive
    degrees: Tensor  # [senders]: the total weight that each receives in the whole graph
    weighted: bool = False  # False: every weight is 1
    used_once: bool = False  # so a transpose would not repay its making
    _same_pattern: "Adjacency | None" = None  # shares the work of transposing

    @classmethod
    def from_matrix(
        cls, matrix: sparse.csr_array, device: torch.device, degrees: np.ndarray | None = None
    ) -> "Adjacency":
        """`degrees` default to the row sums, padded or cut to the number of senders."""
        if degrees is None:
            degrees = np.resize(matrix.sum(axis=1), matrix.shape[1]).astype(matrix.dtype)
        return cls(
            torch.as_tensor(matrix.indptr, dtype=torch.int64, device=device),
            torch.as_tensor(matrix.indices, dtype=torch.int32, device=device),
            torch.as_tensor(matrix.data, device=device),
            torch.as_tensor(degrees, device=device),
            weighted=bool((matrix.data != 1).any()),
        )

    @property
    def receiver_count(self) -> int:
        return self.offsets.shape[0] - 1

    @property
    def sender_count(self) -> int:
        return self.degrees.shape[0]

    @property
    def edge_count(self) -> int:
        return self.senders.shape[0]

    @property
    def receivers(self) -> Tensor:
        """int64 [edges]: each edge's receiver."""
        return torch.repeat_interleave(self.offsets.diff(), output_size=self.edge_count)

    def own(self, x: Tensor) -> Tensor:
        """The receivers' rows of a matrix that has a row for each sender."""
        return x if x.shape[0] == self.receiver_count else x[: self.receiver_count]

    def first(self, receivers: int, senders: int) -> "Adjacency":
        """The top left corner, which must hold all the edges of its receivers. Nothing is copied."""
        if (receivers, senders) == (self.receiver_count, self.sender_count):
            return self
        edges = int(self.offsets[receivers])
        return Adjacency(
            self.offsets[: receivers + 1],
            self.senders[:edges],
            self.weights[:edges],
            self.degrees[:senders],
            self.weighted,
        )

    def reweighted(self, weights: Tensor) -> "Adjacency":
        return replace(self, weights=weights, weighted=True, _same_pattern=self._same_pattern or self)

    @cached_property
    def with_loops(self) -> "Adjacency":
        """A + I."""
        arrays = _looped(*(each.numpy(force=True) for each in (self.offsets, self.senders, self.weights)))
        offsets, senders, weights = (torch.from_numpy(array).to(self.offsets.device) for array in arrays)
        return Adjacency(offsets, senders, weights, self.degrees + 1, self.weighted)

    @cached_property
    def row_normalised(self) -> "Adjacency":
        """D⁻¹·A."""
        return self.reweighted(self.weights / self.degrees.index_select(0, self.receivers))

    @cached_property
    def symmetrically_normalised(self) -> "Adjacency":
        """D^-½·A·D^-½, where a sender that receives nothing sends nothing."""
        scale = self.degrees.rsqrt().nan_to_num(posinf=0)
        receiving, sending = scale.index_select(0, self.receivers), scale.index_select(0, self.senders)
        return self.reweighted(self.weights * receiving * sending)

    @cached_property
    def log_weights(self) -> Tensor:
        return self.weights.log()[:, None]

    @cached_property
    def transposed_pattern(self) -> tuple[Tensor, Tensor, Tensor]:
        """The edges grouped by sender: offsets, receivers, and each one's number in this block."""
        if self._same_pattern is not None:
            return self._same_pattern.transposed_pattern
        pattern = _by_sender(self.offsets.numpy(force=True), self.senders.numpy(force=True), self.sender_count)
        offsets, receivers, numbers = (torch.from_numpy(array).to(self.offsets.device) for array in pattern)
        return offsets, receivers, numbers

    @cached_property
    def transposed_weights(self) -> Tensor:
        return self.weights.index_select(0, self.transposed_pattern[2]) if self.weighted else self.weights

    @cached_property
    def transposed_places(self) -> Tensor:
        """For the edges grouped by sender, each one's place among its receiver's edges."""
        _, receivers, edges = self.transposed_pattern
        return (edges - self.offsets[receivers]).float()
