import gzip
import io
import pickle
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric import datasets
from torch_geometric.data import Data
from torch_geometric.transforms import ToUndirected

from sane.data import typed
from sane.data.download import Remote
from sane.data.load import load_dataset
from sane.data.named import NAMED
from sane.errors import SaneError
from tests.data.samples import edges_by_id, labels_by_row, parts, real, says, serving
from tests.typed_graphs import academic


def listed_edges(store):
    return {(str(one), str(other)) for one, other in store.edge_index.T.tolist()}


def test_every_edge_keeps_its_relation_and_gains_a_reverse():
    data = academic()
    dataset = load_dataset(data)
    edges = edges_by_id(dataset)
    assert dataset.problem.graph.schema.types == ("paper", "author", "venue")
    for (source, name, destination), store in data.edge_items():
        expected = {pair for pair in listed_edges(store) if source != destination or pair[0] != pair[1]}
        assert edges.pop(name) == expected
        assert edges.pop(f"{name}_reversed") == {pair[::-1] for pair in expected}
    assert not edges


def test_relations_listed_both_ways_are_paired_and_a_symmetric_one_is_its_own_reverse():
    relations = load_dataset(ToUndirected()(academic())).problem.graph.schema.relations
    assert [(each.name, each.reverse) for each in relations] == [
        ("writes", 1), ("writes_reversed", 0), ("appears_in", 3), ("appears_in_reversed", 2), ("cites", 4),
    ]  # fmt: skip


def test_each_type_has_columns_of_its_own_and_a_mark():
    data = academic(papers=12)
    graph = load_dataset(data).problem.graph
    expected = torch.block_diag(data["paper"].x, data["author"].x, torch.empty(6, 0))
    np.testing.assert_array_equal(graph.features.dense(), np.hstack([expected, np.eye(3)[graph.schema.node_types]]))
    assert (graph.schema.number_counts, graph.schema.featureless) == ((6, 0, 0), (False, False, True))


def test_validation_is_carved_from_training_by_the_seed_and_the_test_stays():
    data = academic()
    data["paper"].train_mask, data["paper"].test_mask = torch.arange(120) < 90, torch.arange(120) >= 90
    one, other = (parts(load_dataset(data, split=seed)) for seed in (0, 1))
    for train, validation, test in (one, other):
        assert sorted([*train.rows, *validation.rows]) == list(range(90))
        assert (np.bincount(validation.values).tolist(), test.rows.tolist()) == ([6, 6, 6], list(range(90, 120)))
    assert set(one[1].rows) != set(other[1].rows)


def test_labels_given_by_index_are_read_as_entities_gives_them():
    ends, nodes = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]]), torch.arange(20)
    labels = {"train_idx": nodes[:14], "train_y": nodes[:14] % 2, "test_idx": nodes[15:], "test_y": nodes[15:] % 2}
    data = Data(edge_index=ends, edge_type=torch.arange(4), num_nodes=20, **labels)
    for form in (data, data.to_heterogeneous(node_type_names=["v"])):
        dataset = load_dataset(form)
        assert labels_by_row(dataset) == {row: row % 2 for row in [*range(14), *range(15, 20)]}
        assert len(dataset.problem.graph.schema.relations) == 4


def test_the_target_names_the_type_where_several_have_labels():
    data = academic()
    data["author"].y = torch.arange(60) % 2
    with pytest.raises(SaneError, match="Several node types have y"):
        load_dataset(data)
    with pytest.raises(SaneError, match="Did you mean 'author'"):
        load_dataset(data, target="authors")
    assert load_dataset(data, target="author").problem.graph.row_count == 60


def test_an_edge_to_a_missing_node_and_too_many_relations_are_refused(monkeypatch):
    data = academic()
    data["venue"].num_nodes = 2
    with pytest.raises(SaneError, match=r"'appears_in'.* names node 5"):
        load_dataset(data)
    monkeypatch.setattr(typed, "MAX_RELATIONS", 2)
    with pytest.raises(SaneError, match="limit of 2 relations"):
        load_dataset(academic())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["DBLP", "IMDB"])
def test_a_named_typed_set_is_what_pyg_loads(name, tmp_path):
    (tmp_path / "raw").symlink_to(real(f"{name}/raw"))
    ours, theirs = load_dataset(name), load_dataset(getattr(datasets, name)(str(tmp_path)))
    assert (ours.encoding, edges_by_id(ours)) == (theirs.encoding, edges_by_id(theirs))
    assert not (ours.problem.graph.features.indicators != theirs.problem.graph.features.indicators).nnz
    for own, other in zip(parts(ours), parts(theirs), strict=True):
        np.testing.assert_array_equal([own.rows, own.values], [other.rows, other.values])


def test_aifb_has_its_published_size():
    real("aifb/raw")
    dataset = load_dataset("aifb")
    assert (dataset.problem.graph.node_count, [len(part.rows) for part in parts(dataset)]) == (8285, [112, 28, 36])


def test_aifb_is_unpacked_and_numbered_in_order_without_the_relations_that_state_the_label(tmp_path, monkeypatch):
    triples = [f'<p{one}> <x#name> "A. {one}" .\n<p{one}> <x#affiliation> <g{one % 2}> .\n' for one in range(12)]
    rows = [f"p{one}\tg{one % 2}\n" for one in range(12)]
    tables = [f"person\tlabel_affiliation\n{''.join(some)}".encode() for some in (rows[:10], rows[10:])]
    contents = [gzip.compress("".join(triples).encode()), *tables]
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        for name, content in zip(NAMED["aifb"].files, contents, strict=True):
            (entry := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    monkeypatch.setenv("SANE_DATA", str(tmp_path))
    with serving(archive.getvalue()) as address:
        files = dict.fromkeys(NAMED["aifb"].files, Remote(f"{address}.tgz", zipped=True))
        monkeypatch.setitem(NAMED, "aifb", replace(NAMED["aifb"], files=files))
        dataset = load_dataset("aifb")
    assert dataset.ids.to_pylist() == sorted(dataset.ids.to_pylist())
    assert set(edges_by_id(dataset)) == {"name", "name_reversed"}
    assert says(dataset, "8 train, 2 validation, 2 test")


def test_a_csl_file_that_holds_more_than_arrays_is_not_unpickled(tmp_path, monkeypatch):
    monkeypatch.setenv("SANE_DATA", str(tmp_path))
    (tmp_path / "CSL/raw").mkdir(parents=True)
    for name in NAMED["csl"].files:
        (tmp_path / "CSL/raw" / name).write_bytes(pickle.dumps(range(3)))
    with pytest.raises(SaneError, match=r"damaged.*builtins.range"):
        load_dataset("csl")
