"""Seconds an epoch, sane beside stock PyG, in one process.

An epoch is a training step and its validation, for three layers of one aggregator, concatenation, 8 heads and
dropout 0.5. A supernet epoch is a step of α and a step of the weights, over the paper's space. PyG gets fused
Adam, the same allocator settings, cached normalisation and self-loops, and whichever is fastest in each case of
dense or CSR features and edge lists or CSR adjacency. Each time is the least of several epochs after a warm-up.
"""

import time
import warnings
from functools import partial
from statistics import geometric_mean

import stock
import torch
import torch.nn.functional as F
from common import publish, remembered, table

from sane.data.load import load_dataset
from sane.searchers.bilevel import Bilevel
from sane.searchers.supernet import Supernet
from sane.searchers.trainer import Trainer
from sane.space.space import load_space
from sane.tasks.node import task_for
from sane.training.machine import keep_freed_memory

GRAPHS = ("cora", "photo", "pubmed")
WIDTHS = (32, 64, 128, 256)
SPACE = load_space("paper")
AGGREGATORS = SPACE.domains["aggregator"]


def seconds(epoch, enough=0.5):
    epoch()
    times = []
    while len(times) < 2 or sum(times) < enough:
        start = time.perf_counter()
        epoch()
        times.append(time.perf_counter() - start)
    return min(times)


def sane_epoch(trainer, names, width):
    settings = {"aggregator": names[0], "width": width}
    if len(names) > 1:
        supernet = Supernet(SPACE, settings, trainer.device)
        return Bilevel(supernet, trainer.start(supernet.architecture, 0, supernet.candidates)).epoch
    training = trainer.start(SPACE.closest(settings)[0], 0)
    return lambda: training.run(training.course.epoch + 1, patience=None)


def stock_epoch(problem, x, names, width, sparse_edges):
    links = problem.graph.links.tocoo()
    edge_index = torch.stack([torch.from_numpy(links.col), torch.from_numpy(links.row)]).long()
    edges = stock.edges_for(names, edge_index, len(x), sparse_edges)
    model = stock.Network(names, width, x.shape[1], len(problem.target.names))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4, fused=True)
    train, validation = (
        (torch.from_numpy(labels.rows), torch.from_numpy(labels.values))
        for labels in (problem.train, problem.validation)
    )
    alphas = [torch.zeros(shape, requires_grad=True) for shape in ((3, len(names)), (3, 2), 3)]
    alpha_optimiser = torch.optim.Adam(alphas, lr=3e-3, fused=True)

    def descend(optimiser, rows, labels, alphas=None):
        optimiser.zero_grad()
        loss = F.cross_entropy(model.train()(x, edges, alphas)[rows], labels)
        loss.backward(inputs=optimiser.param_groups[0]["params"])
        optimiser.step()

    def plain_epoch():
        descend(optimiser, *train)
        with torch.no_grad():
            return (model.eval()(x, edges)[validation[0]].argmax(1) == validation[1]).float().mean().item()

    def supernet_epoch():
        descend(alpha_optimiser, *validation, alphas)
        descend(optimiser, *train, alphas)

    return supernet_epoch if len(names) > 1 else plain_epoch


def fastest_features(problem, width):
    dense = torch.from_numpy(problem.graph.features.dense())
    projection = torch.nn.Linear(dense.shape[1], width)
    return min([dense, dense.to_sparse_csr()], key=lambda x: seconds(lambda: projection(x).sum().backward(), 0.1))


def measure(trainer, names, width):
    x = fastest_features(trainer.problem, width)
    # Attention layers turn a CSR adjacency back into an edge list, so it can only slow them.
    forms = (False,) if set(names) <= set(stock.ATTENTION) else (True, False)
    theirs = min(seconds(stock_epoch(trainer.problem, x, names, width, form)) for form in forms)
    return {"stock": theirs, "sane": seconds(sane_epoch(trainer, names, width))}


def main():
    warnings.simplefilter("ignore")
    keep_freed_memory()
    cases = {}
    for graph in GRAPHS:
        problem = load_dataset(graph).problem
        trainer = Trainer(problem, task_for(problem), torch.device("cpu"))
        plan = [(name, [name], width) for name in AGGREGATORS for width in WIDTHS] + [("supernet", AGGREGATORS, 32)]
        for name, names, width in plan:
            cases[graph, name, width] = remembered(
                "epoch", f"{graph} {name} {width}", partial(measure, trainer, names, width)
            )
    ratios = {case: times["stock"] / times["sane"] for case, times in cases.items()}
    single = {case: ratio for case, ratio in ratios.items() if case[1] != "supernet"}
    worst = min(single, key=single.get)

    def cell(*case):
        return f"{ratios[case]:.1f}× ({cases[case]['sane'] * 1e3:.1f} ms)" if case in cases else ""

    publish(
        "epoch",
        "Epoch speed beside stock PyG",
        __doc__,
        f"Geometric mean over the {len(single)} cases: **{geometric_mean(single.values()):.1f}×**. "
        f"Least: **{single[worst]:.1f}×** ({worst[1]}, width {worst[2]}, {worst[0]}). "
        f"Supernet: **{geometric_mean(ratios[graph, 'supernet', 32] for graph in GRAPHS):.1f}×**.",
        "Each cell is PyG's time over sane's, then sane's time.",
        table(
            ["Graph", "Aggregator", *(f"Width {width}" for width in WIDTHS)],
            [
                [graph, name, *(cell(graph, name, width) for width in WIDTHS)]
                for graph in GRAPHS
                for name in [*AGGREGATORS, "supernet"]
            ],
        ),
    )


if __name__ == "__main__":
    main()
