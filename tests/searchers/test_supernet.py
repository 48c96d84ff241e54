import math
from dataclasses import replace

import pytest
import torch

from sane.searchers.bilevel import Bilevel
from sane.searchers.proposals import propose
from sane.searchers.supernet import Supernet
from sane.space.space import load_space
from tests.graphs import communities, trainer_for

PAPER = load_space("paper")


def bilevel_of(space=PAPER, settings=(), **options):
    trainer = trainer_for(communities(60))
    supernet = Supernet(space, {"width": 16, **dict(settings)}, trainer.device)
    return Bilevel(supernet, trainer.start(supernet.architecture, 0, supernet.candidates), **options)


def gradients_of(bilevel, overrides=None, dtype=torch.float32):
    training = bilevel.training
    batches = [training.batches(feed)[0] for feed in (training.train, training.validation)]
    batches = [replace(batch, numbers=batch.numbers.to(dtype)) for batch in batches]
    return batches, bilevel.alpha_gradients(*batches, overrides or [None] * len(bilevel.supernet.alphas))


@pytest.mark.parametrize("order", [1, 2])
def test_every_slot_gets_its_own_gradient(order):
    _, gradients = gradients_of(bilevel_of(order=order))
    assert all(gradient.abs().min() > 0 for gradient in gradients)
    assert not torch.allclose(gradients[0], gradients[1])


def test_the_second_order_gradient_is_that_of_the_unrolled_validation_loss():
    smooth = replace(
        PAPER, domains={**PAPER.domains, "aggregator": ["gcn", "gat_cos"], "layer_aggregator": ["concat", "lstm"]}
    )
    bilevel = bilevel_of(smooth, {"dropout": 0.0, "activation": "elu", "training.learning_rate": 0.03}, order=2)
    training, supernet = bilevel.training, bilevel.supernet
    training.network.double()
    supernet.alphas[:] = [alpha.detach().double().requires_grad_() for alpha in supernet.alphas]
    (train, validation), gradients = gradients_of(bilevel, dtype=torch.float64)

    def unrolled(slot, shift):
        alphas = [alpha.detach().clone() for alpha in supernet.alphas]
        alphas[slot][0] += shift
        path = supernet.path([alpha.softmax(0) for alpha in alphas])
        weights = dict(training.network.named_parameters())
        steps = torch.autograd.grad(
            training.loss(training.train, train, path), list(weights.values()), materialize_grads=True
        )
        moved = {name: weight - 0.03 * step for (name, weight), step in zip(weights.items(), steps, strict=True)}
        logits = torch.func.functional_call(training.network, moved, (validation, None, path))
        return training.task.loss(logits, training.validation.targets[validation.positions]).item()

    expected = [(unrolled(slot, 1e-5) - unrolled(slot, -1e-5)) / 2e-5 for slot in range(len(gradients))]
    assert [gradient[0].item() for gradient in gradients] == pytest.approx(expected, rel=1e-3, abs=1e-8)
    bilevel.order = 1
    first_order = [gradient[0].item() for gradient in gradients_of(bilevel, dtype=torch.float64)[1]]
    assert first_order != pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("epsilon", "moves"), [(0, True), (0.5, True), (1, False)])
def test_alpha_learns_only_where_the_mixture_runs(order, epsilon, moves):
    bilevel = bilevel_of(order=order, epsilon=epsilon)
    for _ in range(3):
        bilevel.epoch()
    assert any(alpha.any() for alpha in bilevel.supernet.alphas) == moves


def test_single_path_training_learns_that_neighbours_help():
    space = replace(PAPER, domains={**PAPER.domains, "depth": [1], "aggregator": ["none", "gcn"]})
    trainer = trainer_for(communities(900))
    supernet = Supernet(space, {"width": 16, "training.learning_rate": 0.02}, trainer.device)
    paths = propose(supernet, trainer.start(supernet.architecture, 0, supernet.candidates), 150, lambda: True)
    assert supernet.decisions(paths[0])["layers.0.aggregator"] == "gcn"
    history = supernet.history()[0]
    assert history.epochs[-1] == 150
    assert history.weights[-1][1] > 0.8
    assert math.isclose(sum(history.weights[-1]), 1, abs_tol=1e-3)
