import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier
from typing import Annotated

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from pydantic import TypeAdapter
from safetensors.numpy import load, save
from threadpoolctl import threadpool_info, threadpool_limits

from sane.errors import SaneError
from sane.features.inputs import Spectral
from sane.features.pipeline import FittedInputs, InputPipeline, is_transductive
from sane.graph.graph import Graph, canonical_links
from sane.space import registry
from sane.space.choice import Choice, registered_in
from tests.features.problems import (
    INPUTS,
    SCALINGS,
    TRANSDUCTIVE,
    awkward_problems,
    choices,
    fit,
    make_problem,
)


def columns(fitted, graph, known=None):
    features, late = fitted.apply(graph, known)
    return np.hstack([features.numbers, late])


@settings(derandomize=True, deadline=None, max_examples=80)
@given(
    awkward_problems,
    strategies.sampled_from(SCALINGS),
    strategies.lists(strategies.sampled_from(INPUTS), unique=True),
)
def test_any_choice_is_finite_as_wide_as_promised_and_the_same_after_saving(problem, scaling, inputs):
    pipeline, chosen = InputPipeline(problem), choices(scaling, inputs)
    widths, fitted = pipeline.widths(*chosen), pipeline.fit(*chosen)
    features, late = fitted.apply(problem.graph)
    assert (features.numbers.shape[1], late.shape[1]) == (widths.numbers, widths.late)
    assert features.width > 0
    assert features.indicators is problem.graph.features.indicators
    result = columns(fitted, problem.graph)
    assert result.dtype == np.float32
    assert np.isfinite(result).all()
    assert np.array_equal(columns(FittedInputs(*chosen, load(save(fitted.state))), problem.graph), result)


@pytest.mark.parametrize("name", INPUTS)
def test_inputs_are_standard_on_training_rows(name):
    problem = make_problem(nodes=600, weighted=True, indicators=40)
    result = columns(fit(problem, "quantile", [name]), problem.graph)[problem.train.rows]
    np.testing.assert_allclose(result.mean(axis=0), 0, atol=0.02)
    np.testing.assert_allclose(result.std(axis=0), 1, atol=0.05)


def test_validation_labels_are_never_read():
    problem = make_problem()
    blind = fit(replace(problem, validation=None, test_rows=None), "bins", INPUTS)
    assert np.array_equal(columns(blind, problem.graph), columns(fit(problem, "bins", INPUTS), problem.graph))


def test_the_thread_count_changes_nothing_and_is_restored():
    problem, results = make_problem(nodes=3000, numbers=100), []
    for threads in (1, 2):
        with threadpool_limits(threads, user_api="blas"):
            before = threadpool_info()
            results.append(columns(fit(problem, inputs=["spectral", "neighbour_statistics"]), problem.graph))
            assert threadpool_info() == before
    assert np.array_equal(*results)


def test_threads_that_ask_together_compute_an_input_once(monkeypatch):
    pipeline, calls, barrier = InputPipeline(make_problem(nodes=900)), [], Barrier(4)
    original = Spectral.fit
    monkeypatch.setattr(Spectral, "fit", lambda *arguments: calls.append(1) or original(*arguments))

    def ask(scaling):
        barrier.wait()
        return pipeline.fit(*choices(scaling, ["spectral"])).state["input0_table"]

    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(ask, SCALINGS))
    assert len(calls) == 1
    assert all(table is tables[0] for table in tables)


def test_only_what_is_not_cached_has_a_cost():
    problem = make_problem()
    pipeline = InputPipeline(problem)
    both = pipeline.cost(*choices("bins", ["spectral", "labels"]))
    fitted = pipeline.fit(*choices("bins", ["labels"]))
    assert pipeline.cost(*choices("bins", ["labels"])) == 0
    assert 0 < pipeline.cost(*choices("bins", ["spectral", "labels"])) < both
    assert fitted.apply(problem.graph) is fitted.apply(problem.graph)


def test_known_nodes_keep_their_rows_in_any_order():
    problem = make_problem(directed=True, weighted=True)
    fitted, graph = fit(problem, "standard", INPUTS), problem.graph
    order = np.random.default_rng(0).permutation(graph.node_count)
    links = graph.links[order][:, order].sorted_indices()
    shuffled = replace(graph, features=graph.features.take(order), links=links)
    np.testing.assert_allclose(columns(fitted, shuffled, order), columns(fitted, graph)[order], atol=1e-4)


