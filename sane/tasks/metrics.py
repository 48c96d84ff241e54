"""Metrics, lean enough to run after every epoch. Truth and decisions are [rows, columns]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sane.data.dataset import TaskKind


def _ratio(top: np.ndarray, bottom: np.ndarray) -> float:
    """The mean of top / bottom over the columns where it is defined."""
    defined = bottom > 0
    return float(np.mean(top[defined] / bottom[defined])) if defined.any() else 0.0


def accuracy(truth: np.ndarray, decided: np.ndarray) -> float:
    """The share of rows that are wholly right."""
    return float(1 - np.count_nonzero((truth != decided) @ np.ones(truth.shape[1], dtype=bool)) / len(truth))


def balanced_accuracy(truth: np.ndarray, decided: np.ndarray) -> float:
    return _ratio((truth & decided).sum(0), truth.sum(0))


def f1_micro(truth: np.ndarray, decided: np.ndarray) -> float:
    return float(2 * np.count_nonzero(truth & decided) / (np.count_nonzero(truth) + np.count_nonzero(decided) or 1))


def f1_macro(truth: np.ndarray, decided: np.ndarray) -> float:
    return _ratio(2 * (truth & decided).sum(0), truth.sum(0) + decided.sum(0))


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean ROC AUC of the columns that have both outcomes; 0.5 if none has. Ties count half."""
    areas = []
    for positive, score in zip(truth.T, scores.T, strict=True):
        negatives, positives = np.sort(score[~positive]), np.sort(score[positive])
        if len(negatives) and len(positives):
            beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
            areas.append(beaten.mean() / (2 * len(negatives)))
    return float(np.mean(areas)) if areas else 0.5


def mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.abs(truth - predicted).mean(dtype=np.float64))


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.square(truth - predicted, dtype=np.float64).mean()))


@dataclass(frozen=True)
class Metric:
    function: Callable[[np.ndarray, np.ndarray], float]
    kinds: tuple[TaskKind, ...]
    reads_decisions: bool = True


METRICS = {
    "accuracy": Metric(accuracy, ("classification", "multi-label")),
    "balanced_accuracy": Metric(balanced_accuracy, ("classification",)),
    "auc": Metric(auc, ("classification", "multi-label"), reads_decisions=False),
    "f1_micro": Metric(f1_micro, ("classification", "multi-label")),
    "f1_macro": Metric(f1_macro, ("classification", "multi-label")),
    "mae": Metric(mae, ("regression",), reads_decisions=False),
    "rmse": Metric(rmse, ("regression",), reads_decisions=False),
}


def sign_of(metric: str) -> int:
    """What makes a higher score a better one: -1 for an error."""
    return -1 if metric in METRICS and "regression" in METRICS[metric].kinds else 1
