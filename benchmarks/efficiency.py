"""Every searcher's best model so far, against wall-clock time.

Each plot is `sane compare --dataset NAME`: the default space, 3 seeds, and 60 s on one core for each search. A
line follows the model with the best validation score so far, and the right panel shows that model's test score.
Bands are one standard error over the seeds. Only models trained from scratch count. `sane` also races standard
designs and stops weak candidates early; the others start from nothing, as published, with the same early stopping.

A searcher has caught up once its mean validation curve is within one standard error of where the best baseline
searcher's ended. The last table averages the four graphs' curves first.
"""

import numpy as np
from common import folder_for, graph_named, keep_picture, publish, standings_table, table

import sane

GRAPHS = ("cora", "pubmed", "minesweeper", "chameleon_filtered")
BUDGET = 60
GRID = np.arange(0, BUDGET + 1.01, 0.1)  # a training that the deadline cuts off ends just after it


def on_grid(curves):
    """For each searcher, its validation scores as [seeds, times]; NaN before its first model."""

    def of_seed(rows):
        return np.r_[np.nan, rows.validation][np.searchsorted(rows.seconds, GRID, "right")]

    return {
        name: np.array([of_seed(rows) for _, rows in each.groupby("seed")])
        for name, each in curves.groupby("searcher", sort=False)
    }


def catching_up(label, scores):
    rival = max(scores.keys() - {"sane", "darts"}, key=lambda name: scores[name][:, -1].mean())
    finals = scores[rival][:, -1]
    error = finals.std(ddof=1) / np.sqrt(len(finals))

    def when(name):
        reached = GRID[scores[name].mean(0) >= finals.mean() - error]
        return f"{reached[0]:.1f} s" if len(reached) else "never"

    fifth = scores["sane"][:, np.searchsorted(GRID, BUDGET / 5)].mean()
    ended = f"{100 * finals.mean():.2f} ± {100 * error:.2f}"
    return [label, f"`{rival}`", ended, f"{100 * fifth:.2f}", when("sane"), when("darts")]


def section(graph, comparison):
    picture = keep_picture(comparison.folder / "efficiency.png", f"efficiency_{graph}")
    return f"## {graph}\n\n{picture}\n\n{standings_table(comparison)}"


def main():
    done = {
        graph: sane.compare(graph_named(graph), budget=BUDGET, out=folder_for("efficiency", graph)) for graph in GRAPHS
    }
    scores = {graph: on_grid(comparison.curves) for graph, comparison in done.items()}
    scores["**Average**"] = {name: np.mean([each[name] for each in scores.values()], 0) for name in scores[GRAPHS[0]]}
    header = [
        "Graph",
        "Best baseline",
        "Its final validation",
        "`sane` at 12 s",
        "`sane` caught up",
        "`darts` caught up",
    ]
    publish(
        "efficiency",
        "Search efficiency",
        __doc__,
        *(section(*pair) for pair in done.items()),
        "## Catching up",
        table(header, [catching_up(*pair) for pair in scores.items()]),
    )


if __name__ == "__main__":
    main()
