from dataclasses import replace

import numpy as np
import pytest

from sane.data.dataset import Labels
from sane.features.labels import FAINTEST, propagate_labels
from sane.features.pipeline import FittedInputs
from tests.features.problems import KINDS, fit, make_problem


@pytest.mark.parametrize("directed", [False, True])
def test_propagation_equals_dense_powers_without_their_diagonals(directed):
    links = make_problem(nodes=60, degree=2, directed=directed, weighted=True).graph.links
    random, dense = np.random.default_rng(0), links.toarray().astype(float)
    labels, labelled, folds = random.normal(size=(60, 2)), random.random(60) < 0.5, np.arange(60) % 4

    def normalised(matrix):
        return matrix / matrix.sum(axis=1, keepdims=True).clip(min=1e-30)

    walk = normalised(np.maximum(dense, dense.T))
    operators = [normalised(side) for side in [dense, dense.T][: 1 + directed]]
    operators.append(walk @ walk * (1 - np.eye(60)))
    operators.append(sum(np.linalg.matrix_power(walk, k) for k in (3, 4, 5)) * (folds[:, None] != folds))
    expected = [(each * labelled) @ labels / (each @ labelled + FAINTEST)[:, None] for each in operators]
    result = propagate_labels(links, directed, labels, labelled, folds, hops=5)
    np.testing.assert_allclose(result, np.hstack(expected), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("degree", [1, 6])
def test_changing_a_label_changes_other_rows_but_never_its_own(kind, directed, degree):
    problem = make_problem(nodes=40, degree=degree, kind=kind, directed=directed, weighted=True)
    fitted = fit(problem, inputs=["labels"])
    before, changed_rows = fitted.apply(problem.graph)[1], 0
    for index, node in enumerate(problem.train.rows):
        labels = fitted.state["input0_labels"].copy()
        labels[index] = 1 - 2 * labels[index]
        altered = FittedInputs(fitted.scaling, fitted.inputs, fitted.state | {"input0_labels": labels})
        difference = np.abs(altered.apply(problem.graph)[1] - before).max(axis=1)
        assert difference[node] < 1e-6
        changed_rows += (difference > 1e-3).sum()
    assert changed_rows > len(problem.train.rows)


def test_random_labels_cannot_be_read_back_from_their_own_rows():
    problem = make_problem(nodes=4000, degree=1, classes=2)
    noise = np.random.default_rng(1).integers(2, size=len(problem.train.rows))
    problem = replace(problem, train=Labels(problem.train.rows, noise))
    late = fit(problem, inputs=["labels"]).apply(problem.graph)[1][problem.train.rows]
    assert np.abs(np.corrcoef(noise, late.T)[0, 1:]).max() < 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_training_and_held_out_rows_look_alike(kind):
    problem = make_problem(nodes=3000, degree=2, kind=kind)
    late = fit(problem, inputs=["labels"]).apply(problem.graph)[1]
    train, held_out = late[problem.train.rows], late[problem.validation.rows]
    np.testing.assert_allclose(held_out.mean(axis=0), train.mean(axis=0), atol=0.15)
    np.testing.assert_allclose(held_out.std(axis=0), train.std(axis=0), atol=0.1)


def test_every_distance_predicts_held_out_classes():
    problem = make_problem(nodes=900)
    late = fit(problem, inputs=["labels"]).apply(problem.graph)[1][problem.validation.rows]
    correct = late.reshape(-1, 3, 3).argmax(axis=2) == problem.validation.values[:, None]
    assert correct.mean(axis=0).min() > 0.85
