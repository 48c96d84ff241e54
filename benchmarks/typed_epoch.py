"""Seconds an epoch of RGCN and HGT, sane beside stock PyG, in one process.

An epoch is a training step and its validation. Both sides have an input projection for each type, embeddings for
featureless nodes, two layers, 8 heads, 30 bases where there are more relations than that, dropout 0.5 and a linear
head. PyG gets fused Adam, the same allocator settings, and the faster of dense and CSR features. Its RGCN is the
fastest of `RGCNConv` on edges sorted by relation, `FastRGCNConv` where that fits in memory, and `HeteroConv` of
bipartite `SAGEConv`s on CSR adjacencies, whose last layer computes only the predicted type. pyg-lib is not
installed, as pip has no wheel of it. sane computes only the nodes that the labelled ones depend on. Each time is the
least of several epochs after a warm-up.
"""

import warnings
from functools import partial
from statistics import geometric_mean

import numpy as np
import torch
import torch.nn.functional as F
from common import publish, remembered, table
from epoch import seconds
from torch import nn
from torch_geometric import nn as pyg

from sane.data.load import load_dataset
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.tasks.node import task_for
from sane.training.machine import keep_freed_memory

GRAPHS = ("dblp", "imdb")
WIDTHS = (32, 64, 128)
HEADS, BASES = 8, 30
MOST_EDGE_WEIGHTS = 1e8  # FastRGCNConv builds a matrix for each edge


def sane_epoch(trainer, model, width):
    layers = [{"aggregator": "gcn", "skip": skip} for skip in (False, True)]
    written = {"format": 1, "layers": layers, "heterogeneity": model, "width": width, "heads": HEADS}
    training = trainer.start(trainer.playbook.completed(Architecture.from_dict(written)), 0)
    return lambda: training.run(training.course.epoch + 1, patience=None)


def inputs_by_type(graph, width):
    """For each type, its features in their faster form and their projection."""
    found = {}
    for kind, name in enumerate(graph.schema.types):
        nodes = graph.schema.nodes_of(kind)
        if graph.schema.featureless[kind]:
            found[name] = torch.arange(len(nodes)), nn.Embedding(len(nodes), width)
            continue
        own = graph.features.take(np.array(nodes)).dense()
        dense = torch.from_numpy(np.ascontiguousarray(own[:, own.any(0)]))
        linear = nn.Linear(dense.shape[1], width)
        times = {x: seconds(lambda: linear(x).sum().backward(), 0.05) for x in (dense, dense.to_sparse_csr())}  # noqa: B023
        found[name] = min(times, key=times.get), linear
    return found


def blocks_of(schema):
    return {
        (schema.types[relation.source], f"r{kind}", schema.types[relation.destination]): schema.block(kind)
        for kind, relation in enumerate(schema.relations)
    }


class Hgt(nn.Module):
    def __init__(self, schema, width, is_last):
        super().__init__()
        self.edges = {
            key: torch.tensor(np.array(each.tocoo().coords[::-1])).long() for key, each in blocks_of(schema).items()
        }
        self.conv = pyg.HGTConv(width, width, (list(schema.types), list(self.edges)), HEADS)

    def forward(self, states):
        return self.conv(states, self.edges)


class Rgcn(nn.Module):
    def __init__(self, conv, schema, width, is_last):
        super().__init__()
        order, count = np.argsort(schema.kinds, kind="stable"), len(schema.relations)
        self.edges = torch.tensor(np.array([schema.senders, schema.receivers])[:, order]).long()
        self.kinds = torch.tensor(schema.kinds[order]).long()
        self.conv = conv(width, width, count, num_bases=BASES if count > BASES else None, is_sorted=True)

    def forward(self, states):
        out = self.conv(torch.cat(list(states.values())), self.edges, self.kinds)
        return dict(zip(states, out.split([len(each) for each in states.values()]), strict=True))


class BipartiteRgcn(nn.Module):
    def __init__(self, schema, width, is_last):
        super().__init__()
        types = schema.types[:1] if is_last else schema.types
        self.edges = {
            key: torch.sparse_csr_tensor(each.indptr.astype("i8"), each.indices.astype("i8"), each.data, each.shape)
            for key, each in blocks_of(schema).items()
            if key[2] in types
        }
        self.conv = pyg.HeteroConv(
            {key: pyg.SAGEConv(width, width, root_weight=False, bias=False) for key in self.edges}
        )
        self.own = nn.Linear(width, width)

    def forward(self, states):
        return {name: out + self.own(states[name]) for name, out in self.conv(states, self.edges).items()}


def stock_epoch(problem, inputs, layer, width):
    schema = problem.graph.schema
    layers, head = (
        [layer(schema, width, is_last) for is_last in (False, True)],
        nn.Linear(width, len(problem.target.names)),
    )
    model = nn.ModuleList([*(projection for _, projection in inputs.values()), *layers, head])
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4, fused=True)

    def logits(rows, training):
        states = {name: projection(x) for name, (x, projection) in inputs.items()}
        for each in layers:
            states = each({name: F.dropout(x, 0.5, training) for name, x in states.items()})
            states = {name: x.relu() for name, x in states.items()}
        return head(F.dropout(states[schema.types[0]][rows], 0.5, training))

    def epoch():
        optimiser.zero_grad()
        F.cross_entropy(logits(problem.train.rows, True), torch.from_numpy(problem.train.values)).backward()
        optimiser.step()
        with torch.no_grad():
            return (logits(problem.validation.rows, False).argmax(1).numpy() == problem.validation.values).mean()

    return epoch


def measure(trainer, model, width):
    problem, forms = trainer.problem, {"HGTConv": Hgt}
    if model == "rgcn":
        forms = {"RGCNConv": partial(Rgcn, pyg.RGCNConv), "HeteroConv": BipartiteRgcn}
        if len(problem.graph.schema.kinds) * width**2 <= MOST_EDGE_WEIGHTS:
            forms["FastRGCNConv"] = partial(Rgcn, pyg.FastRGCNConv)
    inputs = inputs_by_type(problem.graph, width)
    theirs = {name: seconds(stock_epoch(problem, inputs, layer, width), 0.3) for name, layer in forms.items()}
    form = min(theirs, key=theirs.get)
    return {"form": form, "stock": theirs[form], "sane": seconds(sane_epoch(trainer, model, width), 0.3)}


def main():
    warnings.simplefilter("ignore")
    keep_freed_memory()
    cases = {}
    for graph in GRAPHS:
        problem = load_dataset(graph).problem
        trainer = Trainer(problem, task_for(problem), torch.device("cpu"))
        for model, width in ((model, width) for model in ("rgcn", "hgt") for width in WIDTHS):
            key = f"{graph} {model} {width}"
            cases[graph, model, width] = remembered("typed_epoch", key, partial(measure, trainer, model, width))
    ratios = {case: times["stock"] / times["sane"] for case, times in cases.items()}
    summaries = []
    for model in ("rgcn", "hgt"):
        own = [ratio for case, ratio in ratios.items() if case[1] == model]
        summaries.append(f"{model.upper()}: geometric mean **{geometric_mean(own):.1f}×**, least **{min(own):.1f}×**.")
    rows = [
        [*case, times["form"], *(f"{times[side] * 1e3:.1f} ms" for side in ("stock", "sane")), f"{ratios[case]:.1f}×"]
        for case, times in cases.items()
    ]
    header = ["Graph", "Model", "Width", "PyG's fastest", "PyG", "sane", "Ratio"]
    publish("typed_epoch", "Typed epochs beside stock PyG", __doc__, " ".join(summaries), table(header, rows))


if __name__ == "__main__":
    main()
