"""Float32 on a CPU runs the tuned kernels. Float64 runs the portable bodies, which are their reference."""

from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from scipy import sparse

from sane.graph import compiling, primitives
from sane.graph.adjacency import Adjacency
from sane.sampling.collection import runs
from tests.graph.checks import adjacency_of, assert_all_close, on_every_backend, random_links, with_gradients

quickly = settings(derandomize=True, deadline=None, max_examples=60)
LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.t().contiguous().t(),
    "strided": lambda x: torch.stack([x, x], dim=-1)[..., 0],
}
layouts = strategies.sampled_from(list(LAYOUTS))
widths = strategies.sampled_from([1, 2, 7, 16, 31, 32, 48, 64, 100, 112, 144])


@pytest.fixture(autouse=True, scope="module")
def tuned_however_small():
    with patch.object(primitives, "_TINY", 0):
        yield


class Block(NamedTuple):
    receivers: int
    others: int  # nodes that only send to the block
    density: float
    weighted: bool
    seed: int

    def adjacency(self, dtype):
        senders = self.receivers + self.others
        links = random_links(senders + 2, self.density, weighted=self.weighted, seed=self.seed)
        links[: self.receivers, senders:] = 0
        return adjacency_of(links, dtype=dtype).first(self.receivers, senders)


blocks = strategies.builds(
    Block,
    strategies.sampled_from([13, 1, 3, 40]),
    strategies.sampled_from([0, 1, 9]),
    strategies.sampled_from([0.3, 0, 1]),
    strategies.booleans(),
    strategies.integers(0, 99),
)


def assert_tuned_equals_portable(compute, shapes, layout="contiguous", scale=1):
    """`compute(dtype, *operands)` on random operands, whose gradient comes back in `layout` too."""
    generator = torch.Generator().manual_seed(0)
    operands = [scale * torch.randn(shape, generator=generator) for shape in shapes]
    results = []
    for dtype in (torch.float32, torch.float64):
        leaves = [operand.to(dtype, copy=True).requires_grad_() for operand in operands]
        out = compute(dtype, *map(LAYOUTS[layout], leaves))
        out.register_hook(LAYOUTS[layout])
        results.append(with_gradients(out, leaves))
    assert_all_close(*results)


@pytest.mark.parametrize("primitive", [primitives.weighted_sum, primitives.largest])
@quickly
@given(blocks, widths, layouts)
def test_tuned_pooling_equals_portable(primitive, block, width, layout):
    shapes = [(block.receivers + block.others, width)]
    assert_tuned_equals_portable(lambda dtype, x: primitive(block.adjacency(dtype), x), shapes, layout)


@settings(quickly, max_examples=20)
@given(blocks, widths, layouts)
def test_the_tuned_rectified_sum_equals_portable(block, width, layout):
    shapes = [(block.receivers + block.others, width), (block.adjacency(torch.float32).edge_count, width)]
    assert_tuned_equals_portable(
        lambda dtype, *ins: primitives.rectified_sum(block.adjacency(dtype), *ins), shapes, layout
    )


