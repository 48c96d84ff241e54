import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies

from sane.errors import SaneError
from sane.features.exported import inputs_source
from sane.features.inputs import Degree
from sane.space import registry
from tests.features.problems import INPUTS, SCALINGS, awkward_problems, choices, fit, make_problem


def run_exported(fitted, graph):
    scope = {"torch": torch, "Tensor": torch.Tensor, "nn": torch.nn}
    exec(inputs_source(fitted.scaling, fitted.inputs), scope)
    module = scope["Inputs"]({key: torch.from_numpy(array) for key, array in fitted.state.items()})
    edges = graph.links.tocoo()
    edge_index = torch.from_numpy(np.stack([edges.col, edges.row])).long()
    weights = torch.from_numpy(edges.data) if graph.weighted else None
    return module(torch.from_numpy(graph.features.dense()), edge_index, weights)


def assert_same(fitted, graph):
    features, late = fitted.apply(graph)
    for found, expected in zip(run_exported(fitted, graph), (features.dense(), late), strict=True):
        torch.testing.assert_close(found, torch.from_numpy(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("scaling", "inputs"),
    [(scaling, []) for scaling in SCALINGS]
    + [("none", [name]) for name in INPUTS]
    + [("bins", [{"name": "labels", "hops": hops} for hops in (1, 2, 3)])],
)
def test_each_choice_equals_the_pipeline(scaling, inputs, directed):
    problem = make_problem(indicators=40, directed=directed, weighted=directed)
    assert_same(fit(problem, scaling, inputs), problem.graph)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    awkward_problems,
    strategies.sampled_from(SCALINGS),
    strategies.lists(strategies.sampled_from(INPUTS), unique=True),
)
def test_any_combination_equals_the_pipeline(problem, scaling, inputs):
    assert_same(fit(problem, scaling, inputs), problem.graph)


def test_only_inductive_inputs_run_on_another_graph():
    problem, other = make_problem(), make_problem(nodes=90, seed=1).graph
    assert_same(fit(problem, "quantile", ["degree", "neighbour_statistics"]), other)
    with pytest.raises(ValueError, match="the 120 nodes that it was trained on"):
        run_exported(fit(problem, inputs=["spectral"]), other)


def test_the_source_holds_only_what_is_chosen():
    source = inputs_source(*choices("standard", ["degree"]))
    assert "def degree" in source
    assert not any(word in source for word in ("labels", "interpolate", "neighbour_statistics", "sane"))


def test_a_plugin_is_refused(monkeypatch):
    monkeypatch.setitem(registry.INPUTS.entries, "mine", Degree)
    with pytest.raises(SaneError, match="'mine' comes from a plugin"):
        inputs_source(*choices(inputs=["mine"]))
