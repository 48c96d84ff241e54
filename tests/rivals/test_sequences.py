from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.linear_model import RidgeClassifier

from sane.features import skipgram
from sane.features.skipgram import Sequences, SideFields, skip_gram
from sane.features.walks import meta_path_walks, type_cycles
from sane.rivals.embeddings import LONGEST_BASKET, baskets
from tests.features.problems import fit
from tests.rivals.problems import link_problem, random_matrix
from tests.typed_graphs import typed_task


def listed(sequences):
    return [sequences.tokens[start:stop].tolist() for start, stop in pairwise(sequences.bounds)]


@pytest.mark.parametrize("seed", [0, 1])
def test_shuffled_baskets_hold_every_ordered_pair_of_a_source_once_a_pass(seed):
    matrix = random_matrix(15, 10)
    found = listed(baskets(sparse.csr_array(matrix), np.ones(10), 3, np.random.default_rng(seed)))
    together = 3 * matrix.T @ matrix
    expected = {pair: together[pair] for pair in permutations(range(10), 2) if together[pair]}
    assert Counter(pair for basket in found for pair in permutations(basket, 2)) == expected


def test_long_baskets_are_dealt_out_and_frequent_items_thinned():
    keep = np.r_[0.25, np.ones(149)]
    found = baskets(sparse.csr_array(np.ones((400, 150))), keep, 1, np.random.default_rng(0))
    assert found.bounds[-1] == len(found.tokens) and np.diff(found.bounds).max() <= LONGEST_BASKET
    np.testing.assert_allclose(np.bincount(found.tokens) / 400, keep, atol=0.06)


def test_meta_paths_come_from_the_schema_and_every_step_obeys_them():
    graph = link_problem(random_matrix(6, 5, 0.5), [(6, 11), (7, 11), (8, 12), (11, 12)]).graph
    schema, dense = graph.schema, graph.links.toarray()
    assert type_cycles(schema, 0) == [(0, 1), (0, 1, 2, 1), (0, 1, 2, 2, 1)]
    for cycle in type_cycles(schema, 0):
        walks = listed(meta_path_walks(graph.links, schema.starts, [cycle], 20, 12, np.random.default_rng(0)))
        assert max(map(len, walks)) == 12
        rotations = [list(cycle * 13)[start:] for start in range(len(cycle))]
        for walk in walks:
            assert all(dense[step] for step in pairwise(walk))
            following = [each[len(walk)] for each in rotations if each[: len(walk)] == list(schema.node_types[walk])]
            assert any(len(walk) == 12 or not dense[walk[-1], schema.nodes_of(kind)].any() for kind in following)


def test_typed_negatives_converge_to_the_information_within_the_contexts_type():
    """Where the loss is least, z_c·y_o = log P(o | c, o's type) − log(negatives · noise(o | o's type))."""
    random, joint = np.random.default_rng(0), np.array([[0.3, 0.1, 0.1], [0.05, 0.15, 0.3]])
    first, second = np.divmod(random.choice(6, 60_000, p=joint.ravel()), 3)
    sequences = Sequences(np.c_[first, 2 + second].ravel().astype(np.int32), np.arange(60_001) * 2)
    options = {"width": 8, "window": 1, "epochs": 3, "learning_rate": 0.004, "type_starts": np.array([0, 2, 5, 5])}
    centres, contexts = skip_gram(sequences, 5, random, **options)
    noise = joint.sum(axis=0) ** 0.75
    expected = np.log(joint / joint.sum(axis=1, keepdims=True) / (5 * noise / noise.sum()))
    np.testing.assert_allclose(centres[:2] @ contexts[2:].T, expected, atol=0.1)


def test_metapath2vec_as_an_input_finds_the_classes():
    problem = typed_task(papers=300).problem
    table = fit(problem, inputs=[{"name": "metapath2vec", "width": 16}]).apply(problem.graph)[0].numbers[:, -16:]
    probe = RidgeClassifier(alpha=30).fit(table[problem.train.rows], problem.train.values)
    assert probe.score(table[problem.validation.rows], problem.validation.values) > 0.7


def side_fields():
    values = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 0]])
    return SideFields.of(sparse.csr_array(values)), np.random.default_rng(0).standard_normal((6, 4), np.float32)


def test_eges_without_attention_is_the_plain_mean_and_cold_items_ignore_their_ids():
    side, table = side_fields()
    np.testing.assert_allclose(side.mixed(table, np.zeros(3, bool))[0], table[[0, 3, 4]].mean(axis=0), atol=1e-6)
    expected = [table[[3, 4]].mean(axis=0), table[[1, 4, 5]].mean(axis=0), np.zeros(4)]
    np.testing.assert_allclose(side.mixed(table, np.array([True, False, True])), expected, atol=1e-6)


def test_eges_steps_follow_the_gradient_of_the_softmax_mixture():
    (side, table), step = side_fields(), np.array([0.1, -0.2, 0.3, 0.05], np.float32)
    side.attention[:] = np.linspace(-1, 1, 7)
    rows, attention = (torch.tensor(each, requires_grad=True) for each in (table, side.attention))
    mixture = attention[3:6].softmax(0) @ rows[[1, 4, 5]]
    mixture.backward(torch.tensor(step))
    np.testing.assert_allclose(side.mixed(table, np.zeros(3, bool))[1], mixture.detach(), atol=1e-6)
    shares, centre = np.empty(7, np.float32), np.empty(4, np.float32)
    skipgram._mix(side, 1, table, shares, centre)
    skipgram._unmix(side, 1, table, shares, centre, step)
    for found, start in ((table, rows), (side.attention, attention)):
        np.testing.assert_allclose(found, (start + start.grad).detach(), atol=1e-6)
