import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric import datasets
from torch_geometric.data import Batch, Data
from torch_geometric.utils import degree

from sane.data.load import load_dataset
from sane.errors import SaneError
from tests.data.samples import graph_file, labels_by_row, parts, read_again, real, says
from tests.typed_graphs import molecules

GRAPHS = """
[nodes.atom]
file = "atoms.csv"

[edges.bond]
file = "bonds.csv"

[task]
kind = "graph"
file = "molecules.csv"
target = "ring"
membership = "molecule"
"""


def tables_of(graphs):
    """Atoms are numbered within each molecule, and their rows are shuffled."""
    atoms = [
        (f"m{number}", atom, "CNO"[data.x[atom, 0]])
        for number, data in enumerate(graphs)
        for atom in range(len(data.x))
    ]
    bonds = [
        (f"m{number}", *ends, 1.5 * number) for number, data in enumerate(graphs) for ends in data.edge_index.T.tolist()
    ]
    return {
        "atoms": pd.DataFrame(atoms, columns=["molecule", "atom", "element"]).sample(frac=1, random_state=0),
        "bonds": pd.DataFrame(bonds, columns=["molecule", "a", "b", "length"]),
        "molecules": pd.DataFrame(
            {"name": [f"m{n}" for n in range(len(graphs))], "ring": [int(data.y) for data in graphs]}
        ),
    }


def degrees_by_graph(graph):
    return [sorted(np.diff(graph.links.indptr)[graph.parts == part]) for part in range(graph.row_count)]


def degrees_of(graphs):
    return [sorted(degree(data.edge_index[0], data.num_nodes).tolist()) for data in graphs]


def test_integer_columns_become_categories_and_edge_features_follow_the_links():
    graphs = molecules()
    graph, batch = load_dataset(graphs).problem.graph, Batch.from_data_list(graphs)
    np.testing.assert_array_equal(graph.parts, batch.batch)
    np.testing.assert_array_equal(graph.features.dense(), np.eye(3)[batch.x].reshape(-1, 6))
    order = np.lexsort(batch.edge_index.numpy())
    np.testing.assert_array_equal(graph.edge_features, np.eye(3)[batch.edge_attr[order, 0]])


def test_edge_numbers_are_tamed_by_the_training_graphs_alone():
    graphs, rng = molecules(), np.random.default_rng(0)
    for data in graphs:
        data.edge_index = data.edge_index[:, : data.num_edges // 2]  # listed one way
        data.edge_attr = torch.from_numpy(rng.lognormal(sigma=3, size=data.num_edges))
    dataset = load_dataset(graphs)
    graph = dataset.problem.graph
    seen = graph.edge_features[np.isin(graph.parts[graph.links.indices], dataset.problem.train.rows)]
    np.testing.assert_allclose([seen.mean(), seen.std()], [0, 1], atol=1e-5)
    assert np.abs(seen).max() < 6
    graphs[dataset.test.rows[0]].edge_attr *= 1e6
    assert load_dataset(graphs).encoding == dataset.encoding


def test_the_kind_of_target_is_inferred_and_features_are_optional():
    assert load_dataset(molecules(regression=True)).problem.target.kind == "regression"
    graphs = molecules(features=False)
    for data in graphs:
        data.y = torch.tensor([[int(data.y), 1, 0]])
    problem = load_dataset(graphs).problem
    assert (problem.target.kind, problem.graph.features.width, problem.graph.edge_features) == ("multi-label", 0, None)


def test_ten_folds_test_every_graph_once_in_equal_shares():
    graphs = molecules(100, features=False)
    folds = [parts(load_dataset(graphs, split=f"fold:{fold}")) for fold in range(10)]
    assert sorted(row for _, _, test in folds for row in test.rows) == list(range(100))
    for train, validation, test in folds:
        assert sorted([*train.rows, *validation.rows, *test.rows]) == list(range(100))
        assert np.bincount(test.values).tolist() == np.bincount(validation.values).tolist() == [5, 5]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"num_nodes": 0}, "Graph 9 has no nodes"),
        ({"num_nodes": 2, "y": torch.tensor([0])}, "Graph 9 has no x"),
        ({"x": torch.ones(2, 5), "y": torch.tensor([0])}, r"Graph 9 has x in shape \(2, 5\)"),
        ({"x": torch.ones(2, 2), "edge_index": torch.tensor([[0], [2]])}, "graph 9 names node 2"),
    ],
)
def test_a_broken_graph_is_named(fields, message):
    with pytest.raises(SaneError, match=message):
        load_dataset([*molecules(9), Data(**fields)])


