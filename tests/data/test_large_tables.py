"""Large tables take other paths than small ones. Here the thresholds are lowered, and the results must agree."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.data import delimited, matrices, table_sources
from sane.data.tables import encode_tables, from_tables
from sane.data.vocabulary import Vocabulary
from sane.errors import SaneError
from sane.storage import arrays
from tests.data.samples import assert_same, assert_same_graph, people, ring, saved

ROWS = np.arange(40)
NODES = people().assign(
    gaps=np.where(ROWS % 7, ROWS / 8, np.nan),
    moment=np.where(ROWS < 20, 1.7e12 + ROWS % 7, 1.7e12 + 0.5),
    grows=np.where(ROWS < 30, ROWS % 5, 2**24 + 1),
    padded=[f" {row % 9} " if row % 4 else "n/a" for row in ROWS],
    grouped=[f"{row**2 + 0.5:,}" for row in ROWS],
    branch=[str(row % 3) if row < 30 else "007" for row in ROWS],
    shop_id=ROWS % 3,
    kind=pd.Categorical(ROWS % 4),
    vector=[[1.0]] * 40,
)
IDS = {
    "short": NODES.id,
    "long": [f"ünï-{row:030}" for row in ROWS],
    "integers": 10**12 + ROWS,
    "like fractions": [f"0704.{row:03}0" for row in ROWS],
}


def lower_thresholds(patch):
    patch.setattr(table_sources, "LARGE_CELLS", 0)
    patch.setattr(table_sources, "BATCH_ROWS", 7)
    patch.setattr(delimited, "BLOCK_LENGTH", 900)
    patch.setattr(matrices, "LARGEST_COPY", 0)
    patch.setattr(arrays, "CHUNK_BYTES", 100)


def given_as(form, frame, path):
    if form == "parquet":
        frame.to_parquet(path := path.with_suffix(".parquet"))
    return frame if form == "frame" else saved(frame, path) if form == "csv" else path


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.lists(st.text("a\0é", max_size=10), min_size=1, max_size=30), min_size=1, max_size=5))
def test_a_vocabulary_numbers_text_as_a_dictionary_does(chunks):
    vocabulary, expected = Vocabulary(), {}
    for chunk in chunks:
        codes = vocabulary.add(pa.array(["skipped", *chunk], pa.large_string())[1:])
        assert codes.tolist() == [expected.setdefault(text, len(expected)) for text in chunk]
    assert vocabulary.values().to_pylist() == list(expected)


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_streaming_gives_what_reading_whole_does(tmp_path, monkeypatch, form, ids):
    nodes = NODES.assign(id=IDS[ids]).rename(columns={"id": "who"})
    edges = ring(nodes.who).assign(w=ROWS / 4, when=ROWS * 1e9)[["w", "from", "to", "when"]]
    nodes = pd.concat([nodes[:-1], nodes[7:8]], ignore_index=True)  # one node is unlisted, and one listed twice
    files = given_as(form, nodes, tmp_path / "nodes.csv"), given_as(form, edges, tmp_path / "edges.csv")
    whole = from_tables(*files, target="topic", weight="w")
    lower_thresholds(monkeypatch)
    streamed = from_tables(*files, target="topic", weight="w")
    assert_same(streamed, whole)
    assert (streamed.summary, streamed.encoding) == (whole.summary, whole.encoding)
    assert_same_graph(encode_tables(whole.encoding, *files)[0], whole.problem.graph)


@pytest.mark.parametrize(
    ("role", "column", "cell", "message"),
    [
        (0, "income", "inf", "line 37, column 'income': 'inf' is infinite"),
        (0, "income", "lots", "line 37, column 'income': 'lots' is not a number"),
        (0, "id", "n3", "'n3' is on lines 5 and 37, which differ in column 'age'"),
        (1, "w", "-1", "line 37, column 'w': '-1' is not a weight"),
        (1, "w", "", "line 37, column 'w': the blank cell"),
    ],
)
def test_a_late_mistake_in_a_streamed_table_is_placed(tmp_path, monkeypatch, role, column, cell, message):
    lower_thresholds(monkeypatch)
    frames = [people().astype(str), ring(people().id).assign(w="1.5")]
    frames[role].loc[35, column] = cell
    with pytest.raises(SaneError, match=message):
        from_tables(
            *(saved(frame, tmp_path / f"{n}.csv") for n, frame in enumerate(frames)), target="topic", weight="w"
        )


@pytest.mark.parametrize(("dtype", "order", "mapped"), [("f4", "C", True), ("f4", "F", False), ("f8", "C", False)])
def test_a_large_matrix_is_checked_and_stays_in_its_file_if_it_can(tmp_path, monkeypatch, dtype, order, mapped):
    lower_thresholds(monkeypatch)
    matrix, nodes = np.arange(200).reshape(40, 5).astype(dtype, order), people()[["id", "topic"]]
    np.save(tmp_path / "x.npy", matrix)
    numbers = from_tables(nodes, target="topic", features=tmp_path / "x.npy").problem.graph.features.numbers
    np.testing.assert_array_equal(numbers, matrix.astype("f4"), strict=True)
    assert (arrays.is_mapped(numbers), numbers.flags.writeable) == (mapped, not mapped)
    matrix[33, 2] = np.nan
    np.save(tmp_path / "y.npy", matrix)
    with pytest.raises(SaneError, match="nan in row 33, column 2"):
        from_tables(nodes, target="topic", features=tmp_path / "y.npy")
