import pickle

import numpy as np
import pytest
import torch
from torch import distributed

from sane.sampling import cluster, full, sampler
from sane.searchers.cost import CostModel
from sane.searchers.trainer import Sample
from sane.space.registry import SAMPLERS
from sane.training.parallel import DataParallel
from tests.graphs import communities, network, trainer_for

NEIGHBOR = {"name": "neighbor", "batch_size": 16, "fanout": 3}


def same(first, second):
    return first.course == second.course and all(
        map(np.array_equal, first.checkpoint().arrays, second.checkpoint().arrays)
    )


@pytest.mark.parametrize("name", sorted(SAMPLERS.entries))
def test_every_sampler_learns_without_seeing_held_out_nodes(name):
    def trained(data):
        choice = {"name": name} | ({"coverage": 10} if name.startswith("saint") else {})
        training = trainer_for(data, inductive=True).start(
            network("sage_mean", "gcn", norm="batch", sampler=choice, training={"learning_rate": 0.03}), 0
        )
        training.run(15, None, stride=15)
        return training

    changed = communities()
    changed.x[~changed.train_mask] += 5
    training = trained(communities())
    assert training.course.best.metric > 0.6
    assert torch.equal(training.network.projection.weight, trained(changed).network.projection.weight)


def test_pprgo_learns_from_its_own_batches():
    training = trainer_for(communities()).start(
        network("none", propagation="pprgo", training={"learning_rate": 0.03}), 0
    )
    training.run(30, None)
    assert training.batches(training.train)[0].ppr is not None and training.course.best.metric > 0.6


@pytest.mark.parametrize("choice", [NEIGHBOR, {"name": "saint_walk", "roots": 10, "coverage": 5}])
def test_a_sampled_training_resumes_exactly_with_a_copy_of_its_trainer(choice):
    trainer, architecture = trainer_for(communities()).sampled(Sample(50, 20)), network("gat", "gin", sampler=choice)
    whole, first = (trainer.start(architecture, 3) for _ in range(2))
    whole.run(4, None)
    first.run(2, None)
    elsewhere, checkpoint = pickle.loads(pickle.dumps((trainer, first.checkpoint())))
    second = elsewhere.start(architecture, 99)
    second.resume(checkpoint)
    second.run(4, None)
    assert same(second, whole)


def test_a_sample_shortens_epochs_and_validates_on_fixed_neighbourhoods():
    whole, architecture = trainer_for(communities()), network("gcn", "gcn", sampler=NEIGHBOR)
    trainer = whole.sampled(Sample(48, 20))
    training = trainer.start(architecture, 0)
    training.run(2, None)
    assert (training.course.steps, trainer.steps(architecture), whole.steps(architecture)) == (6, 3, 9)
    assert len(training.validation.values) == 20 and training.validate() == training.validate()
    assert trainer.samplers(architecture)[0] is whole.samplers(architecture)[0]
    assert CostModel(trainer).of(architecture).epoch < CostModel(whole).of(architecture).epoch / 2


def test_a_hook_sees_every_step_and_can_end_the_epoch():
    training, seen = trainer_for(communities()).start(network(sampler=NEIGHBOR), 0), []
    training.run(5, None, stride=5, after_step=lambda *progress: seen.append(progress) or len(seen) < 11)
    assert seen[8:] == [(9, 9), (1, 9), (2, 9)] and training.course.best_epoch == 2


def test_costs_on_a_large_graph_are_estimated_without_any_set_up(monkeypatch):
    architectures = {name: network("gcn", "gat", sampler=name) for name in SAMPLERS.entries}
    exact = CostModel(trainer_for(communities())).of(architectures["full"])
    monkeypatch.setattr(sampler, "LARGE_NODES", 10)
    monkeypatch.delattr(full, "Reach")
    monkeypatch.setattr(cluster.ClusterSampler, "set_up", None)
    costs = CostModel(trainer_for(communities()))
    assert costs.of(architectures["full"]).epoch == pytest.approx(exact.epoch, rel=0.2)
    assert all(costs.of(each).epoch > 0 and costs.of(each).memory > 0 for each in architectures.values())
    assert costs.of_sampler(architectures["cluster"]).seconds > costs.of_sampler(architectures["neighbor"]).seconds == 0


def test_a_large_graph_is_validated_exactly_without_a_copy_of_it(monkeypatch):
    def course():
        training = trainer_for(communities()).start(network("gcn", "gat", sampler=NEIGHBOR), 0)
        training.run(2, None)
        return training.course

    expected = course()
    monkeypatch.setattr(sampler, "LARGE_NODES", 10)
    monkeypatch.delattr(full, "Reach")
    assert course().best == pytest.approx(expected.best)


def test_gradients_are_clipped():
    training = trainer_for(communities()).start(network(training={"gradient_clip": 1e-3, "weight_decay": 0.0}), 0)
    training.run(1, None)
    means = torch.cat([each.flatten() for each in training.optimiser.state[::3]])
    assert means.norm() == pytest.approx(1e-4, rel=1e-3)  # Adam's first mean is a tenth of the gradient


def test_a_team_of_one_trains_as_one_process_does_and_larger_teams_split_the_batches(tmp_path, monkeypatch):
    trainer, architecture = trainer_for(communities()), network("gcn", "gat", norm="batch", sampler=NEIGHBOR)
    alone, together = (trainer.start(architecture, 0) for _ in range(2))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", (tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        together.distribute()
        for training in (alone, together):
            training.run(2, None)
        team = DataParallel(alone.network)
    finally:
        distributed.destroy_process_group()
    assert same(alone, together)
    team.rank, team.world = 1, 3
    assert list(team.share(range(7))) == [1, 4, 0]
