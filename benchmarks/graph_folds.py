"""Graph classification in 10-fold cross-validation: the default search beside an equally tuned GIN.

Each fold runs two `sane search --split fold:K --budget 45s`, side by side on a core each. One has the default space.
The other has that space cut down to GIN: its layers are all `gin`, it pools by sum or mean, it has no subgraphs, and
its one computed input is the degree. Its depth, width, skips, norms, dropout and training are searched alike, and it
ends in the same final trainings. A tenth of each fold's training graphs validates, and the test fold chooses nothing.
Scores are the final ensembles' test accuracies: mean ± standard deviation over the folds. The gap's error is the
standard error of the folds' differences. Trees and MLP are the default search's own baselines.

Run with `--publish` to write this page from the folds that have finished.
"""

import json
import subprocess
import sys
from collections import Counter
from functools import partial

import numpy as np
import psutil
from common import PROGRESS, folder_for, publish, remembered, table

import sane
from sane.report.wording import describe, format_spread

SETS = ("mutag", "proteins", "nci1", "imdb-binary")
FOLDS, BUDGET = 10, "45s"
GIN_SPACE = """
extends = "graph"
aggregator = "gin"
readout = ["sum", "mean"]
subgraphs = "none"
inputs = ["degree"]
"""


def started(name, fold, space, folder, core):
    options = ["--split", f"fold:{fold}", "--metric", "accuracy", "--budget", BUDGET, "--workers", "1", "--quiet"]
    command = [sys.executable, "-m", "sane", "search", "--dataset", name, *options, "--space", space, "--out", folder]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    process.cpu_affinity([core])
    return process


def measure(name, fold):
    folder = folder_for("graph_folds", f"{name}-{fold}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gin.toml").write_text(GIN_SPACE)
    spaces, cores = {"sane": "default", "gin": folder / "gin.toml"}, psutil.Process().cpu_affinity()[:2]
    sides = zip(spaces.items(), cores[:: 1 if fold % 2 else -1], strict=True)
    processes = [started(name, fold, space, folder / side, core) for (side, space), core in sides]
    if {process.wait() for process in processes} != {0}:
        sys.exit(f"A search failed in {folder}.")
    runs = {side: sane.load(folder / side) for side in spaces}
    contenders = runs["sane"].result["baselines"] | {side: run.result for side, run in runs.items()}
    scores = {side: each["test"]["ensemble"] for side, each in contenders.items()}
    return scores | {"winner": describe(runs["sane"].architecture, 120)}


def spread(values):
    return np.std(values, ddof=1) if len(values) > 1 else 0.0


def write_page():
    done, rows, gaps, variances = json.loads((PROGRESS / "graph_folds.json").read_text()), [], [], []
    for name in SETS:
        if not (folds := [each for key, each in done.items() if key.split()[0] == name]):
            continue
        columns = [[fold[side] for fold in folds if side in fold] for side in ("sane", "gin", "trees", "mlp")]
        differences = 100 * np.subtract(*columns[:2])
        gaps.append(differences.mean())
        variances.append(spread(differences) ** 2 / len(folds))
        winner, wins = Counter(fold["winner"] for fold in folds).most_common(1)[0]
        cells = [format_spread(np.mean(each), spread(each), "accuracy") for each in columns]
        rows.append([name, len(folds), *cells, f"{gaps[-1]:+.1f} ± {variances[-1] ** 0.5:.1f}", f"{winner} ({wins})"])
    publish(
        "graph_folds",
        "Graph classification beside an equally tuned GIN",
        __doc__,
        f"Mean gap over the sets: **{np.mean(gaps):+.1f} ± {sum(variances) ** 0.5 / len(gaps):.1f}** points.",
        table(["", "Folds", "sane", "GIN", "Trees", "MLP", "sane − GIN", "Commonest winner (folds)"], rows),
    )


def main():
    if "--publish" not in sys.argv:
        for fold in range(FOLDS):
            for name in SETS:
                remembered("graph_folds", f"{name} {fold}", partial(measure, name, fold))
    write_page()


if __name__ == "__main__":
    main()
