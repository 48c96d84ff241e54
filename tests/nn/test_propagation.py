import numpy as np
import pytest
import torch
from torch.testing import assert_close

import sane
from sane.errors import SaneError
from sane.features import propagated
from sane.features.pipeline import InputPipeline
from sane.nn import propagation
from sane.nn.network import Network, essence
from sane.nn.propagation import APPNP, PPNP, PPRGo
from sane.sampling.batch import NodeInputs
from sane.sampling.ppr import top_ppr
from sane.sampling.samplers import sampler_for
from sane.space.architecture import NONE, Architecture
from sane.space.choice import Choice
from sane.training.loop import infer
from tests.features.problems import make_problem
from tests.graph.checks import adjacency_of, assert_all_close, on_every_backend, random_links, with_gradients
from tests.nn.formulas import normalised
from tests.nn.references import randomised

NODES, COLUMNS, CLASSES = 14, 7, 3
LINKS = random_links(NODES)
EDGES = LINKS.nonzero().T.flip(0), LINKS[LINKS > 0]
X = torch.randn(NODES, COLUMNS, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def architecture_of(propagation, *aggregators, **choices):
    layers = [{"aggregator": name} for name in aggregators]
    return Architecture.from_dict({"format": 1, "layers": layers, "propagation": propagation, "width": 8} | choices)


def built(*arguments, **choices):
    return randomised(sane.build(architecture_of(*arguments, **choices), COLUMNS, CLASSES)).double().eval()


def test_sgc_without_layers_is_pygs_sgconv():
    from torch_geometric.nn import SGConv

    model, theirs = built({"name": "sgc", "steps": 3}), SGConv(COLUMNS, CLASSES, K=3).double()
    assert sum(each.numel() for each in model.parameters()) == (COLUMNS + 1) * CLASSES
    theirs.load_state_dict({"lin.weight": model.projection.weight.T, "lin.bias": model.projection.bias})
    x = X.clone().requires_grad_()
    assert_all_close(*(with_gradients(each(x, *EDGES), [x]) for each in (model, theirs)), torch.float64)


@pytest.mark.parametrize("directed", [False, True])
def test_signs_features_are_those_of_pygs_transform(directed, monkeypatch):
    from torch_geometric.data import Data
    from torch_geometric.transforms import SIGN

    monkeypatch.setattr(propagated, "_BLOCK_CELLS", 1)
    problem = make_problem(nodes=40, degree=1, numbers=20, indicators=18, directed=directed)
    graph, links = problem.graph, problem.graph.links.tocoo()
    features, _ = InputPipeline(problem).fit(NONE, [], Choice(name="sign")).apply(graph)
    edge_index = torch.from_numpy(np.stack([links.col, links.row])).long()
    theirs = SIGN(2)(Data(torch.from_numpy(graph.features.dense()), edge_index))
    assert_close(torch.from_numpy(features.dense()), torch.hstack([theirs.x, theirs.x1, theirs.x2]))


def test_sign_gives_each_power_weights_of_its_own_and_then_an_mlp():
    model, scale = built("sign", "none"), LINKS.sum(1).rsqrt().nan_to_num(posinf=0)
    weights, operator = model.projection.weight.chunk(3, dim=1), scale[:, None] * LINKS * scale
    joined = torch.hstack([operator.matrix_power(k) @ X @ weights[k] for k in range(3)]) + model.projection.bias
    hidden = model.get_submodule("layers.0.slot.0.incoming.linear")(joined.relu()).relu()
    assert_close(model(X, *EDGES), model.readout[0].head(hidden))


@on_every_backend
@pytest.mark.parametrize(("method", "steps"), [(APPNP(), 200), (PPNP(), 1)], ids=["appnp", "ppnp"])
def test_ppnp_and_many_steps_of_appnp_equal_the_dense_solve(method, steps, device, dtype):
    ours, theirs = X.to(device, dtype, copy=True).requires_grad_(), X.clone().requires_grad_()
    found = method.after([adjacency_of(LINKS, device, dtype)] * steps, ours)
    expected = 0.1 * torch.linalg.solve(torch.eye(NODES) - 0.9 * normalised(LINKS), theirs)
    assert_all_close(with_gradients(found, [ours]), with_gradients(expected, [theirs]))


def test_appnp_is_pygs_on_the_logits_of_an_mlp():
    from torch_geometric.nn import APPNP as Theirs

    model, mlp = built("appnp", "gat", "gcn"), built("none", "none", "none")
    assert_close(model(X, *EDGES), Theirs(K=10, alpha=0.1)(mlp(X, *EDGES), *EDGES))


@pytest.mark.parametrize("symmetric", [False, True])
def test_pprgos_power_iteration_approaches_pagerank_with_loops_at_dead_ends(symmetric):
    looped = LINKS + torch.diag(LINKS.sum(1) == 0)
    degrees = looped.sum(1, keepdim=True)
    pagerank = 0.5 * torch.linalg.inv(torch.eye(NODES) - 0.5 * looped / degrees)
    found = PPRGo(symmetric=symmetric).after([adjacency_of(LINKS, dtype=torch.float64)] * 60, X)
    assert_close(found, (pagerank * (degrees / degrees.T).sqrt() if symmetric else pagerank) @ X)


def test_ppnp_refuses_a_graph_too_large_to_solve(monkeypatch):
    monkeypatch.setattr(propagation, "MOST_EXACT_NODES", NODES - 1)
    with pytest.raises(SaneError, match=r"at most 13 nodes.*\n.*appnp"):
        built("ppnp")(X, *EDGES)


def test_a_propagation_takes_the_place_of_the_aggregators():
    assert essence(architecture_of("sgc", "gat", directions="both")) == essence(architecture_of("sgc", "none"))
    choices = ["none", "sgc", {"name": "sgc", "steps": 3}, "sign", "appnp", "ppnp", "pprgo"]
    assert len({essence(architecture_of(choice, "none")) for choice in choices}) == len(choices)


@pytest.mark.parametrize("name", ["none", "sign"])
def test_a_network_that_needs_a_layer_is_refused_without_one(name):
    with pytest.raises(SaneError, match="Add a layer"):
        architecture_of(name)


@pytest.mark.parametrize(
    ("name", "sampler"), [("appnp", "neighbor"), ("ppnp", "cluster"), ("pprgo", "neighbor"), ("sgc", "shadow_hop")]
)
def test_a_sampler_that_makes_no_sense_with_the_propagation_is_refused(name, sampler):
    with pytest.raises(SaneError, match=f"{name} cannot be used with the sampler {sampler}: it"):
        architecture_of(name, "none", sampler=sampler)


@pytest.mark.parametrize("name", ["none", "sgc", "sign"])
def test_layers_without_neighbours_need_no_hop(name):
    assert built(name, "none", "none").depth == 0


def test_pprgo_trains_on_the_logits_of_each_targets_top_pagerank_scores():
    graph, rows = make_problem(nodes=NODES, degree=1, numbers=COLUMNS, indicators=0).graph, np.array([9, 2, 5])
    architecture = architecture_of({"name": "pprgo", "top": 3, "tolerance": 1e-8}, "gcn")
    network = randomised(Network(architecture, COLUMNS, CLASSES)).eval()
    sampler = sampler_for(architecture, graph, rows, torch.device("cpu"))
    found = infer(network, sampler.batches(NodeInputs(graph.features, graph.features.numbers[:, :0]), network.depth))
    mlp = built("none", "none").float()(torch.from_numpy(graph.features.numbers), EDGES[0])
    scores = top_ppr(graph.links, rows, teleport=0.5, top=3, tolerance=1e-8)
    assert_close(found, torch.from_numpy(scores.toarray()) @ mlp)
