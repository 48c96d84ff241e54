from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

from sane.errors import SaneError
from sane.graph.graph import Features, Graph
from sane.graph.layout import Layout
from sane.nn.network import Network
from sane.sampling import bagging
from sane.sampling.samplers import sampler_for
from sane.space.registry import AGGREGATORS
from sane.training.loop import infer, seeded
from tests.bags import CPU, ROOK, SHRIKHANDE, batch_of, hop_of, links_of, reference_bag
from tests.graphs import network
from tests.sampling.drawn import inputs_of

PAIRS = [
    *([nx.cycle_graph(2 * n), nx.disjoint_union(nx.cycle_graph(n), nx.cycle_graph(n))] for n in (3, 4)),
    [ROOK, SHRIKHANDE],
]


def esan(policy, **options):
    return [{"name": "esan", "policy": policy, "sharing": sharing, **options} for sharing in (True, False)]


def within(hops):
    kernels = [{"name": "gnn_ak", "hops": hops, "plus": plus} for plus in (True, False)]
    return [{"name": "nested", "hops": hops}, *kernels, *esan("ego_plus", hops=hops)]


SEPARATED = [
    (["none"], [False, False, False]),
    (within(1), [True, False, False]),
    ([*within(2), *esan("ego"), *esan("node_deleted"), "osan"], [True, True, False]),
    ([{"name": "nested", "hops": 1, "resistance": True}], [True, False, True]),
    ([{"name": "nested", "hops": 2, "resistance": True}], [True, True, False]),
    ([*esan("edge_deleted"), {"name": "osan", "k": 2}], [True, True, True]),
]
TABLE = [(choice, row) for choices, row in SEPARATED for choice in choices]
FOUR = ["nested", "gnn_ak", "esan", "osan"]


def model_of(subgraphs, aggregators=("gin",) * 4, columns=1, level="graph", edges=0, **settings):
    architecture = network(*aggregators, subgraphs=subgraphs, dropout=0.0, **settings)
    layout = Layout(level, edge_channels=edges)
    return seeded(0, lambda: Network(architecture, columns, 3, layout=layout)).double().eval()


def differ(one, other):
    """Rounding stays under 1e-13, and what falls between the two limits is no clear answer."""
    gap = float((one - other).detach().norm() / one.detach().norm())
    assert not 1e-12 < gap < 1e-10
    return gap > 1e-11


def irregular(nodes=7, seed=0):
    graph, rng = nx.gnm_random_graph(nodes, nodes + 3, seed, directed=True), np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: rng.integers(1, 5) / 2 for edge in graph.edges}, "weight")
    return graph, torch.from_numpy(rng.normal(size=(nodes, 2)))


@pytest.mark.parametrize(("choice", "expected"), TABLE, ids=str)
def test_each_model_separates_exactly_the_pairs_that_colour_refinement_says(choice, expected):
    model = model_of(choice, activation="tanh")
    assert [differ(*model.embed(batch_of(pair, depth=4))) for pair in PAIRS] == expected


@pytest.mark.parametrize("choice", [choice for choice, _ in TABLE], ids=str)
def test_a_relabelled_graph_gives_equal_outputs(choice):
    (graph, x), order = irregular(), np.random.default_rng(1).permutation(7)
    batch = batch_of([graph, nx.relabel_nodes(graph, dict(enumerate(order)))], torch.cat([x, x[order.argsort()]]), 2)
    assert not differ(*model_of(choice, ["gin", "gat"], 2, directions="both")(batch))


def reference_states(name, model, graph, x):
    """After one layer, from a loop over the subgraphs."""
    inner, (layer,), x = model.on_bags, model.layers, x @ model.projection.weight + model.projection.bias
    bag, states = reference_bag(graph, inner.bagging.policy), []
    for subgraph, marks in bag:
        nodes = sorted(subgraph)
        h, hop = x[nodes], hop_of(links_of(subgraph), directed=True)
        h = h + inner.marks[0][[marks[node] for node in nodes]] if marks else h
        aggregated = layer.aggregate(h, hop, 0)
        if name == "dss":
            aggregated = aggregated + inner.twins[0].aggregate(x, hop_of(links_of(graph), directed=True), 0)
        states.append(dict(zip(nodes, aggregated.relu(), strict=True)))
    means = torch.stack([sum(own.values()) / len(own) for own in states])
    if name == "nested":
        return means
    if name == "gnn_ak":
        inward, outward = inner.gates[0].sigmoid()
        inside = [sum(inward[bag[v][1][u]] * e for u, e in states[v].items()) for v in graph]
        context = [sum(outward[bag[u][1][v]] * states[u][v] for u in graph if v in states[u]) for v in graph]
        terms = [states[v][v] for v in graph], inside, context
        return inner.fusions[0](torch.cat([torch.stack(term) for term in terms], dim=1)).relu()
    copies = torch.stack([sum(own[node] for own in states) / len(states) for node in graph])
    return copies + inner.sets["0"](means).mean(0) if name == "ds" else copies


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        *((name, {"name": name, "hops": 2}) for name in ("nested", "gnn_ak")),
        *zip(("dss", "ds"), esan("edge_deleted"), strict=True),
        ("osan", {"name": "osan", "k": 2}),
    ],
)
def test_each_model_is_its_formula_on_one_subgraph_at_a_time(name, choice):
    (graph, x), model = irregular(), model_of(choice, ["gcn"], 2, directions="both")
    (states,) = model.states(batch_of([graph], x), None, model.only_path)
    assert_close(states, reference_states(name, model, graph, x))


