import random

import pytest
import torch

from sane.graph.primitives import has_tuned_products
from sane.nn.stacked import Stacked
from sane.searchers.trainer import Trainer
from sane.tasks.node import task_for
from tests.graph.checks import assert_all_close, with_gradients
from tests.graphs import network
from tests.typed_graphs import graph_task


@pytest.mark.skipif(not has_tuned_products(torch.ones(1)), reason="needs AVX-512")
@pytest.mark.parametrize(
    "settings", [{"dropout": 0.0}, {"dropout": 0.3, "residual": True, "activation": "leaky_relu", "width": 48}]
)
def test_stacked_layers_give_the_outputs_gradients_and_statistics_of_the_layers_in_turn(settings):
    problem, results = graph_task(features=False).problem, []
    trainer = Trainer(problem, task_for(problem), torch.device("cpu"))
    for is_stacked in (True, False):
        training = trainer.start(network("gin", "gin", "gin", norm="batch", **settings), 0)
        layers, hop, seeds = training.network.layers, training.batches(training.train)[0].hops[0], random.Random(0)
        x = torch.randn(hop.incoming.sender_count, layers[0].width, generator=torch.Generator().manual_seed(0))
        states = [x.requires_grad_()]
        if is_stacked:
            assert Stacked(layers).can_run(x)
            states += Stacked(layers)(x, hop, lambda seeds=seeds: seeds.getrandbits(32))
        else:
            for layer in layers:
                states.append(layer(states[-1], hop, 0, lambda seeds=seeds: seeds.getrandbits(32)))
        outcome = with_gradients(torch.cat(states[1:], dim=1), [x, *layers.parameters()])
        results.append([torch.cat([each.flatten() for each in outcome]), *(each.double() for each in layers.buffers())])
    assert_all_close(*results)
