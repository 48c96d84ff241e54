"""Building bags of subgraphs, and training on samples of them.

Building: the 3-hop ego-net of every node of a set's first 1,000 graphs, by PyG's `RootedEgoNets` a graph at a time,
and by sane a batch of 128 at a time, gathering the batch included. Both must give the same counts of nodes and
edges. Times are CPU time on one thread, the least of 3 turns taken alternately.

Sampling: each model has 3 GIN layers of width 32 and trains for the same number of epochs at every `fraction`.
Accuracy is on the test split with whole bags, as the mean of 2 seeds. Time is that of an epoch's training steps.
"""

import random
import time
from functools import partial
from statistics import fmean

import numpy as np
import torch
from common import ROOT, publish, remembered, table
from hard_graphs import exp
from matplotlib.figure import Figure
from torch_geometric.data import Data
from torch_geometric.transforms import RootedEgoNets

from sane.data.load import load_dataset
from sane.features.member import outputs
from sane.sampling.bag_policies import Balls
from sane.sampling.bagging import Bagging
from sane.sampling.batch import NodeInputs
from sane.sampling.collection import CollectionSampler, graph_starts
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.tasks.node import task_for

CPU = torch.device("cpu")
HOPS, GRAPHS, SEEDS = 3, 1000, 2
FRACTIONS = (0.05, 0.1, 0.25, 0.5, 1.0)
DATA = {"EXP": (exp, 6), "NCI1": (partial(load_dataset, "nci1", metric="accuracy"), 12)}  # and the epochs
SAMPLED = [("EXP", "nested"), ("EXP", "gnn_ak"), ("NCI1", "nested"), ("NCI1", "gnn_ak")]


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def building(name):
    graph = load_dataset(name).problem.graph
    rows, starts = np.arange(min(GRAPHS, graph.row_count)), graph_starts(graph)
    own = (
        graph.links[first:last, first:last].tocoo() for first, last in zip(starts[rows], starts[rows + 1], strict=True)
    )
    graphs = [Data(edge_index=torch.tensor(np.array(each.coords)).long(), num_nodes=each.shape[0]) for each in own]
    sampler, bagging = CollectionSampler(graph, rows, CPU, batch_size=128), Bagging(Balls(HOPS), (16,))
    inputs = NodeInputs(graph.features, graph.features.numbers[:, :0])

    def theirs():
        return [(len(each.n_id), len(each.e_id)) for each in map(RootedEgoNets(HOPS), graphs)]

    def ours():
        batches = sampler.batches(inputs, 1, random.Random(0))  # drawn anew, so that nothing is kept
        bags = (bag for batch in batches for bag in bagging.bags(batch.hops[0], batch.members, 0))
        return [(len(bag.copies.origins), bag.links.sides[0].edge_count) for bag in bags]

    turns = [[timed(work) for work in (theirs, ours)] for _ in range(3)]
    (their_sizes, _), (our_sizes, _) = turns[0]
    assert (np.sum(their_sizes, axis=0) == np.sum(our_sizes, axis=0)).all()
    return [min(seconds for _, seconds in own) for own in zip(*turns, strict=True)]


def sampling(name, model, fraction):
    """Test accuracy, and seconds an epoch."""
    load, epochs = DATA[name]
    dataset, layers = load(), [{"aggregator": "gin"}] * 3
    settings = {"width": 32, "norm": "batch", "dropout": 0.0, "training": {"learning_rate": 0.01, "weight_decay": 1e-6}}
    subgraphs = {"name": model, "fraction": fraction}
    architecture = Architecture.from_dict({"format": 1, "layers": layers, "subgraphs": subgraphs, **settings})
    trainer, scores, seconds = Trainer(dataset.problem, task_for(dataset.problem), CPU), [], []
    for seed in range(SEEDS):
        training = trainer.start(architecture, seed)
        _, both = timed(partial(training.run, epochs, None, stride=epochs))
        seconds.append((both - timed(training.validate)[1]) / epochs)
        (logits,) = outputs([trainer.member(architecture, training)], dataset.problem.graph, rows=dataset.test.rows)
        scores.append(trainer.task.measure(trainer.task.predictions(logits), dataset.test.values))
    return fmean(scores), min(seconds)


def plot(results):
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    accuracy, cost = figure.subplots(1, 2, sharex=True)
    for (name, model), points in results.items():
        scores, seconds = np.transpose(points)
        accuracy.plot(FRACTIONS, 100 * scores, marker="o")
        cost.plot(FRACTIONS, 100 * seconds / seconds[-1], marker="o", label=f"{model} on {name}")
    for axes, title in ((accuracy, "Test accuracy, %"), (cost, "Time of an epoch, % of the whole bag's")):
        axes.set(xscale="log", xlabel="Fraction of each bag in a training step", title=title)
        axes.set_xticks(FRACTIONS, map(str, FRACTIONS))
    cost.legend(frameon=False)
    figure.savefig(ROOT / "results" / "bags.png", dpi=130)
    return "![Accuracy and time against the fraction](bags.png)"


def main():
    torch.set_num_threads(1)
    built = {name: remembered("bags", name, partial(building, name)) for name in ("mutag", "nci1", "proteins")}
    rows = [
        [name, f"{1e3 * pyg:.0f} ms", f"{1e3 * own:.1f} ms", f"{pyg / own:.0f}×"] for name, (pyg, own) in built.items()
    ]
    results = {
        pair: [remembered("bags", f"{pair} {each}", partial(sampling, *pair, each)) for each in FRACTIONS]
        for pair in SAMPLED
    }
    cells = [[*pair, *(f"{score:.1%}, {seconds:.2f} s" for score, seconds in own)] for pair, own in results.items()]
    tables = table(["Set", "PyG", "sane", "Ratio"], rows), table(["Data", "Model", *FRACTIONS], cells)
    publish("bags", "Bags of subgraphs", __doc__, *tables, plot(results))


if __name__ == "__main__":
    main()
