import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.graph.primitives import weighted_sum
from sane.sampling.neighbor import NeighborSampler
from tests.schemas import CPU, dense_blocks, random_typed

ROWS = np.arange(14)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 3))
def test_each_relation_gives_its_own_fanout_of_real_edges(seed, fanout, depth):
    graph = random_typed(seed, edges=60)
    draw = NeighborSampler(graph, ROWS, CPU, typed=True, fanout=fanout).draw(ROWS[:5], depth, seed)
    blocks = dense_blocks(graph.schema)[:, draw.nodes][:, :, draw.nodes]
    for block in (hop.typed for hop in draw.hops):
        edges, drawn = block.adjacency, torch.zeros_like(blocks)
        drawn[block.per_edge(block.run_kinds), edges.receivers, edges.senders] = 1
        degrees = dense_blocks(graph.schema)[:, draw.nodes[: edges.receiver_count]].sum(2)
        assert (drawn <= blocks).all()
        assert torch.equal(drawn[:, : edges.receiver_count].sum(2), degrees.clamp(max=fanout))
        assert np.array_equal(block.node_types, graph.schema.node_types[draw.nodes[: edges.sender_count]])


def test_each_relations_sampled_mean_is_unbiased():
    graph = random_typed(weighted=True, edges=60)
    sampler, x = NeighborSampler(graph, ROWS, CPU, typed=True, fanout=2), torch.from_numpy(graph.features.numbers)
    draws = [sampler.draw(ROWS, 1, seed) for seed in range(600)]
    means = torch.stack([weighted_sum(draw.hops[0].typed.means, x[draw.nodes]) for draw in draws])
    block = draws[0].hops[0].typed
    weights = dense_blocks(graph.schema)[block.run_kinds, block.run_receivers]
    errors = means.mean(0) - weights @ x / weights.sum(1, keepdim=True)
    assert (errors.abs() <= 4.5 * means.std(0) / len(means) ** 0.5 + 1e-5).all()
    assert means.std(0).max() > 0.3
