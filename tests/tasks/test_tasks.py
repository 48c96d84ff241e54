import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from sane import SaneError
from sane.data.dataset import Labels, Problem, Target
from sane.tasks.node import Classification, MultiLabel, Regression, task_for, task_from_dict

SEEDED = settings(derandomize=True, max_examples=15, deadline=None)


def task_of(kind, values, outputs=1, metric=None):
    labels = Labels(np.arange(len(values)), np.asarray(values))
    return task_for(Problem(None, Target(kind, tuple(range(outputs))), labels, labels, np.empty(0), metric))


@SEEDED
@given(st.integers(0, 10**6), st.integers(2, 5))
def test_class_metrics_equal_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    truth, counts = np.arange(60) % classes, rng.integers(1, 4, size=(60, classes))  # with ties
    predictions = counts / counts.sum(1, keepdims=True)
    guess, scores = predictions.argmax(1), predictions if classes > 2 else predictions[:, 1]
    expected = {
        "accuracy": metrics.accuracy_score(truth, guess),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, guess),
        "f1_micro": metrics.f1_score(truth, guess, average="micro"),
        "f1_macro": metrics.f1_score(truth, guess, average="macro"),
        "auc": metrics.roc_auc_score(truth, scores, multi_class="ovr"),
    }
    measured = {name: Classification(name, [1 / classes] * classes).measure(predictions, truth) for name in expected}
    assert measured == pytest.approx(expected)


@SEEDED
@given(st.integers(0, 10**6))
def test_label_and_regression_metrics_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, predictions = (rng.random((80, 4)) < 0.4).astype(np.float32), rng.random((80, 4))
    for name, expected in {
        "f1_micro": metrics.f1_score(truth, predictions >= 0.5, average="micro"),
        "f1_macro": metrics.f1_score(truth, predictions >= 0.5, average="macro"),
        "accuracy": metrics.accuracy_score(truth, predictions >= 0.5),
        "auc": metrics.roc_auc_score(truth, predictions),
    }.items():
        assert MultiLabel(name, [0.4] * 4).measure(predictions, truth) == pytest.approx(expected)
    for name, reference in {"mae": metrics.mean_absolute_error, "rmse": metrics.root_mean_squared_error}.items():
        pair = truth[:, :1], predictions[:, :1]
        assert Regression(name, [0]).measure(*pair) == pytest.approx(reference(*pair))


def test_the_class_loss_is_cross_entropy():
    logits, targets = torch.randn(9, 3), torch.arange(9) % 3
    torch.testing.assert_close(
        Classification("accuracy", []).loss(logits, targets), torch.nn.functional.cross_entropy(logits, targets)
    )


def test_a_class_never_trained_on_counts_as_a_mistake():
    assert Classification("accuracy", [0.5, 0.5]).measure(np.eye(2), np.array([0, -1])) == 0.5


@pytest.mark.parametrize(
    ("sizes", "metric"), [((400, 1), "auc"), ((400, 3, 3), "balanced_accuracy"), ((5, 4, 3), "accuracy")]
)
def test_the_inferred_metric_is_one_that_the_majority_guess_cannot_win(sizes, metric):
    values = np.repeat(np.arange(len(sizes)), sizes)
    task = task_of("classification", values, len(sizes))
    assert task.metric == metric
    assert task.measure(np.tile(task.typical, (len(values), 1)), values) <= 0.5


@pytest.mark.parametrize("power", [1, 9])
@pytest.mark.parametrize("metric", ["mae", "rmse"])
def test_regression_targets_come_back_in_the_users_units(power, metric):
    values = (np.random.default_rng(0).normal(size=(200, 1)) ** power * 100 + 7).astype(np.float32)
    task = task_from_dict(task_of("regression", values, metric=metric).to_dict())
    assert task.compressed == (power > 1 and metric == "mae")
    np.testing.assert_allclose(task.predictions(task.targets(values)), values, rtol=1e-4, atol=0.05)


def test_a_metric_of_another_task_is_refused():
    with pytest.raises(SaneError, match="Choose from: mae, rmse"):
        task_of("regression", np.ones((3, 1)), metric="auc")
