import gzip
import io
import json
import subprocess
import sys
import zipfile
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.model_selection import StratifiedKFold
from torch_geometric import datasets
from torch_geometric.data import Batch, Data
from torch_geometric.utils import remove_self_loops, to_undirected

from sane.data.load import load_dataset
from sane.data.named import NAMED
from sane.errors import SaneError
from tests.data.samples import labels_by_row, parts, real, serving

LOADERS = {
    "cora": datasets.Planetoid,
    "citeseer": datasets.Planetoid,
    "pubmed": datasets.Planetoid,
    "photo": datasets.Amazon,
    "texas": datasets.WebKB,
    "minesweeper": datasets.HeterophilousGraphDataset,
    "tolokers": datasets.HeterophilousGraphDataset,
}


def link_raw(source, folder):
    """PyG writes beside raw/, so it gets a folder of its own."""
    folder.mkdir()
    (folder / "raw").symlink_to(source)


def assert_graph_is(graph, data):
    np.testing.assert_array_equal(graph.features.dense(), data.x)
    expected = to_undirected(remove_self_loops(data.edge_index)[0], num_nodes=data.num_nodes)
    np.testing.assert_array_equal(np.stack(graph.links.tocoo().coords), expected)


def assert_dataset_is(dataset, data, column=0):
    assert_graph_is(dataset.problem.graph, data)
    assert all(data.y[row] == name for row, name in labels_by_row(dataset).items())
    for part, key in zip(parts(dataset), ("train_mask", "val_mask", "test_mask"), strict=True):
        if key in data:
            np.testing.assert_array_equal(part.rows, np.flatnonzero(data[key].view(data.num_nodes, -1)[:, column]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LOADERS)
def test_a_named_set_is_what_pyg_loads(name, tmp_path):
    folder = NAMED[name].folder
    link_raw(real(f"{folder}/raw"), tmp_path / folder)
    data = LOADERS[name](tmp_path, folder)[0]
    numbered = "train_mask" not in data or data.train_mask.ndim == 2
    assert_dataset_is(load_dataset(name.upper(), split=3 if numbered else "public"), data, 3 * numbered)


def test_actor_is_what_pyg_loads_and_nothing_is_written(tmp_path, monkeypatch):
    raw = tmp_path / "Actor" / "raw"
    raw.mkdir(parents=True)
    nodes = "".join(f"{node}\t{node % 5},7,7\t{node % 2}\n" for node in (3, 0, 5, 1, 4, 2))
    (raw / "out1_node_feature_label.txt").write_text(f"id\twords\tlabel\n{nodes}")
    (raw / "out1_graph_edges.txt").write_text("a\tb\n0\t1\n4\t2\n4\t2\n3\t3\n")
    for number in range(10):
        part = np.roll([0, 0, 1, 1, 2, 2], number)
        masks = {f"{key}_mask": (part == i).astype(np.uint8) for i, key in enumerate(("train", "val", "test"))}
        np.savez(raw / f"film_split_0.6_0.2_{number}.npz", **masks)
    monkeypatch.setenv("SANE_DATA", str(tmp_path))
    before = set(tmp_path.rglob("*"))
    dataset = load_dataset("actor", split="4")
    assert set(tmp_path.rglob("*")) == before
    assert_dataset_is(dataset, datasets.Actor(tmp_path / "Actor")[0], 4)
    with pytest.raises(SaneError, match="from 0 to 9"):
        load_dataset("actor", split=10)


def test_ppi_is_pygs_graphs_side_by_side(tmp_path, monkeypatch):
    root = real("../other/ppi_relabelled")
    link_raw(root / "PPI" / "raw", tmp_path / "PPI")
    stages = [list(datasets.PPI(tmp_path / "PPI", stage)) for stage in ("train", "val", "test")]
    monkeypatch.setenv("SANE_DATA", str(root))
    dataset, whole = load_dataset("ppi"), Batch.from_data_list([graph for stage in stages for graph in stage])
    assert dataset.problem.inductive
    assert dataset.problem.target.kind == "multi-label"
    assert_graph_is(dataset.problem.graph, whole)
    np.testing.assert_array_equal(dataset.problem.graph.parts, whole.batch)
    for part, stage in zip(parts(dataset), stages, strict=True):
        np.testing.assert_array_equal(part.values, torch.cat([graph.y for graph in stage]))


RANDOM = np.random.default_rng(0)
X, Y, PART = RANDOM.normal(size=(30, 4)), np.arange(30) % 4, RANDOM.permutation(30) % 3
ADJACENCY = sparse.coo_array(RANDOM.random((30, 30)) < 0.1)
PART_ROWS = [np.flatnonzero(number == PART) for number in range(3)]


def written(save, *arguments, **arrays):
    save(file := io.BytesIO(), *arguments, **arrays)
    return file.getvalue()


def zipped(file, members):
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Serve a set's files, by name or as one archive, from loopback."""
    monkeypatch.setenv("SANE_DATA", str(tmp_path))

    def publish(name, files):
        entry = NAMED[name]
        archive = next(iter(entry.files.values())).zipped and servers.enter_context(serving(written(zipped, files)))
        urls = {file: archive or servers.enter_context(serving(files[file])) for file in entry.files}
        remotes = {file: replace(remote, url=urls[file]) for file, remote in entry.files.items()}
        monkeypatch.setitem(NAMED, name, replace(entry, files=remotes))

    with ExitStack() as servers:
        yield publish


def test_flickr_is_downloaded_into_pygs_layout_and_read_as_pyg_does(published, tmp_path):
    roles = {role: rows.tolist() for role, rows in zip(("tr", "va", "te"), PART_ROWS, strict=True)}
    files = {"adj_full.npz": written(sparse.save_npz, ADJACENCY.tocsr()), "feats.npy": written(np.save, X)}
    files["class_map.json"] = json.dumps({node: int(Y[node]) for node in reversed(range(30))}).encode()
    published("flickr", files | {"role.json": json.dumps(roles).encode()})
    dataset = load_dataset("Flickr")
    assert set(datasets.Flickr.raw_file_names.fget(None)) == {path.name for path in tmp_path.glob("Flickr/raw/*")}
    assert_dataset_is(dataset, datasets.Flickr(tmp_path / "Flickr")[0])


def test_reddit_is_downloaded_into_pygs_layout_and_read_as_pyg_does(published, tmp_path):
    data = written(np.savez, feature=X, label=Y, node_types=PART + 1)
    published("reddit", {"reddit_data.npz": data, "reddit_graph.npz": written(sparse.save_npz, ADJACENCY)})
    dataset = load_dataset("reddit")
    assert set(datasets.Reddit.raw_file_names.fget(None)) == {path.name for path in tmp_path.glob("Reddit/raw/*")}
    assert_dataset_is(dataset, datasets.Reddit(tmp_path / "Reddit")[0])


def ogb_archive(name, split, **tables):
    tables = {f"raw/{key.replace('_', '-')}": values for key, values in tables.items()}
    tables |= {f"split/{split}/{part}": rows for part, rows in zip(("train", "valid", "test"), PART_ROWS, strict=True)}
    texts = {key: written(np.savetxt, values, "%s", ",") for key, values in tables.items()}
    return {f"{name}/{key}.csv.gz": gzip.compress(text) for key, text in texts.items()}


@pytest.mark.parametrize(("name", "split"), [("arxiv", "time"), ("products", "sales_ranking")])
def test_an_ogb_set_has_its_official_split_and_ogbs_layout(published, tmp_path, name, split):
    edges = np.stack(ADJACENCY.coords)
    published(f"ogbn_{name}", ogb_archive(name, split, edge=edges.T, node_feat=X, node_label=Y))
    masks = {f"{key}_mask": torch.tensor(number == PART) for number, key in enumerate(("train", "val", "test"))}
    expected = Data(torch.tensor(X).float(), torch.tensor(edges).long(), y=Y, **masks)
    assert_dataset_is(load_dataset(f"ogbn-{name}"), expected)
    assert {path.name for path in (tmp_path / f"ogbn_{name}").iterdir()} == {"raw", "split"}


def test_proteins_get_the_mean_of_their_edges_features(published):
    edges = np.stack([np.arange(30), np.roll(np.arange(30), 1)], axis=1)
    published("ogbn_proteins", ogb_archive("proteins", "species", edge=edges, edge_feat=X, node_label=(X > 0) * 1))
    problem = load_dataset("ogbn-proteins").problem
    np.testing.assert_allclose(problem.graph.features.numbers, (X + np.roll(X, -1, axis=0)) / 2, atol=1e-6)
    assert (problem.target.kind, problem.metric) == ("multi-label", "auc")


def test_an_array_that_is_a_pickle_is_refused(published):
    data = written(np.savez, feature=X.astype(object), label=Y, node_types=PART + 1)
    published("reddit", {"reddit_data.npz": data, "reddit_graph.npz": b""})
    with pytest.raises(SaneError, match=r"reddit_data\.npz is damaged"):
        load_dataset("reddit")


def test_cora_defaults_to_the_papers_folds_and_numbers_seed_other_splits():
    real("Cora/raw")
    dataset = load_dataset("Cora")
    y = np.array([name for _, name in sorted(labels_by_row(dataset).items())])
    folds = [fold for _, fold in StratifiedKFold(10, shuffle=True, random_state=12345).split(y, y)]
    for part, members in zip(parts(dataset), (folds[:6], folds[6:8], folds[8:]), strict=True):
        np.testing.assert_array_equal(part.rows, np.sort(np.concatenate(members)))
    assert len(load_dataset("cora", split=0).problem.train.rows) == pytest.approx(0.6 * len(y), abs=7)


def test_an_npz_path_is_read_like_the_heterophilous_sets(tmp_path):
    assert load_dataset(real("../other/chameleon_filtered.npz"), split=9).problem.graph.node_count == 890
    np.savez(tmp_path / "other.npz", x=np.ones(3))
    with pytest.raises(SaneError, match="node_features"):
        load_dataset(tmp_path / "other.npz")


def test_unknown_names_give_the_nearest_and_the_valid_ones():
    with pytest.raises(SaneError, match=r"(?s)Did you mean 'cora'.*roman_empire"):
        load_dataset("kora")
    with pytest.raises(SaneError, match="Did you mean 'public'"):
        load_dataset("demo", split="publik")


def test_the_demo_and_the_list_of_sets_need_no_heavy_import():
    code = (
        "import sys; from sane.data.load import NAMED, load_dataset; load_dataset(); "
        "assert not {'torch', 'pandas', 'sklearn', 'pooch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
