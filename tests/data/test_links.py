import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sane.data.load import load_dataset
from sane.data.matrices import no_features
from sane.data.ranking import link_dataset
from sane.data.tables import from_tables
from sane.data.typed import EdgeSet, NodeSet, numbered_ids
from sane.errors import SaneError
from tests.data.samples import edges_by_id, graph_file, pairs_by_id, parts, read_again, saved, says
from tests.graphs import communities
from tests.typed_graphs import listeners


def listens(names=("user", "item"), count=300):
    """Users and items are numbered alike."""
    return pd.DataFrame(np.random.default_rng(0).integers(30, size=(count, 2)), columns=names)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), min_size=40, max_size=90),
    st.sampled_from([("a", False), ("a", True), ("b", False)]),
    st.integers(0, 5),
    st.integers(0, 9),
)
def test_held_out_links_never_carry_messages(listed, form, unmirrored, seed):
    (destination, undirected), ends = form, np.array(listed).T
    nodes = [NodeSet(name, no_features(12), numbered_ids(12)) for name in "ab"]
    links = EdgeSet("links", "a", destination, ends, undirected=undirected)
    mirror = EdgeSet("mirror", destination, "a", ends[::-1, unmirrored:])
    try:
        dataset = link_dataset("", nodes, [links, mirror], seed)
    except SaneError:  # too few links for validation
        assume(False)
    joined, (train, *held_out) = dataset.problem.graph.links.toarray(), parts(dataset)
    assert joined[train.values, train.rows].all()
    for part in filter(None, held_out):
        assert not joined[part.rows, part.values].any()
        assert not joined[part.values, part.rows].any()
        assert undirected or set(part.rows) <= set(train.rows)
        assert (np.diff(part.rows) >= 0).all()
    labelled = [pair for pairs in pairs_by_id(dataset) for pair in pairs]
    same = frozenset if undirected else tuple
    expected = {same(map(str, pair)) for pair in listed if destination == "b" or pair[0] != pair[1]}
    assert (set(map(same, labelled)), len(labelled)) == (expected, len(expected))


def test_the_split_follows_the_seed_and_not_the_order_or_repeats_of_rows():
    frame = listens()
    expected = pairs_by_id(from_tables(edges=frame, task="link"))
    assert pairs_by_id(from_tables(edges=pd.concat([frame[::-1], frame[:50]]), task="link")) == expected
    assert pairs_by_id(from_tables(edges=frame, task="link", split=1)) != expected


def test_a_plain_graph_lists_each_link_once_with_no_favoured_direction():
    data = communities()
    train, validation, test = labels = parts(load_dataset(data, task="link"))
    assert sum(len(part.rows) for part in labels) == load_dataset(data).problem.graph.links.nnz // 2
    assert 0.4 < (train.rows < train.values).mean() < 0.6
    assert 0.15 < (len(validation.rows) + len(test.rows)) / len(train.rows) < 0.3


def test_a_time_split_holds_out_the_latest_and_takes_no_weight_from_them():
    frame = listens().drop_duplicates().head(99)
    frame = pd.concat([frame, frame.head(1)]).assign(day=np.arange(100), plays=[1] * 99 + [50])
    dataset = from_tables(edges=frame, task="link", split_by="time:day", weight="plays")
    rows = [tuple(map(str, row)) for row in frame[["user", "item"]].to_numpy()]
    assert pairs_by_id(dataset) == [set(rows[:80]), set(rows[80:90]), set(rows[90:99])]
    assert dataset.problem.graph.schema.weights.max() == 1
    assert says(dataset, "1 held-out row whose pair")


def test_held_out_rows_give_no_edge_to_another_relation_of_their_file(tmp_path):
    text = """
    edges.buys = { file = "orders.csv", source = "user", destination = "item" }
    edges.ordered = { file = "orders.csv", source = "order", destination = "item", columns = ["order", "item"] }
    task = { kind = "link", edges = "buys" }
    """
    orders = listens().drop_duplicates()
    dataset = load_dataset(graph_file(tmp_path, text, orders=orders.assign(order=orders.user)))
    assert edges_by_id(dataset)["ordered"] == pairs_by_id(dataset)[0]


@pytest.mark.parametrize(
    ("frame", "options", "types"),
    [
        (listens(("userID", "item_id")), {}, ("user", "item")),
        (listens().replace({"user": {3: "guest"}}), {}, ("user", "item")),
        (listens(("source", "target")), {}, ("node",)),
        (listens(("user_1", "user_2")), {}, ("node",)),
        (listens(("source", "target")) + np.array([0, 100]), {}, ("source", "destination")),
        (listens(("fan", "idol")).map("person {}".format), {}, ("node",)),
        (pd.concat([listens(("fan", "idol")), listens(("idol", "fan"))]), {}, ("node",)),
        (listens(("source", "target")), {"types": "user,item"}, ("user", "item")),
        (listens(), {"types": "person"}, ("person",)),
    ],
)
def test_the_ends_are_one_type_only_on_evidence(frame, options, types):
    dataset = from_tables(edges=frame, task="link", **options)
    assert dataset.problem.graph.schema.types == types
    assert says(dataset, "Read as") != bool(options)


