import pytest
import torch
from torch.testing import assert_close

from sane.errors import SaneError
from sane.graph.adjacency import Adjacency, links_of
from tests.graph.checks import adjacency_of, dense, random_links


@pytest.mark.parametrize("density", [0, 0.3])
@pytest.mark.parametrize("receivers", [14, 5])
def test_derived_blocks_are_corners_of_the_whole_graphs_formulas(receivers, density):
    links = random_links(14, density)
    links[:5, 9:] = 0
    senders = max(receivers, 9)
    block = adjacency_of(links, dtype=torch.float64).first(receivers, senders)
    looped = links + torch.eye(14)
    scale = looped.sum(1).rsqrt()
    for found, expected in [
        (block, links),
        (block.with_loops, looped),
        (block.row_normalised, (links / links.sum(1, keepdim=True)).nan_to_num()),
        (block.with_loops.symmetrically_normalised, scale[:, None] * looped * scale),
    ]:
        assert_close(dense(found), expected[:receivers, :senders])


def test_edge_index_lists_senders_above_receivers():
    adjacency = Adjacency.from_matrix(
        links_of(torch.tensor([[0, 2], [1, 2]]), 3, torch.tensor([0.5, 4]), directed=True),
        torch.device("cpu"),
    )
    assert dense(adjacency).tolist() == [[0, 0, 0], [0.5, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("edges", "weights", "message"),
    [
        ([[0, 1], [1, 2], [2, 0]], None, "shape"),
        ([[0.0], [1.0]], None, "integers"),
        ([[0], [3]], None, "x has 3 rows"),
        ([[-1], [0]], None, "x has 3 rows"),
        ([[0], [1]], [-1.0], "zero or more"),
        ([[0], [1]], [float("nan")], "zero or more"),
        ([[0], [1]], [1.0, 1.0], "each column"),
    ],
)
def test_a_wrong_edge_list_is_refused(edges, weights, message):
    with pytest.raises(SaneError, match=message):
        links_of(torch.tensor(edges), 3, weights and torch.tensor(weights), directed=True)
