from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path
from torch.testing import assert_close

from sane.graph.graph import Features
from sane.nn.network import Path
from sane.sampling.batch import NodeInputs
from sane.sampling.samplers import SAMPLERS
from sane.training.loop import infer
from tests.nn.formulas import affine, gcn, within
from tests.nn.test_network import CANDIDATES, COMBINERS, LATE, NAMES, NODES, batches_of, make_graph, make_network

GRAPH = make_graph(0.012, directed=False)
DISTANCES = shortest_path(GRAPH.links, unweighted=True)
ROWS = np.array([7, 0, 60, 119])
POOLS = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}


def subgraph_batches(network, sampler, rows=ROWS, features=GRAPH.features):
    options = {key: value for key, value in sampler.items() if key != "name"}
    made = SAMPLERS[sampler["name"]](GRAPH, rows, torch.device("cpu"), **options)
    return made.batches(NodeInputs(features, np.zeros((NODES, LATE), np.float32)), network.depth)


@pytest.mark.parametrize("readout", ["target", *POOLS])
def test_shadow_is_a_gnn_with_distances_and_a_readout_on_each_targets_own_subgraph(readout):
    sampler = {"name": "shadow_hop", "fanout": NODES, "readout": readout}
    network = make_network(["gcn"] * 4, layer_aggregator="max", sampler=sampler, normalise_embedding=True)
    p = network.state_dict()
    for target, found in zip(ROWS, infer(network.embed, subgraph_batches(network, sampler)), strict=True):
        nodes = np.argsort(DISTANCES[target])[: (DISTANCES[target] <= 2).sum()]
        links, x = torch.from_numpy(GRAPH.links[nodes][:, nodes].toarray()), GRAPH.features.dense()[nodes]
        states = [torch.from_numpy(x) @ p["projection.weight"] + p["projection.bias"]]
        states[0] += p["projection.distances"][DISTANCES[target, nodes].astype(int)]
        for index in range(4):
            states.append(gcn(within(p, f"layers.{index}.slot.0.incoming"), links, states[-1]).relu())
        combined = torch.stack(states[1:]).amax(0)
        z = combined[0]
        if readout != "target":
            z = affine(p, "readout.0.joins.0.0", torch.cat([z, POOLS[readout](combined, 0)])).relu()
        assert_close(found, z / z.norm())


@pytest.mark.parametrize("readout", ["target", "mean"])
@pytest.mark.parametrize("name", ["shadow_hop", "shadow_ppr", "shadow_ensemble"])
def test_a_prediction_ignores_all_outside_the_subgraph_however_deep_the_network(name, readout):
    sampler = {"name": name, "readout": readout} | ({} if name == "shadow_hop" else {"top": 4})
    network = make_network(["gcn", "gat", "sage_max", "gin", "gcn", "gat"], sampler=sampler, norm="batch")
    numbered = Features(np.arange(NODES, dtype=np.float32)[:, None], GRAPH.features.indicators)
    (alone,) = subgraph_batches(network, sampler, ROWS[:1], numbered)
    is_inside = np.isin(np.arange(NODES), torch.cat([each.numbers[:, 0] for each in (alone, *alone.others)]))
    assert (DISTANCES[ROWS[0], ~is_inside] <= 3).any()

    def first(rows, changed):
        features = replace(GRAPH.features, numbers=GRAPH.features.numbers + 5 * changed[:, None].astype(np.float32))
        return infer(network, subgraph_batches(network, sampler, rows, features))[0]

    expected = first(ROWS, np.zeros(NODES))
    assert_close(first(ROWS[:1], ~is_inside), expected)
    assert not torch.allclose(first(ROWS, is_inside & (np.arange(NODES) != ROWS[0])), expected)


def test_the_ensemble_weights_each_extractors_own_network_by_attention():
    network = make_network(["gcn"] * 2, sampler="shadow_ensemble")
    (batch,), p = subgraph_batches(network, {"name": "shadow_ensemble"}), network.state_dict()
    z = torch.stack(
        [
            torch.hstack([state[: len(ROWS)] for state in trunk.states(own, int, network.only_path)])
            for trunk, own in [(network, batch), (network.others[0], batch.others[0])]
        ]
    )
    shares = affine(p, "readout.0.score.2", affine(p, "readout.0.score.0", z).relu()).softmax(0)
    assert_close(network.embed(batch), (shares * z).sum(0))


def test_every_weight_of_a_shadow_supernet_gets_a_gradient():
    sampler = {"name": "shadow_ensemble", "readout": "sum"}
    supernet = make_network(["gcn"] * 2, candidates=CANDIDATES, sampler=sampler)
    path = Path([torch.ones(len(NAMES)) / len(NAMES)] * 2, torch.ones(2), torch.ones(len(COMBINERS)))
    supernet(subgraph_batches(supernet, sampler)[0], path=path).sum().backward()
    assert [name for name, weight in supernet.named_parameters() if weight.grad is None] == []


def test_a_normalised_embedding_has_unit_length_and_is_what_the_head_reads():
    plain, network = (make_network(["gcn"] * 2, normalise_embedding=flag) for flag in (False, True))
    (batch,) = batches_of(GRAPH, 2)
    unit = plain.embed(batch) / plain.embed(batch).norm(dim=1, keepdim=True)
    assert_close(network.embed(batch), unit)
    assert_close(network(batch), network.readout[0].head(unit * 32**0.5) + network.late(batch.late))
