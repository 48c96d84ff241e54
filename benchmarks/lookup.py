"""The trial-based searchers on NAS-Bench-Graph's lookup tables, where nothing is trained.

NAS-Bench-Graph (Qin et al., NeurIPS 2022; `pip install nas-bench-graph`) lists the scores of 26,206
architectures: one of 9 ways to link four operations, each one of 9. A searcher makes 524 queries (2% of them), is
told `valid_perf`, and picks the best that it saw; the test score is that pick's `perf`. A repeated query counts as
a query. Means are over 20 seeds, ± their standard error. The searchers' settings were chosen on other tables.
"""

import math
from functools import partial

import numpy as np
import torch
from common import publish, remembered, table
from nas_bench_graph import Arch, gnn_list, light_read, link_list

from sane.space.registry import SEARCHERS

PUBLISHED_RANDOM = {"cora": 80.4, "citeseer": 69.1, "arxiv": 72.0}
NAMES, QUERIES, SEEDS = ("random", "bayes", "rl", "evolution"), 524, 20


def query(rows, choose):
    """The row of the chosen architecture; None for four skips, which the tables lack."""
    links = choose("links", link_list)
    operations = [choose(f"layers.{index}.operation", gnn_list) for index in range(4)]
    return rows.get(Arch(list(links), operations).valid_hash())


def pick(rows, proposer):
    seen = []
    for number in range(QUERIES):
        row = query(rows, proposer.propose(number))
        proposer.learn(number, -math.inf if row is None else row["valid_perf"])
        seen += [] if row is None else [row]
    best = max(seen, key=lambda row: row["valid_perf"])
    return [100 * float(best["valid_perf"]), 100 * float(best["perf"])]


def picks(rows, name, seeds=SEEDS, **options):
    return [pick(rows, SEARCHERS[name](seed, **options)) for seed in range(seeds)]


def main():
    torch.set_num_threads(1)
    lines, gains = [], {name: [] for name in NAMES}
    for graph, published in PUBLISHED_RANDOM.items():
        rows = light_read(graph)
        scores = {name: np.array(remembered("lookup", f"{graph} {name}", partial(picks, rows, name))) for name in NAMES}
        for name, each in scores.items():
            means, errors = each.mean(0), each.std(0, ddof=1) / math.sqrt(SEEDS)
            gains[name].append(means[0] - scores["random"][:, 0].mean())
            cells = [f"{mean:.2f} ± {error:.2f}" for mean, error in zip(means, errors, strict=True)]
            lines.append([graph, f"`{name}`", *cells, published if name == "random" else ""])
    ahead = ", ".join(f"`{name}` {np.mean(gains[name]):+.2f}" for name in NAMES[1:])
    publish(
        "lookup",
        "Searchers on NAS-Bench-Graph",
        __doc__,
        table(["Graph", "Searcher", "Validation", "Test", "Published test"], lines),
        f"Validation points over `random`, on average: {ahead}.",
    )


if __name__ == "__main__":
    main()
