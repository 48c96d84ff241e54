"""How a whole search grows from 100,000 to 10 million nodes.

Each row is one plain `sane search --nodes nodes.csv --edges edges.csv --features features.npy --target label`:
reading the files, the search, the final training, the baselines, and writing every node's prediction. Time is the
whole command's, and memory the peak of all its processes together, mapped files included. Scores are test accuracy,
the ensemble's ± its standard error over nodes; SGC is the command's own baseline.

The graphs come from `benchmarks/generated.py`. They have 20 directed edges a node, with log-normal degrees, in
communities of about 2,000 nodes. Of the edges, 35% seek the sender's class, 20% a partner class, and the rest
ignore class. Each of the 8 unequal classes is a mixture of 4 Gaussians over 64 features, with its own spreads, and
5% of the labels are drawn anew.

`--folder` keeps the files (6.5 GB) between runs, and `--sizes` picks the node counts.
"""

import argparse
from functools import partial
from pathlib import Path

from common import PROGRESS, ROOT, publish, remembered, scores_of, searched, table
from generated import EDGES_PER_NODE, files_of
from matplotlib.figure import Figure

SIZES = (100_000, 1_000_000, 10_000_000)


def measure(folder, node_count):
    files = files_of(folder / str(node_count), node_count)
    return searched([*(f"--{option}={path}" for option, path in files.items()), "--target=label"])


def draw(results):
    figure = Figure((8, 3), layout="constrained")
    for axes, key, unit, label in zip(
        figure.subplots(1, 2), ("wall", "memory"), (60, 1e9), ("Minutes", "Peak memory (GB)"), strict=True
    ):
        values = [result[key] / unit for result in results.values()]
        axes.semilogx(list(results), values, "o-")
        axes.set(xlabel="Nodes", ylabel=label, ylim=(0, 1.1 * max(values)))
        axes.set_xticks(list(results), [f"{size:,}" for size in results])
        axes.grid(alpha=0.3)
    figure.savefig(ROOT / "results" / "scale.png", dpi=120)
    return "![Time and memory against the number of nodes](scale.png)"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path, default=PROGRESS / "scale")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    given = parser.parse_args()
    results = {size: remembered("scale", str(size), partial(measure, given.folder, size)) for size in given.sizes}
    rows = [
        [
            *(f"{count:,}" for count in (size, 2 * EDGES_PER_NODE * size)),
            f"{result['wall']:.0f} s",
            f"{result['memory'] / 1e9:.2f} GB",
            *(scores_of(each, result["metric"])[1] for each in (result, result["baselines"]["sgc"])),
            result["winner"],
        ]
        for size, result in results.items()
    ]
    header = ["Nodes", "Edges", "Time", "Memory", "Test", "SGC", "Winner"]
    publish("scale", "Searches on large graphs", __doc__, table(header, rows), draw(results))


if __name__ == "__main__":
    main()
