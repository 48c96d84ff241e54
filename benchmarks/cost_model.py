"""Fit `sane.searchers.cost.SECONDS` to the measured epochs of random architectures, on one core."""

import random
import time

import numpy as np
import torch
from scipy.optimize import nnls

from sane.data.load import load_dataset
from sane.searchers.cost import SECONDS, VALIDATION_STRIDE, CostModel
from sane.searchers.scale import narrowed
from sane.searchers.trainer import Trainer
from sane.space.space import load_space
from sane.tasks.node import task_for
from sane.training.workers import Workers

GRAPHS = ("texas", "demo", "cora", "citeseer", "photo", "pubmed", "minesweeper", "tolokers")
SAMPLERS = ("neighbor", "ladies", "cluster", "saint_walk", "shadow_hop")


def measurements(graph, count=14):
    problem = load_dataset(graph).problem
    trainer = Trainer(problem, task_for(problem), torch.device("cpu"))
    costs, space, rng = CostModel(trainer), narrowed(load_space("default"), trainer), random.Random(graph)
    while count:
        architecture = space.sample(rng)[0].replace(inputs=[], training={"learning_rate": 1e-4})
        if count % 4 == 0 and architecture.propagation.name == "none":
            architecture = architecture.replace(sampler=rng.choice(SAMPLERS))
        if (cost := costs.of(architecture)).epoch > 0.15:
            continue
        training, times = trainer.start(architecture, 0), []
        for _ in range(3):
            start = time.perf_counter()
            training.run(training.course.epoch + VALIDATION_STRIDE, None, VALIDATION_STRIDE)
            times.append((time.perf_counter() - start) / VALIDATION_STRIDE)
        count -= 1
        yield [cost.work[kind] / min(times) for kind in SECONDS]


def main():
    with Workers(1) as workers:
        work = np.array(workers.submit(lambda: [row for graph in GRAPHS for row in measurements(graph)]).result())
    current = np.array(list(SECONDS.values()))
    fitted = nnls(work * current, np.ones(len(work)))[0] * current
    for name, seconds in (("current", current), ("fitted", fitted)):
        print(name, {kind: float(f"{value:.2g}") for kind, value in zip(SECONDS, seconds, strict=True)})
        print("  counted / measured, at 5%, 50% and 95%:", np.percentile(work @ seconds, [5, 50, 95]).round(2))


if __name__ == "__main__":
    main()
