"""On graphs whose labels need one particular thing, the search finds a network that has it."""

import numpy as np
import pytest
from scipy import sparse

import sane
from tests.graphs import as_data

NODES = 900


def random_links(rng, degree):
    senders, receivers = rng.integers(NODES, size=(2, degree * NODES // 2))
    links = sparse.csr_array((np.ones(len(senders)), (senders, receivers)), shape=(NODES, NODES))
    links = (links + links.T > 0).astype(float)
    links.setdiag(0)
    return senders, receivers, links


def needs_a_sum(rng):
    """Whether at least three neighbours are marked."""
    senders, receivers, links = random_links(rng, 5)
    marked = rng.random(NODES) < 0.5
    return as_data(np.c_[marked, ~marked], senders, receivers, (links @ marked >= 3).astype(int))


def needs_a_max(rng):
    """The third of its range that the largest neighbouring value falls in."""
    senders, receivers, links = random_links(rng, 8)
    values = rng.random(NODES)
    largest = links.multiply(values[None]).max(axis=1).toarray().ravel()
    return as_data(values[:, None], senders, receivers, np.digitize(largest, np.quantile(largest, [1 / 3, 2 / 3])))


def needs_a_distant_node(rng):
    """Only one end of each path has a label, and it is the colour of the other end, eight steps away."""
    paths = np.arange(NODES).reshape(-1, 9)
    x, y, colours = np.zeros((NODES, 4)), np.full(NODES, -1), rng.integers(3, size=len(paths))
    x[:, 3], x[paths[:, 0], colours], y[paths[:, -1]] = 1, 1, colours
    return as_data(x, paths[:, :-1].ravel(), paths[:, 1:].ravel(), y)


def needs_no_neighbours(rng):
    senders, receivers, _ = random_links(rng, 10)
    x = rng.normal(size=(NODES, 4))
    return as_data(x, senders, receivers, (x[:, 0] > 0) + 2 * (x[:, 1] > 0))


@pytest.mark.parametrize("make", [needs_a_sum, needs_a_max, needs_a_distant_node, needs_no_neighbours])
def test_the_search_solves_what_a_plain_gcn_cannot(make):
    result = sane.search(
        make(np.random.default_rng(0)), metric="accuracy", trials=18, epochs=30, seeds=1, quiet=True
    ).result
    assert result["test"]["mean"] >= 0.93
    assert result["baselines"]["gcn"]["test"]["mean"] < result["test"]["mean"] - 0.05
