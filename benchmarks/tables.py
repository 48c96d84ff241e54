"""A one-minute search on published tables, beside LightGBM on neighbourhood statistics.

Each graph is read as published, by `sane search --budget 60s` with the options below, on split 0. The peer is
stock LightGBM (learning rate 0.05, stopped early on the same validation nodes, with no time limit) on each node's
features, its degree, and the mean, sum, max and min of its neighbours' features. Features wider than 256 columns
are all given as they are, and their statistics are taken over 128 principal components. Scores are on the test
split. The lead is that of sane's ensemble, in bootstrap standard errors of its score.
"""

from functools import partial
from statistics import fmean

from common import other_data, publish, remembered, scores_of, searched, table
from stock_trees import lightgbm_scores

from sane.cli.data_options import DataOptions
from sane.data.load import load_dataset
from sane.report.wording import format_score, is_error


def tables(folder, nodes, edges, features=None, **options):
    files = {"nodes": nodes, "edges": edges, "features": features, "labels": options.pop("labels", None)}
    return {key: f"tables/{folder}/{name}" for key, name in files.items() if name}, options


GRAPHS = {
    "facebook": tables("facebook", "facebook_target.csv", "facebook_edges.csv", "facebook.json", target="page_type"),
    "github": tables(
        "github", "musae_git_target.csv", "musae_git_edges.csv", "musae_git_features.json", target="ml_target"
    ),
    "twitch": tables("twitch", "ENGB_target.csv", "ENGB_edges.csv", "ENGB.json", id="new_id", target="mature"),
    "chameleon": tables("chameleon", "chameleon_target.csv", "chameleon_edges.csv", "chameleon.json", target="target"),
    "lastfm_asia": tables("lastfm_asia", "lastfm_asia_target.csv", "lastfm_asia_edges.csv", target="target"),
    "blogcatalog": tables("blogcatalog", None, "edges.csv", labels="group-edges.csv", no_header=True, target="2"),
    "tolokers": ({}, {"dataset": "tolokers"}),
    "chameleon_filtered": ({"dataset": "other/chameleon_filtered.npz"}, {}),
}


def flags(options):
    return [
        part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value) if part is not True
    ]


def lightgbm_score(options):
    return lightgbm_scores(load_dataset(**DataOptions(**options).arguments(None)))[1]


def main():
    rows, leads, commands = [], [], []
    for name, (files, others) in GRAPHS.items():
        options = {key: other_data(path) for key, path in files.items()} | others
        peer = remembered("tables", f"{name} lightgbm", partial(lightgbm_score, options))
        result = remembered("tables", name, partial(searched, [*flags(options), "--budget", "60s"]))
        metric, test = result["metric"], result["test"]
        leads.append((test["ensemble"] - peer) / test["standard_error"] * (-1 if is_error(metric) else 1))
        own = [
            format_score(result["baselines"][key]["test"]["ensemble"], metric)
            for key in ("trees", "gcn", "mlp", "trivial")
        ]
        rows.append(
            [
                name,
                metric,
                f"{result['wall']:.0f} s",
                scores_of(result, metric)[1],
                format_score(peer, metric),
                f"{leads[-1]:+.1f}",
                *own,
            ]
        )
        commands.append(
            [
                name,
                f"`{' '.join(flags({key: path.rpartition('/')[2] for key, path in files.items()} | others))}`",
                result["winner"],
            ]
        )
    publish(
        "tables",
        "Users' tables: sane beside LightGBM",
        __doc__,
        f"Mean lead: **{fmean(leads):+.1f}** standard errors. Least: **{min(leads):+.1f}**. "
        "The last four columns are the search's own baselines.",
        table(["Graph", "Metric", "Time", "sane", "LightGBM", "Lead", "Trees", "GCN", "MLP", "Trivial"], rows),
        table(["Graph", "Options", "Winner"], commands),
        "The data is by Rozemberczki et al. 2021 (facebook, github, twitch, chameleon), Rozemberczki and Sarkar 2020 "
        "(lastfm_asia), Tang and Liu 2009 (blogcatalog), and Platonov et al. 2023 (tolokers, chameleon_filtered).",
    )


if __name__ == "__main__":
    main()
