"""Subgraph networks inside shaDow's subgraphs, on a node task that depends on cycles.

Each labelled node is the hub of a wheel: its 12 neighbours form four cycles of 3, three of 4, two of 6 or one of 12,
and that is its class, so chance is 25%. Every rim node also has two links to random rim nodes, which join the wheels
into one graph. Degrees are alike in all classes. The 8 features are constant, or else noise. Each row is a search with
the same budget on 10,000 nodes: of the `subgraphs` space; without subgraphs, on the same whole wheels; without
subgraphs but free to choose among more shaDow samplers; and of the default space on the full graph.

Anything that breaks a wheel's symmetry lets a plain network find some of its cycles. Noise does, by telling nodes
apart, and so does a sampler that keeps only a part of the wheel.

The cost is that of the combination's winner with noise, on larger graphs of the same kind: CPU time on one thread for
each target, drawing its subgraph and building its bag included. It is the least of 5 turns of 512 targets.
"""

import time
from functools import partial

import numpy as np
import torch
from common import publish, remembered, scores_of, table
from torch_geometric.data import Data

import sane
from sane.data.load import load_dataset
from sane.report.wording import describe
from sane.searchers.trainer import Sample, Trainer
from sane.space.architecture import Architecture
from sane.space.space import load_space
from sane.tasks.node import task_for

BUDGET = "45s"
RIM, CYCLES = 12, np.array([3, 4, 6, 12])
SIZES, TURN = (10_000, 100_000, 1_000_000), 512


def wheels(nodes, noise=True, seed=0):
    rng, hubs = np.random.default_rng(seed), nodes // (RIM + 1)
    classes, places = rng.permutation(hubs) % len(CYCLES), np.arange(RIM)
    rims, lengths = hubs + np.arange(hubs * RIM).reshape(hubs, RIM), CYCLES[classes][:, None]
    following = rims[:, :1] + places // lengths * lengths + (places + 1) % lengths
    tour = rng.permutation(rims.ravel())
    edges = np.c_[
        [np.arange(hubs).repeat(RIM), rims.ravel()], [rims.ravel(), following.ravel()], [tour, np.roll(tour, 1)]
    ]
    # Shuffled, so that a wheel's nodes do not lie together in memory.
    names, labels = rng.permutation(hubs * (RIM + 1)), np.full(hubs * (RIM + 1), -1)
    labels[names[:hubs]] = classes
    x = torch.from_numpy(rng.normal(size=(len(names), 8)).astype(np.float32))
    return Data(x if noise else torch.ones_like(x), torch.from_numpy(names[edges]), y=torch.from_numpy(labels))


def spaces():
    combination = load_space("subgraphs")
    wider = [{"name": "shadow_hop", "hops": 2, "fanout": 16, "readout": ["mean", "target"]}, "shadow_ppr"]
    plain = combination.listing({"subgraphs": ["none"], "sampler": [*combination.listed("sampler"), *wider]})
    return {
        "Subgraphs inside shaDow": combination,
        "Plain shaDow, whole wheels": plain.listing({"sampler": combination.listed("sampler")[:1]}),
        "Plain shaDow": plain,
        "Full graph": "default",
    }


def search(space, noise):
    run = sane.search(wheels(SIZES[0], noise), space=space, budget=BUDGET, seeds=3, quiet=True)
    return run.result | {"winner": run.architecture.to_dict()}


def microseconds(architecture, nodes):
    """For a target: in training, and in prediction."""
    problem = load_dataset(wheels(nodes)).problem
    trainer = Trainer(problem, task_for(problem), torch.device("cpu"), Sample(TURN, TURN))
    training, count = trainer.start(architecture, 0), min(TURN, len(problem.train.rows))
    feed, network = training.train, training.best_network()

    def train():
        for batch in training.batches(feed):
            training.step(batch)

    @torch.no_grad()
    def predict():
        for batch in training.batches(feed):
            network(batch)

    def once(work):
        start = time.process_time()
        work()
        return 1e6 * (time.process_time() - start) / count

    return [min(once(work) for _ in range(5)) for work in (train, predict)]


def main():
    results = {
        (features, name): remembered("combination", f"{features} {name}", partial(search, space, features == "noise"))
        for features in ("constant", "noise")
        for name, space in spaces().items()
    }
    winners = {key: Architecture.from_dict(result["winner"]) for key, result in results.items()}
    scores = [[*key, *scores_of(result, "accuracy"), describe(winners[key], 120)] for key, result in results.items()]
    threads, winner = torch.get_num_threads(), winners["noise", "Subgraphs inside shaDow"]
    torch.set_num_threads(1)
    costs = {size: remembered("combination", str(size), partial(microseconds, winner, size)) for size in SIZES}
    torch.set_num_threads(threads)
    rows = [[f"{size:,}", *(f"{each:.0f} µs" for each in cost)] for size, cost in costs.items()]
    publish(
        "combination",
        "Subgraph networks on a node task",
        __doc__,
        table(["Features", f"Search of {BUDGET}", "Test accuracy", "Ensemble", "Winner"], scores),
        table(["Nodes", "Training a target", "Predicting a target"], rows),
    )


if __name__ == "__main__":
    main()
