import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

from sane.graph.adjacency import Adjacency
from sane.nn.edge_term import EdgeTerm
from sane.sampling.batch import Hop
from sane.sampling.collection import runs
from sane.space.registry import READOUTS
from tests.graph.checks import adjacency_of, assert_all_close, random_links, with_gradients

POOLS = {"sum": [pyg.global_add_pool], "mean": [pyg.global_mean_pool], "max": [pyg.global_max_pool]}
POOLS["combined"] = [pool for (pool,) in POOLS.values()]


@pytest.mark.parametrize("name", POOLS)
def test_a_readout_equals_pygs_pools(name):
    starts, x = (
        np.array([0, 3, 4, 9]),
        torch.randn(9, 5, generator=torch.Generator().manual_seed(0), requires_grad=True),
    )
    batch = torch.repeat_interleave(torch.from_numpy(np.diff(starts)))
    found = READOUTS[name](5)(Adjacency.from_matrix(runs(starts), x.device), x)
    expected = torch.cat([pool(x, batch) for pool in POOLS[name]], dim=1)
    assert_all_close(with_gradients(found, [x]), with_gradients(expected, [x]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_edge_term_equals_gine_without_its_own_term(dtype):
    torch.manual_seed(0)
    adjacency, term = adjacency_of(random_links(weighted=False), dtype=dtype), EdgeTerm(3, 20, 7).to(dtype)
    x, features = (
        torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((14, 20), (adjacency.edge_count, 3))
    )
    gine = pyg.GINEConv(torch.nn.Sequential(term.linear), eps=-1.0, edge_dim=3).to(dtype)
    gine.lin.load_state_dict(term.embedding.state_dict())
    start, edges = torch.randn(14, 7, dtype=dtype), torch.stack([adjacency.senders.long(), adjacency.receivers])
    found = term(x, Hop(adjacency, adjacency, features), start)
    expected = start + gine(x, edges, features)
    assert_all_close(with_gradients(found, [x, features]), with_gradients(expected, [x, features]), dtype)
