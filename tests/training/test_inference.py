from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from torch.testing import assert_close

from sane.errors import SaneError
from sane.graph import primitives
from sane.graph.graph import Features
from sane.nn.aggregators import GAT
from sane.nn.network import Path
from sane.sampling.batch import NodeInputs
from sane.sampling.full import FullSampler
from sane.space.registry import AGGREGATORS
from sane.training import inference, shelf
from sane.training.inference import inference_cost, layer_by_layer, stream
from sane.training.loop import infer
from tests.nn.test_network import CANDIDATES, COMBINERS, LATE, NAMES, NODES, make_graph, make_network

LATE_BLOCK = np.random.default_rng(1).standard_normal((NODES, LATE), dtype=np.float32)


@pytest.fixture(autouse=True, scope="module")
def small_chunks_mostly_on_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inference, "CHUNK_FLOATS", 10_000)
        patch.setattr(inference, "_MOST_CHUNKS_IN_PLACE", 5)
        patch.setattr(shelf, "RESIDENT_BYTES", 6_000)
        yield


def whole(run, network, graph):
    sampler = FullSampler(graph, np.arange(NODES), torch.device("cpu"))
    return infer(run, sampler.batches(NodeInputs(graph.features, LATE_BLOCK), network.depth))


def assert_exact(network, graph, rows=None, path=None):
    expected = whole(partial(network, path=path), network, graph)
    found = layer_by_layer(network, graph, NodeInputs(graph.features, LATE_BLOCK), rows, path)
    assert_close(found, expected if rows is None else expected[rows], rtol=0, atol=1e-5 * expected.abs().max())


@pytest.mark.parametrize("width", [12, 32], ids=["gathered", "in place"])
@pytest.mark.parametrize("name", NAMES)
def test_every_aggregator_gives_the_whole_graphs_logits(name, width):
    choices = {"width": width, "directions": "both", "residual": True, "separate_self": True, "norm": "layer"}
    network, graph = make_network([name] * 3, [True, False, True], **choices), make_graph(0.012)
    assert_exact(network, graph)
    assert_exact(network, graph, np.array([119, 0, 60, 1, 17]))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    strategies.lists(strategies.tuples(strategies.sampled_from(NAMES), strategies.booleans()), max_size=3),
    strategies.fixed_dictionaries(
        {
            "layer_aggregator": strategies.sampled_from(COMBINERS),
            "width": strategies.sampled_from([4, 32]),
            "directions": strategies.sampled_from(["incoming", "both"]),
            "normalise_embedding": strategies.booleans(),
            "propagation": strategies.sampled_from(["none", "none", "none", "appnp", "ppnp", "pprgo"]),
        }
    ),
    strategies.builds(make_graph, strategies.sampled_from([0, 0.01, 0.2]), strategies.booleans()),
    strategies.none() | strategies.lists(strategies.integers(0, NODES - 1), min_size=1).map(np.array),
)
def test_any_network_gives_the_whole_graphs_logits_for_any_rows(layers, choices, graph, rows):
    names, skips = zip(*layers, ("gcn", True), strict=True)
    assert_exact(make_network(names, skips, **choices), graph, rows)


@pytest.mark.parametrize("combiner", COMBINERS)
def test_embeddings_stream_in_the_order_of_the_nodes(combiner):
    network, graph = make_network(["gat", "none", "gcn"], layer_aggregator=combiner), make_graph()
    chunks = list(stream(network, graph, NodeInputs(graph.features, LATE_BLOCK), embeddings=True))
    assert len(chunks) > 1
    assert np.concatenate([chunk.nodes for chunk in chunks]).tolist() == list(range(NODES))
    assert_close(torch.cat([chunk.tensors[0] for chunk in chunks]), whole(network.embed, network, graph))
    assert_exact(network, graph)


def test_a_supernet_gives_the_logits_of_its_path():
    supernet = make_network(["gcn"] * 2, candidates=CANDIDATES, separate_self=True)
    mixed = [torch.linspace(-1, 1, len(each)).softmax(0) for each in (NAMES, COMBINERS)]
    assert_exact(supernet, make_graph(), path=Path([mixed[0], 5], torch.tensor([0.3, 1]), mixed[1]))
    assert_exact(supernet, make_graph(), path=Path([NAMES.index("none"), 1], None, 2))


class Differences(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.linear = torch.nn.Linear(in_channels, out_channels)

    def forward(self, x, adjacency):
        z = self.linear(x) / (1 + adjacency.degrees[:, None])
        messages = (z[adjacency.senders] - z[adjacency.receivers]).tanh()
        return z[: adjacency.receiver_count] + primitives.sum_messages(adjacency, messages)


def test_a_plugin_needs_nothing_added(monkeypatch):
    monkeypatch.setitem(AGGREGATORS.entries, "differences", Differences)
    assert_exact(make_network(["differences"] * 2, width=32, directions="both"), make_graph())


def test_a_plugin_that_subclasses_a_built_in_keeps_its_own_forward(monkeypatch):
    class Doubled(AGGREGATORS["gcn"]):
        def forward(self, x, adjacency):
            return 2 * super().forward(x, adjacency)

    monkeypatch.setitem(AGGREGATORS.entries, "doubled", Doubled)
    assert_exact(make_network(["doubled"] * 2, width=32), make_graph())


def test_each_senders_work_is_done_once(monkeypatch):
    sent, send = [], GAT.send
    monkeypatch.setattr(GAT, "send", lambda self, x: sent.append(len(x)) or send(self, x))
    graph = make_graph(0.2)
    layer_by_layer(make_network(["gat"]), graph, NodeInputs(graph.features, LATE_BLOCK))
    assert len(sent) > 2
    assert sum(sent) == NODES + 1  # one row more finds the sizes


def test_features_may_be_a_read_only_mapped_file(tmp_path):
    graph, network = make_graph(), make_network(["gcn"])
    np.save(tmp_path / "x.npy", graph.features.numbers)
    mapped = Features(np.load(tmp_path / "x.npy", mmap_mode="r"), graph.features.indicators)
    assert_close(layer_by_layer(network, graph, NodeInputs(mapped, LATE_BLOCK)), whole(network, network, graph))


def test_a_temporary_folder_that_fails_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(SaneError, match=r"missing.*\n.*TMPDIR"):
        assert_exact(make_network(["gcn"]), make_graph())


def test_the_cost_is_counted_without_weights_and_grows_with_the_graph_and_the_width():
    def cost(density, width):
        network = make_network(["gat", "gcn"], width=width)
        counted = inference_cost(network, make_graph(density))
        assert inference_cost(network.to("meta"), make_graph(density)) == counted
        return counted

    small, denser, wider = cost(0.01, 32), cost(0.3, 32), cost(0.01, 64)
    assert denser.seconds > small.seconds
    assert all(more > less > 0 for more, less in zip(wider, small, strict=True))
