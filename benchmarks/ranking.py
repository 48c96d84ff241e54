"""Where each searcher's pick ranks among fully trained random architectures.

The space is the paper's, with width 32, dropout 0.5, learning rate 0.01 and weight decay 0.0005 fixed, so that
only the architecture differs. Each searcher runs on its default plan from two seeds and stops at the
architecture. Picks and random architectures are then trained alike, from seeds that no search used, and a
pick's percentile is the share of the random ones whose score is lower. Chance is the 50th.
"""

import random
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import fmean

import torch
from common import graph_named, publish, remembered, table
from scipy.stats import percentileofscore

import sane
from sane.space.space import load_space

GRAPHS = {"cora": 2, "chameleon_filtered": 3, "minesweeper": 1, "pubmed": 1}  # trainings of each architecture
SEARCHERS, SEARCH_SEEDS, YARDSTICKS = ("darts", "sane"), (0, 1), 24
SPLITS = ("validation", "test")
SPACE = load_space("paper").fixing(
    {"width": 32, "activation": "relu", "dropout": 0.5, "training.learning_rate": 0.01, "training.weight_decay": 5e-4}
)


def score(graph, architecture):
    run = sane.train(
        architecture, graph_named(graph), seed=100, seeds=GRAPHS[graph], epochs=400, patience=50, quiet=True
    )
    return {split: run.result[split]["mean"] for split in SPLITS}


def pick(graph, searcher, seed):
    run = sane.search(graph_named(graph), space=SPACE, searcher=searcher, seed=seed, seeds=0, quiet=True)
    return score(graph, run.architecture)


def on_two_cores(function, *columns):
    with ProcessPoolExecutor(2, get_context("spawn"), torch.set_num_threads, (1,)) as pool:
        return list(pool.map(function, *columns))


def main():
    rows, percentiles = [], {(searcher, split): [] for searcher in SEARCHERS for split in SPLITS}
    for graph in GRAPHS:
        rng = random.Random(graph)
        drawn = [SPACE.sample(rng)[0].to_dict() for _ in range(YARDSTICKS)]
        randoms = remembered("ranking", f"{graph} random", partial(on_two_cores, partial(score, graph), drawn))
        tests = sorted(100 * each["test"] for each in randoms)
        row = [graph, f"{tests[0]:.1f} / {tests[YARDSTICKS // 2]:.1f} / {tests[-1]:.1f}"]
        for searcher in SEARCHERS:
            searches = partial(on_two_cores, partial(pick, graph, searcher), SEARCH_SEEDS)
            picks = remembered("ranking", f"{graph} {searcher}", searches)
            row.append(", ".join(f"{100 * each['test']:.1f}" for each in picks))
            for split in SPLITS:
                ranks = percentileofscore([each[split] for each in randoms], [each[split] for each in picks], "mean")
                percentiles[searcher, split].extend(ranks)
                row.append(", ".join(f"{rank:.0f}" for rank in ranks))
        rows.append(row)
    means = [cell for name in SEARCHERS for cell in ("", *(f"**{fmean(percentiles[name, s]):.0f}**" for s in SPLITS))]
    columns = ("test score", "validation percentile", "test percentile")
    publish(
        "ranking",
        "Where each searcher's pick ranks",
        __doc__,
        table(
            [
                "Graph",
                f"{YARDSTICKS} random: worst / median / best",
                *(f"`{s}` {c}" for s in SEARCHERS for c in columns),
            ],
            [*rows, ["Mean", "", *means]],
        ),
    )


if __name__ == "__main__":
    main()
