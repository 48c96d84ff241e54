import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from sane.data.tables import encode_tables, from_tables
from sane.errors import SaneError
from tests.data.samples import assert_same_graph, people, ring, saved, says

PARTS = np.repeat(["train", "val", "test"], [24, 8, 8])


def fitted(nodes, **options):
    return from_tables(nodes.assign(part=PARTS), target="topic", split_column="part", **options)


def with_column(values):
    return fitted(people()[["id", "topic"]].assign(value=values))


def test_blanks_are_filled_from_training_rows_and_flagged():
    values = np.r_[np.nan, np.arange(23) / 2, np.nan, np.full(15, 1e6)]
    features = with_column(values).problem.graph.features
    np.testing.assert_array_equal(features.numbers[:, 0], np.nan_to_num(values, nan=5.5))
    np.testing.assert_array_equal(features.indicators.toarray()[:, 0], np.isnan(values))


def test_held_out_rows_and_labels_do_not_shape_the_encoding():
    nodes = people()
    changed = nodes.copy()
    changed.loc[24:, ["age", "city", "bio", "topic"]] = [500, "Lima", "quite new words", "law"]
    assert fitted(changed).encoding == fitted(nodes).encoding


def test_an_infinite_feature_names_its_file_line_and_column(tmp_path):
    nodes = people()
    nodes.loc[2, ["bio", "income"]] = ["two\nlines", 1.5]
    nodes.loc[30, "income"] = -np.inf
    with pytest.raises(SaneError, match=r"nodes\.csv, line 33, column 'income': '-inf' is infinite"):
        from_tables(saved(nodes, tmp_path / "nodes.csv"), target="topic")


@pytest.mark.parametrize(
    "values",
    [
        [f"user{n}" for n in range(40)],
        [f"Person {n}" for n in range(40)],
        1000 + np.arange(40) * 7 % 40,
        "same",
        None,
    ],
)
def test_names_serial_numbers_and_constants_are_dropped_with_a_reason(values):
    dataset = with_column(values)
    assert dataset.problem.graph.features.width == 0
    assert says(dataset, "Column 'value': dropped, ")


def test_the_summary_says_what_each_column_became():
    dataset = fitted(people().assign(shop_id=np.arange(40) % 3, note=1.5, vector=[[1.0]] * 40), ignore="note")
    assert says(with_column(pd.cut(np.arange(40) % 9, 3)), "category, 3 values")
    kinds = {"age": "number", "city": "category, 3", "joined": "date", "member": "boolean", "bio": "text, 8"}
    kinds |= {"shop_id": "category", "note": "ignored", "topic": "the target", "vector": "dropped"}
    assert [name for name, kind in kinds.items() if not says(dataset, f"Column {name!r}: {kind}")] == []


def test_words_are_those_of_a_count_vectorizer():
    bios = people().bio
    dataset = with_column(bios)
    reference = CountVectorizer(binary=True, min_df=2).fit(bios[:24])
    words = dataset.encoding["columns"]["nodes"][0]["values"]
    assert sorted(words) == reference.get_feature_names_out().tolist()
    ours = dataset.problem.graph.features.indicators.toarray()[:, np.argsort(words)]
    np.testing.assert_array_equal(ours, reference.transform(bios).toarray())


def test_words_are_found_in_any_script():
    texts = [f"{text} {number}" for number, text in enumerate(["हिन्दी भाषा", "中国好", "ΑΘΗΝΑ, Москва", "москва"] * 10)]
    words = with_column(texts).encoding["columns"]["nodes"][0]["values"]
    assert set(words) == {"हिन्दी", "भाषा", "中", "国", "好", "αθηνα", "москва"}


def test_dates_and_large_numbers_keep_their_differences_in_float32():
    steps = np.arange(40) % 7
    moments = pd.Timestamp("2024-03-01", tz="Europe/Oslo") + pd.to_timedelta(steps, "s")
    for values, unit in ((moments, 86_400), (1.7e12 + steps, 1)):
        numbers = with_column(values).problem.graph.features.numbers[:, 0]
        np.testing.assert_allclose(unit * (numbers - numbers[0]), steps, atol=1e-4)


