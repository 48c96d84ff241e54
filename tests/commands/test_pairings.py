"""Every pairing of choices, on every kind of problem, either works from end to end or is refused with a reason."""

from dataclasses import replace
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import sane
from sane.data.load import load_dataset
from sane.searchers.scale import narrowed
from sane.searchers.trainer import Trainer
from sane.space import registry
from sane.space.space import builtin_spaces, load_space
from sane.tasks.node import task_for
from tests import typed_graphs
from tests.graphs import communities

PROBLEMS = {
    "node": lambda: load_dataset(communities(60)),
    "typed": lambda: typed_graphs.typed_task(papers=60),
    "edge": lambda: typed_graphs.edge_task(payments=100),
    "link": lambda: typed_graphs.link_task(users=24, items=32),
    "alignment": lambda: replace(typed_graphs.alignment_task(entities=40), test=None),  # some are left to match
    "graph": lambda: typed_graphs.graph_task(count=30),
}
PAIRED = {
    "heterogeneity": registry.HETEROGENEITIES,
    "subgraphs": registry.SUBGRAPHS,
    "propagation": registry.PROPAGATIONS,
    "sampler": registry.SAMPLERS,
}
SMALL = {"width": 16, "heads": 4, "depth": 2}


@cache
def problem_named(name):
    dataset = PROBLEMS[name]()
    return dataset, Trainer(dataset.problem, task_for(dataset.problem), torch.device("cpu"))


def built_in(entries):
    return sorted(entries.entries.keys() - entries.plugin_entries.keys())


def check_trains_saves_and_reloads(architecture, dataset):
    run = sane.train(architecture, dataset, epochs=2, quiet=True)
    with TemporaryDirectory() as folder:
        saved, again = pd.read_csv(run.folder / "predictions.csv"), sane.load(run.save(folder)).predict()
    numbers = saved.filter(regex="^(p_|score$)").columns
    assert len(numbers)
    assert np.isfinite(saved[numbers]).all(axis=None)
    np.testing.assert_allclose(again[numbers], saved[numbers], rtol=1e-5, atol=1e-6)


def check_member(name, space, rng):
    """Whether it was not refused."""
    dataset, trainer = problem_named(name)
    space = narrowed(load_space(space), trainer)
    drawn = space.sample(rng)[1]
    architecture = space.closest(
        {key: 4 if key.endswith("head_width") else value for key, value in drawn.items()} | SMALL
    )[0]
    if trainer.playbook.refusal(architecture):
        return False
    check_trains_saves_and_reloads(architecture, dataset)
    return True


def check_pairing(name, rng):
    """Whether it was not refused."""
    dataset, trainer = problem_named(name)
    choices = {key: rng.choice(built_in(PAIRED[key])) for key in rng.sample(sorted(PAIRED), rng.choice((1, 2)))}
    layers = [{"aggregator": rng.choice(built_in(registry.AGGREGATORS))} for _ in range(2)]
    try:
        architecture = sane.Architecture.from_dict({"format": 1, "layers": layers, "width": 16, **choices})
    except sane.SaneError as error:
        assert "cannot be used with" in str(error)
        return False
    if trainer.playbook.refusal(trainer.playbook.completed(architecture)):
        return False
    check_trains_saves_and_reloads(architecture, dataset)
    return True


@pytest.mark.parametrize("name", PROBLEMS)
@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.sampled_from(sorted(builtin_spaces())), st.randoms(use_true_random=True))
def test_any_member_of_any_space(name, space, rng):
    assume(check_member(name, space, rng))


@pytest.mark.parametrize("name", PROBLEMS)
@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.randoms(use_true_random=True))
def test_any_pairing_that_a_person_could_write(name, rng):
    check_pairing(name, rng)
