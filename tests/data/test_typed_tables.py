import numpy as np
import pandas as pd
import pytest

import sane
from sane.data.load import load_dataset
from sane.data.tables import from_tables
from sane.errors import SaneError
from sane.runs.new_graph import matching_rows
from tests.data.samples import edges_by_id, graph_file, named_pairs, people, read_again, says
from tests.graphs import network
from tests.typed_graphs import academic

CLUBS = """
[nodes.club]
file = "clubs.csv"

[nodes.person]
file = "people.csv"
target = "topic"

[edges.member]
file = "members.csv"
source = "person"
destination = "club"
relation = "role"

[edges.lives]
file = "people.csv"
source = "person"
destination = "city"
columns = ["id", "city"]

[edges.rival]
file = "rivals.csv"
source = "club"
destination = "club"
"""


def tables():
    """A club shares an id with a person, cities have ids only, and `rival` is empty."""
    persons = people()
    persons.loc[0, "city"] = None
    return {
        "people": persons,
        "clubs": pd.DataFrame({"club": ["n0", "007", "7"], "fee": [1.5, 2.5, 4.0]}),
        "members": pd.DataFrame(
            {"who": persons.id, "role": ["chair", "guest"] * 20, "club": ["n0", "007", "7", "7"] * 10}
        ),
        "rivals": pd.DataFrame(columns=["one", "other"]),
    }


def payments(count=100):
    rng = np.random.default_rng(0)
    ends = {"payer": rng.choice(list("abcde"), count), "shop": rng.choice(list("xyz"), count)}
    fraud = ["yes", "no", "no", None] * (count // 4)
    return pd.DataFrame({"day": np.arange(count), **ends, "amount": rng.lognormal(sigma=4, size=count), "fraud": fraud})


def test_each_type_numbers_its_own_ids_and_a_column_names_relations(tmp_path):
    given = tables()
    dataset = load_dataset(graph_file(tmp_path, CLUBS, **given))
    schema, edges = dataset.problem.graph.schema, edges_by_id(dataset)
    assert (schema.types, schema.featureless) == (("person", "club", "city"), (False, False, True))
    assert dataset.ids[40:].to_pylist() == ["n0", "007", "7", "Oslo", "Paris", "Zürich"]
    for role, rows in given["members"].groupby("role"):
        assert edges[f"member:{role}"] == set(zip(rows.who, rows.club, strict=True))
    assert (len(edges["lives"]), edges["rival"]) == (39, set())
    assert says(dataset, "'club': Column 'fee': number")
    assert says(dataset, "1 row with a blank end")


def test_types_with_ids_only_or_that_only_send_and_an_empty_relation_train(tmp_path):
    path = graph_file(tmp_path, CLUBS, **tables())
    run = sane.train(network("gcn"), str(path), epochs=2, seeds=1, workers=1, quiet=True)
    assert run.predict()["id"].tolist() == people().id.tolist()
    pd.testing.assert_frame_equal(run.predict(str(path)), run.predict())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('destination = "city"', "", r"\[edges.lives\] does not say"),
        ('["id", "city"]', '["id", "topic"]', "made from the target"),
        ('relation = "role"', 'relation = "rol"', "Did you mean 'role'"),
        ('relation = "role"', "", "such as 'chair'.*\n.*'club' does match"),
        ('target = "topic"', "", "Which node type"),
        ('target = "topic"', '[task]\nkind = "link"', "Which edges"),
        ('target = "topic"', '[task]\nkind = "link"\nedges = "member"', "must be one relation"),
        ("[nodes.club]", "[task]\ntrain_share = 0.5\n[nodes.club]", "no use for train_share"),
        ('file = "clubs.csv"', "file = 3", "nodes.club.file: .*path"),
    ],
)
def test_a_broken_typed_file_names_its_fault(old, new, message, tmp_path):
    with pytest.raises(SaneError, match=message):
        load_dataset(graph_file(tmp_path, CLUBS.replace(old, new), **tables()))


