import pytest

from sane.data.load import load_dataset
from sane.data.tables import from_tables
from sane.errors import SaneError
from tests.data.samples import assert_same, graph_file, people, ring, saved

GRAPH = """
[nodes.person]
file = "people.csv"
ignore = ["bio"]

[edges.knows]
file = "knows.csv"
source = "person"
destination = "person"
columns = ["2", "1"]
header = false
directed = true

[task]
kind = "node"
type = "person"
target = "topic"
"""


@pytest.fixture
def path(tmp_path):
    saved(people(), tmp_path / "people.csv")
    saved(ring(people().id), tmp_path / "knows.csv", header=False)
    return tmp_path / "Club.toml"


def test_a_graph_file_is_the_same_as_its_options(path):
    path.write_text(GRAPH)
    dataset = load_dataset(str(path), split=2, metric="f1_macro")
    edges = ring(people().id)[["to", "from"]]
    assert_same(dataset, from_tables(people(), edges, target="topic", ignore="bio", directed=True, split=2))
    assert (dataset.name, dataset.problem.metric) == ("Club", "f1_macro")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ignore =", "ignor =", r"\[nodes.person\]: Unknown key 'ignor'. Did you mean 'ignore'"),
        ("[task]", "[tasks]", "Did you mean 'task'"),
        ("header = false", 'header = "no"', "edges.knows.header: .*boolean"),
        ('file = "knows.csv"', "", "edges.knows.file: Field required"),
        ('target = "topic"', "", "No target"),
        ('type = "person"', 'type = "people"', "Unknown node type"),
        ('kind = "node"', 'kind = "link"\nedges = "knows"', "'link' has no use for target"),
        ('kind = "node"', 'kind = "nodes"', "Did you mean 'node'"),
        ("[task]", "[task", "not valid TOML"),
    ],
)
def test_a_broken_graph_file_names_its_fault(path, old, new, message):
    path.write_text(GRAPH.replace(old, new))
    with pytest.raises(SaneError, match=message):
        load_dataset(path)


def test_a_node_table_may_be_the_only_edge_file(tmp_path):
    text = 'nodes.p = { file = "p.csv", target = "topic" }\nedges.boss = { file = "p.csv", columns = ["id", "boss"] }'
    dataset = load_dataset(graph_file(tmp_path, text, p=people().assign(boss=people().id.shift())))
    assert dataset.problem.graph.links.nnz == 2 * 39


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('columns = ["2", "1"]', 'ignore = "1"', "Replace ignore with columns"),
        ('kind = "node"\ntype = "person"\ntarget = "topic"', 'kind = "link"\n[nodes.other]\nsplit = 1', "split is for"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(old, new, message, tmp_path):
    with pytest.raises(SaneError, match=message):
        load_dataset(graph_file(tmp_path, GRAPH.replace(old, new)))
