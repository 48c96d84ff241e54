import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sane
from sane.features.along_paths import Known, along_paths
from sane.graph.meta_paths import source_of
from sane.graph.schema import Relation
from sane.nn.propagation import SeHGNN
from tests.graphs import network
from tests.schemas import RELATIONS, dense_blocks, random_typed
from tests.typed_graphs import academic, typed_task

SETTINGS = SeHGNN(hops=3, components=8)
OF_FEATURES, OF_LABELS = SETTINGS.meta_paths(RELATIONS, labels=True)


def product_along(graph, path):
    blocks, product = dense_blocks(graph.schema), torch.eye(graph.node_count)
    for step in path:
        product = product @ torch.nn.functional.normalize(blocks[list(step)].sum(0), p=1)
    return product[:14].numpy()


def inputs_with(graph, known):
    return along_paths(SETTINGS, graph, graph.features, known, {}).numbers.reshape(graph.node_count, -1, 8)


def test_each_path_holds_its_product_of_mean_adjacencies_times_the_features():
    graph = random_typed(weighted=True)
    found = inputs_with(graph, None)
    assert found.shape[1] == len(OF_FEATURES) == 16
    assert {source_of(RELATIONS, path) for path in OF_FEATURES} == {0, 1, 2}
    for index, path in enumerate(OF_FEATURES):
        expected = product_along(graph, path) @ graph.features.numbers
        expected = (expected - expected.mean(0)) / (np.sqrt(expected.var(0).sum() / 8) + 1e-6)
        np.testing.assert_allclose(found[:14, index, :6], expected, atol=1e-3)


def test_labels_are_averaged_without_the_diagonal():
    graph, labels = random_typed(), np.eye(3, dtype=np.float32)[np.arange(9) % 3]
    found = inputs_with(graph, Known(np.arange(9), labels))[:14, len(OF_FEATURES) :, :3] / np.sqrt(8)
    for index, path in enumerate(OF_LABELS):
        weights = (product_along(graph, path) * (1 - np.eye(14, graph.node_count)))[:, :9]
        np.testing.assert_allclose(found[:, index], weights @ labels / (weights.sum(1)[:, None] + 1e-6), atol=1e-4)


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(0, 100), st.integers(0, 12))
def test_changing_a_label_never_changes_that_nodes_own_inputs(seed, node):
    graph, labels = random_typed(seed, edges=60), np.random.default_rng(seed).random((14, 3), np.float32)
    before = inputs_with(graph, Known(np.arange(14), labels))
    labels[node] += 100
    after = inputs_with(graph, Known(np.arange(14), labels))
    assert np.array_equal(before[node], after[node])
    assert not np.array_equal(before, after)


def test_thousands_of_relations_make_no_more_paths():
    relations = [Relation(str(kind), kind % 40, kind // 40 % 40, kind) for kind in range(3000)]
    assert [len(paths) for paths in SeHGNN(hops=8).meta_paths(relations, labels=True)] <= [16, 8]


@pytest.mark.parametrize("sampler", ["full", {"name": "neighbor", "batch_size": 32}])
def test_sehgnn_learns_from_wide_features_and_predicts_the_same_once_saved(sampler):
    data = academic()
    data["author"].x = torch.cat([data["author"].x, (torch.rand(60, 300) < 0.005).float()], dim=1)
    architecture = network(propagation={"name": "sehgnn", "components": 8, "paths": 6}, sampler=sampler, dropout=0.1)
    run = sane.train(architecture, data, epochs=30, seeds=1, workers=1, quiet=True)
    assert run.result["validation"]["mean"] > 0.8
    assert run.predict(embeddings=True).shape == (120, 1 + 16)
    written = pd.read_csv(run.folder / "predictions.csv")
    np.testing.assert_allclose(run.predict()["p_0"], written["p_0"], atol=1e-3)


def test_a_path_that_was_constant_in_training_stays_zero_where_a_node_has_lost_its_edges():
    graph, state = typed_task().problem.graph, {}  # every paper has one venue, and venues have no features
    fitted = along_paths(SETTINGS, graph, graph.features, None, state).numbers
    cut = graph.with_schema(graph.schema.keeping(graph.schema.receivers != 0))
    assert np.abs(along_paths(SETTINGS, cut, graph.features, None, state).numbers).max() < 10 * np.abs(fitted).max()
