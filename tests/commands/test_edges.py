from dataclasses import replace

import numpy as np
import pytest
import torch

import sane
from sane.data.dataset import Labels
from sane.features.edges import EdgeStatistics, EdgeTable
from sane.sampling.batch import NodeInputs
from sane.sampling.samplers import sampler_for
from sane.searchers.trainer import Trainer
from sane.tasks.node import task_for
from sane.training.loop import infer
from tests.typed_graphs import edge_task

CPU = torch.device("cpu")


def architecture(**settings):
    layers = [{"aggregator": "sage_mean"}] * 2
    return sane.Architecture.from_dict({"format": 1, "layers": layers, "width": 16, "dropout": 0.0, **settings})


def test_a_search_learns_edges_and_a_moved_run_names_them_by_their_ends(tmp_path):
    dataset = edge_task()
    run = sane.search(dataset, trials=3, epochs=2, seeds=1, quiet=True)
    assert run.result["test"]["ensemble"] > 0.9
    assert run.result["baselines"]["trees"]["test"]["ensemble"] > 0.8
    table = sane.load(run.save(tmp_path / "moved")).predict()
    ids = np.array(dataset.ids.to_pylist())
    assert np.array_equal(table[["source", "destination"]], ids[dataset.problem.graph.pairs.ends])
    assert table.equals(run.predict())


@pytest.mark.parametrize("sampler", ["full", {"name": "neighbor", "fanout": 1000}])
def test_however_edges_are_batched_each_gets_the_formula_of_its_two_ends(sampler):
    problem = edge_task(payments=150).problem
    graph, chosen = problem.graph, architecture(sampler=sampler, training={"batch_size": 32})
    network = Trainer(problem, task_for(problem), CPU).network(chosen).eval()
    inputs, rows = NodeInputs(graph.features, np.empty((graph.node_count, 0), np.float32)), np.arange(5, 150)
    logits = infer(network, sampler_for(chosen, graph, rows, CPU).batches(inputs, 2))

    links = torch.from_numpy(graph.links.toarray())
    x, states = torch.from_numpy(graph.features.dense()) @ network.projection.weight + network.projection.bias, []
    for layer in network.layers:
        sage = layer.slot[0].incoming
        states.append(x := (sage.neighbours(links @ x / links.sum(1, keepdim=True).clamp(min=1)) + sage.own(x)).relu())
    z, head, (u, v) = torch.cat(states, dim=1), network.readout[0], graph.pairs.ends[rows].T
    (a, p), (b, q) = head.source(z[u]).chunk(2, dim=1), head.destination(z[v]).chunk(2, dim=1)
    own = head.own(torch.from_numpy(graph.pairs.features.dense()[rows]))
    torch.testing.assert_close(logits, head.head(torch.cat([(a + b + own).relu(), p * q], dim=1)), atol=1e-5, rtol=1e-4)


def test_the_trees_never_see_an_edges_own_label():
    problem = edge_task(regression=True).problem
    values = problem.train.values.copy()
    values[[0, 1]] = values[[1, 0]]  # which keeps their mean
    changed = replace(problem, train=Labels(problem.train.rows, values))
    before, after = EdgeTable(problem), EdgeTable(changed)
    first, second = problem.graph.pairs.ends[problem.train.rows[:2]]
    assert not set(first) & set(second)
    np.testing.assert_allclose(before[problem.train.rows[:2]], after[problem.train.rows[:2]], atol=1e-6)
    assert not np.allclose(before[problem.validation.rows], after[problem.validation.rows])


def test_hidden_edges_reach_neither_the_links_nor_the_statistics():
    problem = edge_task().problem
    graph, hidden = problem.graph, problem.held_out_rows
    seen = graph.without(hidden)
    assert set(zip(*seen.links.nonzero(), strict=True)) == {
        ends for u, v in graph.pairs.ends[problem.train.rows] for ends in ((u, v), (v, u))
    }
    before = EdgeStatistics().fit(replace(problem, graph=seen))[1]
    graph.pairs.features.numbers[hidden] += 5
    assert np.array_equal(EdgeStatistics().fit(replace(problem, graph=seen))[1], before)


@pytest.mark.parametrize("settings", [{"sampler": "cluster"}, {"propagation": "appnp"}, {"inputs": ["labels"]}])
def test_what_an_edge_task_cannot_use_is_refused(settings):
    with pytest.raises(sane.SaneError, match="edge"):
        sane.train(architecture(**settings), edge_task(), quiet=True)


def test_a_batch_size_of_edges_is_not_silently_ignored_on_nodes():
    with pytest.raises(sane.SaneError, match="to the sampler"):
        sane.train(architecture(training={"batch_size": 32}), "demo:100", quiet=True)
