import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.graph.typed_primitives import Groups, grouped_linear


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.integers(0, 230), st.integers(1, 5), st.sampled_from([3, 16, 80]), st.sampled_from([5, 32, 112]), st.booleans()
)
def test_the_grouped_product_and_its_gradients_equal_one_product_for_each_row(rows, count, inputs, outputs, adds):
    rng, generator = np.random.default_rng(rows), torch.Generator().manual_seed(rows)
    kinds = rng.integers(count, size=rows)
    groups, written = Groups.of(kinds, count), np.arange(rows)
    if adds:
        written = np.array([np.count_nonzero(kinds[:row] == kinds[row]) for row in range(rows)], dtype=int)
        groups = groups.writing(written, rows)
    shapes = (rows, inputs), (count, inputs, outputs), (count, outputs), (rows, outputs)
    *operands, passed = (torch.randn(shape, generator=generator, requires_grad=True) for shape in shapes)
    x, weights, biases = operands
    each = torch.einsum("ni,nio->no", x, weights[kinds]) + biases[kinds]
    expected = torch.zeros(rows, outputs).index_add(0, torch.from_numpy(written), each)
    wanted = expected, *torch.autograd.grad(expected, operands, passed)
    for dtype in (torch.float32, torch.float64):
        out = grouped_linear(groups, *(operand.to(dtype) for operand in operands)).float()
        torch.testing.assert_close((out, *torch.autograd.grad(out, operands, passed)), wanted, atol=1e-3, rtol=1e-4)
