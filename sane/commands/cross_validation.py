"""Cross-validation: a whole search in each fold, so that a test fold chooses neither an architecture nor an epoch."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from sane.commands.command import Destination
from sane.data.dataset import Dataset
from sane.errors import SaneError
from sane.runs.run import Run
from sane.storage.atomic import write_json

MOST_FOLDS = 100
SUMMARY = "cross_validation.json"


class CrossValidation:
    """`runs` has each fold's run, and `result` is what the summary file holds."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs, first = runs, runs[0].result
        self.result: dict[str, Any] = {
            "dataset": first["dataset"],
            "metric": first["metric"],
            "folders": [run.folder.name for run in runs],
            "seconds": round(sum(run.result["seconds"] for run in runs), 2),
            "test": {
                name: {"mean": float(scores.mean()), "std": float(scores.std()), "scores": scores.tolist()}
                for name, scores in self.scores.items()
            },
        }

    def __repr__(self) -> str:
        own, result = self.result["test"]["winner"], self.result
        return f"<CrossValidation on {result['dataset']}, test {result['metric']} {own['mean']:.4g} ± {own['std']:.2g}>"

    @property
    def scores(self) -> pd.DataFrame:
        """The ensembles' test scores: a row a fold, a column for the winner and for each baseline of every fold."""
        folds = [{"winner": run.result} | run.result["baselines"] for run in self.runs]
        names = [name for name in folds[0] if all(name in fold for fold in folds)]
        columns = {name: [fold[name]["test"]["ensemble"] for fold in folds] for name in names}
        return pd.DataFrame(columns).rename_axis("fold")


def cross_validated(
    search: Callable[..., Run], data: object, folds: int, destination: Destination, options: Mapping[str, Any]
) -> CrossValidation:
    """`search` is called with the `options` for each fold. In a folder, fold K is the run `fold-K`.

    Tables are encoded by their training rows, so they come as a `partial` that reads them for a `split`.
    """
    if isinstance(data, Dataset):
        raise SaneError(
            "This data set was split when it was read, and each fold must read it anew.\n"
            "Pass functools.partial(sane.from_tables, …) in place of sane.from_tables(…)."
        )
    if not isinstance(folds, int) or not 2 <= folds <= MOST_FOLDS:
        raise SaneError(f"Cannot make {folds!r} folds.\nGive --folds a number from 2 to {MOST_FOLDS}.")
    if options.get("split") is not None:
        raise SaneError("Cross-validation makes its own splits.\nLeave out --split.")
    if options.get("seeds") == 0:
        raise SaneError("With --seeds 0 there is nothing to score.\nGive 1 or more.")
    folder, runs = destination.folder, []
    shared = {**options, "started": None}  # each fold has the whole budget
    for fold in range(folds):
        out = destination if folder is None else folder / f"fold-{fold}"
        split = f"fold:{fold}/{folds}"
        own = {"data": data(split=split)} if isinstance(data, partial) else {"data": data, "split": split}
        runs.append(run := search(**shared | own, out=out))
        if run.result["test"] is None:
            raise SaneError(f"There are too few labels for {folds} folds.\nGive fewer --folds.")
        shared["metric"] = run.result["metric"]  # another fold's labels might suggest another
    done = CrossValidation(runs)
    if folder is not None:
        write_json(folder / SUMMARY, done.result)
    return done
