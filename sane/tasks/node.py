"""Tasks: the loss, how logits become predictions, and how predictions are judged.

Predictions are [rows, outputs]: probabilities, or the regressed value in the user's units.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from sane.data.dataset import Problem, TaskKind
from sane.errors import SaneError, unknown_name
from sane.tasks.held_out import metric_of
from sane.tasks.metrics import METRICS

_FEW_ROWS = 256  # for these, one call beats several faster ones
_DOMINANT_SHARE = 0.8  # above this, guessing the commonest class would look good by accuracy
_HEAVY_TAIL = 3.0  # standard deviations per typical deviation from the median; a normal has 1.25
_THRESHOLDS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05)


class Score(NamedTuple):
    """`merit` picks epochs and candidates, and is higher for better ones.

    For probabilities it is the metric less half the Brier score: on a few hundred validation nodes, accuracy
    alone moves in steps and rewards luck.
    """

    merit: float
    metric: float


@dataclass(frozen=True)
class Task(ABC):
    kind: ClassVar[TaskKind]
    metric: str
    typical: list[float]  # the training rows' class or label frequencies, or their central value

    @abstractmethod
    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """[rows, columns]: a row's loss is the mean of its columns."""

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        """The mean over the rows, or their sum under `weights`."""
        losses = self.losses(logits, targets)
        return losses.mean() if weights is None else losses.mean(1) @ weights

    @abstractmethod
    def predictions(self, logits: Tensor) -> np.ndarray: ...

    def targets(self, values: np.ndarray) -> Tensor:
        """Label values as `loss` takes them."""
        return torch.from_numpy(values)

    def truth(self, values: np.ndarray) -> np.ndarray:
        """Label values shaped like predictions."""
        return values

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return predictions

    def tuned(self, predictions: np.ndarray, values: np.ndarray) -> "Task":
        """This task with its decision rule fitted to some validation rows."""
        return self

    def measure(self, predictions: np.ndarray, values: np.ndarray) -> float:
        metric = METRICS[self.metric]
        return metric.function(self.truth(values), self.decide(predictions) if metric.reads_decisions else predictions)

    @abstractmethod
    def score(self, predictions: Any, values: Any) -> Score: ...

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self)}


@dataclass(frozen=True)
class Classification(Task):
    kind = "classification"

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        # With classes as the first axis, torch's softmax is vectorised however few they are.
        return -logits.T.log_softmax(0).gather(0, targets[None]).T

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor | None = None) -> Tensor:
        if weights is None and logits.shape[0] <= _FEW_ROWS:
            return F.cross_entropy(logits, targets)
        return super().loss(logits, targets, weights)

    def predictions(self, logits: Tensor) -> np.ndarray:
        return logits.T.softmax(0).T.numpy(force=True)

    def truth(self, values: np.ndarray) -> np.ndarray:
        return values[:, None] == np.arange(len(self.typical))

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        if self.metric == "balanced_accuracy":
            predictions = predictions / np.where(self.typical, self.typical, np.inf)
        return self.truth(predictions.argmax(1))

    def measure(self, predictions: np.ndarray, values: np.ndarray) -> float:
        if values.min() >= 0 or not METRICS[self.metric].reads_decisions:
            return super().measure(predictions, values)
        # Classes that were never trained on count as one more, which is never predicted.
        truth = np.column_stack([self.truth(values), values < 0])
        return METRICS[self.metric].function(truth, np.pad(self.decide(predictions), ((0, 0), (0, 1))))

    def score(self, predictions: np.ndarray, values: np.ndarray) -> Score:
        metric = self.measure(predictions, values)
        brier = np.square(predictions - self.truth(values)).sum() / len(values)
        return Score(metric - float(brier) / 2, metric)


