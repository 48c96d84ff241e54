import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sane.data.splits import group_split, ordered_split, random_split
from sane.data.tables import from_tables
from sane.errors import SaneError
from tests.data.samples import parts, people, says

quick = settings(derandomize=True, deadline=None, max_examples=50)
keys = st.lists(st.integers(0, 12), min_size=3).filter(lambda values: len(set(values)) > 2).map(np.array)


@quick
@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(0, 99))
def test_a_stratified_split_divides_every_class_in_proportion(sizes, seed):
    strata = np.repeat(np.arange(len(sizes)), sizes)
    split = random_split(np.arange(len(strata)), strata, seed)
    assert sorted([*split.train, *split.validation, *split.test]) == list(range(len(strata)))
    for rows, share in ((split.train, 0.6), (split.validation, 0.2), (split.test, 0.2)):
        assert np.abs(np.bincount(strata[rows], minlength=len(sizes)) - share * np.array(sizes)).max() <= 1
    assert set(strata[split.train]) == set(strata)


@quick
@given(keys)
def test_later_times_are_held_out_and_ties_stay_together(times):
    split = ordered_split(np.arange(len(times)), times, "by time")
    assert times[split.train].max() < times[split.validation].min()
    assert times[split.validation].max() < times[split.test].min()


@quick
@given(keys, st.integers(0, 9))
def test_no_group_is_in_two_parts(groups, seed):
    split = group_split(np.arange(len(groups)), groups, seed, "group")
    found = [set(groups[rows]) for rows in (split.train, split.validation, split.test)]
    assert all(found)
    assert sum(map(len, found)) == len(set(groups))


def test_a_split_column_is_obeyed_and_is_no_feature():
    nodes = people().assign(part=np.repeat(["Train", "val", "test", "later"], 10))
    dataset = from_tables(nodes, target="topic", split_column="part")
    assert [part.rows.tolist() for part in parts(dataset)] == np.arange(30).reshape(3, 10).tolist()
    assert says(dataset, "In no split: 10 labelled nodes, marked 'later'")
    assert "part" not in [recipe["name"] for recipe in dataset.encoding["columns"]["nodes"]]
    with pytest.raises(SaneError, match="no val row"):
        from_tables(nodes.replace("val", "x"), target="topic", split_column="part")


def test_a_split_column_may_stand_in_the_label_table():
    nodes = people().assign(part=np.repeat(["train", "val", "test", "train"], 10))
    labels = nodes[["id", "topic", "part"]][::-1]
    dataset = from_tables(nodes[["id", "age"]], labels=labels, target="topic", split_column="part")
    assert dataset.test.rows.tolist() == list(range(20, 30))


def test_time_and_group_columns_decide_the_split():
    nodes = people()
    by_time = from_tables(nodes, target="topic", split_by="time:joined", inductive=True)
    assert set(by_time.test.rows) == set(nodes.joined.nlargest(8).index)
    assert by_time.problem.inductive
    by_city = from_tables(nodes, target="topic", split_by="group:city", split=2)
    assert [nodes.city[part.rows].nunique() for part in parts(by_city)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_by": "when:joined"}, "time:COLUMN"),
        ({"split_by": "time:joind"}, "Did you mean 'joined'"),
        ({"split_by": "time:city"}, "not a date"),
        ({"split_by": "group:member"}, "needs 3 different"),
        ({"split_by": "time:joined", "split": 1}, "Leave one out"),
        ({"split": "public"}, "no public split"),
    ],
)
def test_an_impossible_split_is_refused(options, message):
    with pytest.raises(SaneError, match=message):
        from_tables(people(), target="topic", **options)
