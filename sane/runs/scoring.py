"""The final scoring: the only code that reads test labels, except for a refit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sane.data.dataset import Dataset
from sane.report.findings import Answers
from sane.runs.ranking_scores import ranking_scores
from sane.searchers.finals import Predictions
from sane.tasks.node import Task

_RESAMPLES = 100
_CELLS = 100_000  # in one resample; the error of a larger split is scaled down from it


def _mean(models: list[np.ndarray]) -> np.ndarray:
    return models[0] if len(models) == 1 else sum(models[1:], models[0]) / len(models)


@dataclass(frozen=True, eq=False)
class _Judged:
    """One contender on one split."""

    task: Task
    values: np.ndarray
    models: list[np.ndarray]

    @cached_property
    def mean(self) -> np.ndarray:
        return _mean(self.models)

    def resampled(self) -> np.ndarray:
        """The ensemble's score on bootstrap samples of the nodes, which are the same for every contender."""
        mean, count, rng = self.mean, len(self.values), np.random.default_rng(0)
        size = min(count, max(_CELLS // mean.shape[1], 500))
        draws = (rng.integers(count, size=size) for _ in range(_RESAMPLES))
        return np.array([self.task.measure(mean[rows], self.values[rows]) for rows in draws]) * np.sqrt(size / count)

    def summary(self, resampled: np.ndarray) -> dict[str, Any]:
        scores = [self.task.measure(model, self.values) for model in self.models]
        return {
            "mean": float(np.mean(scores)),
            "std": float(np.std(scores, ddof=1)) if len(scores) > 1 else 0.0,
            "scores": scores,
            "ensemble": self.task.measure(self.mean, self.values) if len(scores) > 1 else scores[0],
            "standard_error": float(resampled.std()),
        }


def decision_rule(task: Task, dataset: Dataset, predictions: Predictions) -> Task:
    if task.kind == "ranking":
        return task
    return task.tuned(_mean(predictions.validation), dataset.problem.validation.values)


def _splits(task: Task, dataset: Dataset, predictions: Predictions) -> dict[str, _Judged]:
    rule, problem = decision_rule(task, dataset, predictions), dataset.problem
    splits = {"validation": _Judged(rule, problem.validation.values, predictions.validation)}
    if dataset.test is not None:
        all_labelled = len(problem.test_rows) == len(dataset.test.rows)
        labelled = slice(None) if all_labelled else np.isin(problem.test_rows, dataset.test.rows)
        splits["test"] = _Judged(rule, dataset.test.values, [model[labelled] for model in predictions.test])
    return splits


def scores(
    task: Task, dataset: Dataset, winner: Predictions, baselines: Mapping[str, Predictions]
) -> tuple[dict[str, Any], Answers | None]:
    """result.json's `validation`, `test` and `baselines`, and the decisions behind the headline score."""
    if task.kind == "ranking":
        return ranking_scores(dataset, winner, baselines), None
    own = _splits(task, dataset, winner)
    resampled = {name: split.resampled() for name, split in own.items()}

    def of_baseline(predictions: Predictions) -> dict[str, Any]:
        summaries: dict[str, Any] = {"validation": None, "test": None}
        for name, split in _splits(task, dataset, predictions).items():
            theirs = split.resampled()
            summaries[name] = split.summary(theirs) | {"gap_error": float((resampled[name] - theirs).std())}
        return summaries

    result = {"validation": None, "test": None} | {name: split.summary(resampled[name]) for name, split in own.items()}
    name, last = list(own.items())[-1]
    answers = Answers(name, last.task.truth(last.values), last.task.decide(last.mean))
    return result | {"baselines": {name: of_baseline(each) for name, each in baselines.items()}}, answers
