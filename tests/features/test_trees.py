import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from sklearn.metrics import log_loss, roc_auc_score

from sane.data.dataset import Labels, Target
from sane.data.load import load_dataset
from sane.features import boosting
from sane.features.trees import StatisticsTable, boosted_trees
from tests.features.problems import awkward_problems, make_problem


def held_out(problem, **options):
    return boosted_trees(problem, 0, **options)[problem.validation.rows], problem.validation.values


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_classes_are_found_from_the_neighbours(classes):
    problem = make_problem(nodes=1200, degree=8, numbers=0, indicators=2 * classes, classes=classes)
    predicted, truth = held_out(problem)
    np.testing.assert_allclose(predicted.sum(axis=1), 1, atol=1e-5)
    assert (predicted.argmax(axis=1) == truth).mean() > 0.85


def test_each_of_several_labels_is_learned():
    predicted, truth = held_out(make_problem(nodes=900, degree=8, indicators=8, kind="multi-label", classes=4))
    assert ((predicted > 0.5) == truth).mean(axis=0).min() > 0.9


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_regression_answers_in_the_users_units(unit):
    problem = make_problem(nodes=600, degree=8, indicators=12, kind="regression")
    train, validation = (Labels(part.rows, part.values * unit) for part in (problem.train, problem.validation))
    predicted, truth = held_out(replace(problem, train=train, validation=validation))
    assert np.abs(predicted - truth).mean() < 25 * unit


def test_one_telling_column_among_many_is_found():
    problem = make_problem(nodes=400, degree=0, numbers=300)
    answers = (problem.graph.features.numbers[:, 250] > 1).astype(np.int64)
    train, validation = (Labels(part.rows, answers[part.rows]) for part in (problem.train, problem.validation))
    problem = replace(problem, target=Target("classification", (0, 1)), train=train, validation=validation)
    predicted, truth = held_out(problem)
    assert (predicted.argmax(axis=1) == truth).mean() > 0.95


@settings(derandomize=True, deadline=None, max_examples=40)
@given(awkward_problems.filter(lambda problem: len(problem.validation.rows)))
def test_any_problem_gets_finite_and_repeatable_predictions(problem):
    predicted = boosted_trees(problem, 0)
    assert predicted.shape == (problem.graph.node_count, len(problem.target.names))
    assert np.isfinite(predicted).all()
    assert np.array_equal(predicted, boosted_trees(problem, 0))


@pytest.mark.parametrize("classes", [3, 12])
def test_a_deadline_that_has_passed_leaves_a_weaker_model(classes):
    problem = make_problem(nodes=360, degree=8, indicators=12, classes=classes)
    (hurried, truth), (unhurried, _) = held_out(problem, seconds=0), held_out(problem)
    assert log_loss(truth, hurried) > log_loss(truth, unhurried) + 0.3


@pytest.mark.parametrize("classes", [3, 12])
def test_only_the_rows_asked_for_and_a_bounded_sample_are_described(classes, monkeypatch):
    monkeypatch.setattr(boosting, "MOST_CELLS", 30_000)
    monkeypatch.setattr(boosting, "WORK", 1e6)  # so that the learning rate does not depend on the rows
    problem, rows = make_problem(nodes=900, numbers=40, classes=classes, directed=True), np.array([800, 3, 3, 51])
    everything, described, describe = boosted_trees(problem, 0, seconds=0), [], StatisticsTable.__getitem__
    monkeypatch.setattr(
        StatisticsTable, "__getitem__", lambda self, rows: described.extend(rows) or describe(self, rows)
    )
    np.testing.assert_allclose(boosted_trees(problem, 0, seconds=0, rows=rows), everything[rows], atol=1e-6)
    assert len(described) < 100


def statistics_table(problem):
    return StatisticsTable(problem)[np.arange(problem.graph.node_count)]


def test_inductive_training_rows_show_no_held_out_node():
    problem = replace(make_problem(), inductive=True)
    before = statistics_table(problem)
    problem.graph.features.numbers[np.r_[problem.validation.rows, problem.test_rows]] += 100
    after = statistics_table(problem)
    assert np.array_equal(after[problem.train.rows], before[problem.train.rows])
    seen_whole = statistics_table(replace(problem, inductive=False))
    assert np.array_equal(after[problem.test_rows], seen_whole[problem.test_rows])


@pytest.mark.skipif("SANE_DATA" not in os.environ, reason="needs real graphs")
def test_the_baseline_is_strong_on_tolokers():
    predicted, truth = held_out(load_dataset("tolokers").problem)
    assert roc_auc_score(truth, predicted[:, 1]) > 0.83
