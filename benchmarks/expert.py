"""A one-minute search beside a practised user's five minutes.

sane runs `sane search --budget 60s` on 2 cores. The expert takes the better, on validation, of two things. One is
Optuna's TPE over stock PyG GCN, SAGE and GAT (depth 1 to 10, width, residuals, norms, dropout, learning rate and
decay), started from five good defaults, with early stopping and pruning. It gets 600 seconds of processor time on
one thread, which is more than 5 minutes of 2 cores can give. The other is LightGBM on neighbourhood statistics, as in
[tables.md](tables.md), off the clock. Every graph uses `--split 1`. Scores are on the test split. Noise is two
bootstrap standard errors of sane's ensemble.
"""

import sys
from functools import partial
from statistics import fmean

import torch
from common import other_data, publish, remembered, scores_of, searched, table
from stock_trees import lightgbm_scores
from stock_tuning import tuned_scores
from tables import GRAPHS as TABLES
from tables import flags
from threadpoolctl import threadpool_limits

from sane.cli.data_options import DataOptions
from sane.data.load import load_dataset
from sane.report.wording import format_score, metric_name

CORE_SECONDS = 600
GRAPHS = {name: ({}, {"dataset": name}) for name in ("cora", "citeseer", "pubmed", "photo", "minesweeper")} | {
    name: TABLES[name] for name in ("tolokers", "chameleon_filtered", "twitch")
}


def options_of(name):
    files, others = GRAPHS[name]
    return {key: other_data(path) for key, path in files.items()} | others | {"split": "1"}


def expert_on(name):
    dataset, threads = load_dataset(**DataOptions(**options_of(name)).arguments(None)), torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        found = tuned_scores(dataset, CORE_SECONDS) | {"trees": lightgbm_scores(dataset)}
    torch.set_num_threads(threads)
    return found


def main():
    experts = {name: remembered("expert_peer", name, partial(expert_on, name)) for name in GRAPHS}
    if "--expert-only" in sys.argv:
        return
    rows, leads = [], []
    for name, expert in experts.items():
        result = remembered("expert", name, partial(searched, [*flags(options_of(name)), "--budget", "60s"]))
        metric, test, uses_trees = result["metric"], result["test"], expert["trees"][0] > expert["scores"][0]
        theirs = expert["trees" if uses_trees else "scores"][1]
        leads.append([100 * (test[key] - theirs) for key in ("ensemble", "mean")])
        pick = "LightGBM" if uses_trees else "{convolution}×{depth}, width {width}".format(**expert["settings"])
        noise = " (noise)" * (abs(test["ensemble"] - theirs) <= 2 * test["standard_error"])
        own = [*scores_of(result, metric), format_score(theirs, metric), f"{leads[-1][0]:+.1f}{noise}"]
        rows.append([name, metric_name(metric), *own, pick, expert["trials"]])
    ensembles, singles = map(fmean, zip(*leads, strict=True))
    header = ["Graph", "Metric", "sane, single", "sane, ensemble", "Expert", "Lead", "Expert's pick", "Its trials"]
    publish(
        "expert",
        "sane in one minute beside an expert in five",
        __doc__,
        f"Mean lead: **{ensembles:+.1f}** points for the ensemble, and **{singles:+.1f}** for a single model.",
        table(header, rows),
    )


if __name__ == "__main__":
    main()
