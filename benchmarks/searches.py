"""Whole searches on named graphs.

Each row is one `sane search` command with seed 0 and the set's default split. Time is the whole command's, and
memory the peak of all its processes together. Scores are on the test split: the mean ± standard deviation of the
final models, then their ensemble ± its standard error over nodes. The baselines are the command's own.
"""

from functools import partial

from common import publish, remembered, scores_of, searched, table

COMMANDS = (
    "--dataset cora",
    "--dataset citeseer --budget 3m",
    "--dataset pubmed --budget 3m",
    "--dataset minesweeper --budget 3m",
)


def main():
    rows = []
    for command in COMMANDS:
        result = remembered("searches", command, partial(searched, command.split()))
        baselines = [scores_of(result["baselines"][name], result["metric"])[0] for name in ("gcn", "mlp", "trees")]
        cost = [f"{result['wall']:.0f} s", f"{result['memory'] / 1e9:.2f} GB", result["trials"]]
        rows.append(
            [
                f"`{command}`",
                result["metric"],
                *cost,
                *scores_of(result, result["metric"]),
                *baselines,
                result["winner"],
            ]
        )
    header = ["Command", "Metric", "Time", "Memory", "Trials", "Models", "Ensemble", "GCN", "MLP", "Trees", "Winner"]
    publish("searches", "Searches on named graphs", __doc__, table(header, rows))


if __name__ == "__main__":
    main()
