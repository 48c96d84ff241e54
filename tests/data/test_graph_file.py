import pytest

from sane.data.load import load_dataset
from sane.data.tables import from_tables
from sane.errors import SaneError
from tests.data.samples import assert_same, people, ring, saved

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