@settings(quickly, max_examples=20)
@given(blocks | strategies.just(Block(200, 3, 0.02, True, 0)), *[strategies.sampled_from([16, 48, 64])] * 2, layouts)
def test_the_gin_in_one_pass_equals_its_steps(block, inputs, width, layout):
    def compute(dtype, x, *parameters):
        first, second = (
            SimpleNamespace(weight=weight / 4, bias=bias, in_features=weight.shape[1], out_features=width)
            for weight, bias in (parameters[:2], parameters[2:])
        )
        return primitives.gin(block.adjacency(dtype), x, first, second)

    shapes = [(block.receivers + block.others, inputs), (width, inputs), (width,), (width, width), (width,)]
    assert_tuned_equals_portable(compute, shapes, layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tuned_run_sums_equal_the_sums_of_the_matrices_side_by_side(layout):
    members = Adjacency.from_matrix(runs(np.array([0, 4, 5, 12])), torch.device("cpu"))
    assert_tuned_equals_portable(lambda _, *matrices: primitives.run_sums(members, matrices), [(12, 32)] * 3, layout)


@settings(quickly, max_examples=30)
@given(strategies.sampled_from([5, 128, 300]), widths, strategies.sampled_from([0.0, 0.01, 1.0]), layouts)
def test_the_tuned_batch_norm_equals_torchs_with_its_running_statistics(rows, width, slope, layout):
    running = []

    def compute(dtype, x, weight, bias):
        means, variances = torch.zeros(width, dtype=dtype), torch.ones(width, dtype=dtype)
        running.append((means, variances))
        weight = weight.contiguous()  # torch's own backward pass misreads a strided one
        norm = SimpleNamespace(weight=weight, bias=bias, running_mean=means, running_var=variances, eps=1e-5)
        return primitives.normalise(x + 3, norm, 0.3, slope)

    assert_tuned_equals_portable(compute, [(rows, width), (width,), (width,)], layout)
    assert_all_close([each.double() for each in running[0]], running[1])


@pytest.mark.parametrize("heads", [1, 2, 3, 4, 6, 8, 16])
@pytest.mark.parametrize("name", ["additive_scores", "dot_scores", "tanh_scores", "attend"])
@settings(quickly, max_examples=20)
@given(blocks, strategies.sampled_from([1, 3, 8, 17]), layouts)
def test_tuned_attention_equals_portable(name, heads, block, channels, layout):
    receivers, senders, width = block.receivers, block.receivers + block.others, heads * channels
    shapes, options = {
        "additive_scores": ([(receivers, heads), (senders, heads)], []),
        "dot_scores": ([(receivers, width), (senders, width)], [heads]),
        "tanh_scores": ([(receivers, width), (senders, width), (1, width)], [heads]),
        "attend": ([(block.adjacency(torch.float32).edge_count, heads), (senders, width)], []),
    }[name]

    def compute(dtype, *operands):
        return getattr(primitives, name)(block.adjacency(dtype), *operands, *options)

    assert_tuned_equals_portable(compute, shapes, layout)


@pytest.mark.parametrize("scale", [1e2, 1e6, 1e30])
def test_huge_scores_do_not_overflow(scale):
    block = Block(13, 0, 0.5, False, 0)

    def enlarged(x):  # with the gradient left as it is, so that one tolerance serves
        return (x * scale).detach() + (x - x.detach())

    def attend(dtype, scores, x):
        return primitives.attend(block.adjacency(dtype), enlarged(scores), x)

    def squash(dtype, receiving, sending, mix):
        return primitives.tanh_scores(block.adjacency(dtype), enlarged(receiving), enlarged(sending), mix, 4)

    assert_tuned_equals_portable(attend, [(block.adjacency(torch.float32).edge_count, 4), (13, 8)])
    assert_tuned_equals_portable(squash, [(13, 8), (13, 8), (1, 8)])


@quickly
@given(
    strategies.sampled_from([0, 1, 2, 5, 97, 200]),
    widths,
    widths,
    strategies.sampled_from(["nothing", "bias", "matrix"]),
    layouts,
)
def test_the_tuned_linear_map_equals_torchs(rows, inputs, outputs, start, layout):
    starts = {"nothing": [], "bias": [(outputs,)], "matrix": [(rows, outputs)]}[start]
    shapes = [(rows, inputs), (outputs, inputs), *starts]
    assert_tuned_equals_portable(lambda _, *operands: primitives.linear(*operands), shapes, layout)


@quickly
@given(strategies.sampled_from([2, 7, 100]), widths, widths, widths, layouts)
def test_a_tuned_sum_of_linear_maps_on_a_prefix_equals_torchs(rows, first, second, outputs, layout):
    shapes = [(outputs,), (rows, first), (outputs, first), (rows + 9, second), (outputs, second)]
    assert_tuned_equals_portable(lambda _, *operands: primitives.linear_sum(rows, *operands), shapes, layout)


@quickly
@given(strategies.sampled_from([0, 1, 50]), strategies.sampled_from([1, 2, 3, 8, 16]), widths, layouts)
def test_tuned_head_dots_equal_portable(rows, heads, channels, layout):
    def compute(_, x, vectors):
        return torch.cat(primitives.head_dots(x, vectors, heads))

    assert_tuned_equals_portable(compute, [(rows, heads * channels), (2, heads * channels)], layout)


def test_the_tuned_linear_map_sums_many_rows():
    assert_tuned_equals_portable(lambda _, *given: primitives.linear(*given), [(9001, 5), (3, 5), (3,)])


@quickly
@given(widths, strategies.booleans(), strategies.booleans(), layouts, strategies.sampled_from([1, 200]))
def test_the_tuned_lstm_cell_equals_portable(width, carried, remember, layout, scale):
    def compute(dtype, *gates):
        hidden, memory = primitives.lstm_cell(*gates, remember=remember)
        return torch.cat([hidden, memory]) if remember else hidden

    assert_tuned_equals_portable(compute, [(5, width)] * (3 + carried), layout, scale)


@quickly
@given(widths, strategies.sampled_from([0, 0.01, 1]), strategies.booleans(), layouts)
def test_the_tuned_rectifier_equals_portable(width, slope, has_residual, layout):
    def compute(dtype, x, residual=None):
        return primitives.rectify_and_drop(x, slope=slope, residual=residual)

    assert_tuned_equals_portable(compute, [(5, width)] * (1 + has_residual), layout)


@on_every_backend
def test_tied_maxima_share_one_gradient(device, dtype):
    links, x = random_links(), torch.zeros(14, 3, device=device, dtype=dtype, requires_grad=True)
    primitives.largest(adjacency_of(links, device, dtype), x).sum().backward()
    assert x.grad.sum(0).tolist() == pytest.approx([links.any(1).sum().item()] * 3)


def test_a_wrong_shape_is_refused_before_it_reaches_a_kernel():
    adjacency, right, short = adjacency_of(random_links()), torch.ones(14, 4), torch.ones(13, 4)
    for primitive, arguments in [
        (primitives.weighted_sum, [short]),
        (primitives.largest, [short]),
        (primitives.additive_scores, [short, right]),
        (primitives.dot_scores, [right, short, 2]),
        (primitives.tanh_scores, [right, right, torch.ones(1, 2), 2]),
        (primitives.attend, [short, right]),
    ]:
        with pytest.raises(ValueError, match="must have shape"):
            primitive(adjacency, *arguments)


@on_every_backend
@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_at_its_rate_and_keeps_the_mean(rate, device, dtype):
    out = primitives.rectify_and_drop(torch.ones(1000, 100, device=device, dtype=dtype), rate=rate, seed=5)
    assert out.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (out == 0).double().mean().item() == pytest.approx(rate, abs=0.006)


@on_every_backend
def test_dropout_is_fixed_by_its_seed_and_otherwise_independent(device, dtype):
    def signs(seed):
        ones = torch.ones(2000, 64, device=device, dtype=dtype)
        return primitives.rectify_and_drop(ones, rate=0.5, seed=seed) - 1

    first = signs(7)
    assert torch.equal(first, signs(7))
    for other in (signs(8), signs(2**32 - 1), first.roll(1, 0), first.roll(1, 1)):
        assert (first * other).mean().abs() < 0.012  # four standard errors
    assert (first.T @ first / 2000).fill_diagonal_(0).abs().max() < 0.11


@on_every_backend
@pytest.mark.parametrize("has_residual", [False, True])
@pytest.mark.parametrize("slope", [0, 0.01, 1])
def test_dropouts_backward_pass_uses_the_forward_mask(slope, has_residual, device, dtype):
    torch.manual_seed(0)
    x, residual = leaves = [torch.randn(30, 7, device=device, dtype=dtype, requires_grad=True) for _ in "xr"]
    mask = primitives.rectify_and_drop(torch.ones_like(x), rate=0.4, seed=3)
    found = primitives.rectify_and_drop(x, slope=slope, rate=0.4, seed=3, residual=residual if has_residual else None)
    expected = torch.where(x > 0, x, slope * x) * mask + has_residual * residual
    assert_all_close(with_gradients(found, leaves), with_gradients(expected, leaves), dtype)


def test_threaded_kernels_equal_serial_ones_bit_for_bit(monkeypatch):
    if compiling._openmp_threads() < 2:
        pytest.skip("needs two cores and Numba's OpenMP layer")
    adjacency, threaded_calls = adjacency_of(random_links(400, 0.1)), []
    x = torch.randn(400, 112, generator=torch.Generator().manual_seed(0), requires_grad=True)
    set_threads = numba.set_num_threads
    monkeypatch.setattr(numba, "set_num_threads", lambda n: threaded_calls.append(set_threads(n)))

    def run(threads):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        return with_gradients(primitives.weighted_sum(adjacency, x), [x])

    before = torch.get_num_threads()
    serial, threaded = run(1), run(2)
    torch.set_num_threads(before)
    assert len(threaded_calls) == 2
    assert all(map(torch.equal, serial, threaded))


def test_a_sum_over_more_rows_than_the_cache_holds_is_the_sparse_product():
    matrix = sparse.csr_array(np.random.default_rng(0).binomial(2, 0.001, (50, 14_000)).astype(np.float32))
    x = torch.randn(14_000, 80, generator=torch.Generator().manual_seed(0))
    found = primitives.weighted_sum(Adjacency.from_matrix(matrix, x.device), x)
    np.testing.assert_allclose(found, matrix @ x.numpy(), atol=1e-5)
