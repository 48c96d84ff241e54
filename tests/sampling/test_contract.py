"""What holds for every sampler."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from torch.testing import assert_close

from sane.graph.graph import Features, Graph
from sane.nn.network import Network
from sane.sampling.batch import NodeInputs, subgraph_head
from sane.space.choice import Choice
from sane.space.registry import AGGREGATORS, SAMPLERS
from sane.training.loop import infer, seeded
from tests.graphs import network
from tests.sampling.drawn import ids_of, inputs_of, irregular, local, sampler_of

COUNTED = {"coverage": 3}
SMALL = {
    "neighbor": {"batch_size": 7, "fanout": [3, 2]},
    "fastgcn": {"batch_size": 7, "nodes": 5},
    "ladies": {"batch_size": 7, "nodes": 5},
    "cluster": {"parts": 6, "parts_per_batch": 2},
    "saint_node": {"nodes": 12} | COUNTED,
    "saint_edge": {"edges": 6} | COUNTED,
    "saint_walk": {"roots": 4, "steps": 3} | COUNTED,
    "saint_frontier": {"nodes": 12, "frontier": 3} | COUNTED,
    "shadow_hop": {"batch_size": 7, "fanout": 3},
    "shadow_ppr": {"batch_size": 7, "top": 6, "readout": "mean", "threshold": 0.05},
    "shadow_ensemble": {"batch_size": 7, "top": 6, "fanout": 2, "walks": 50},
}
EVERYTHING = {
    "neighbor": {"batch_size": 7, "fanout": 100},
    "fastgcn": {"batch_size": 7, "nodes": 100},
    "ladies": {"batch_size": 7, "nodes": 100},
    "cluster": {"parts": 5, "parts_per_batch": 5},
    "saint_walk": {"roots": 2000} | COUNTED,
}


def test_every_sampler_is_covered():
    assert {"full", *SMALL} == set(SAMPLERS.entries)


@pytest.mark.parametrize("name", SMALL)
@settings(derandomize=True, max_examples=15, deadline=None, database=None)
@given(
    nodes=st.integers(1, 40),
    edges=st.sampled_from([0, 10, 150]),
    flags=st.fixed_dictionaries({"directed": st.booleans(), "weighted": st.booleans()}),
    words=st.sampled_from([0, 3, 40]),
    stride=st.sampled_from([1, 3, 50]),
    depth=st.integers(0, 3),
    defaults=st.booleans(),
)
def test_batches_hold_the_graphs_own_links_and_features(name, nodes, edges, flags, words, stride, depth, defaults):
    graph, rows = irregular(nodes, edges, words=words, **flags), np.arange(nodes)[::-stride][::-1].copy()
    options = (COUNTED if name.startswith("saint") else {}) if defaults else SMALL[name]
    sampler, links, covered = sampler_of(name, graph, rows, **options), graph.links.toarray(), []
    assert all(shape.nodes >= shape.targets > 0 for shape in sampler.shapes(depth))
    for first in sampler.batches(inputs_of(graph), depth, random.Random(0)):
        covered += first.positions.tolist()
        for batch in (first, *first.others):
            ids, senders = ids_of(batch), len(batch.numbers)
            targets = ids[: batch.target_count].tolist()
            assert targets == rows[first.positions.numpy()].tolist() == batch.late[:, 0].tolist() != []
            columns = [batch.numbers] if batch.indicators is None else [batch.numbers, local(batch.indicators)]
            assert np.array_equal(np.hstack(columns), graph.features.dense()[ids])
            assert len(batch.hops) == depth
            for hop in batch.hops:
                for side, truth in zip(hop[:2], (links, links.T), strict=True):
                    assert side.sender_count == senders >= side.receiver_count == hop.incoming.receiver_count
                    assert truth[ids[side.receivers.numpy()], ids[side.senders.numpy()]].all()
                    assert (side.weights > 0).all() and side.row_normalised.weights.isfinite().all()
                senders = hop.incoming.receiver_count
    assert name.startswith("saint") or sorted(covered) == list(range(len(rows)))


@pytest.mark.parametrize("name", EVERYTHING)
@pytest.mark.parametrize("directed", [False, True])
def test_an_unlimited_budget_gives_the_whole_graphs_outputs_for_every_aggregator(name, directed):
    graph, rows = irregular(directed=directed, weighted=directed, words=40), np.arange(1, 30, 2)
    inputs = NodeInputs(replace(graph.features, numbers=graph.features.numbers / 30), inputs_of(graph).late)
    whole, sampled = sampler_of("full", graph, rows), sampler_of(name, graph, rows, **EVERYTHING[name])
    for aggregator in AGGREGATORS.entries.keys() - AGGREGATORS.plugin_entries:
        architecture = network(aggregator, aggregator, directions="both" if directed else "incoming")
        model = seeded(0, lambda: Network(architecture, graph.features.width, 3, 1)).eval()  # noqa: B023
        expected = infer(model, whole.batches(inputs, model.depth))
        assert_close(infer(model, sampled.batches(inputs, model.depth)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", SMALL)
def test_an_epoch_depends_only_on_its_generator_however_many_threads_share_the_sampler(name):
    graph = irregular(80, 300)

    def epoch(sampler, seed):
        batches = sampler.batches(inputs_of(graph), 2, random.Random(seed))
        return [(ids_of(batch).tolist(), batch.hops[0].incoming.weights.tolist()) for batch in batches]

    shared = sampler_of(name, graph, **SMALL[name])
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(epoch, [shared] * 3, range(3)))
    assert together == [epoch(sampler_of(name, graph, **SMALL[name]), seed) for seed in range(3)]
    assert together[0] != together[1]


@pytest.mark.parametrize("name", SMALL)
def test_a_limit_shortens_the_epoch_to_fresh_targets(name):
    graph, rng = irregular(200, 600), random.Random(0)
    sampler = sampler_of(name, graph, **SMALL[name])
    epochs = [sampler.batches(inputs_of(graph), 1, rng, limit=60) for _ in range(4)]
    targets = [torch.cat([batch.positions for batch in epoch]).tolist() for epoch in epochs]
    assert len(epochs[0]) == sampler.step_count(60) and 45 <= len(targets[0]) <= 85
    assert len(set().union(*targets)) > 100


@pytest.mark.parametrize("name", SMALL)
def test_estimated_shapes_are_near_those_of_the_batches(name):
    graph = irregular(200, 600)
    sampler = sampler_of(name, graph, **SMALL[name])
    estimate = sampler.shapes(2)[0]
    nodes = sum(len(batch.numbers) for batch in sampler.batches(inputs_of(graph), 2, random.Random(0)))
    assert estimate.nodes * estimate.repeats == pytest.approx(nodes, rel=0.3)


@pytest.mark.parametrize("name", ["full", *EVERYTHING])
def test_a_collection_of_graphs_is_sampled_as_their_disjoint_union(name):
    one = irregular(10, 20)
    links, features = sparse.block_diag([one.links] * 3, format="csr"), irregular().features
    union, model = Graph(features, links), seeded(0, lambda: Network(network("gcn", "gin"), 4, 3)).eval()
    collection = sampler_of(name, replace(union, parts=np.arange(30) // 10), **EVERYTHING.get(name, {}))
    found, expected = (
        infer(model, each.batches(inputs_of(union), 2)) for each in (collection, sampler_of("full", union))
    )
    assert_close(found, expected, atol=1e-4, rtol=1e-4)
    assert len(collection.batches(inputs_of(union), 2, random.Random(0), limit=10)) == collection.step_count(10) < 3


def test_features_are_read_from_a_read_only_mapping_in_either_order(tmp_path):
    graph = irregular()
    np.save(tmp_path / "x.npy", np.asfortranarray(graph.features.numbers))
    mapped = replace(graph, features=Features(np.load(tmp_path / "x.npy", mmap_mode="r"), graph.features.indicators))
    (batch,) = sampler_of("neighbor", mapped).batches(inputs_of(mapped), 1)
    assert np.array_equal(batch.numbers, graph.features.numbers[ids_of(batch)])


def test_only_shadow_changes_the_network():
    assert subgraph_head(Choice(name="shadow_ensemble", readout="max")) == (2, "max")
    assert subgraph_head(Choice(name="shadow_ppr")) == (1, "target")
    assert subgraph_head(Choice(name="saint_walk")) is None
