"""The differentiable operations that aggregators are written in.

`x` and `sending` have a row for each sender of the adjacency, `receiving` a row for each receiver, and scores a
row for each edge and a column for each head. Channel c belongs to head c mod heads. Below, v receives and u sends.
Float32 on a CPU runs `tuned`; every other device and precision runs `portable`.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sane.graph import dense_tuned, portable, tuned
from sane.graph.adjacency import Adjacency
from sane.graph.lanes import HEAD_COUNTS, LANES
from sane.graph.portable import sum_messages

__all__ = [
    "Adjacency",
    "additive_scores",
    "attend",
    "dot_scores",
    "gin",
    "head_dots",
    "largest",
    "linear",
    "linear_sum",
    "lstm_cell",
    "normalise",
    "rectified_sum",
    "rectify_and_drop",
    "run_sums",
    "sum_messages",
    "tanh",
    "tanh_scores",
    "weighted_sum",
]

# The tuned dense product is laid out for these registers. There it is up to 2.5 times as fast as torch's.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
_TINY = 1 << 19  # products; up to here, torch's is done before a call of ours has begun
_SMALL = 1 << 19  # floats; up to here, fewer calls save more than threads and prefetching would


def _is_tuned(x: Tensor, heads: int = 1) -> bool:
    return x.is_cpu and x.dtype is torch.float32 and heads in HEAD_COUNTS


def has_tuned_products(x: Tensor) -> bool:
    return _HAS_AVX512 and _is_tuned(x)


def _padded(x: Tensor, multiple: int = LANES) -> Tensor:
    missing = -x.shape[-1] % multiple
    return F.pad(x, (0, missing)) if missing else x


def _cut(out: Tensor, like: Tensor) -> Tensor:
    return out if out.shape[1] == like.shape[1] else out[:, : like.shape[1]]


def _expect(name: str, x: Tensor, rows: int, columns: int | None = None) -> None:
    """The kernels do not check bounds, so a plugin's wrong shape must stop here."""
    if x.ndim != 2 or x.shape[0] != rows or columns not in (None, x.shape[1]):
        raise ValueError(f"{name} must have shape [{rows}, {columns or 'channels'}], not {list(x.shape)}")


def _expect_ends(adjacency: Adjacency, receiving: Tensor, sending: Tensor) -> None:
    _expect("sending", sending, adjacency.sender_count)
    _expect("receiving", receiving, adjacency.receiver_count, sending.shape[1])


def weighted_sum(adjacency: Adjacency, x: Tensor) -> Tensor:
    """Σ_u weight_vu·x_u. The adjacency's weights are constants."""
    _expect("x", x, adjacency.sender_count)
    if _is_tuned(x):
        return _cut(tuned.WeightedSum.run(adjacency, _padded(x)), x)
    return portable.weighted_sum(adjacency, x)


def run_sums(members: Adjacency, matrices: Sequence[Tensor]) -> Tensor:
    """The `weighted_sum` of equal matrices side by side, for a block that has ones, and its senders in order."""
    for x in matrices:
        _expect("each matrix", x, members.edge_count, matrices[0].shape[1])
    if _is_tuned(x) and x.shape[1] % LANES == 0:
        return dense_tuned.RunSums.run(members.offsets, *matrices)
    return weighted_sum(members, torch.cat(list(matrices), dim=1))


def gin(adjacency: Adjacency, x: Tensor, first: nn.Linear, second: nn.Linear) -> Tensor:
    """second(ReLU(first(x_v + Σ_u weight_vu·x_u))). Both have a bias, and `second` keeps the width."""
    _expect("x", x, adjacency.sender_count, first.in_features)
    parameters = first.weight, first.bias, second.weight, second.bias
    _expect("second", parameters[2], first.out_features, first.out_features)
    is_whole = first.in_features % LANES == first.out_features % LANES == 0
    if has_tuned_products(x) and is_whole and x.numel() <= _SMALL:
        return tuned.Gin.run(adjacency, x, *parameters)
    return linear(linear(weighted_sum(adjacency.with_loops, x), *parameters[:2]).relu_(), *parameters[2:])


def rectified_sum(adjacency: Adjacency, x: Tensor, of_edges: Tensor) -> Tensor:
    """Σ_u weight_vu·ReLU(x_u + of_edges_vu), where `of_edges` has a row for each edge."""
    _expect("x", x, adjacency.sender_count)
    _expect("of_edges", of_edges, adjacency.edge_count, x.shape[1])
    if _is_tuned(x):
        return _cut(tuned.RectifiedSum.run(adjacency, _padded(x), _padded(of_edges)), x)
    return portable.rectified_sum(adjacency, x, of_edges)


def largest(adjacency: Adjacency, x: Tensor) -> Tensor:
    """max_u x_u in each channel, whatever the weights; 0 where v has no senders."""
    _expect("x", x, adjacency.sender_count)
    if _is_tuned(x):
        return _cut(tuned.Largest.run(adjacency, _padded(x, 2 * LANES), x.requires_grad), x)
    return portable.largest(adjacency, x)


def additive_scores(adjacency: Adjacency, receiving: Tensor, sending: Tensor, slope: float = 0.2) -> Tensor:
    """LeakyReLU(receiving_v + sending_u), from one number a head at each end."""
    _expect_ends(adjacency, receiving, sending)
    body = tuned.AdditiveScores.run if _is_tuned(sending, sending.shape[1]) else portable.additive_scores
    return body(adjacency, receiving, sending, float(slope))


