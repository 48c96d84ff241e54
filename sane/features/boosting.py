"""Gradient-boosted trees whose work is bounded by counted sizes, however many outputs they have."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from sane.data.dataset import Labels, Target
from sane.features.columns import Rowwise
from sane.features.linear import one_blas_thread

WORK = 3.0  # one-core seconds, as estimated from counts
_MOST_ROUNDS = 1000
_MOST_SEPARATE_CLASSES = 10
MOST_CELLS = 8_000_000  # rows × (columns + a few per output); further rows are left out
_PATIENCE = 25
_LONGEST_STEP = 4  # in logits: a rare class has almost no curvature, and its Newton steps overshoot
_SETTINGS = {
    "num_leaves": 31,
    "max_bin": 63,
    "feature_fraction": 0.3,
    "min_data_in_leaf": 5,
    "lambda_l2": 1.0,
    "bin_construct_sample_cnt": 10_000,
    "feature_pre_filter": False,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "verbosity": -1,
}


class Table(Protocol):
    """A row for each node, which may be computed only when it is asked for."""

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


def boost(
    table: Table,
    target: Target,
    train: Labels,
    validation: Labels,
    rows: np.ndarray,
    seed: int,
    stop: Callable[[], bool],
    error: str = "rmse",
) -> np.ndarray:
    """Float32 predictions for `rows`. Boosting ends early once `stop()` is true. A regression minimises `error`."""
    outputs = len(target.names)
    random = np.random.default_rng(seed)
    most_rows = MOST_CELLS // (table[train.rows[:1]].shape[1] + 4 * outputs)
    train, validation = _at_most(train, most_rows, random), _at_most(validation, most_rows // 3, random)
    settings: dict[str, Any] = _SETTINGS | {"seed": int(random.integers(2**31))}
    if target.kind == "regression":
        settings["objective"] = error
    watched = table[np.concatenate([train.rows, validation.rows])]
    with one_blas_thread():
        if target.kind == "regression" or (target.kind == "classification" and outputs <= _MOST_SEPARATE_CLASSES):
            predict = _separate_trees(watched, target, train, validation, len(rows), settings, stop)
        else:
            predict = _shared_trees(watched, target, train, validation, len(rows), settings, stop, random)
        predicted = np.empty((len(rows), outputs), dtype=np.float32)
        for start in range(0, len(rows), most_rows):
            predicted[start : start + most_rows] = predict(table[rows[start : start + most_rows]])
    return predicted


class _EarlyStopping:
    """Counts rounds apart from trees, as a round whose sampled columns allow no split adds no tree."""

    def __init__(self, rounds: int, stop: Callable[[], bool]) -> None:
        self._rounds, self._stop = rounds, stop
        self._done = self._best_round = 0
        self._least_loss = np.inf
        self.best_size = 0

    def record(self, loss: float, size: int) -> None:
        self._done += 1
        if loss < self._least_loss:
            self._least_loss, self._best_round, self.best_size = loss, self._done, size

    def goes_on(self) -> bool:
        last = min(self._rounds, self._best_round + _PATIENCE)
        return not self._done or (self._done < last and not self._stop())


def _at_most(labels: Labels, count: int, random: np.random.Generator) -> Labels:
    return labels.take(np.sort(random.permutation(len(labels.rows))[:count]))


def _schedule(seconds_per_round: float, fastest: float) -> tuple[int, float]:
    """The rounds that the work allows, and a learning rate that is higher when they are few."""
    rounds = int(np.clip(WORK / seconds_per_round, 10, _MOST_ROUNDS))
    return rounds, float(np.clip(25 / rounds, 0.03, fastest))


def _tree_seconds(rows: int, columns: int) -> float:
    return columns * (4e-6 + 1.5e-9 * rows) + 5e-8 * rows


def _separate_trees(
    watched: np.ndarray,
    target: Target,
    train: Labels,
    validation: Labels,
    asked: int,
    settings: dict[str, Any],
    stop: Callable[[], bool],
) -> Rowwise:
    """LightGBM as it comes: a tree for each output in each round.

    `watched` holds the training rows and then the validation rows, and `asked` rows will be predicted.
    """
    import lightgbm

    outputs, regression = len(target.names), target.kind == "regression"
    trees = outputs if outputs > 2 else 1
    rounds, rate = _schedule(trees * (_tree_seconds(len(train.rows), watched.shape[1]) + 7e-8 * asked), 0.3)
    settings = (
        {"objective": "multiclass" if outputs > 2 else "binary"}
        | settings
        | {"num_class": trees, "learning_rate": rate}
    )
    # LightGBM's thresholds on gains and gradients are absolute.
    centre, spread = (train.values.mean(dtype=float), train.values.std(dtype=float)) if regression else (0, 1)

    def dataset(table: np.ndarray, labels: Labels) -> lightgbm.Dataset:
        return lightgbm.Dataset(table, (labels.values.ravel() - centre) / (spread or 1), params=settings)

    booster = lightgbm.Booster(settings, dataset(watched[: len(train.rows)], train))
    booster.add_valid(dataset(watched[len(train.rows) :], validation).set_reference(booster.train_set), "validation")
    stopping = _EarlyStopping(rounds, stop)
    while stopping.goes_on():
        booster.update()
        stopping.record(booster.eval_valid()[0][2], booster.current_iteration())

    def predict(table: np.ndarray) -> np.ndarray:
        predicted = np.asarray(booster.predict(table, num_iteration=stopping.best_size, num_threads=1))
        if settings["objective"] == "binary":
            return np.column_stack([1 - predicted, predicted]) if outputs == 2 else np.ones((len(table), 1))
        return predicted.reshape(len(table), outputs) * spread + centre

    return predict


def _shared_trees(
    watched: np.ndarray,
    target: Target,
    train: Labels,
    validation: Labels,
    asked: int,
    settings: dict[str, Any],
    stop: Callable[[], bool],
    random: np.random.Generator,
) -> Rowwise:
    """One tree a round for all outputs, where a tree for each would allow only a handful of rounds.

    LightGBM grows it on a leading direction of the gradients. Each leaf then takes a Newton step in every
    output.
    """
    import lightgbm

    outputs, count, exclusive = len(target.names), len(train.rows), target.kind == "classification"
    truth = np.concatenate([train.values, validation.values])
    truth = (truth[:, None] == np.arange(outputs) if exclusive else truth).astype(np.float32)
    seconds = _tree_seconds(count, watched.shape[1]) + 2e-9 * watched.size + 1e-8 * truth.size
    rounds, rate = _schedule(seconds + asked * (7e-8 + 5e-10 * outputs), 0.5)
    dataset = lightgbm.Dataset(watched[:count], params=settings)
    booster = lightgbm.Booster(settings | {"objective": "none"}, dataset)

    def probabilities(logits: np.ndarray) -> np.ndarray:
        return softmax(logits, axis=1) if exclusive else expit(logits)

    def leaves_of(rows: np.ndarray, first: int, trees: int) -> sparse.csr_array:
        """Indicators [rows, trees · leaves]."""
        found = booster.predict(rows, first, trees, pred_leaf=True, num_threads=1)
        size = settings["num_leaves"]
        columns = (np.reshape(found, (len(rows), trees)) + size * np.arange(trees, dtype=np.int32)).ravel()
        parts = np.ones(len(columns), dtype=np.float32), columns, np.arange(len(rows) + 1) * trees
        return sparse.csr_array(parts, shape=(len(rows), trees * size))

    prior = (truth[:count].sum(axis=0) + 0.5) / (count + 1)
    start = np.log(prior if exclusive else prior / (1 - prior))
    if not any(dataset.feature_num_bin(column) for column in range(watched.shape[1])):
        # LightGBM fails where it has nothing to split.
        return lambda table: probabilities(np.tile(start, (len(table), 1)))
    logits = np.tile(start, (len(truth), 1))
    predicted = probabilities(logits)
    steps: list[np.ndarray] = []
    stopping = _EarlyStopping(rounds, stop)
    while stopping.goes_on():
        gradients = predicted[:count] - truth[:count]
        direction = (gradients @ random.standard_normal(outputs, dtype=np.float32)) @ gradients
        sketch = gradients @ (direction / (np.linalg.norm(direction) + 1e-30))
        booster.update(fobj=lambda *_, sketch=sketch: (sketch, np.ones_like(sketch)))
        if booster.current_iteration() > len(steps):
            leaves = leaves_of(watched, len(steps), 1)
            members = leaves[:count].T
            curvature = members @ (predicted[:count] * (1 - predicted[:count])) + settings["lambda_l2"]
            steps.append(-rate * ((members @ gradients) / curvature).clip(-_LONGEST_STEP, _LONGEST_STEP))
            logits += leaves @ steps[-1]
            predicted = probabilities(logits)
        stopping.record(_log_loss(predicted[count:], truth[count:], exclusive), len(steps))
    return lambda table: probabilities(
        start + leaves_of(table, 0, stopping.best_size) @ np.vstack(steps[: stopping.best_size])
    )


def _log_loss(predicted: np.ndarray, truth: np.ndarray, exclusive: bool) -> float:
    likelihood = (predicted * truth).sum(axis=1) if exclusive else np.abs(1 - truth - predicted)
    return float(-np.log(likelihood + 1e-7).sum(dtype=np.float64))
