import pickle

import numpy as np
import pytest
import torch

from sane.training.adam import Adam, clipped
from sane.training.loop import Diverged, Patience, infer
from tests.graphs import communities, network, trainer_for


def test_adam_and_clipping_step_as_torchs_do():
    ours, theirs = (torch.linspace(-1, 1, 7).requires_grad_() for _ in range(2))
    optimiser, reference = Adam([ours], 0.1, 0.01), torch.optim.Adam([theirs], lr=0.1, weight_decay=0.01)
    for _ in range(5):
        optimiser.apply(clipped(torch.autograd.grad(ours.cos().sum(), ours), 1.6))
        reference.zero_grad()
        theirs.cos().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs, 1.6)
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_a_resumed_training_ends_exactly_as_an_unbroken_one():
    trainer, architecture = trainer_for(communities()), network("gat", "sage_max", norm="batch", input_dropout=0.2)
    whole, first, second = (trainer.start(architecture, seed) for seed in (3, 3, 99))
    whole.run(20, None, stride=2)
    first.run(8, None, stride=2)
    second.resume(pickle.loads(pickle.dumps(first.checkpoint())))
    second.run(20, None, stride=2)
    assert second.course == whole.course
    assert all(map(np.array_equal, second.checkpoint().arrays, whole.checkpoint().arrays))


def test_early_stopping_waits_its_patience_and_keeps_the_best_weights():
    training = trainer_for(communities()).start(network(training={"learning_rate": 0.05}), 0)
    training.run(500, Patience(7))
    assert training.course.epoch == training.course.best_epoch + 7
    logits = infer(training.best_network(), training.batches(training.validation))
    assert training.task.score(training.task.predictions(logits), training.validation.values) == training.course.best


def test_starting_a_training_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    trainer_for(communities()).start(network(), 0).run(2, None)
    assert torch.equal(before, torch.get_rng_state())


def test_divergence_is_raised():
    training = trainer_for(communities()).start(network("gin", "gin", training={"learning_rate": 1e30}), 0)
    with pytest.raises(Diverged):
        training.run(10, None)


def test_inductive_training_cannot_see_held_out_nodes():
    def weights(data):
        training = trainer_for(data, inductive=True).start(network("gcn", "gcn", inputs=["neighbour_statistics"]), 0)
        training.run(3, None)
        return training.network.projection.weight

    changed = communities()
    changed.x[~changed.train_mask] += 5
    assert torch.equal(weights(communities()), weights(changed))
