from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg

from sane.errors import SaneError
from sane.graph.layout import Layout
from sane.graph.meta_paths import RoundTrips
from sane.nn.heterogeneity import HAN, HGT, KGAT, RGCN, SimpleHGN, Site
from sane.nn.network import Network
from sane.sampling.samplers import sampler_for
from sane.sampling.typed_links import UNLIMITED, TypedLinks, meta_path_schema
from tests.graphs import network
from tests.schemas import CPU, dense_blocks, inputs_of, random_typed

GRAPH = random_typed()
SCHEMA = GRAPH.schema
WIDTH, HEADS = 16, 4
SITE = Site(WIDTH, WIDTH, HEADS, Layout.of(GRAPH))
MODELS = ["rgcn", "han", "hgt", "simple_hgn", "kgat"]
# Here channel c belongs to head c mod heads; PyG keeps each head's channels together.
BY_HEAD = torch.arange(WIDTH).view(-1, HEADS).T.flatten()


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(GRAPH.node_count, WIDTH, requires_grad=True)


def block_of(schema):
    links, nodes = TypedLinks.of(schema), np.arange(schema.node_count)
    return links.hop(links.neighbours(nodes, UNLIMITED, 0), nodes, len(nodes), CPU).typed


def scrambled(module):
    for parameter in module.parameters():
        parameter.data.normal_(std=0.4)
    return module


def assert_same(ours, theirs, x):
    gradients = [torch.autograd.grad(each.square().sum(), x) for each in (ours, theirs)]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]), atol=2e-3, rtol=2e-3)


def as_pyg(schema, x):
    edges = {}
    for kind, (_, source, destination, _) in enumerate(schema.relations):
        block = schema.block(kind).tocoo()
        edges[schema.types[source], f"r{kind}", schema.types[destination]] = torch.tensor(
            np.array(block.coords[::-1])
        ).long()
    return dict(zip(schema.types, x.split(np.diff(schema.starts).tolist()), strict=True)), edges


def edge_index(schema):
    return torch.tensor(np.array([schema.senders, schema.receivers])).long()


@pytest.mark.parametrize("bases", [3, 30])
def test_rgcn_equals_pygs(x, bases):
    ours = scrambled(RGCN(SITE, bases=bases))
    theirs = pyg.RGCNConv(WIDTH, WIDTH, len(SCHEMA.relations), num_bases=None if ours.mix is None else bases)
    weights = {"weight": ours.bases, "root": ours.own.weight.T, "bias": ours.own.bias}
    theirs.load_state_dict(weights | ({} if ours.mix is None else {"comp": ours.mix}))
    assert_same(ours(x, block_of(SCHEMA), {}), theirs(x, edge_index(SCHEMA), torch.tensor(SCHEMA.kinds).long()), x)


def test_hgt_equals_pygs(x):
    ours, (nodes, edges) = scrambled(HGT(SITE)), as_pyg(SCHEMA, x)
    theirs = pyg.HGTConv(WIDTH, WIDTH, (list(nodes), list(edges)), HEADS)
    weights = {"k_rel.weight": ours.attention, "v_rel.weight": ours.message}
    weights = {name: each.transpose(0, 1).flatten(0, 1) for name, each in weights.items()}
    weights |= {f"p_rel.{'__'.join(name)}": ours.prior[kind, None] for kind, name in enumerate(edges)}
    for index, name in enumerate(nodes):
        maps = ours.key, ours.query, ours.value
        weights |= {
            f"kqv_lin.lins.{name}.weight": torch.cat([each.weight[index].T[BY_HEAD] for each in maps]),
            f"kqv_lin.lins.{name}.bias": torch.cat([each.bias[index, BY_HEAD] for each in maps]),
            f"out_lin.lins.{name}.weight": ours.out.weight[index, BY_HEAD].T,
            f"out_lin.lins.{name}.bias": ours.out.bias[index],
            f"skip.{name}": ours.skip[index, None],
        }
    theirs.load_state_dict(weights)
    assert_same(ours(x, block_of(SCHEMA), {}), torch.cat(list(theirs(nodes, edges).values())), x)