def dot_scores(adjacency: Adjacency, receiving: Tensor, sending: Tensor, heads: int) -> Tensor:
    """Σ receiving_v ⊙ sending_u over each head's channels."""
    _expect_ends(adjacency, receiving, sending)
    if _is_tuned(sending, heads):
        return tuned.DotScores.run(adjacency, _padded(receiving), _padded(sending), heads)
    return portable.dot_scores(adjacency, receiving, sending, heads)


def tanh_scores(adjacency: Adjacency, receiving: Tensor, sending: Tensor, mix: Tensor, heads: int) -> Tensor:
    """Σ mix ⊙ tanh(receiving_v + sending_u) over each head's channels; `mix` is [1, channels]."""
    _expect_ends(adjacency, receiving, sending)
    _expect("mix", mix, 1, sending.shape[1])
    if _is_tuned(sending, heads):
        return tuned.TanhScores.run(adjacency, _padded(receiving), _padded(sending), _padded(mix), heads)
    return portable.tanh_scores(adjacency, receiving, sending, mix, heads)


def attend(adjacency: Adjacency, scores: Tensor, x: Tensor) -> Tensor:
    """Σ_u softmax_u(score_vu + log weight_vu)·x_u, head by head; 0 where v has no senders."""
    _expect("x", x, adjacency.sender_count)
    _expect("scores", scores, adjacency.edge_count)
    if adjacency.weighted:
        scores = scores + adjacency.log_weights
    if _is_tuned(x, scores.shape[1]):
        return _cut(tuned.Attend.run(adjacency, scores, _padded(x)), x)
    return portable.attend(adjacency, scores, x)


def rectify_and_drop(
    x: Tensor, *, slope: float = 1.0, rate: float = 0.0, seed: int = 0, residual: Tensor | None = None
) -> Tensor:
    """dropout(LeakyReLU(x)) + residual in one pass. Slope 0 is ReLU and 1 the identity; `seed` fixes the mask."""
    if slope == 1 and not rate and residual is None:
        return x
    if residual is not None:
        _expect("residual", residual, *x.shape)
    body = dense_tuned.RectifyAndDrop.run if _is_tuned(x) else portable.rectify_and_drop
    return body(x, residual, float(slope), float(rate), seed)


def normalise(x: Tensor, norm: nn.BatchNorm1d, momentum: float, slope: float = 1.0) -> Tensor:
    """LeakyReLU(norm(x)) by the statistics of x's two or more rows, towards which the norm's running ones move."""
    weight, bias, running = norm.weight, norm.bias, (norm.running_mean, norm.running_var)
    _expect("x", x, x.shape[0], weight.shape[0])
    if _is_tuned(x) and weight.dtype is x.dtype and x.shape[1] % LANES == 0:
        return dense_tuned.Normalise.run(x, weight, bias, (*running, momentum, norm.eps), slope)
    return rectify_and_drop(F.batch_norm(x, *running, weight, bias, True, momentum, norm.eps), slope=slope)


def linear(x: Tensor, weight: Tensor, start: Tensor | None = None) -> Tensor:
    """start + x·weightᵀ, where `start` is a bias, or a whole matrix that is then added at no cost."""
    return linear_sum(x.shape[0], start, x, weight)


def linear_sum(rows: int, start: Tensor | None, *operands: Tensor) -> Tensor:
    """start + Σ x[:rows]·weightᵀ, in one pass over the result. `operands` are x, weight, x, weight, …"""
    pairs, outputs = list(zip(operands[::2], operands[1::2], strict=True)), operands[1].shape[0]
    if has_tuned_products(operands[0]) and rows > 1 and rows * operands[1].numel() > _TINY:
        fits = all(x.ndim == 2 and x.shape[0] >= rows and weight.shape == (outputs, x.shape[1]) for x, weight in pairs)
        if fits and (start is None or start.shape in ((outputs,), (rows, outputs))):
            return dense_tuned.Linear.run(rows, start, *operands)
    for x, weight in pairs:
        x = x if x.shape[0] == rows else x[:rows]
        start = F.linear(x, weight) if start is None else torch.addmm(start, x, weight.T)
    assert start is not None
    return start


def head_dots(x: Tensor, vectors: Tensor, heads: int) -> tuple[Tensor, ...]:
    """For each row of `vectors`, Σ vector ⊙ x over each head's channels: [rows of x, heads]."""
    _expect("vectors", vectors, vectors.shape[0], x.shape[1])
    if _is_tuned(x, heads):
        return dense_tuned.HeadDots.run(_padded(x), _padded(vectors), heads)
    return tuple((x * vector).unflatten(1, (-1, heads)).sum(1) for vector in vectors)


def tanh(x: Tensor) -> Tensor:
    """By way of the sigmoid, which torch computes several times faster on a CPU."""
    return (x + x).sigmoid_().mul(2).sub_(1) if _is_tuned(x) else x.tanh()


def lstm_cell(
    admit: Tensor, content: Tensor, emit: Tensor, carried: Tensor | None = None, *, remember: bool = True
) -> tuple[Tensor, Tensor | None]:
    """σ(emit)⊙tanh(memory) and, if asked to remember it, memory = σ(admit)⊙tanh(content) + carried."""
    for given in (content, emit, admit if carried is None else carried):
        _expect("each gate", given, *admit.shape)
    body = dense_tuned.Cell.run if _is_tuned(admit) and admit.shape[1] % LANES == 0 else portable.lstm_cell
    return body(admit, content, emit, carried, remember)
