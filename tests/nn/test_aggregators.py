import inspect

import pytest
import torch
from torch import nn
from torch.func import functional_call

from sane.errors import SaneError
from sane.space.registry import AGGREGATORS
from tests.graph.checks import adjacency_of, on_every_backend, random_links
from tests.nn.formulas import FORMULAS, SCORES, graphnas
from tests.nn.references import assert_matches

NODES, INPUTS = 14, 7
GRAPHS = {
    "plain": random_links(NODES, directed=False, weighted=False),
    "directed": random_links(NODES, weighted=False),
    "weighted": random_links(NODES, directed=False),
    "directed and weighted": random_links(NODES),
    "edgeless": random_links(NODES, density=0),
}


def build(name, width, heads):
    entry = AGGREGATORS[name]
    return entry(INPUTS, width, **({"heads": heads} if "heads" in inspect.signature(entry).parameters else {}))


def assert_aggregates(module, links, reference, device, dtype):
    adjacency = adjacency_of(links, device, dtype)
    assert_matches(module, lambda layer, x: layer(x, adjacency), reference, (NODES, INPUTS), device, dtype)


@on_every_backend
@pytest.mark.parametrize(("width", "heads"), [(32, 8), (15, 3), (10, 2)])
@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("name", list(AGGREGATORS.entries))
def test_each_aggregator_equals_its_dense_formula(name, graph, width, heads, device, dtype):
    links = GRAPHS[graph]
    assert_aggregates(build(name, width, heads), links, lambda p, x: FORMULAS[name](p, links, x), device, dtype)


@on_every_backend
@pytest.mark.parametrize(("graph", "width", "heads"), [("directed and weighted", 24, 6), ("plain", 4, 1)])
@pytest.mark.parametrize("pool", ["sum", "mean", "max", "mlp"])
@pytest.mark.parametrize("attention", ["const", "gcn", *SCORES])
def test_each_graphnas_option_equals_its_dense_formula(attention, pool, graph, width, heads, device, dtype):
    links, module = GRAPHS[graph], AGGREGATORS["graphnas"](INPUTS, width, heads, attention=attention, pool=pool)
    assert_aggregates(module, links, lambda p, x: graphnas(p, links, x, heads, attention, pool), device, dtype)


def test_the_mlp_aggregator_has_depth_hidden_layers_of_its_width():
    module = AGGREGATORS["mlp"](INPUTS, 5, width=8, depth=3)
    assert [each.shape for each in module.parameters() if each.ndim == 2] == [(8, INPUTS), (8, 8), (8, 8), (5, 8)]


def pyg_layer(name, width, heads, p, x, links):
    from torch_geometric import nn as pyg

    edge_index = links.nonzero().T.flip(0)
    if name == "gcn":
        weights = {"lin.weight": p["linear.weight"], "bias": p["linear.bias"]}
        return functional_call(pyg.GCNConv(INPUTS, width), weights, (x, edge_index, links[links > 0]))
    if name.startswith("sage"):
        layer = pyg.SAGEConv(INPUTS, width, aggr=name.removeprefix("sage_"))
        weights = {key.replace("neighbours", "lin_l").replace("own", "lin_r"): p[key] for key in p}
        return functional_call(layer, weights, (x, edge_index))
    if name == "gin":
        layer = pyg.GINConv(nn.Sequential(nn.Linear(INPUTS, width), nn.ReLU(), nn.Linear(width, width)))
        weights = {key.replace("first", "nn.0").replace("second", "nn.2"): p[key] for key in p}
        return functional_call(layer, weights, (x, edge_index))
    # PyG keeps each head's channels together, where ours are interleaved.
    order = torch.arange(width).view(-1, heads).T.flatten()
    weights = {
        "lin.weight": p["linear.weight"][order],
        "bias": p["bias"][order],
        "att_dst": p["attention.receiving"].T[None],
        "att_src": p["attention.sending"].T[None],
    }
    layer = pyg.GATConv(INPUTS, width // heads, heads)
    return functional_call(layer, weights, (x, edge_index))[:, order.argsort()]


@on_every_backend
@pytest.mark.parametrize(
    ("name", "graph"),
    [
        *[("gcn", graph) for graph in GRAPHS],
        *[
            (name, graph)
            for name in ("sage_mean", "sage_sum", "sage_max", "gin", "gat")
            for graph in ("plain", "directed")
        ],
    ],
)
def test_each_aggregator_that_pyg_has_equals_pygs(name, graph, device, dtype):
    links = GRAPHS[graph]
    assert_aggregates(build(name, 24, 4), links, lambda p, x: pyg_layer(name, 24, 4, p, x, links), device, dtype)


def test_a_width_that_the_heads_do_not_divide_is_refused():
    with pytest.raises(SaneError, match="10 cannot be split among 4 heads"):
        build("gat", 10, 4)
