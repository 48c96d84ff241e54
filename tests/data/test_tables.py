import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.data.tables import encode_tables, from_tables
from sane.errors import SaneError
from tests.data.samples import assert_same, labels_by_row, parts, people, real, ring, saved, says


def test_ids_keep_their_spelling_and_stay_apart(tmp_path):
    ids = ["007", "7", "NA", "1e3", "1000", "9007199254740993", "9007199254740992", "null", "40", "7.0"]
    nodes = saved(people(10).assign(id=ids), tmp_path / "nodes.csv")
    dataset = from_tables(nodes, saved(ring(ids), tmp_path / "edges.csv"), target="topic")
    assert dataset.ids.tolist() == ids
    assert dataset.problem.graph.links.nnz == 20


def test_numeric_ids_match_across_types_and_a_named_index_is_the_id():
    nodes = people().assign(id=10**12 + np.arange(40)).set_index("id")
    dataset = from_tables(nodes, ring(nodes.index.astype(float)), target="topic")
    assert dataset.ids.tolist() == [str(10**12 + number) for number in range(40)]


def test_an_edge_to_an_unlisted_id_adds_a_counted_node_without_features_or_label():
    nodes = people()
    dataset = from_tables(nodes, ring([*nodes.id, "ghost"]), target="topic")
    assert dataset.ids[40].as_py() == "ghost"
    assert 40 not in labels_by_row(dataset)
    assert dataset.problem.graph.features.indicators[[40]].nnz == 0
    assert says(dataset, "Added: 1 node that the node table lacks ('ghost')")


def test_edges_that_mostly_miss_suggest_the_column_that_matches():
    nodes = people().assign(handle=[f"h{number}" for number in range(40)])
    with pytest.raises(SaneError, match="use --id 'handle'"):
        from_tables(nodes, ring(nodes.handle), target="topic")
    with pytest.raises(SaneError, match="'to' does match: name the ends with --source"):
        from_tables(nodes, ring(nodes.id).rename_axis("edge"), target="topic")


def test_equal_rows_merge_and_different_rows_are_named(tmp_path):
    nodes = people()
    twice = pd.concat([nodes, nodes[3:4]], ignore_index=True)
    assert_same(from_tables(twice, target="topic"), from_tables(nodes, target="topic"))
    twice.loc[40, "age"] += 1
    with pytest.raises(SaneError, match=r"nodes\.csv: the id 'n3' is on lines 5 and 42, .* column 'age'"):
        from_tables(saved(twice, tmp_path / "nodes.csv"), target="topic")


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 13), st.integers(0, 13)), max_size=20), st.randoms(), st.booleans())
def test_the_order_direction_and_repetition_of_edges_change_nothing(pairs, random, with_nodes):
    nodes = people(12)
    pairs = [(f"n{a}", f"n{b}") for a, b in pairs] + 2 * ring(nodes.id).to_numpy().tolist()
    other = [pair[:: random.choice([1, -1])] for pair in pairs * 2] + [("n1", "n1")]
    random.shuffle(other)
    tables = {"nodes": nodes} if with_nodes else {"labels": nodes[["id", "topic"]]}
    one, two = (
        from_tables(edges=pd.DataFrame(rows, columns=["a", "b"]), target="topic", **tables) for rows in (pairs, other)
    )
    assert_same(one, two)
    assert (one.summary, one.encoding) == (two.summary, two.encoding)


def test_no_edges_and_no_features_still_make_a_dataset(tmp_path):
    (tmp_path / "edges.csv").write_text("from,to\n")
    dataset = from_tables(people()[["id", "topic"]], tmp_path / "edges.csv", target="topic")
    graph = dataset.problem.graph
    assert (graph.features.numbers.shape, graph.features.indicators.shape) == ((40, 0), (40, 0))
    assert says(dataset, "40 isolated nodes")


def test_named_ends_weights_and_direction_are_kept():
    edges = pd.DataFrame({"w": [2.5], "head": ["n1"], "tail": ["n0"]})
    options = {"source": "tail", "destination": "head", "weight": "w", "directed": True}
    graph = from_tables(people(), edges, target="topic", **options).problem.graph
    assert (graph.links[1, 0], graph.links.nnz, graph.weighted, graph.directed) == (2.5, 1, True, True)


@pytest.mark.parametrize("weight", ["-1", "", "inf", "heavy"])
def test_a_bad_weight_names_its_file_line_and_column(tmp_path, weight):
    (tmp_path / "edges.csv").write_text(f"a,b,w\nn0,n1,1\n\nn1,n2,{weight}\n")
    with pytest.raises(SaneError, match=r"edges\.csv, line 4, column 'w'"):
        from_tables(people(), tmp_path / "edges.csv", target="topic", weight="w")


@pytest.mark.parametrize(
    ("labels", "read_back"),
    [
        ([1, 5, 9], [1, 5, 9]),
        (["<script>", '"""', "$x$"], None),
        ([True, False], ["True", "False"]),
        (["07", "7"], None),
    ],
)
def test_classes_come_back_as_given(tmp_path, labels, read_back):
    nodes = people().assign(topic=np.resize(labels, 40))
    for table, names in ((nodes, labels), (saved(nodes, tmp_path / "nodes.csv"), read_back or labels)):
        found = labels_by_row(from_tables(table, target="topic"))
        assert [repr(found[row]) for row in range(40)] == [repr(names[row % len(names)]) for row in range(40)]


