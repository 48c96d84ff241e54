from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path
from torch.testing import assert_close

from sane.errors import SaneError
from sane.nn.network import Network
from sane.sampling.batch import FARTHEST, NodeInputs
from sane.sampling.ppr import top_ppr
from sane.training.loop import infer, seeded
from tests.graphs import network
from tests.sampling.drawn import ids_of, inputs_of, irregular, local, sampler_of


def subgraphs(batch):
    """Each target's rows in the batch."""
    return np.split(batch.members.senders.numpy(), batch.members.offsets[1:-1].numpy())


def test_a_batch_is_a_disjoint_union_of_induced_subgraphs_with_their_own_degrees_and_distances():
    graph = irregular(60, 150, weighted=True)
    sampler = sampler_of("shadow_ensemble", graph, fanout=100, top=9, teleport=0.3, readout="sum")
    (hop,) = sampler.batches(inputs_of(graph), 2)
    (ppr,), targets = hop.others, hop.positions.numpy()
    balls = shortest_path(graph.links, unweighted=True)[targets] <= 2
    ranked = top_ppr(graph.links, targets, teleport=0.3, top=9).toarray()
    for batch, expected in ((hop, balls), (ppr, ranked)):
        ids, block = ids_of(batch), local(batch.hops[0].incoming)
        np.testing.assert_allclose(batch.hops[0].incoming.degrees, block.sum(1), rtol=1e-5)
        np.testing.assert_allclose(local(batch.members.row_normalised).sum(1), 1, rtol=1e-5)
        for rows, wanted in zip(subgraphs(batch), expected, strict=True):
            induced = graph.links[ids[rows]][:, ids[rows]].toarray()
            assert sorted(ids[rows]) == np.flatnonzero(wanted).tolist()
            assert np.array_equal(block[rows][:, rows], induced) and (block[rows] > 0).sum() == (induced > 0).sum()
            distances = shortest_path(np.ascontiguousarray(induced), unweighted=True, indices=0)
            assert np.array_equal(batch.distances[rows], np.minimum(distances, FARTHEST))


def test_a_threshold_drops_the_nodes_far_below_the_best():
    graph = irregular()
    (batch,) = sampler_of("shadow_ppr", graph, [3], teleport=0.3, threshold=0.5, readout="sum").batches(
        inputs_of(graph), 1
    )
    scores = top_ppr(graph.links, np.array([3]), teleport=0.3, top=30).toarray()[0] * (np.arange(30) != 3)
    assert set(ids_of(batch)) == {3, *np.flatnonzero(scores >= 0.5 * scores.max())}


def test_subgraphs_too_large_for_a_batch_are_refused():
    sampler = sampler_of("shadow_hop", irregular(4000, 16_000), hops=16, fanout=1000, batch_size=4000)
    with pytest.raises(SaneError, match="Lower the sampler's hops"):
        sampler.shapes(2)


@pytest.mark.parametrize("readout", ["target", "max"])
@pytest.mark.parametrize("name", ["shadow_hop", "shadow_ppr"])
def test_a_deep_prediction_depends_on_its_subgraph_alone(name, readout):
    graph, options = irregular(60, 200), {"fanout": 2} if name == "shadow_hop" else {"top": 6}
    architecture = network(*["gcn", "gat", "sage_mean"] * 2, sampler={"name": name, "readout": readout, **options})
    model = seeded(0, lambda: Network(architecture, 4, 3)).eval()
    alone, among = (sampler_of(name, graph, rows, readout=readout, **options) for rows in ([5], range(5, 60)))
    inside = np.isin(np.arange(60), ids_of(alone.batches(inputs_of(graph), 6)[0]))

    def predicted(sampler, changed):
        features = replace(graph.features, numbers=graph.features.numbers + np.float32(9) * changed[:, None])
        return infer(model, sampler.batches(NodeInputs(features, features.numbers[:, :0]), 6))[0]

    expected = predicted(alone, np.zeros(60, bool))
    assert_close(predicted(among, ~inside), expected, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(predicted(alone, inside & (np.arange(60) != 5)), expected)