def test_new_nodes_take_after_their_known_neighbours():
    problem = make_problem(numbers=0)
    graph, (first, second) = problem.graph, problem.train.rows[:2]
    receivers, senders = graph.links.nonzero()
    links = canonical_links(np.r_[senders, first, second, 121], np.r_[receivers, 120, 120, 122], 123)
    grown = Graph(graph.features.take(np.arange(123) % 120), links)
    fitted = fit(problem, inputs=["spectral", {"name": "labels", "hops": 1}])
    features, late = fitted.apply(grown, np.r_[np.arange(120), -1, -1, -1])
    table = fitted.state["input0_table"]
    assert np.array_equal(features.numbers[:120], table)
    np.testing.assert_allclose(features.numbers[120], table[[first, second]].mean(axis=0), atol=1e-6)
    assert not features.numbers[121:].any()
    assert set(np.flatnonzero(late[120] > late[121])) == set(problem.train.values[:2])


def test_inductive_inputs_apply_to_a_larger_graph():
    problem, other = make_problem(), make_problem(seed=1).graph
    fitted = fit(problem, "quantile", ["degree", "neighbour_statistics"])
    edges = np.hstack([problem.graph.links.nonzero(), np.add(other.links.nonzero(), 120)])
    both = Graph(problem.graph.features.take(np.arange(240) % 120), canonical_links(*edges, 240))
    assert np.array_equal(columns(fitted, both)[:120], columns(fitted, problem.graph))


@pytest.mark.parametrize("name", INPUTS)
def test_inputs_say_whether_they_are_transductive(name):
    assert is_transductive(Choice(name=name)) == (name in TRANSDUCTIVE)


def test_a_graph_that_does_not_match_is_refused():
    fitted = fit(make_problem(), inputs=["deepwalk"])
    with pytest.raises(SaneError, match="deepwalk belongs to a graph of 120 nodes"):
        fitted.apply(make_problem(nodes=90).graph)
    with pytest.raises(SaneError, match="same columns"):
        fitted.apply(make_problem(numbers=4).graph)


@pytest.mark.parametrize("option", [{"q": 0}, {"width": 10**6}, {"walks": "many"}, {"lenght": 9}])
def test_options_past_their_limits_are_refused(option):
    checked = TypeAdapter(Annotated[Choice, registered_in(registry.INPUTS)])
    assert checked.validate_python({"name": "node2vec", "q": 2, "width": 8}).options
    with pytest.raises(ValueError, match="node2vec option"):
        checked.validate_python({"name": "node2vec", **option})


@pytest.mark.parametrize("flags", [{}, {"directed": True, "weighted": True}], ids=["plain", "directed"])
@pytest.mark.parametrize("name", [*SCALINGS[1:], *INPUTS])
def test_the_memory_estimate_is_near_what_fitting_allocates(name, flags):
    chosen = choices(name) if name in SCALINGS else choices("none", [name])
    InputPipeline(make_problem(**flags)).fit(*chosen)  # compiles
    pipeline = InputPipeline(make_problem(nodes=2000, degree=10, numbers=40, **flags))
    estimate = pipeline.memory(*chosen)
    tracemalloc.start()
    pipeline.fit(*chosen)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.8 < estimate / peak < 3


def test_large_columns_are_kept_only_while_they_are_read(monkeypatch):
    monkeypatch.setattr("sane.features.pipeline._KEPT_BYTES", 0)
    pipeline = InputPipeline(make_problem())
    fitted = pipeline.fit(*choices("standard"))
    assert pipeline.cost(*choices("standard")) == 0
    del fitted
    assert pipeline.cost(*choices("standard")) > 0


def test_features_are_propagated_once():
    pipeline, chosen = InputPipeline(make_problem()), (*choices("standard"), Choice(name="sgc"))
    assert pipeline.cost(*chosen) > pipeline.cost(*chosen[:2])
    fitted = pipeline.fit(*chosen)
    assert pipeline.fit(*chosen) is fitted
    assert pipeline.cost(*chosen) == 0
