from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from scipy import sparse
from torch.testing import assert_close

from sane.graph.graph import Features, Graph
from sane.nn.network import Candidates, Network, Path
from sane.sampling.batch import NodeInputs
from sane.sampling.full import FullSampler
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.registry import AGGREGATORS, LAYER_AGGREGATORS
from sane.training.loop import infer
from tests.graph.checks import assert_all_close, random_links, with_gradients
from tests.nn.references import randomised

NODES, NUMBERS, INDICATORS, LATE, WIDTH, OUTPUTS = 120, 3, 20, 2, 16, 3
NAMES, COMBINERS = list(AGGREGATORS.entries), list(LAYER_AGGREGATORS.entries)
CANDIDATES = Candidates([Choice(name=name) for name in NAMES], [Choice(name=name) for name in COMBINERS])


def make_graph(density=0.015, directed=True):
    rng = np.random.default_rng(0)
    indicators = sparse.csr_array(rng.random((NODES, INDICATORS)) < 0.1, dtype=np.float32)
    features = Features(rng.standard_normal((NODES, NUMBERS), dtype=np.float32), indicators)
    links = sparse.csr_array(random_links(NODES, density, directed).float().numpy())
    return Graph(features, links, directed, weighted=True)


def batches_of(graph, depth, rows=range(NODES), device="cpu"):
    late = np.random.default_rng(1).standard_normal((NODES, LATE), dtype=np.float32)
    sampler = FullSampler(graph, np.array(rows), torch.device(device))
    return sampler.batches(NodeInputs(graph.features, late), depth)


def make_network(names, skips=None, candidates=None, **choices):
    skips = skips or [True] * len(names)
    layers = [{"aggregator": name, "skip": skip} for name, skip in zip(names, skips, strict=True)]
    architecture = Architecture.from_dict({"format": 1, "layers": layers, "width": WIDTH, "heads": 4} | choices)
    return randomised(Network(architecture, NUMBERS + INDICATORS, OUTPUTS, LATE, candidates)).eval()


def one_hot(names, name):
    return torch.eye(len(names))[names.index(name)]


def inherit(derived, supernet, names, skips, combiner):
    """Give a derived network the weights of its path through the supernet."""
    shared, weights = supernet.state_dict(), {}
    for key in derived.state_dict():
        parts = key.split(".")
        if parts[0] == "readout":
            parts[1] = str(COMBINERS.index(combiner))
        elif parts[2:3] == ["slot"]:
            parts[3] = str(NAMES.index(names[int(parts[1])]))
        weights[key] = shared[".".join(parts)]
    if combiner.endswith("concat"):
        read = torch.tensor(skips).repeat_interleave(WIDTH)
        weights["readout.0.head.weight"] = weights["readout.0.head.weight"][:, read]
    derived.load_state_dict(weights)


@pytest.mark.parametrize("combiner", COMBINERS)
@settings(derandomize=True, deadline=None, max_examples=12)
@given(
    strategies.lists(strategies.sampled_from(NAMES), min_size=3, max_size=3),
    strategies.lists(strategies.booleans(), min_size=3, max_size=3).filter(any),
)
def test_a_one_hot_path_is_the_derived_network(combiner, names, skips):
    # With negative states, a closed skip would show if it only faded to zero.
    choices = {"activation": "tanh", "residual": True, "norm": "layer", "separate_self": True}
    supernet = make_network(["gcn"] * 3, candidates=CANDIDATES, **choices)
    derived = make_network(names, skips, layer_aggregator=combiner, **choices)
    inherit(derived, supernet, names, skips, combiner)
    graph, gates = make_graph(), torch.tensor(skips).float()
    expected = infer(derived, batches_of(graph, derived.depth))
    mixed = Path([one_hot(NAMES, name) for name in names], gates, one_hot(COMBINERS, combiner))
    picked = Path([NAMES.index(name) for name in names], gates, COMBINERS.index(combiner))
    for path in (mixed, picked):
        assert_close(infer(partial(supernet, path=path), batches_of(graph, 3)), expected)


def test_every_mixing_weight_gets_a_gradient_of_its_own():
    supernet, (batch,) = make_network(["gcn"] * 3, candidates=CANDIDATES), batches_of(make_graph(), 3)
    layers, skips, combiners = (
        torch.zeros(shape, requires_grad=True) for shape in [(3, len(NAMES)), (3,), (len(COMBINERS),)]
    )
    path = Path(list(layers.softmax(1)), skips.sigmoid(), combiners.softmax(0))
    supernet(batch, path=path).square().mean().backward()
    gradients = torch.cat([layers.grad.flatten(), skips.grad, combiners.grad])
    assert (gradients.abs() > 0).all()
    assert len(gradients.unique()) == len(gradients)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_pruned_batch_gives_the_whole_graphs_logits_and_gradients(name, directed):
    graph, rows = make_graph(0.008, directed), [0, 1, 17, 60, 119]
    network = make_network([name] * 3, [True, False, True], directions="both", residual=True, separate_self=True)
    (pruned,), (whole,) = batches_of(graph, 3, rows), batches_of(graph, 3)
    assert len(rows) < pruned.hops[1].incoming.receiver_count < len(pruned.numbers) < NODES
    found = network(pruned)[pruned.positions.argsort()]
    expected = network(whole)[whole.positions.argsort()][rows]
    assert_all_close(*(with_gradients(logits, network.parameters()) for logits in (found, expected)))


def test_a_collection_gives_the_logits_of_its_union():
    graph, parts = make_graph(0.05), np.arange(NODES) % 3
    graph = replace(graph, links=sparse.csr_array(graph.links.toarray() * (parts[:, None] == parts)))
    network = make_network(["gat", "gcn"])
    assert_close(infer(network, batches_of(replace(graph, parts=parts), 2)), infer(network, batches_of(graph, 2)))


def test_sparse_and_dense_features_are_read_alike():
    graph, network = make_graph(), make_network(["gcn"])
    features = Features(graph.features.dense(), graph.features.indicators[:, :0])
    both = batches_of(graph, 1)[0], batches_of(replace(graph, features=features), 1)[0]
    assert_all_close(*(with_gradients(network(batch), network.parameters()) for batch in both))


@pytest.mark.parametrize("rows", [range(NODES), [5]])
@pytest.mark.parametrize("name", NAMES)
def test_training_is_finite_without_edges(name, rows):
    network = make_network([name] * 2, norm="batch", input_dropout=0.2, directions="both").train()
    (batch,) = batches_of(make_graph(density=0), 2, rows)
    assert all(each.isfinite().all() for each in with_gradients(network(batch), network.parameters()))


def test_scaling_the_logits_reaches_the_late_block():
    network, batches = make_network(["gcn"]), batches_of(make_graph(), 1)
    before = infer(network, batches)
    network.scale_logits(0.25)
    assert_close(infer(network, batches), before / 4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_gives_the_cpus_logits_and_gradients():
    graph, network, results = make_graph(), make_network(NAMES, norm="layer", layer_aggregator="lstm"), []
    for device in ("cpu", "cuda"):
        (batch,) = batches_of(graph, len(NAMES), device=device)
        results.append(with_gradients(network.to(device)(batch), network.parameters()))
    assert_close(*results, rtol=1e-3, atol=1e-2)
