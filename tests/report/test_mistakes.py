import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from sane.data.dataset import Target
from sane.report.mistakes import MAX_CLASSES, confusion, label_scores
from tests.report.examples import make_answers


def confusion_of(classes):
    answers = make_answers("classification", classes)
    truth = np.where(answers.truth.any(1), answers.truth.argmax(1), classes)
    expected = confusion_matrix(truth, answers.decided.argmax(1), labels=range(classes + 1))[:, :-1]
    return confusion(answers, Target("classification", tuple(range(classes)))), expected


@pytest.mark.parametrize("classes", [2, MAX_CLASSES])
def test_the_matrix_equals_scikit_learns_with_a_row_for_unseen_classes(classes):
    found, expected = confusion_of(classes)
    assert found.counts == expected.tolist()
    assert found.rows == [*found.columns, "(not seen in training)"]


@pytest.mark.parametrize("classes", [MAX_CLASSES + 1, 150])
def test_rare_classes_are_pooled_and_no_node_is_lost(classes):
    found, expected = confusion_of(classes)
    named, counts = [int(name) for name in found.columns[:-1]], np.array(found.counts)
    assert counts.shape == (MAX_CLASSES + 1, MAX_CLASSES)
    assert counts.sum() == expected.sum()
    assert (counts[: len(named), : len(named)] == expected[np.ix_(named, named)]).all()
    assert expected[named].sum(1).min() >= np.delete(expected[:-1], named, 0).sum(1).max()
    np.fill_diagonal(expected, 0)
    assert [mixup.nodes for mixup in found.mixups] == sorted(expected.flat, reverse=True)[:8]


def test_label_scores_equal_scikit_learns():
    answers = make_answers("multi-label", 9)
    answers.decided[:, 0] = False
    found = label_scores(answers, Target("multi-label", tuple(range(9))))
    expected = precision_recall_fscore_support(answers.truth, answers.decided, zero_division=np.nan)
    np.testing.assert_allclose(
        np.array([(row.precision, row.recall, row.f1, row.nodes) for row in found], dtype=float),
        np.transpose(expected)[[int(row.name) for row in found]],
    )