def test_han_equals_pygs_on_the_meta_paths_edges(x):
    ours, paths = scrambled(HAN(SITE)), meta_path_schema(GRAPH, HAN.view({}))
    nodes, edges = as_pyg(paths, x)
    theirs = pyg.HANConv(WIDTH, WIDTH, (["author"], list(edges)), HEADS)
    weights = {
        "proj.author.weight": ours.linear.weight[0].T[BY_HEAD],
        "proj.author.bias": ours.linear.bias[0, BY_HEAD],
        "k_lin.weight": ours.semantic.weight[:, BY_HEAD],
        "k_lin.bias": ours.semantic.bias,
        "q": ours.query,
    }
    for kind, name in enumerate(map("__".join, edges)):
        weights |= {f"lin_src.{name}": ours.sending[kind].T[None], f"lin_dst.{name}": ours.receiving[kind].T[None]}
    theirs.load_state_dict(weights)
    expected = theirs({"author": nodes["author"]}, edges)["author"]
    assert_same(ours(x, block_of(paths), {})[: len(expected), BY_HEAD], expected, x)


def test_meta_paths_are_binarised_products_until_a_hub_would_fill_them():
    trips, blocks = RoundTrips(4, 8, 64), dense_blocks(SCHEMA)
    paths = trips.of(SITE.layout)
    assert paths == [(4,), (1, 0), (6, 5), (1, 3, 2, 0), (6, 3, 2, 5)]
    loops = torch.tensor(SCHEMA.node_types == 0).diag()
    for path, found in zip(paths, dense_blocks(meta_path_schema(GRAPH, trips)), strict=True):
        assert torch.equal(
            found, ((torch.linalg.multi_dot([*blocks[list(path)], torch.eye(len(loops))]) > 0) | loops).float()
        )
    whole, thinned = (dense_blocks(meta_path_schema(GRAPH, trips._replace(neighbours=most))) for most in (64, 3))
    assert whole.sum(2).max() > thinned.sum(2).max() == 3 + 1
    assert (thinned <= whole).all()