@pytest.mark.parametrize("form", ["none", "npy", "npz", "json", "vectors", "table"])
def test_saved_json_reproduces_the_features_from_reordered_columns(tmp_path, form):
    nodes, edges = people(), ring(people().id)
    matrix = (np.arange(200).reshape(40, 5) % 7 < 2) * 1.0
    backwards = list(zip(nodes.id, matrix, strict=True))[::-1]
    np.save(tmp_path / "x.npy", matrix)
    sparse.save_npz(tmp_path / "x.npz", sparse.csc_array(matrix))
    (tmp_path / "x.json").write_text(json.dumps({key: np.flatnonzero(row).tolist() for key, row in backwards}))
    (tmp_path / "v.json").write_text(json.dumps({key: row.tolist() for key, row in backwards}))
    saved(pd.DataFrame(matrix).assign(id=nodes.id)[::-1], tmp_path / "x.csv")
    name = {"none": None, "vectors": "v.json", "table": "x.csv"}.get(form, f"x.{form}")
    features = name and tmp_path / name

    dataset = fitted(nodes, edges=edges, features=features)
    blocks = dataset.problem.graph.features
    if name:
        np.testing.assert_array_equal((blocks.numbers if form == "table" else blocks.dense())[:, -5:], matrix)
    encoding = json.loads(json.dumps(dataset.encoding, allow_nan=False))
    graph, ids = encode_tables(encoding, nodes.drop(columns="topic").iloc[:, ::-1], edges, features=features)
    assert_same_graph(graph, dataset.problem.graph)
    assert ids.tolist() == dataset.ids.tolist()


def test_new_nodes_and_values_are_encoded_and_a_missing_column_is_named():
    nodes = people()
    dataset = fitted(nodes.assign(joined=nodes.joined.dt.strftime("%d/%m/%Y")))
    new = nodes[:1].assign(id="new", city="Lima", joined="01/02/2024", age=None)
    graph, ids = encode_tables(dataset.encoding, new)
    assert (ids.tolist(), graph.features.width) == (["new"], dataset.problem.graph.features.width)
    assert_same_graph(graph, encode_tables(dataset.encoding, new.assign(joined="2024-02-01", city=None))[0])
    with pytest.raises(SaneError, match="column 'income'"):
        encode_tables(dataset.encoding, new.drop(columns="income"))


def test_feature_numbers_keep_their_columns_in_another_graph(tmp_path):
    nodes, lists = people()[["id", "topic"]], tmp_path / "x.json"
    lists.write_text(json.dumps({key: [10, 30][: row % 3] for row, key in enumerate(nodes.id)}))
    encoding = fitted(nodes, features=lists).encoding
    lists.write_text('{"n1": [20, 30, 99]}')
    graph, _ = encode_tables(encoding, nodes[:2], features=lists)
    assert graph.features.dense().tolist() == [[0, 0], [0, 1]]
    with pytest.raises(SaneError, match="trained with JSON feature lists"):
        encode_tables(encoding, nodes)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", '{"n0": [1], "n0": [2]}', "two different entries"),
        ("x.json", '{"n0": [1, 2], "n1": [-3]}', "no feature number"),
        ("x.json", '{"n0": ["a"]}', "list of numbers"),
        ("x.json", "[" * 100_000, "not an object of lists"),
        ("x.json", '{"n0": [1', "Cannot read"),
        ("x.npz", "half", "Cannot read"),
        ("x.npy", np.ones((39, 2)), "39 rows"),
        ("x.npy", np.full((40, 2), np.inf), "inf in row 0"),
        ("x.npy", np.full(40, None), "Cannot read"),
    ],
    ids=range(9),
)
def test_a_broken_feature_file_is_named(tmp_path, name, content, message):
    path = tmp_path / name
    path.write_text(content) if isinstance(content, str) else np.save(path, content)
    with pytest.raises(SaneError, match=message) as caught:
        fitted(people(), features=path)
    assert name in str(caught.value)
