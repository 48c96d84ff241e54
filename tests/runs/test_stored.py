"""What a run keeps of its graph, and the tables that it streams."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sane
from sane.data.dataset import Target
from sane.data.load import load_dataset
from sane.runs import stored_graph
from sane.runs.fingerprint import fingerprint
from sane.runs.tables import prediction_rows, write_rows
from sane.tasks.node import Classification
from tests.graphs import network


def tables():
    ids = [f'é"{row}' for row in range(60)]
    nodes = pd.DataFrame({"id": ids, "size": np.arange(60) % 7 / 4, "topic": ["a", "b", "c"] * 20})
    return nodes, pd.DataFrame({"from": ids, "to": np.roll(ids, 3)})


def trained(architecture, data):
    return sane.train(architecture, data, epochs=2, quiet=True)


def test_fingerprints_are_those_in_released_run_folders(monkeypatch):
    monkeypatch.setattr(stored_graph, "_ID_CHUNK", 7)
    nodes, edges = tables()
    dataset = sane.from_tables(
        nodes.assign(part=np.repeat(["train", "val"], 30)), edges, target="topic", split_column="part"
    )
    assert fingerprint(dataset) == "94568ba5765a1f13"


@pytest.mark.parametrize("unlisted", [0, 3])
def test_features_too_large_to_copy_are_read_from_their_files_while_unchanged(monkeypatch, tmp_path, unlisted):
    monkeypatch.setattr(stored_graph, "MAX_BYTES", 1)
    nodes, edges = tables()
    nodes[unlisted:].to_csv(path := tmp_path / "nodes.csv", index=False)
    edges.to_csv(tmp_path / "edges.csv", index=False)
    data = sane.from_tables(path, tmp_path / "edges.csv", target="topic")
    run = trained(network(inputs=["labels"]), data)
    assert run.write(tmp_path / "again.csv") == 60
    assert (tmp_path / "again.csv").read_bytes() == (run.folder / "predictions.csv").read_bytes()
    nodes[unlisted:].assign(size=1.5).to_csv(path, index=False)
    with pytest.raises(sane.SaneError, match=r"(?s)nodes\.csv.*have changed"):
        run.predict()
    path.unlink()
    with pytest.raises(sane.SaneError, match=r"(?s)does not exist.*give the whole graph again"):
        run.predict()


def test_a_large_demo_is_made_again(monkeypatch):
    monkeypatch.setattr(stored_graph, "MAX_BYTES", 1)
    run = trained(network(), load_dataset("demo:60"))
    pd.testing.assert_frame_equal(run.predict(), pd.read_csv(run.folder / "predictions.csv"), check_dtype=False)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet"])
@pytest.mark.parametrize("names", [("a,b", "c"), (False, True), (1.0, 2.0)])
def test_predictions_streamed_in_pieces_are_read_back_whole(tmp_path, suffix, names):
    ids, first = ["007", "x", "a,b", 'q"', "t\tu", "two\nlines", "=1"], np.linspace(0.1, 0.8, 7, dtype=np.float32)
    chunks = np.split(np.stack([first, 1 - first], axis=1), [2, 3])
    task, path = Classification("auc", [0.5, 0.5]), tmp_path / f"out{suffix}"
    assert (
        write_rows(
            prediction_rows(
                chunks, task, Target("classification", names), lambda rows: {"id": pa.array(ids).take(rows)}
            ),
            path,
        )
        == 7
    )
    if suffix == ".parquet":
        table = pd.read_parquet(path)
    else:
        table, ids[-1] = pd.read_csv(path, sep="\t" if suffix == ".tsv" else ",", dtype={"id": str}), "'=1"
    assert table.id.tolist() == ids
    assert repr(table.prediction.tolist()) == repr([names[1]] * 4 + [names[0]] * 3)
    np.testing.assert_array_equal(table[f"p_{names[0]}"].astype(np.float32), first)


def test_new_nodes_join_a_graph_whose_features_were_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_graph, "MAX_BYTES", 1)
    paths = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    for table, path in zip(tables(), paths, strict=True):
        table.to_csv(path, index=False)
    run = trained(network(), sane.from_tables(*paths, target="topic"))
    old = run.predict().id.iloc[0]
    table = run.predict(
        nodes=pd.DataFrame({"id": ["new"], "size": [1.0]}), edges=pd.DataFrame({"from": ["new"], "to": [old]})
    )
    assert len(table) == 61