def test_simple_hgn_without_its_relation_term_equals_gat(x):
    schema = SCHEMA.keeping(SCHEMA.kinds < 5)  # no two nodes are joined twice
    ours, theirs = scrambled(SimpleHGN(SITE)), pyg.GATConv(WIDTH, WIDTH // HEADS, HEADS, negative_slope=0.05)
    with_term = ours(x, block_of(schema), {})
    ours.of_relations.data.zero_()
    ends = {"att_dst": ours.ends[0].T[None], "att_src": ours.ends[1].T[None]}
    theirs.load_state_dict(ends | {"lin.weight": ours.linear.weight[BY_HEAD], "bias": ours.bias[BY_HEAD]})
    assert_same(ours(x, block_of(schema), {})[:, BY_HEAD], theirs(x, edge_index(schema)), x)
    assert not torch.allclose(with_term, ours(x, block_of(schema), {}), atol=0.01)


@pytest.mark.parametrize("heads", [4, 3])
def test_simple_hgn_mixes_in_the_previous_layers_attention(heads):
    torch.manual_seed(0)
    schema, x, shared, earlier = random_typed(weighted=True).schema, torch.randn(37, 12, requires_grad=True), {}, None
    weights = torch.cat([dense_blocks(schema), torch.eye(len(x))[None]])[..., None]
    for _ in range(3):
        layer = scrambled(SimpleHGN(Site(12, 12, heads, SITE.layout), memory=0.3))
        z = layer.linear(x).unflatten(1, (-1, heads))
        a, b = (layer.ends[:, None] * z).sum(2)
        scores = F.leaky_relu(a[:, None] + b + (layer.relations @ layer.of_relations)[:, None, None], 0.05)
        shares = (
            (scores + weights.log()).transpose(0, 1).flatten(1, 2).softmax(1).unflatten(1, (len(weights), -1)).sum(1)
        )
        shares = shares if earlier is None else 0.7 * shares + 0.3 * earlier
        earlier = shares.detach()
        assert_same(
            layer(x, block_of(schema), shared), torch.einsum("vuh,uch->vch", shares, z).flatten(1) + layer.bias, x
        )


def kgat_by_triples(layer, transr, embeddings, x):
    near = []
    for head in range(len(x)):
        edges = range(*SCHEMA.offsets[head : head + 2])
        scores = torch.zeros(len(edges))
        for place, edge in enumerate(edges):
            space, shift = transr.spaces[SCHEMA.kinds[edge]], transr.shifts[SCHEMA.kinds[edge]]
            scores[place] = (embeddings[SCHEMA.senders[edge]] @ space) @ (embeddings[head] @ space + shift).tanh()
        near.append(scores.softmax(0) @ x[SCHEMA.senders[edges]])
    near = torch.stack(near)
    return F.leaky_relu(layer.added(x + near), 0.2) + F.leaky_relu(layer.multiplied(x * near), 0.2)


def test_every_kgat_layer_attends_by_the_current_relation_spaces_of_the_embeddings(x):
    first, second, block = KGAT(SITE, relation_width=8), KGAT(SITE._replace(is_first=False)), block_of(SCHEMA)
    outs = []
    for _ in range(2):
        transr, shared = scrambled(first.triples), {}
        outs.append(second(first(x, block, shared), block, shared))
        assert_same(outs[-1], kgat_by_triples(second, transr, x, kgat_by_triples(first, transr, x, x)), x)
    assert not torch.allclose(*outs, atol=0.01)


def test_detached_attention_leaves_the_relation_spaces_to_the_transr_loss(x):
    layer = KGAT(SITE, detached=True)
    layer(x, block_of(SCHEMA), {}).sum().backward()
    transr, kinds = layer.triples, np.array([3, 0, 3])
    assert transr.spaces.grad is None
    moved = [torch.einsum("ni,nio->no", each, transr.spaces[kinds]) for each in (x[:3], x[3:6])]
    assert_same(transr.distances(x[:3], kinds, x[3:6]), (moved[0] + transr.shifts[kinds] - moved[1]).square().sum(1), x)


def logits_of(architecture, graph, rows=np.arange(14), model=None):  # noqa: B008
    torch.manual_seed(0)
    model = model or Network(architecture, 6, 3, layout=Layout.of(graph)).eval()
    (batch,) = sampler_for(architecture, graph, rows, CPU).batches(inputs_of(graph), model.depth)
    return model(batch)[batch.positions.argsort()]


@pytest.mark.parametrize("name", MODELS)
def test_neither_the_other_targets_nor_an_unlimited_fanout_change_a_prediction(name):
    graph, architecture = random_typed(1, weighted=True, edges=12), network("gcn", "gcn", heterogeneity=name, heads=4)
    whole, rows = logits_of(architecture, graph), np.array([2, 5, 13])
    for sampler in ("full", {"name": "neighbor", "fanout": 1000}):
        torch.testing.assert_close(logits_of(architecture.replace(sampler=sampler), graph, rows), whole[rows])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("sampler", ["full", "neighbor"])
def test_a_graph_without_edges_gives_finite_gradients(name, sampler):
    graph, architecture = random_typed(edges=0), network("gcn", "gcn", heterogeneity=name, sampler=sampler)
    model = Network(architecture, 6, 3, layout=Layout.of(graph))
    logits_of(architecture, graph, model=model).sum().backward()
    assert all(each.grad.isfinite().all() for each in model.parameters() if each.grad is not None)


@pytest.mark.parametrize("name", ["blind", "rgcn", "hgt", "simple_hgn", "kgat"])
def test_listing_relations_equals_cutting_the_others(name):
    kept = ["writes", "written_by", "knows"]
    plain = network("gcn", "gat", heterogeneity=name)
    listing = plain.replace(layers=[{"aggregator": each, "relations": kept} for each in ("gcn", "gat")])
    cut = GRAPH.with_schema(SCHEMA.keeping(np.isin(SCHEMA.kinds, [0, 1, 4])))
    torch.testing.assert_close(logits_of(listing, GRAPH), logits_of(plain, cut))
    assert not torch.allclose(logits_of(listing, GRAPH), logits_of(plain, GRAPH))


def test_han_drops_the_meta_paths_that_need_an_unlisted_relation():
    listing = network(heterogeneity="han", layers=[{"aggregator": "gat", "relations": ["knows", "writes"]}])
    other = replace(GRAPH, schema=SCHEMA.keeping(SCHEMA.kinds == 4))
    torch.testing.assert_close(logits_of(listing, GRAPH), logits_of(listing, other))


def test_an_unknown_relation_and_an_untyped_sampler_are_refused():
    layers = [{"aggregator": "gcn", "relations": ["write"]}]
    with pytest.raises(SaneError, match=r"Unknown relation 'write'\. Did you mean 'writes'"):
        Network(network(layers=layers), 6, 3, layout=SITE.layout)
    with pytest.raises(SaneError, match="need the sampler full or neighbor"):
        network(layers=layers, sampler="cluster")
    with pytest.raises(SaneError, match="its batches have no types"):
        network(heterogeneity="hgt", sampler="cluster")


@pytest.mark.parametrize("heads", [3, 4])
def test_attention_that_underflows_leaves_simple_hgn_finite_gradients(heads):
    graph, architecture = (
        random_typed(edges=60),
        network("gcn", "gcn", heterogeneity="simple_hgn", width=12, heads=heads),
    )
    graph.features.numbers[:] *= 1000
    model = Network(architecture, 6, 3, layout=Layout.of(graph))
    logits_of(architecture, graph, model=model).sum().backward()
    assert all(each.grad.isfinite().all() for each in model.parameters())