def test_one_new_graph_is_encoded_as_the_run_was_and_a_new_code_leaves_no_trace():
    graphs = molecules()
    dataset, new = load_dataset(graphs), graphs[0].clone()
    new.x[0, 1], new.y = 77, None
    expected = dataset.problem.graph.features.dense()[: new.num_nodes]
    expected[0, 3:] = 0
    np.testing.assert_array_equal(read_again(dataset, new)[0].features.dense(), expected)


def test_tables_give_the_same_graphs_and_no_id_becomes_a_feature(tmp_path):
    graphs = molecules(20)
    dataset = load_dataset(graph_file(tmp_path, GRAPHS, **tables_of(graphs)))
    graph = dataset.problem.graph
    assert dataset.ids.to_pylist() == [f"m{number}" for number in range(20)]
    assert (degrees_by_graph(graph), graph.features.width) == (degrees_of(graphs), 3)
    assert labels_by_row(dataset) == {number: number % 2 for number in range(20)}
    assert (np.diff(graph.edge_features[:, 0]) >= 0).all()
    assert says(dataset, "Edge column 'length': number")


def test_new_tables_need_no_labels_and_may_reorder_their_columns(tmp_path):
    tables = tables_of(molecules(20))
    dataset = load_dataset(graph_file(tmp_path, GRAPHS, **tables))
    reordered = {name: frame.iloc[:, ::-1] for name, frame in tables.items()}
    graph, ids = read_again(dataset, graph_file(tmp_path, GRAPHS.replace('file = "molecules.csv"', ""), **reordered))
    assert ids == dataset.ids
    np.testing.assert_array_equal(graph.features.dense(), dataset.problem.graph.features.dense())
    np.testing.assert_array_equal(graph.edge_features, dataset.problem.graph.edge_features)


def test_tables_that_contradict_the_membership_are_refused(tmp_path):
    tables = {
        "atoms": pd.DataFrame({"atom": list("wxyz"), "molecule": list("aabb")}),
        "molecules": pd.DataFrame({"name": list("abc"), "ring": [0, 1, 0]}),
    }
    for end, message in (("y", "line 3.*another graph"), ("q", "line 3.*not in"), ("w", "'c' has no node")):
        with pytest.raises(SaneError, match=message):
            load_dataset(graph_file(tmp_path, GRAPHS, bonds=pd.DataFrame({"a": ["w", "x"], "b": ["x", end]}), **tables))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "loader"), [("MUTAG", datasets.TUDataset), ("CSL", datasets.GNNBenchmarkDataset)])
def test_a_named_collection_is_what_pyg_loads_but_for_the_order_of_nodes(name, loader, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / name / "raw").symlink_to(real(f"{name}/raw"))
    dataset, graphs = load_dataset(name), loader(str(tmp_path), name)
    ours, theirs = dataset.problem.graph, load_dataset(graphs).problem.graph
    assert labels_by_row(dataset) == {number: int(data.y) for number, data in enumerate(graphs)}
    assert degrees_by_graph(ours) == degrees_of(graphs)
    assert (ours.links != theirs.links).nnz


def test_the_target_picks_one_column_of_y():
    graphs = [data.update({"y": torch.tensor([[0.5, number / 7]])}) for number, data in enumerate(molecules())]
    with pytest.raises(SaneError, match="as with target=0"):
        load_dataset(graphs)
    with pytest.raises(SaneError, match="from 0 to 1"):
        load_dataset(graphs, target=2)
    train = load_dataset(graphs, target="1").problem.train
    np.testing.assert_allclose(train.values[:, 0], train.rows / 7, rtol=1e-6)


def test_graphs_are_keyed_by_the_column_named_like_the_membership_and_not_by_row_numbers(tmp_path):
    tables = {name: each.replace(r"^m(\d+)$", r"\1", regex=True) for name, each in tables_of(molecules()).items()}
    listing = tables["molecules"].rename(columns={"name": "molecule"})[::-1]
    path = graph_file(tmp_path, GRAPHS, **tables)
    listing.reset_index(drop=True).to_csv(tmp_path / "molecules.csv")
    dataset = load_dataset(path)
    assert dataset.ids.to_pylist() == listing.molecule.tolist()
    assert degrees_by_graph(dataset.problem.graph) == degrees_of(molecules()[::-1])
