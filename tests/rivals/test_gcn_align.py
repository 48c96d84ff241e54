import numpy as np
import torch
from scipy.spatial.distance import cdist

from sane.rivals.catalogue import fit_rival, lineup
from sane.rivals.gcn_align import Encoder, Manhattan, functional_adjacency
from sane.tasks.held_out import validation_of
from tests.typed_graphs import alignment_task


def dense_adjacency(schema):
    """From the triples of each relation that is not a reverse."""
    weights = np.eye(schema.node_count)
    for kind, relation in enumerate(schema.relations):
        if kind < relation.reverse:
            heads, tails = schema.senders[schema.kinds == kind], schema.receivers[schema.kinds == kind]
            for head, tail in zip(heads, tails, strict=True):
                weights[tail, head] += max(0.3, len(set(heads)) / len(heads))
                weights[head, tail] += max(0.3, len(set(tails)) / len(heads))
    scale = weights.sum(axis=1) ** -0.5
    return scale[:, None] * weights * scale


def test_steps_equal_autograd_on_the_dense_formula():
    problem, random = alignment_task(entities=20).problem, np.random.default_rng(0)
    schema, pairs = problem.graph.schema, np.c_[problem.train.rows, problem.train.values]
    table, corruptions = random.standard_normal((40, 20), np.float32), random.integers(40, size=(len(pairs), 2, 5))
    encoder, adjacency = Encoder(functional_adjacency(schema), table), torch.tensor(dense_adjacency(schema))
    learned = torch.tensor(table, dtype=torch.float64, requires_grad=True)
    for _ in range(3):
        z = adjacency @ (adjacency @ torch.nn.functional.normalize(learned)).relu()
        np.testing.assert_allclose(encoder.encode()[:, :20], z.detach(), atol=1e-5)
        own = (z[pairs[:, 0]] - z[pairs[:, 1]]).abs().sum(1)
        corrupted = (z[torch.tensor(pairs).flip(1)][:, :, None] - z[torch.tensor(corruptions)]).abs().sum(3)
        hinges = (own[:, None, None] + 0.1 - corrupted).relu()
        assert 0 < (hinges > 0).double().mean() < 1
        learned = (learned - 30 * torch.autograd.grad(hinges.mean(), learned)[0]).detach().requires_grad_()
        encoder.step(pairs, corruptions, 0.1, 30)


def test_scores_are_minus_the_l1_distance_both_ways():
    left, right = np.split(np.random.default_rng(0).standard_normal((80, 7), np.float32), [10])
    scorer, distances = Manhattan(left, right), cdist(left, right, "cityblock")
    np.testing.assert_allclose(scorer.against_all(np.array([4, 2])), -distances[[4, 2]], rtol=1e-5)
    np.testing.assert_allclose(scorer.reversed().against_all(np.arange(70)), -distances.T, rtol=1e-5)


def test_it_aligns_two_copies_of_a_graph_and_constant_embeddings_score_zero():
    problem = alignment_task().problem
    assert lineup(problem, 0.1).allowances == {"gcn_align": 0.1}
    assert fit_rival("gcn_align", problem, 0, 0.1).merit > 0.8
    constant = np.ones((100, 8), np.float32)
    assert validation_of(problem).measure(Manhattan(constant, constant)) == 0
