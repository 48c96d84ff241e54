import numpy as np
import pytest
import torch
from scipy import sparse

from sane.rivals.factorisation import Machine
from sane.rivals.links import MOST_SIDE_VALUES, Links
from tests.rivals.problems import all_scores, link_problem

# One source and three candidates: an id each, and side values.
FEATURES = np.hstack([np.eye(4), [[0.5, 0.7, 0, 0, 0], [0, 0, 0.6, 0.3, 0], [0, 0, 0, 0, 0.8], [0, 0, 0, 0, 0.4]]])
STEP = {"epochs": 1, "learning_rate": 0.1, "decay": 0.2, "draws": 64}


def machine():
    random, features = np.random.default_rng(0), sparse.csr_array(FEATURES, dtype=np.float32)
    vectors, weights = random.standard_normal((9, 32), np.float32) / 4, random.standard_normal(9, np.float32)
    return Machine(features[:1], features[1:], vectors, weights)


def polynomial(vectors, weights):
    """Σ w_f·x_f + Σ_{f<g} x_f·x_g·(v_f·v_g) of the source with each candidate."""
    x = torch.tensor(FEATURES[0] + FEATURES[1:])
    return x @ weights + torch.einsum("cf,fg,cg->c", x, (vectors @ vectors.T).triu(1), x)


def parameters(model):
    return [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in (model.vectors, model.weights)]


def test_scores_are_the_second_order_polynomial_up_to_a_constant_of_the_source():
    model = machine()
    gaps = model.scorer().against_all(np.array([0]))[0] - polynomial(*parameters(model)).detach().numpy()
    assert np.ptp(gaps) < 1e-5


def test_a_step_descends_the_bpr_loss_against_the_hardest_unknown_candidate():
    model = machine()
    vectors, weights = parameters(model)
    scores = polynomial(vectors, weights)
    hardest = 1 + int(scores[1:].argmax())
    of_candidates = FEATURES[1] + FEATURES[1 + hardest] > 0
    squares = vectors[of_candidates | (FEATURES[0] > 0)].square().sum() + weights[of_candidates].square().sum()
    (torch.nn.functional.softplus(scores[hardest] - scores[0]) + 0.2 * squares / 2).backward()
    model.train(sparse.csr_array(np.eye(1, 3)), np.empty((0, 2), np.int64), STEP, np.random.default_rng(0))
    for found, start in ((model.vectors, vectors), (model.weights, weights)):
        np.testing.assert_allclose(found, (start - 0.1 * start.grad).detach(), atol=1e-5)


def test_the_pull_descends_the_squared_distance_of_neighbours():
    model = machine()
    vectors, _ = parameters(model)
    (2 * (vectors[2] - vectors[5]).square().sum() / 2).backward()
    has_all = sparse.csr_array(np.ones((1, 3)))  # so there is no negative, and no other step
    model.train(has_all, np.array([[2, 5]]), STEP | {"pull": 2.0}, np.random.default_rng(0))
    np.testing.assert_allclose(model.vectors, (vectors - 0.1 * vectors.grad).detach(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("matrix_factorisation", {"pull": 3.0, "draws": 1}),
        ("factorisation_machine", {"draws": 1}),
        ("eges", {"similarity": "cosine"}),
    ],
)
def test_side_information_places_items_that_nobody_has(name, settings):
    """Users have items of their own parity. The last two have no links, but share an entity with their kind."""
    matrix = np.equal.outer(np.arange(20) % 2, np.arange(12) % 2) * (np.arange(12) < 10)
    problem = link_problem(matrix, facts=[(20 + item, 32 + item % 2) for item in range(12)])
    assert np.array_equal(all_scores(name, problem, **settings)[:, 10:].argmax(axis=1), np.arange(20) % 2)


def test_a_private_entry_in_a_knowledge_graph_stands_for_its_neighbours():
    entries = [(2 + item, 6 + item) for item in range(4)]
    values = Links(link_problem(np.eye(2, 4), [*entries, (6, 12), (7, 12), (8, 13)])).candidate_values
    assert values.toarray().tolist() == [[1], [1], [0], [0]]


def test_numbers_are_binned_and_a_rare_value_keeps_its_own_bin():
    numbers = np.c_[np.arange(40) >= 2, np.ones(40)]
    values = Links(link_problem(np.eye(2, 40), numbers=numbers)).candidate_values
    assert np.array_equal(values.toarray(), np.c_[numbers[:, 0], 1 - numbers[:, 0]])
    wide = Links(link_problem(np.eye(2, 40), numbers=np.random.default_rng(0).random((40, 99)))).candidate_values
    assert 0 < np.diff(wide.indptr).max() <= MOST_SIDE_VALUES