@dataclass(frozen=True)
class MultiLabel(Task):
    kind = "multi-label"
    threshold: float = 0.5

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")

    def predictions(self, logits: Tensor) -> np.ndarray:
        return logits.sigmoid().numpy(force=True)

    def truth(self, values: np.ndarray) -> np.ndarray:
        return values > 0

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return predictions >= self.threshold

    def tuned(self, predictions: np.ndarray, values: np.ndarray) -> "MultiLabel":
        if not METRICS[self.metric].reads_decisions:
            return self
        rules = (replace(self, threshold=threshold) for threshold in _THRESHOLDS)
        return max(rules, key=lambda rule: rule.measure(predictions, values))

    def score(self, predictions: np.ndarray, values: np.ndarray) -> Score:
        metric = self.tuned(predictions, values).measure(predictions, values)
        return Score(metric - float(np.square(predictions - values).mean()), metric)


@dataclass(frozen=True)
class Regression(Task):
    """The network predicts (value - typical) / scale, or the asinh of that where the tail is heavy."""

    kind = "regression"
    scale: float = 1.0
    compressed: bool = False

    def targets(self, values: np.ndarray) -> Tensor:
        standard = (torch.from_numpy(values) - self.typical[0]) / self.scale
        return standard.asinh() if self.compressed else standard

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.metric == "mae":
            return F.smooth_l1_loss(logits, targets, reduction="none", beta=0.1)
        return F.mse_loss(logits, targets, reduction="none")

    def predictions(self, logits: Tensor) -> np.ndarray:
        standard = logits.double().clamp(-30, 30).sinh() if self.compressed else logits.double()
        return (standard * self.scale + self.typical[0]).numpy(force=True)

    def score(self, predictions: np.ndarray, values: np.ndarray) -> Score:
        error = self.measure(predictions, values)
        return Score(-error / self.scale, error)


@dataclass(frozen=True)
class Ranking(Task):
    """Its logits are a pair's lead over its negatives in training, and embeddings otherwise."""

    kind = "ranking"

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.softplus(-logits)

    def predictions(self, logits: Tensor) -> np.ndarray:
        return logits.numpy(force=True)

    def score(self, predictions: Any, values: Any) -> Score:
        """Of a `Scorer` on some `HeldOut` pairs."""
        metric = values.measure(predictions)
        return Score(metric, metric)


_TASKS: dict[str, Any] = {task.kind: task for task in (Classification, MultiLabel, Regression, Ranking)}


def task_from_dict(saved: dict[str, Any]) -> Task:
    return _TASKS[saved["kind"]](**{key: value for key, value in saved.items() if key != "kind"})


def task_for(problem: Problem) -> Task:
    """The task, with its metric inferred from the training labels unless the problem names one."""
    kind, values, metric = problem.target.kind, problem.train.values, problem.metric
    if kind == "ranking":
        return Ranking(metric_of(problem), [])
    if metric is not None:
        suitable = [name for name, entry in METRICS.items() if kind in entry.kinds]
        if metric not in suitable:
            raise unknown_name(f"{kind} metric", metric, suitable)
    if kind == "multi-label":
        return MultiLabel(metric or "f1_micro", values.mean(0).tolist())
    if kind == "regression":
        return _regression(values.astype(np.float64), metric or "mae")
    shares = np.bincount(values, minlength=len(problem.target.names)) / len(values)
    if len(shares) < 2:
        raise SaneError("Every labelled node has the same class, so there is nothing to learn. Check the target.")
    inferred = "auc" if len(shares) == 2 else "balanced_accuracy" if shares.max() > _DOMINANT_SHARE else "accuracy"
    return Classification(metric or inferred, shares.tolist())


def _regression(values: np.ndarray, metric: str) -> Regression:
    spread = float(values.std()) or 1.0
    if metric == "rmse":
        return Regression(metric, [float(values.mean())], spread)
    # The median, which MAE asks for, survives compression; the mean, which RMSE asks for, would not.
    median = float(np.median(values))
    deviation = float(np.median(np.abs(values - median)))
    heavy = deviation > 0 and spread > _HEAVY_TAIL * deviation
    return Regression(metric, [median], deviation if heavy else spread, heavy)
