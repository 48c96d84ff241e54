"""What subgraph networks can tell apart that message passing cannot.

EXP has 600 pairs of graphs with different labels that 1-WL confuses, and each pair stays in one part of the split.
CSL has 10 classes of regular graphs. Each is searched with default settings; without the computed inputs, of which
`returns` (a random walk's chances of coming back) also sees cycles; and as a plain GNN, with neither those nor
subgraphs.

The second table counts the pairs of graphs whose embeddings agree to 1e-12 of their size, with constant features and
4 GIN layers of random weights in float64. graph8c is all 11,117 connected graphs of 8 nodes, and SR25 is 15 strongly
regular graphs, which even 3-WL confuses. Random weights can shrink a real difference below that tolerance, so a count
is an upper bound on what the model confuses with the best weights.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from common import publish, remembered, scores_of, table
from hard_graphs import exp, unlabelled
from scipy.spatial import KDTree

import sane
from sane.data.load import load_dataset
from sane.graph.layout import Layout
from sane.nn.network import Network
from sane.report.wording import describe
from sane.sampling.batch import NodeInputs
from sane.sampling.samplers import sampler_for
from sane.space.architecture import Architecture
from sane.space.space import load_space
from sane.training.loop import infer, seeded

DATA = {"EXP": exp, "CSL": partial(load_dataset, "csl")}
MODELS = {
    "Plain GIN": "none",
    "Nested, 1 hop": {"name": "nested", "hops": 1},
    "Nested, 1 hop, resistance": {"name": "nested", "hops": 1, "resistance": True},
    "Nested": "nested",
    "GNN-AK": {"name": "gnn_ak", "plus": False},
    "GNN-AK+": "gnn_ak",
    "DS, node-deleted": {"name": "esan", "sharing": False},
    "DSS, node-deleted": "esan",
    "DSS, edge-deleted": {"name": "esan", "policy": "edge_deleted"},
    "DSS, ego": {"name": "esan", "policy": "ego"},
    "DSS, ego+": {"name": "esan", "policy": "ego_plus"},
    "OSAN, k = 1": "osan",
    "OSAN, k = 2": {"name": "osan", "k": 2},
}


def search(name, space):
    dataset, start = DATA[name](), time.perf_counter()
    run = sane.search(dataset, space=space, quiet=True)
    return [*scores_of(run.result, "accuracy"), f"{time.perf_counter() - start:.0f} s", describe(run.architecture, 120)]


def collection(name):
    graphs = unlabelled(name)
    for number, graph in enumerate(graphs):
        graph.x, graph.y = torch.ones(graph.num_nodes, 1), torch.tensor([number % 2])
    return load_dataset(graphs).problem.graph


def confused(graph, subgraphs):
    layers = [{"aggregator": "gin"}] * 4
    settings = {"width": 16, "activation": "tanh", "subgraphs": subgraphs, "training": {"batch_size": 1024}}
    architecture, features = Architecture.from_dict({"format": 1, "layers": layers, **settings}), graph.features
    network = seeded(0, lambda: Network(architecture, features.width, 1, layout=Layout.of(graph))).double().eval()
    sampler = sampler_for(architecture, graph, np.arange(graph.row_count), torch.device("cpu"))
    batches = sampler.batches(NodeInputs(features, features.numbers[:, :0]), network.depth)
    embeddings = infer(lambda batch: network.embed(replace(batch, numbers=batch.numbers.double())), batches).numpy()
    return len(KDTree(embeddings).query_pairs(1e-12 * np.abs(embeddings).mean(), p=np.inf))


def main():
    bare = replace(load_space("graph"), inputs=())
    spaces = {"Default": "default", "No computed inputs": bare, "Plain GNN": bare.listing({"subgraphs": ["none"]})}
    searches = [
        [name, title, *remembered("expressiveness", f"{name} {title}", partial(search, name, space))]
        for name in DATA
        for title, space in spaces.items()
    ]
    sets = {name: collection(name) for name in ("graph8c", "sr251256")}
    pairs = [
        [
            title,
            *(remembered("expressiveness", f"{name} {title}", partial(confused, sets[name], choice)) for name in sets),
        ]
        for title, choice in MODELS.items()
    ]
    publish(
        "expressiveness",
        "Expressiveness",
        __doc__,
        table(["Data", "Search", "Test accuracy", "Ensemble", "Time", "Winner"], searches),
        table(["Pairs confused", "graph8c, of 61,788,286", "SR25, of 105"], pairs),
    )


if __name__ == "__main__":
    main()
