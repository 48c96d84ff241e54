import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from sane.rivals.catalogue import fit_rival, rival_named
from sane.rivals.ease import LARGEST
from sane.rivals.tuning import first_settings
from tests.rivals.problems import all_scores, link_problem, random_matrix


def regressions(matrix, penalty):
    """Each column's ridge prediction from all the others."""
    scores = np.zeros_like(matrix)
    for item, column in enumerate(matrix.T):
        others = np.delete(matrix, item, axis=1)
        scores[:, item] = Ridge(penalty, fit_intercept=False).fit(others, column).predict(others)
    return scores


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)], ids=["primal", "dual"])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(shape):
    matrix = random_matrix(*shape)
    matrix[[3, -1]] = matrix[:, 5] = 0
    expected = regressions(matrix, 4.0) * matrix.sum(axis=0).clip(min=1) ** -0.3
    found = all_scores("ease", link_problem(matrix), penalty=4.0, popularity=-0.3)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_cut_ease_is_exact_on_the_commonest_items():
    matrix = random_matrix(20, 16)
    kept, expected = np.argsort(-matrix.sum(axis=0), kind="stable")[:6], np.zeros_like(matrix)
    expected[:, kept] = regressions(matrix[:, kept], 2.0)
    np.testing.assert_allclose(all_scores("ease", link_problem(matrix), penalty=2.0, items=6), expected, atol=1e-5)


def test_ease_keeps_as_many_items_as_its_allowance_and_its_bound_permit():
    rival = rival_named("ease", link_problem(sparse.eye_array(LARGEST + 1, format="csr")))
    assert first_settings(rival, 1)["items"] < first_settings(rival, 30)["items"] < LARGEST
    assert first_settings(rival, np.inf)["items"] == LARGEST


def test_ease_is_tuned_within_its_memory():
    problem = link_problem(sparse.eye_array(600, format="csr"))
    assert fit_rival("ease", problem, 0, 1).settings["items"] == "all"
    assert fit_rival("ease", problem, 0, 1, memory=2.5e6).settings["items"] == 500


def test_popularity_counts_training_links():
    matrix = random_matrix(9, 7)
    assert (all_scores("popularity", link_problem(matrix)) == matrix.sum(axis=0)).all()


@pytest.mark.parametrize(("discount", "weigh"), [("none", lambda _: 1), ("log", np.log), ("degree", float)])
def test_common_neighbours_equal_a_sum_over_sets(discount, weigh):
    matrix = np.triu(random_matrix(12, 12), 1)
    near = [set(np.flatnonzero(row)) for row in matrix + matrix.T]
    scores = all_scores("common_neighbours", link_problem(matrix, one_type=True), discount=discount)
    for one, other in zip(*np.triu_indices(12, 1), strict=True):
        expected = sum(1 / weigh(len(near[shared])) for shared in near[one] & near[other])
        assert scores[one, other] == pytest.approx(expected, abs=2e-3)