def test_counts_are_regressed_unless_the_task_says_otherwise():
    nodes = people()
    train = (dataset := from_tables(nodes, target="age")).problem.train
    assert dataset.problem.target.kind == "regression"
    np.testing.assert_array_equal(train.values[:, 0], nodes.age[train.rows])
    stars = nodes.assign(stars=np.arange(40) % 5)
    assert from_tables(stars, target="stars", task="regression").problem.target.kind == "regression"


def test_blank_labels_are_unlabelled_nodes():
    nodes = people(100)
    dataset = from_tables(nodes.assign(topic=nodes.topic.where(nodes.index < 20)), target="topic")
    assert sorted(labels_by_row(dataset)) == list(range(20))
    assert len(dataset.ids) == 100
    assert says(dataset, "Unlabelled: 80 nodes")


def test_a_class_of_one_node_and_a_test_only_class_are_reported():
    nodes = people(271).assign(topic=np.repeat(["a", "b", "c"], [150, 120, 1]))
    assert says(from_tables(nodes, target="topic"), "one training node: 'c'")
    dataset = from_tables(
        nodes.assign(part=np.resize(["test", "train", "val"], 271)), target="topic", split_column="part"
    )
    assert dataset.problem.target.names == ("a", "b")
    assert dataset.test.values[-1] == -1
    assert says(dataset, "only in the test split, which count as mistakes: 'c'")


def test_a_rare_class_reaches_every_part():
    dataset = from_tables(people(2005).assign(topic=np.arange(2005) < 5), target="topic")
    assert [part.values.sum() for part in parts(dataset)] == [3, 1, 1]


def test_label_pairs_and_label_columns_are_the_same_multi_label_task():
    nodes = people().assign(x=np.arange(40) % 2, y=np.arange(40) % 4 != 3)
    wide = from_tables(nodes, target=["x", "y"])
    pairs = nodes.melt("id", ["x", "y"], "tag").query("value == 1")[["id", "tag"]]
    assert_same(wide, from_tables(people(), labels=pairs, target="tag"))
    train = wide.problem.train
    np.testing.assert_array_equal(train.values, nodes[["x", "y"]].to_numpy(float)[train.rows])


def test_the_target_is_no_feature_in_any_table():
    nodes = people()
    dataset = from_tables(nodes[["id", "topic"]], features=nodes[["id", "topic"]], labels=nodes, target="topic")
    assert dataset.problem.graph.features.width == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "topik"}, "Did you mean 'topic'"),
        ({"target": "id"}, "both the id and the target"),
        ({"target": ["member", "city"]}, "neither true nor false"),
        ({"ignore": "agee"}, "Did you mean 'age'"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "regression"}, "row 1, column 'topic': 'art' is not a number"),
        ({"nodes": people().assign(topic=None)}, "No node has a label"),
        ({"nodes": people().assign(topic=["Art", "art"] * 20)}, "almost the class 'Art'"),
        ({"nodes": "absent.csv"}, "does not exist"),
        ({"nodes": [1, 2]}, "not list"),
        ({"labels": people().assign(id=range(40))}, "Most ids"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises(SaneError, match=message):
        from_tables(**{"nodes": people(), "target": "topic"} | options)


@pytest.mark.parametrize(
    ("files", "options", "expected"),
    [
        ("facebook facebook_target facebook_edges facebook", {"target": "page_type"}, (22_470, 4)),
        ("github musae_git_target musae_git_edges musae_git_features", {"target": "ml_target"}, (37_700, 2)),
        ("twitch ENGB_target ENGB_edges ENGB", {"target": "mature", "id": "new_id"}, (7_126, 2)),
        ("chameleon chameleon_target chameleon_edges chameleon", {"target": "target"}, (2_277, 1)),
        ("lastfm_asia lastfm_asia_target lastfm_asia_edges", {"target": "target"}, (7_624, 18)),
    ],
)
def test_published_tables_load_with_options_alone(files, options, expected):
    name, nodes, edges, *features = files.split()
    folder = real(f"../tables/{name}")
    lists = folder / f"{features[0]}.json" if features else None
    problem = from_tables(folder / f"{nodes}.csv", folder / f"{edges}.csv", features=lists, **options).problem
    assert (problem.graph.node_count, len(problem.target.names)) == expected


def test_blogcatalog_needs_no_header_and_says_so():
    folder = real("../tables/blogcatalog")
    tables = {"edges": folder / "edges.csv", "labels": folder / "group-edges.csv", "target": "2"}
    dataset = from_tables(header=False, **tables)
    assert dataset.problem.target.names == tuple(range(1, 40))
    assert sum(part.values.sum() for part in parts(dataset)) == 14_476
    with pytest.raises(SaneError, match="--no-header"):
        from_tables(**tables)


def test_one_twitch_graph_encodes_the_other_once_its_conflict_is_removed():
    folder = real("../tables/twitch")
    english, french = (
        [folder / f"{name}{end}" for end in ("_target.csv", "_edges.csv", ".json")] for name in ("ENGB", "FR")
    )
    dataset = from_tables(*english[:2], features=english[2], target="mature", id="new_id")
    with pytest.raises(SaneError, match=r"'3754' is on lines 1388 and 1511.*'views'"):
        encode_tables(dataset.encoding, *french[:2], features=french[2])
    graph, ids = encode_tables(dataset.encoding, pd.read_csv(french[0]).drop(1509), french[1], features=french[2])
    assert (len(ids), graph.features.width) == (6_549, dataset.problem.graph.features.width)
