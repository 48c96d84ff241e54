import itertools
import math
import random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.searchers.controller import Controller, Episode, Step
from sane.searchers.evolution import Evolution
from sane.space.registry import SEARCHERS
from sane.space.space import Range, kind_of, load_space

PROPOSERS = ["random", "bayes", "rl", "evolution"]


def flat_gradient(value, controller):
    return torch.cat(
        [each.ravel() for each in torch.autograd.grad(value, controller.parameters, materialize_grads=True)]
    )


def test_the_mean_sampled_gradient_is_the_exact_gradient_of_the_expected_reward(monkeypatch):
    monkeypatch.setattr("sane.searchers.controller._ENTROPY", 0.0)
    controller, rng = Controller(0, 0.01), random.Random(0)
    rewards = np.array([[0.1, 0.9, 0.4], [0.7, 0.2, 0.0]])
    counts = np.zeros_like(rewards)
    for _ in range(3000):
        episode = Episode(controller, rng)
        counts[episode("first", [0, 1]), episode("second", [0, 1, 2])] += 1

    # The reference is torch's own LSTM, unrolled over every path.
    *cell, embeddings, first_weight, first_bias, _, second_weight, second_bias = controller.parameters
    lstm = torch.nn.LSTMCell(100, 100)

    def step(x, state, weight, bias):
        state = torch.func.functional_call(lstm, dict(zip(lstm.state_dict(), cell, strict=True)), (x, state))
        return (2.5 * torch.tanh((weight @ state[0] + bias) / 5)).softmax(0), state

    first, state = step(torch.zeros(100), None, first_weight, first_bias)
    chances = torch.stack([first[i] * step(embeddings[i], state, second_weight, second_bias)[0] for i in range(2)])
    exact = flat_gradient((chances * torch.tensor(rewards)).sum(), controller)

    def mean_gradient(shares):
        paths = itertools.product(range(2), range(3))
        losses = [
            shares[i, j] * controller.loss([Step("first", 2, i), Step("second", 3, j)], rewards[i, j] - 0.4)
            for i, j in paths
        ]
        return -flat_gradient(sum(losses), controller)

    torch.testing.assert_close(mean_gradient(chances.detach()), exact, atol=1e-6, rtol=1e-4)
    assert (mean_gradient(counts / counts.sum()) - exact).norm() < 0.2 * exact.norm()


@pytest.mark.parametrize("name", ["bayes", {"name": "rl", "learning_rate": 0.01}, "evolution"], ids=str)
def test_a_searcher_that_learns_ends_up_proposing_better_than_chance(name):
    options = dict(name) if isinstance(name, dict) else {"name": name}
    proposer, merits = SEARCHERS[options.pop("name")](0, **options), []
    for number in range(120):
        choose = proposer.propose(number)
        merits.append(sum(choose(kind, list("abcd")) == "c" for kind in "pqrs") / 4)
        proposer.learn(number, merits[-1])
    assert np.mean(merits[-40:]) > 0.45  # chance is 0.25


def test_evolution_changes_one_kind_of_decision_of_the_best_so_far():
    space, proposer, history = load_space("paper"), Evolution(0), []
    for number in range(25):
        decisions = space.fixing({"skip": True}).build(proposer.propose(number))[1]
        if number >= 5:
            best = max(history, key=lambda pair: pair[0])[1]
            assert len({kind_of(name) for name in decisions if decisions[name] != best[name]}) <= 1
        history.append((random.Random(number).random(), decisions))
        proposer.learn(number, history[-1][0])


@settings(derandomize=True, deadline=None, max_examples=16)
@given(
    st.sampled_from(PROPOSERS),
    st.sampled_from(["default", "graphnas", "mlp"]),
    st.lists(st.sampled_from([-math.inf, 0.0, 0.5, -3.0]), min_size=14, max_size=14),
)
def test_proposals_stay_in_their_domains_whatever_comes_back_and_however_late(name, space, merits):
    proposer, space = SEARCHERS[name](1), load_space(space)
    for number, merit in enumerate(merits):
        choose = proposer.propose(number)

        def checked(decision, domain, choose=choose):
            value = choose(decision, domain)
            assert domain.low <= value <= domain.high if isinstance(domain, Range) else value in domain
            return value

        space.build(checked)
        if number % 2:
            proposer.learn(number, merit)
            proposer.learn(number - 1, merit)
