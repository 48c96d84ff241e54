import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch_geometric.nn.models import LightGCN

from sane.nn.heterogeneity import TransR
from sane.searchers.ranking_trainer import RankingTrainer
from sane.space.architecture import Architecture
from sane.tasks.node import task_for
from sane.training.loop import infer
from tests.typed_graphs import link_task


def started(**settings):
    problem = link_task().problem
    trainer = RankingTrainer(problem, task_for(problem), torch.device("cpu"))
    written = Architecture.from_dict({"format": 1, "layers": [{"aggregator": "lightgcn"}] * 3, "width": 16} | settings)
    return problem.graph, trainer.start(trainer.playbook.completed(written), 0)


def of_every_node(run, training):
    feed = training.train
    return infer(run, feed.sampler.batches(feed.inputs, training.network.depth))


def inputs_of(training):
    return of_every_node(lambda batch: training.network.projection(batch, random.random), training)


def first_batch(training):
    """And the node in each of its targets' places."""
    batch = training.batches(training.train)[0]
    return batch, batch.positions


def test_lightgcn_equals_pygs():
    graph, training = started(normalise_embedding=False)
    theirs = LightGCN(graph.node_count, 16, 3)
    theirs.embedding.weight.data = inputs_of(training)
    expected = theirs.get_embedding(torch.from_numpy(np.stack(graph.links.nonzero())).long())
    torch.testing.assert_close(of_every_node(training.network, training), expected)


@pytest.mark.parametrize("name", ["bpr", "softmax"])
def test_the_losses_equal_a_loop_over_the_pairs(name):
    graph, training = started(
        training={"objective": {"name": name, "popularity": 0.3, "negatives": 7}, "batch_size": 40}
    )
    z, (batch, nodes) = of_every_node(training.network, training), first_batch(training)
    sources, destinations, negatives = nodes[batch.picked].split(batch.sizes)
    counts = torch.zeros(graph.node_count) + 0.5
    counts[60:108] += torch.from_numpy(graph.schema.block(0).sum(1))
    scores, chances = z @ z.T * counts**0.3, counts[negatives].sqrt() / counts[60:108].sqrt().mean()
    pairs, linked, losses = batch.ways[0].pairs, torch.from_numpy(graph.links.toarray() > 0), []
    for number, (u, i) in enumerate(zip(sources[pairs.receivers], destinations[pairs.senders], strict=True)):
        assert linked[u, i]
        odds = (scores[u] / 0.2).exp()
        softmax = -(odds[i] / (odds[i] + (odds[negatives] / chances)[~linked[u, negatives]].sum())).log()
        losses.append(-F.logsigmoid(scores[u, i] - scores[u, negatives[number % 7]]) if name == "bpr" else softmax)
    assert training.loss(training.train, batch).item() == pytest.approx(np.mean(losses), rel=1e-4)


def test_kgats_loss_equals_a_loop_over_the_triples():
    graph, training = started(heterogeneity="kgat", training={"objective": {"name": "bpr", "triples": 1.0}})
    torch.nn.init.normal_(training.network.projection.weight)
    e, (batch, nodes) = inputs_of(training), first_batch(training)
    transr, schema = next(each for each in training.network.modules() if isinstance(each, TransR)), graph.schema
    edges, losses = set(zip(schema.receivers, schema.kinds, schema.senders, strict=True)), []
    for head, tail, corrupt, relation in zip(
        *nodes[batch.triples.places].chunk(3), batch.triples.relations, strict=True
    ):
        assert (int(head), relation, int(tail)) in edges
        true, false = (transr.distances(e[head, None], relation[None], e[each, None]) for each in (tail, corrupt))
        losses.append(-F.logsigmoid(false - true).item())
    assert training.network(batch)[1].item() == pytest.approx(np.mean(losses), rel=1e-4)
