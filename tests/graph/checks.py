"""Random graphs, and a way to compare two computations together with their gradients."""

import numpy as np
import pytest
import torch
from scipy import sparse

from sane.graph.adjacency import Adjacency

_CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
# Float32 on a CPU runs the Numba kernels; the others run the portable primitives.
on_every_backend = pytest.mark.parametrize(
    ("device", "dtype"),
    [
        pytest.param("cpu", torch.float64, id="float64"),
        pytest.param("cpu", torch.float32, id="float32"),
        pytest.param("cuda", torch.float32, id="cuda", marks=_CUDA),
    ],
)


def random_links(nodes=14, density=0.3, directed=True, weighted=True, seed=0):
    """A float64 matrix of receivers × senders. Node 0 is isolated, and if directed node 1 only sends."""
    rng = np.random.default_rng(seed)
    links = (rng.random((nodes, nodes)) < density) * (rng.uniform(0.2, 3, (nodes, nodes)) if weighted else 1.0)
    np.fill_diagonal(links, 0)
    links[:2], links[:, 0] = 0, 0
    return torch.from_numpy(links if directed else np.maximum(links, links.T)).float().double()


def adjacency_of(links, device="cpu", dtype=torch.float32):
    return Adjacency.from_matrix(sparse.csr_array(links.to(dtype).numpy()), torch.device(device))


def dense(adjacency):
    matrix = adjacency.weights.new_zeros(adjacency.receiver_count, adjacency.sender_count)
    return matrix.index_put((adjacency.receivers, adjacency.senders.long()), adjacency.weights, accumulate=True)


def with_gradients(out, leaves):
    """`out`, then the gradient of a fixed random projection of it for each leaf, in float64 on the CPU."""
    direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    gradients = torch.autograd.grad(out, list(leaves), direction, materialize_grads=True)
    return [each.detach().cpu().double() for each in (out, *gradients)]


def assert_all_close(found, expected, dtype=torch.float32):
    tolerance = 1e-10 if dtype == torch.float64 else 3e-5
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        scale = max([1.0, *theirs.abs().flatten().tolist()])
        message = f"In entry {index}: {{}}".format
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * scale, msg=message)
