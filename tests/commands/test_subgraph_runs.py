import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data

import sane
from sane.data.load import load_dataset
from sane.errors import SaneError
from sane.sampling import bagging
from sane.searchers.allowance import Plan
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.cost import CostModel
from sane.searchers.lab import Lab
from sane.searchers.listener import Listener
from sane.searchers.records import Outcome
from sane.searchers.search import Search
from sane.space.space import load_space
from sane.storage.journal import Journal
from sane.training.workers import Workers
from tests.graphs import as_data, communities, network, trainer_for
from tests.typed_graphs import molecules

QUICK = {"seeds": 1, "workers": 1, "quiet": True}


def wheels(count=30):
    """A hub's class is whether its six neighbours form a hexagon or two triangles."""
    rims = nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    graph = nx.disjoint_union_all(nx.compose(nx.star_graph([6, *range(6)]), rims[each % 2]) for each in range(count))
    y = np.full(7 * count, -1)
    y[::7] = np.arange(count) % 2
    return as_data(np.ones((7 * count, 1)), *np.array(graph.edges).T, y)


@pytest.mark.parametrize(
    ("subgraphs", "sampler"),
    [
        ("nested", "shadow_ensemble"),
        ("gnn_ak", "shadow_hop"),
        ({"name": "esan", "policy": "ego_plus", "hops": 1}, "shadow_hop"),
        ("osan", "shadow_ppr"),
    ],
    ids=str,
)
def test_the_combination_learns_what_only_cycles_tell_and_predicts_it_again(subgraphs, sampler, tmp_path):
    data, training = wheels(), {"learning_rate": 0.01}
    architecture = network(*["gin"] * 3, subgraphs=subgraphs, dropout=0.0, training=training)
    sane.train(architecture, data, sampler=sampler, epochs=50, patience=0, out=tmp_path / "run", **QUICK)
    predicted = sane.load(tmp_path / "run").predict(data)["prediction"].to_numpy(int)
    assert np.array_equal(predicted[::7], data.y[::7])


def test_a_search_of_the_subgraphs_space_returns_a_combination():
    run = sane.search(wheels(), space="subgraphs", searcher="random", trials=1, **QUICK)
    assert run.architecture.subgraphs.name != "none" and run.architecture.sampler.name.startswith("shadow")


def search_of(plain, dear):
    """With a plain trial and a subgraph one of these merits, on 48 validation nodes."""
    trainer = trainer_for(communities())
    lab = Lab(trainer, CostModel(trainer), Workers(1), Plan(50), Journal(), Listener(), 0, Checkpoints())
    search = Search(load_space("subgraphs"), lab, 0, 1e10, 1)
    for subgraphs, outcome in (("nested", dear), ("none", plain)):
        architecture = network(subgraphs=subgraphs, sampler={"name": "shadow_hop", "hops": 1})
        search.record(search.add((architecture, {}), "standard"), outcome)
    return search


@pytest.mark.parametrize(("merit", "winner"), [(0.7, "none"), (0.73, "nested")])
def test_a_subgraph_model_wins_only_by_more_than_a_standard_error(merit, winner):
    assert search_of(Outcome(9, merit=0.6), Outcome(9, merit=merit)).winner().architecture.subgraphs.name == winner


@pytest.mark.parametrize(("epochs", "merit", "admitted"), [(9, 0.6, True), (10**5, 0.6, False), (10**5, 0.9, True)])
def test_subgraph_models_that_spend_their_share_without_leading_get_no_more(epochs, merit, admitted):
    search = search_of(Outcome(9, merit=0.6), Outcome(epochs, merit=merit))
    assert search.fits(network(subgraphs="osan", sampler={"name": "shadow_hop", "hops": 1})) == admitted


def test_the_cost_follows_the_bag_and_says_when_memory_cuts_it(monkeypatch):
    trainer = trainer_for(molecules())
    choices = "none", {"name": "osan", "fraction": 0.25}, "osan", {"name": "osan", "k": 2}
    designs = [network("gin", "gin", subgraphs=each) for each in choices]
    costs = [CostModel(trainer).of(each) for each in designs]
    assert (np.diff([(cost.epoch, cost.memory) for cost in costs], axis=0) > 0).all()
    assert not CostModel(trainer).notes(designs[-1])
    monkeypatch.setattr(bagging, "MOST_BYTES", 1e6)
    assert "training samples them" in CostModel(trainer).notes(designs[-1])[0]
    assert CostModel(trainer).of(designs[-1]).memory < costs[-1].memory / 3


def test_one_graph_whose_bag_cannot_be_sampled_is_refused_before_any_training(monkeypatch):
    monkeypatch.setattr(bagging.Bagging, "bags", None)
    path = torch.arange(299_999)
    huge = Data(edge_index=torch.stack([path, path + 1]), y=torch.tensor([0]), num_nodes=300_000)
    with pytest.raises(SaneError, match="300,000 nodes has a bag of 300,000 subgraphs"):
        sane.train(network(subgraphs="esan", width=128), [huge] * 3 + molecules(3, features=False) * 3, **QUICK)


def costs_with_a_long_path(nodes, place):
    """Of small molecules, in which a path replaces the graph at the row that `place` picks."""
    graphs, path = molecules(features=False), torch.arange(nodes - 1)
    row = place(load_dataset(graphs).problem)
    ends = torch.stack([path, path + 1])
    graphs[row] = Data(edge_index=torch.cat([ends, ends.flip(0)], dim=1), y=graphs[row].y, num_nodes=nodes)
    trainer = trainer_for(graphs)
    assert place(trainer.problem) == row
    return CostModel(trainer)


def test_a_test_graph_whose_bag_cannot_be_sampled_is_refused_before_any_training():
    with pytest.raises(SaneError, match="50,000 nodes has a bag"):
        costs_with_a_long_path(50_000, lambda problem: problem.test_rows[0]).of(network(subgraphs="esan", width=128))


@pytest.mark.parametrize("turn", range(2))
def test_the_memory_counts_the_largest_graph_whichever_batch_it_is_in(turn):
    architecture = network("gin", subgraphs="esan", training={"batch_size": 2})
    cost = costs_with_a_long_path(500, lambda problem: problem.train.rows[turn]).of(architecture)
    assert cost.memory > 500**2 * architecture.width * 4 * 3  # the copies' inputs, sums and outputs


def test_a_runs_model_marks_an_undirected_graphs_tuples_as_the_run_did():
    graphs = molecules(20, features=False)
    batch = Batch.from_data_list(graphs)
    run = sane.train(network(subgraphs="osan", directions="both"), graphs, epochs=1, **QUICK)
    with torch.no_grad():
        expected = run.model()(None, batch.edge_index, batch.batch).softmax(1)
    np.testing.assert_allclose(run.predict(graphs).iloc[:, -2:], expected, atol=1e-4)
