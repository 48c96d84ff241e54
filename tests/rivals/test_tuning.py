import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from sane.rivals.catalogue import fit_rival, lineup, refitted
from sane.rivals.tuning import Knob, Rival, tune
from tests.rivals.problems import link_problem, random_matrix
from tests.typed_graphs import link_task


class Bowl(Rival):
    """Its "scorer" is its merit, which peaks at x = 2, y = 7 and the most epochs."""

    effort = "epochs"

    def __init__(self):
        self.fits = []

    def training_knobs(self):
        return {"x": Knob(range(10), 5), "epochs": Knob([1, 2, 4, 8], 4)}

    def scoring_knobs(self):
        return {"y": Knob(range(10), 5)}

    def fit_cost(self, settings):
        return settings["epochs"]

    def fit(self, settings, random):
        self.fits.append(settings["epochs"])
        return lambda chosen: settings["epochs"] - abs(settings["x"] - 2) - abs(chosen["y"] - 7)


JUDGE = SimpleNamespace(measure=float, sources=[], wanted=np.empty((0, 0)))


def test_an_ample_allowance_finds_the_peak():
    tuned = tune(Bowl(), JUDGE, 0, 1000)
    assert (tuned.settings, tuned.merit, tuned.scorer) == ({"x": 2, "y": 7, "epochs": 8}, 8, 8)


@pytest.mark.parametrize("allowance", [1.5, 3, 13])
def test_a_short_allowance_is_kept_and_scoring_knobs_need_no_fit(allowance):
    tuned = tune(rival := Bowl(), JUDGE, 0, allowance)
    assert tuned.cost == sum(rival.fits) <= allowance
    assert tuned.settings["y"] == 7


def test_no_fit_needs_more_than_the_memory():
    rival = Bowl()
    rival.tuning_memory = lambda settings: settings["epochs"]
    assert tune(rival, JUDGE, 0, 1000, memory=3).settings == {"x": 2, "y": 7, "epochs": 2}
    assert max(rival.fits) == 2


def test_a_deadline_that_has_passed_leaves_one_fit_with_the_least_effort():
    assert tune(rival := Bowl(), JUDGE, 0, 1000, seconds=-1).trials == 1
    assert rival.fits == [1]


def test_every_baseline_beats_popularity_and_is_the_same_when_fitted_again():
    problem = replace(link_task().problem, metric="recall@5")
    plan, sources = lineup(problem, 0.3), np.arange(60)
    assert list(plan.left_out) == ["common_neighbours"]
    assert sum(plan.allowances.values()) == pytest.approx(0.3)
    tuned = {name: fit_rival(name, problem, 1, allowance) for name, allowance in plan.allowances.items()}
    floor = tuned.pop("popularity").merit
    for name, each in tuned.items():
        assert each.merit > floor + 0.3, name
        again = refitted(name, problem, json.loads(json.dumps(each.settings)), 1)
        assert np.array_equal(pickle.loads(pickle.dumps(again)).against_all(sources), each.scorer.against_all(sources))


def test_what_cannot_work_or_be_afforded_is_left_out_with_a_reason():
    plan = lineup(link_problem(np.triu(random_matrix(9, 9), 1), one_type=True), 1)
    assert set(plan.left_out) == {"eges", "factorisation_machine", "metapath2vec"}
    plan = lineup(link_problem(np.ones((4000, 400))), 0.1)
    assert "larger budget" in plan.left_out["matrix_factorisation"]
    assert {"popularity", "ease"} <= set(plan.allowances)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    users=strategies.sampled_from([2, 3, 12]),
    items=strategies.sampled_from([2, 3, 70]),
    density=strategies.sampled_from([0, 0.2, 1]),
    kind=strategies.sampled_from(["plain", "facts", "numbers", "directed", "undirected"]),
    allowance=strategies.sampled_from([0, 0.02]),
)
def test_scores_are_finite_on_any_graph(users, items, density, kind, allowance):
    one_type = "directed" in kind
    matrix = np.triu(random_matrix(users, users if one_type else items, density), int(one_type))
    matrix[0, 1] = 1
    facts = [(users, users + items), (users + 1, users + items)] * (kind == "facts")
    numbers = np.arange(items)[:, None] % 2 if kind == "numbers" else None
    problem = link_problem(matrix, facts, numbers, one_type, undirected=kind == "undirected")
    for name, share in lineup(problem, allowance).allowances.items():
        scores = fit_rival(name, problem, 0, share).scorer.against_all(np.arange(users))
        assert scores.shape == matrix.shape and scores.dtype == np.float32 and np.isfinite(scores).all(), name
