import re

import numpy as np
import pandas as pd
import pytest

from sane.data import delimited, matrices, table_graph
from sane.data.load import load_dataset
from sane.data.tables import from_tables
from sane.errors import SaneError
from tests.data.samples import people, ring, saved


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet"])
def test_too_many_edges_are_counted_and_refused_unread(tmp_path, monkeypatch, suffix):
    edges, path = pd.DataFrame(np.random.default_rng(0).integers(10**6, size=(30_000, 2))), tmp_path / f"e{suffix}"
    edges.add_prefix("end").to_parquet(path) if suffix == ".parquet" else saved(edges, path)
    monkeypatch.setattr(delimited, "SAMPLE_LENGTH", 50_000)
    monkeypatch.setattr(table_graph, "read_table", lambda *_: pytest.fail("read"))
    with pytest.raises(SaneError, match=r"--memory allows 0.1 MB.\nGive --memory .*fewer edges") as caught:
        from_tables(people(), path, target="topic", memory="100kB")
    estimate = re.search(r"about ([\d,]+) edges", str(caught.value))[1]
    assert int(estimate.replace(",", "")) == pytest.approx(30_000, rel=0.1)


def test_the_memory_that_a_refusal_suggests_is_accepted():
    tables = people(), ring(people().id)
    with pytest.raises(SaneError, match="float32") as caught:
        from_tables(*tables, target="topic", features=np.ones((40, 5000)), memory=1e5)
    suggested = re.search(r"Give --memory (\S+)", str(caught.value))[1]
    assert len(from_tables(*tables, target="topic", features=np.ones((40, 5000)), memory=suggested).ids) == 40


@pytest.mark.parametrize(("name", "message"), [("demo:200000000", "smaller N"), ("demo:5000000", "5,000,000 nodes")])
def test_a_set_that_cannot_fit_is_refused_before_it_is_made(name, message):
    with pytest.raises(SaneError, match=f"(?s)needs about [0-9.]+ GB.*{message}"):
        load_dataset(name, memory=1e9)


def test_a_matrix_larger_than_the_memory_is_refused_only_if_it_must_be_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(matrices, "LARGEST_COPY", 0)
    np.save(tmp_path / "x.npy", np.ones((40, 5000), np.float32))
    nodes, options = people()[["id", "topic"]], {"target": "topic", "features": tmp_path / "x.npy", "memory": 1e5}
    assert from_tables(nodes, ring(nodes.id), **options).problem.graph.features.width == 5000
    with pytest.raises(SaneError, match="exactly one row"):
        from_tables(nodes, ring([*nodes.id, "ghost"]), **options)
    with pytest.raises(SaneError, match="--ignore them"):
        from_tables(nodes.assign(age=people().age), **options)


def test_without_a_limit_the_machines_memory_counts(monkeypatch):
    monkeypatch.setattr("sane.data.memory.machine_memory", lambda: 10**9)
    with pytest.raises(SaneError, match=r"this machine has 1.0 GB.\nUse a machine with more"):
        load_dataset("demo:10000000")
