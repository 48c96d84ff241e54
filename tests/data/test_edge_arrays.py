import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import sane
from sane.data.load import load_dataset
from sane.errors import SaneError
from tests.data.samples import labels_by_row, parts, read_again
from tests.graphs import network

ROWS = torch.arange(60)
ENDS = torch.stack([ROWS % 10, 10 + ROWS % 7])


def ratings():
    data = HeteroData()
    data["user", "rates", "film"].update({"edge_index": ENDS, "edge_label": ROWS % 2, "edge_attr": ROWS[:, None] / 7})
    data["user", "knows", "user"].edge_index = torch.tensor([[0, 1], [1, 2]])
    return ToUndirected()(data)


def test_each_labelled_edge_is_a_pair_with_its_attributes():
    dataset = load_dataset(ratings(), task="edge")
    pairs = dataset.problem.graph.pairs
    assert dataset.ids.take(pairs.ends.T.ravel()).to_pylist() == list(map(str, ENDS.ravel().tolist()))
    assert labels_by_row(dataset) == {row: row % 2 for row in range(60)}
    assert (np.diff(pairs.features.numbers[:, 0]) > 0).all()
    assert labels_by_row(load_dataset(ratings(), task="edge", target="rates")) == labels_by_row(dataset)


def test_a_run_predicts_new_edges_that_have_no_labels():
    run = sane.train(network("gcn"), ratings(), task="edge", epochs=2, seeds=1, workers=1, quiet=True)
    new = ratings()
    del new["rates"].edge_label
    pd.testing.assert_frame_equal(run.predict(new), run.predict())


@pytest.mark.parametrize("field", ["y", "edge_attr", "edge_weight"])
def test_the_field_that_holds_the_labels_is_no_input(field):
    data = Data(edge_index=ENDS, num_nodes=17, **{field: ROWS % 3})
    dataset = load_dataset(data, task="edge", target=field)
    assert dataset.problem.target.names == (0, 1, 2)
    for graph in (dataset.problem.graph, read_again(dataset, data)[0]):
        assert (graph.pairs.features.width, graph.links.data.tolist()) == (0, [1] * 120)


def test_an_edge_listed_both_ways_is_in_one_part():
    data = Data(edge_index=torch.hstack([ENDS, ENDS.flip(0)]), edge_label=(ROWS % 2).repeat(2), num_nodes=17)
    assert [len(set(part.rows % 60)) for part in parts(load_dataset(data, task="edge"))] == [36, 12, 12]


def test_masks_of_edges_give_the_split():
    data = ratings()
    data["rates"].update({"train_mask": ROWS < 40, "val_mask": ROWS >= 40})
    assert load_dataset(data, task="edge").problem.validation.rows.tolist() == list(range(40, 60))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"stars": ROWS}, "no 'edge_label'.*\n.*'stars'"),
        ({"edge_label": ROWS[:9]}, "a row for each column"),
        ({"edge_label": ROWS % 2, "edge_label_index": ENDS.flip(1)}, "does not read edge_label_index"),
        ({"edge_label": ROWS % 2, "edge_attr": ROWS[:9]}, "edge_attr does not have 60 rows"),
    ],
)
def test_labels_that_do_not_follow_the_edges_are_refused(fields, message):
    with pytest.raises(SaneError, match=message):
        load_dataset(Data(edge_index=ENDS, num_nodes=17, **fields), task="edge")