@pytest.mark.parametrize("choice", FOUR)
def test_every_aggregator_trains_inside_and_edge_features_are_read(choice):
    names = [name for name in AGGREGATORS.entries if name not in AGGREGATORS.plugin_entries]
    model, (graph, x) = model_of({"name": choice, "fraction": 0.5}, names, 2, edges=1, norm="batch"), irregular()
    batch, features = batch_of([graph], x), torch.rand(10, 1, dtype=torch.float64, requires_grad=True)
    logits = model.train()(replace(batch, hops=[batch.hops[0]._replace(features=features)]))
    gradients = torch.autograd.grad(logits.square().sum(), [features, *model.parameters()])
    assert gradients[0].abs().sum() > 0 and all(each.isfinite().all() for each in gradients)


@pytest.mark.parametrize("choice", FOUR)
def test_evaluating_in_pieces_changes_nothing(choice, monkeypatch):
    graphs, features = zip(*(irregular(nodes, nodes) for nodes in (5, 8, 6)), strict=True)
    model = model_of(choice, ["gcn"] * 2, 2)
    expected = model(batch_of(graphs, torch.cat(features)))
    monkeypatch.setattr(bagging, "PIECE", 1)
    assert_close(model(batch_of(graphs, torch.cat(features))), expected)


@pytest.mark.parametrize("choice", [{"name": "nested"}, {"name": "gnn_ak"}, esan("ego")[1], {"name": "osan"}], ids=str)
def test_sampled_bags_give_the_whole_bags_sum_on_average(choice):
    (graph, x), model = irregular(8), model_of(choice | {"fraction": 0.25}, ["gcn"], 2, activation="identity")
    for fusion in getattr(model.on_bags, "fusions", []):
        fusion[1] = torch.nn.Identity()
    batch = batch_of([graph] * 400, x.repeat(400, 1))
    whole, sampled = (
        model.train(mode).states(batch, lambda: 0, model.only_path)[0].unflatten(0, (400, 8)).sum(1)
        for mode in (False, True)
    )
    assert (sampled - whole).mean(0).norm() < 0.15 * (sampled - whole).norm(dim=1).mean()


@pytest.mark.parametrize("choice", ["none", *within(1), *esan("node_deleted"), "osan"], ids=str)
def test_only_subgraphs_inside_shadows_subgraph_tell_a_rook_node_from_a_shrikhande_node(choice):
    links = sparse.csr_array(sparse.block_diag([links_of(ROOK), links_of(SHRIKHANDE)]), dtype=np.float32)
    graph = Graph(Features(np.ones((32, 1), np.float32), sparse.csr_array((32, 0), dtype=np.float32)), links)
    settings = {"sampler": {"name": "shadow_hop", "hops": 1, "readout": "sum"}, "activation": "tanh"}
    model = model_of(choice, level="node", **settings)
    sampler = sampler_for(network(subgraphs=choice, **settings), graph, np.arange(32), CPU)
    batches = [replace(each, numbers=each.numbers.double()) for each in sampler.batches(inputs_of(graph), model.depth)]
    rook, shrikhande = infer(model.embed, batches).split(16)
    assert differ(rook[0], shrikhande[0]) == (choice != "none")
    assert not any(differ(nodes, nodes.roll(1, 0)) for nodes in (rook, shrikhande))


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"sampler": "neighbor"}, "Use the sampler shadow_hop"),
        ({"propagation": "sgc"}, "Use the propagation none"),
        ({"subgraphs": {"name": "esan", "hops": 2}}, "node_deleted has no hops"),
    ],
)
def test_what_cannot_work_is_refused_with_a_reason(settings, reason):
    with pytest.raises(SaneError, match=reason):
        model_of(**{"subgraphs": "nested"} | settings)
