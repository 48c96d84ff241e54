import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch_geometric.data import Data, HeteroData
from torch_geometric.datasets import KarateClub

from sane.data.load import load_dataset
from sane.errors import SaneError
from tests.data.samples import assert_same, labels_by_row, parts, says

NODES = torch.arange(30)
MASKS = {"train_mask": NODES < 18, "val_mask": (NODES >= 18) & (NODES < 24), "test_mask": NODES >= 24}


def graph(**changes):
    fields = {"x": torch.linspace(1, 2, 60).view(30, 2), "edge_index": torch.tensor([[0, 1], [1, 2]])}
    return Data(**fields | {"y": NODES % 3} | changes)


def test_dense_features_are_numbers_and_sparse_ones_indicators_unchanged():
    assert load_dataset(graph()).problem.graph.features.numbers.shape == (30, 2)
    for x in (3 * torch.eye(30), (3 * torch.eye(30)).to_sparse()):
        features = load_dataset(graph(x=x)).problem.graph.features
        np.testing.assert_array_equal(features.indicators.toarray(), 3 * np.eye(30))


def test_a_graph_needs_neither_features_nor_edges():
    loaded = load_dataset(Data(y=NODES % 3)).problem.graph
    assert (loaded.node_count, loaded.features.width, loaded.links.nnz) == (30, 0, 0)


def test_directed_links_run_from_sender_to_receiver_with_their_weights():
    links = load_dataset(graph(edge_weight=torch.tensor([2.0, 3.0])), directed=True).problem.graph.links
    assert (links[1, 0], links[2, 1], links.nnz) == (2, 3, 2)


@pytest.mark.parametrize("mark", [-1, -100, float("nan"), -1.0])
def test_marked_nodes_are_unlabelled(mark):
    dataset = load_dataset(graph(y=torch.where(NODES < 6, mark, NODES % 3)))
    assert labels_by_row(dataset) == {row: row % 3 for row in range(6, 30)}


def test_real_valued_and_many_column_targets_are_inferred():
    regression = load_dataset(graph(y=torch.linspace(-2, 2, 30)))
    assert regression.problem.target.kind == "regression"
    assert sum(len(part.rows) for part in parts(regression)) == 30
    assert load_dataset(graph(y=torch.eye(30)[:, :4])).problem.train.values.shape == (18, 4)
    assert load_dataset(graph(), metric="mae").problem.target.kind == "regression"


def test_masks_are_used_and_a_number_picks_their_column():
    np.testing.assert_array_equal(load_dataset(graph(**MASKS)).test.rows, np.arange(24, 30))
    columns = {key: torch.stack([mask, mask.flip(0)], dim=1) for key, mask in MASKS.items()}
    np.testing.assert_array_equal(load_dataset(graph(**columns), split=1).test.rows, np.arange(6))
    assert load_dataset(graph(**MASKS | {"test_mask": None})).test is None


def test_test_labels_reach_nothing_but_the_test_labels():
    plain = load_dataset(graph(**MASKS))
    changed = load_dataset(graph(y=torch.where(NODES >= 24, 7, NODES % 3), **MASKS))
    assert changed.problem.target == plain.problem.target
    assert (changed.test.values == -1).all()
    assert says(changed, "only in the test split")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (graph(edge_index=torch.tensor([[0], [30]])), "node 30"),
        (graph(edge_index=torch.zeros(5, 2, dtype=torch.long)), r"shape \(2, edges\)"),
        (graph(x=torch.full((30, 2), torch.inf)), "inf in row 0, column 0"),
        (graph(edge_weight=torch.tensor([1.0, -1.0])), r"edge_weight\[1\]"),
        (graph(y=None), "no y"),
        (graph(y=torch.tensor([1])), "for each node"),
        (graph(y=NODES * 0), "second class"),
        (graph(y=torch.full((30, 2), 0.5)), "other than 0 and 1"),
        (graph(**MASKS | {"train_mask": NODES < 0}), "left for training"),
        (graph(**MASKS | {"val_mask": NODES < 3}), "in two of"),
        (graph(**MASKS | {"val_mask": NODES[:4]}), "val_mask holds"),
        (HeteroData(), "No node type has y"),
        ([graph(), graph()], "label for each node"),
        (3.5, "from float"),
        ("demo:999999999999", "N from 50 to"),
    ],
)
def test_a_broken_graph_is_refused_with_its_cause(data, message):
    with pytest.raises(SaneError, match=message):
        load_dataset(data)


def test_a_one_graph_data_set_is_its_graph_and_a_dataset_passes_through():
    club = KarateClub()
    del club._data.train_mask
    dataset = load_dataset(club)
    assert_same(dataset, load_dataset(club[0]))
    assert load_dataset(dataset) is dataset
    problem = load_dataset(dataset, metric="f1_macro", inductive=True).problem
    assert (problem.metric, problem.inductive) == ("f1_macro", True)


def test_the_demo_is_seeded_and_its_graph_helps_without_solving_it():
    dataset = load_dataset()
    assert_same(dataset, load_dataset("Demo:1500"))
    x, links = dataset.problem.graph.features.dense(), dataset.problem.graph.links
    train, _, test = parts(dataset)
    alone, with_graph = (
        LogisticRegression(max_iter=500).fit(h[train.rows], train.values).score(h[test.rows], test.values)
        for h in (x, np.hstack([x, links @ x]))
    )
    assert 0.3 < alone < with_graph - 0.15 < 0.8
