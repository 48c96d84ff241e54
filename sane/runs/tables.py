"""The tables that a run writes: its predictions and its trials."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sane.data.dataset import Target
from sane.searchers.records import Trial
from sane.space.architecture import Architecture
from sane.storage.atomic import replacing
from sane.tasks.node import Task

# What a spreadsheet would run. `@name`, `-5` and `+44 20` cannot call anything, and keep their spelling.
_FORMULA = r"^(\s*(?:=|[-+@].*[(|!]))"


def _with_ids(table: pd.DataFrame, ids: np.ndarray | None, id_column: str) -> pd.DataFrame:
    name = id_column if id_column not in table else f"node_{id_column}"
    table.insert(0, name, np.arange(len(table)) if ids is None else ids)
    return table


def prediction_table(
    predictions: np.ndarray, task: Task, target: Target, ids: np.ndarray | None, id_column: str
) -> pd.DataFrame:
    if task.kind == "regression":
        return _with_ids(pd.DataFrame({"prediction": predictions[:, 0]}), ids, id_column)
    decided, names = task.decide(predictions), pd.Index(target.names)
    table = pd.DataFrame(predictions, columns=[f"p_{name}" for name in target.names])
    if task.kind == "classification":
        table.insert(0, "prediction", names[decided.argmax(1)])
    else:
        spelled = names.astype(str).to_numpy()
        table.insert(0, "prediction", [";".join(spelled[row]) for row in decided])
    return _with_ids(table, ids, id_column)


def embedding_table(embeddings: np.ndarray, ids: np.ndarray | None, id_column: str) -> pd.DataFrame:
    return _with_ids(pd.DataFrame(embeddings).add_prefix("e_"), ids, id_column)


def trial_table(trials: Sequence[Trial], winner: Architecture) -> pd.DataFrame:
    def row(trial: Trial) -> dict[str, Any]:
        outcome, choices = trial.outcome, trial.architecture.to_dict()
        layers, training = choices.pop("layers"), choices.pop("training")
        del choices["format"]
        return {
            "trial": trial.number,
            "origin": trial.origin,
            "status": "failed"
            if outcome.error
            else "winner"
            if trial.architecture == winner
            else "trained"
            if outcome.epochs
            else "untrained",
            "validation": outcome.validation,
            "merit": outcome.merit,
            "confirmed_merit": trial.confirmed_merit,
            "epochs": outcome.epochs,
            "seconds": trial.seconds,
            "parameters": outcome.parameters,
            "depth": len(layers),
            "aggregators": " ".join(str(layer.aggregator) for layer in trial.architecture.layers),
            "skips": " ".join("on" if layer["skip"] else "off" for layer in layers),
            **{key: _spelled(getattr(trial.architecture, key)) for key in choices},
            **training,
            "error": outcome.error,
        }

    return pd.DataFrame(map(row, trials))


def _spelled(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Parquet, TSV or CSV, by the name. In the text forms, what a spreadsheet would run gets a leading `'`."""
    with replacing(path) as scratch:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(scratch, index=False)
            return
        safe = table.rename(columns=lambda name: re.sub(_FORMULA, r"'\1", name))
        for name in safe.select_dtypes(exclude=["number", "bool"]):
            safe[name] = safe[name].astype("string").str.replace(_FORMULA, r"'\1", regex=True)
        safe.to_csv(scratch, index=False, sep="\t" if ".tsv" in path.name.lower() else ",")