def test_new_tables_are_encoded_as_the_run_was_and_nodes_match_within_their_type(tmp_path):
    given = tables()
    dataset = load_dataset(graph_file(tmp_path, CLUBS, **given))
    given["people"].loc[40] = given["people"].loc[1].replace("n1", "7")  # a new person, named like a club
    given["people"] = given["people"].drop(columns="topic")
    given["members"].loc[40] = ["7", "founder", "7"]
    with pytest.warns(UserWarning, match="1 edge of relations .* know \\('member:founder'"):
        graph, ids = read_again(
            dataset, graph_file(tmp_path, CLUBS, **{k: v.iloc[::-1, ::-1] for k, v in given.items()})
        )
    old = dataset.problem.graph
    known = matching_rows(old, dataset.ids, graph, ids)
    assert graph.schema.relations == old.schema.relations
    assert known.tolist() == [-1, *range(39, -1, -1), 42, 41, 40, 43, 44, 45]
    np.testing.assert_array_equal(graph.features.dense()[1:], old.features.dense()[known[1:]])
    given["members"], given["clubs"] = given["members"][:40], given["clubs"][["club"]]
    with pytest.raises(SaneError, match=r"Node type 'club': .* 'fee'"):
        read_again(dataset, graph_file(tmp_path, CLUBS, **given))


def test_new_heterodata_is_laid_out_as_the_run_was():
    dataset, data = load_dataset(academic()), academic(papers=30)
    data["author"].x += 1  # now dense
    del data["paper"].y, data["cites"]
    graph, _ = read_again(dataset, data)
    assert (graph.sizes[1:], graph.schema.relations) == (
        dataset.problem.graph.sizes[1:],
        dataset.problem.graph.schema.relations,
    )
    data["author", "reviews", "paper"].edge_index = data["writes"].edge_index
    with pytest.raises(SaneError, match=r"without the edge type .*'reviews'"):
        read_again(dataset, data)
    with pytest.raises(SaneError, match="not in the form"):
        read_again(dataset, edges=payments())


def test_every_row_of_an_edge_task_is_a_pair_and_its_target_stays_out_of_the_graph():
    frame = payments()
    dataset = from_tables(edges=frame, target="fraud", task="edge", split_by="time:day")
    problem, pairs = dataset.problem, dataset.problem.graph.pairs
    assert dataset.ids.take(pairs.ends.ravel()).to_pylist() == frame[["payer", "shop"]].to_numpy().ravel().tolist()
    assert edges_by_id(dataset)["links"] == named_pairs(dataset.ids, *pairs.ends.T)
    assert (problem.inductive, pairs.features.width) == (True, 1)
    assert problem.train.rows.max() < problem.validation.rows.min()
    assert says(dataset, "Unlabelled: 25 edges")
    amounts = pairs.features.numbers[problem.train.rows]
    np.testing.assert_allclose([amounts.mean(), amounts.std()], [0, 1], atol=1e-5)
    graph, _ = read_again(dataset, edges=frame.drop(columns="fraud").iloc[:7, ::-1])
    np.testing.assert_array_equal(graph.pairs.features.numbers, pairs.features.numbers[:7])
    with pytest.raises(SaneError, match="no edge of 'links' to predict"):
        read_again(dataset, edges=frame[:0])
    with pytest.raises(SaneError, match="made from the target"):
        from_tables(edges=frame.assign(stars=frame.day % 5), target="stars", weight="stars", task="edge", ignore="day")


def test_copies_of_a_row_stay_in_one_part_and_other_rows_of_their_pair_need_not():
    dataset = from_tables(edges=pd.concat([payments()] * 2), target="fraud", task="edge", ignore="day")
    problem = dataset.problem
    assert 2 * len(set(problem.train.rows % 100)) == len(problem.train.rows)
    assert not problem.random_split
    trained, tested = (set(map(tuple, problem.graph.pairs.ends[each.rows])) for each in (problem.train, dataset.test))
    assert trained & tested
