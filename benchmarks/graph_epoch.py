"""Seconds an epoch of a GIN on NCI1, sane beside stock PyG, on one thread.

An epoch is a shuffled pass over 3,329 training graphs, and the validation of 370. Both sides have the same model: a
projection, four GIN layers with batch norms, their concatenation, sum pooling, and a normalised hidden layer. PyG
reads an `InMemoryDataset` through its `DataLoader`, and gets fused Adam and the same allocator settings. "PyG,
collated" reuses batches that were collated beforehand, so it neither shuffles nor pays for its loader. sane shuffles,
and also averages its weights after each step. Each time is the least of several epochs after a warm-up.
"""

from functools import partial
from itertools import product
from statistics import geometric_mean

import torch
import torch.nn.functional as F
from common import publish, remembered, table
from epoch import seconds
from torch import nn
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GINConv, global_add_pool

from sane.data.load import load_dataset
from sane.sampling.collection import graph_starts
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.tasks.node import task_for
from sane.training.machine import keep_freed_memory

DEPTH = 4
CASES = list(product((32, 128), (32, 64, 128)))  # graphs in a batch, and width


def two_layers(in_channels, width, out_channels):
    return nn.Sequential(nn.Linear(in_channels, width), nn.ReLU(), nn.Linear(width, out_channels))


class StockGin(nn.Module):
    def __init__(self, in_channels, width, classes):
        super().__init__()
        self.projection = nn.Linear(in_channels, width)
        self.layers = nn.ModuleList(GINConv(two_layers(width, width, width)) for _ in range(DEPTH))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(DEPTH))
        self.head = nn.Sequential(nn.BatchNorm1d(DEPTH * width), two_layers(DEPTH * width, width, classes))

    def forward(self, batch):
        states = [self.projection(batch.x)]
        for layer, norm in zip(self.layers, self.norms, strict=True):
            states.append(norm(layer(states[-1], batch.edge_index)).relu_())
        return self.head(global_add_pool(torch.cat(states[1:], dim=1), batch.batch, batch.num_graphs))


class Graphs(InMemoryDataset):
    """Stored as PyG's own data sets are."""

    def __init__(self, graphs):
        super().__init__()
        self.data, self.slices = self.collate(graphs)


def as_pyg(graph, labels):
    x, starts, graphs = torch.from_numpy(graph.features.dense()), graph_starts(graph), []
    for row, value in zip(labels.rows, labels.values, strict=True):
        nodes = slice(starts[row], starts[row + 1])
        edge_index = torch.stack([torch.from_numpy(ends).long() for ends in graph.links[nodes, nodes].nonzero()[::-1]])
        graphs.append(Data(x[nodes], edge_index, y=torch.tensor([value])))
    return Graphs(graphs)


def stock_epoch(model, train, validation):
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4, fused=True)

    def epoch():
        model.train()
        for batch in train:
            optimiser.zero_grad()
            F.cross_entropy(model(batch), batch.y).backward()
            optimiser.step()
        model.eval()
        with torch.no_grad():
            return sum((model(batch).argmax(1) == batch.y).sum().item() for batch in validation)

    return epoch


def measure(trainer, train, validation, size, width):
    settings = {"width": width, "norm": "batch", "dropout": 0.0, "training": {"batch_size": size}}
    training = trainer.start(
        Architecture.from_dict({"format": 1, "layers": [{"aggregator": "gin"}] * DEPTH} | settings), 0
    )
    model = StockGin(train[0].num_features, width, training.network.out_channels)
    assert sum(map(torch.numel, model.parameters())) == sum(map(torch.numel, training.network.parameters()))
    loaders = DataLoader(train, size, shuffle=True, drop_last=len(train) % size == 1), DataLoader(validation, size)
    return {
        "stock": seconds(stock_epoch(model, *loaders)),
        "collated": seconds(stock_epoch(model, *map(list, loaders))),
        "sane": seconds(lambda: training.run(training.course.epoch + 1, patience=None)),
    }


def main():
    keep_freed_memory()
    torch.set_num_threads(1)
    problem = load_dataset("nci1", split="fold:0").problem
    trainer, rows, ratios = Trainer(problem, task_for(problem), torch.device("cpu")), [], []
    graphs = [as_pyg(problem.graph, labels) for labels in (problem.train, problem.validation)]
    for size, width in CASES:
        times = remembered("graph_epoch", f"{size} {width}", partial(measure, trainer, *graphs, size, width))
        theirs = [f"{times[key]:.2f} s ({times[key] / times['sane']:.1f}×)" for key in ("stock", "collated")]
        ratios.append(times["stock"] / times["sane"])
        rows.append([size, width, f"{times['sane']:.2f} s", *theirs])
    header = ["Graphs in a batch", "Width", "sane", "PyG", "PyG, collated"]
    summary = f"Geometric mean against PyG: **{geometric_mean(ratios):.1f}×**. Least: **{min(ratios):.1f}×**."
    publish("graph_epoch", "A GIN's epoch beside stock PyG", __doc__, summary, table(header, rows))


if __name__ == "__main__":
    main()