def test_a_node_table_goes_to_the_end_that_it_is_named_like():
    table = pd.DataFrame({"item_id": range(30), "price": np.linspace(1, 2, 30)})
    dataset = from_tables(table, listens(), task="link")
    assert dataset.problem.graph.schema.featureless == (True, False)
    graph, ids = read_again(dataset, nodes=table.iloc[:, ::-1], edges=listens().iloc[:, ::-1])
    assert (ids, graph.links.nnz) == (dataset.ids, 2 * len(listens().drop_duplicates()))
    with pytest.raises(SaneError, match="fit both 'user' and 'item'"):
        from_tables(table.rename(columns={"item_id": "id"}), listens(), task="link")


def test_the_relation_to_predict_must_be_named_among_several():
    with pytest.raises(SaneError, match="Name one as target: 'listens', 'about'"):
        load_dataset(listeners(), task="link")
    problem = load_dataset(listeners(), task="link", target=("item", "about", "entity")).problem
    assert problem.target.names[0] == problem.graph.schema.relations[0].name == "about"


ALIGNMENT = """
edges.a = { file = "triples.csv", source = "left", destination = "left", relation = "how" }
edges.b = { file = "triples.csv", source = "right", destination = "right", relation = "how" }

[task]
kind = "alignment"
file = "pairs.csv"
source = "right"
destination = "left"
"""


@pytest.mark.parametrize(("share", "sizes"), [("", [48, 6, 6]), ("train_share = 0.3", [15, 3, 42])])
def test_known_pairs_are_labels_and_the_two_graphs_stay_apart(share, sizes, tmp_path):
    triples = pd.DataFrame({"head": range(60), "how": ["likes", "makes"] * 30, "tail": np.roll(range(60), 1)})
    dataset = load_dataset(graph_file(tmp_path, ALIGNMENT + share, triples=triples, pairs=triples[["head", "tail"]]))
    graph = dataset.problem.graph
    assert (graph.schema.types, graph.schema.featureless) == (("right", "left"), (True, True))
    assert [each.name for each in graph.schema.relations[::2]] == ["a:likes", "a:makes", "b:likes", "b:makes"]
    assert not graph.links[:60, 60:].nnz
    assert list(map(len, pairs_by_id(dataset))) == sizes
    assert set.union(*pairs_by_id(dataset)) == {(str(one), str((one - 1) % 60)) for one in range(60)}


def test_known_pairs_in_the_wrong_order_are_refused(tmp_path):
    left = pd.DataFrame({"head": range(60), "how": "likes", "tail": np.roll(range(60), 1)})
    right, pairs = left.assign(head=left["head"] + 100, tail=left["tail"] + 100), left.assign(how=left["head"] + 100)
    path = graph_file(tmp_path, ALIGNMENT.replace("triples", "left", 1), left=left, triples=right, pairs=pairs)
    with pytest.raises(SaneError, match="line 2, column 'head': '0' is in no edge of 'right'"):
        load_dataset(path)


def test_the_column_of_a_node_table_that_spells_the_links_is_no_feature(tmp_path):
    text = """
    nodes.film.file = "films.csv"
    edges.directs = { file = "films.csv", source = "director", destination = "film", columns = ["director", "id"] }
    task.kind = "link"
    """
    films = pd.DataFrame({"id": range(60), "director": list("abc") * 20})
    assert load_dataset(graph_file(tmp_path, text, films=films)).problem.graph.schema.featureless == (True, True)


def test_a_first_link_is_not_lost_to_a_missing_header(tmp_path):
    frame = listens().astype(str).radd(["u", "i"])
    with pytest.raises(SaneError, match="looks like data"):
        from_tables(edges=saved(frame, tmp_path / "listens.csv", header=False), task="link")


def test_a_ranking_that_is_already_read_cannot_be_made_inductive():
    with pytest.raises(SaneError, match="hides no node"):
        load_dataset(from_tables(edges=listens(), task="link"), inductive=True)


@pytest.mark.parametrize("undirected", [False, True])
def test_in_a_random_graph_a_candidates_degree_says_nothing_of_its_held_out_links(undirected):
    links = EdgeSet(
        "links", "a", "a", np.random.default_rng(0).integers(20_000, size=(2, 200_000)), undirected=undirected
    )
    dataset = link_dataset("random", [NodeSet("a", no_features(20_000), numbered_ids(20_000))], [links])
    degrees, test = np.diff(dataset.problem.graph.links.indptr), dataset.test
    wanted = np.r_[test.values, test.rows] if undirected else test.values
    assert degrees[wanted].mean() == pytest.approx(degrees.mean(), abs=0.1)
