import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier

from sane.features.skipgram import Sequences, skip_gram
from sane.features.spectral import spectrum
from sane.features.walks import random_walks
from sane.graph.graph import canonical_links
from tests.features.problems import fit, make_problem


def small_graph(weighted):
    senders, receivers = np.array([[0, 1, 2, 2, 3, 3, 1], [1, 2, 0, 3, 4, 0, 4]])
    return canonical_links(senders, receivers, 5, np.arange(1.0, 8) if weighted else None)


def step_frequencies(links, order, **biases):
    """P(next node | the `order` nodes before it), and which of those histories occurred."""
    walks = random_walks(links, np.arange(20_000) % 5, 20, np.random.default_rng(0), **biases)
    runs = np.lib.stride_tricks.sliding_window_view(walks.tokens.reshape(-1, 20), order + 1, axis=1)
    counts = np.zeros((5,) * (order + 1))
    np.add.at(counts, tuple(runs.reshape(-1, order + 1).T), 1)
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / totals.clip(min=1), totals[..., 0] > 0


@pytest.mark.parametrize("weighted", [False, True])
def test_deepwalk_steps_follow_the_transition_matrix(weighted):
    dense = small_graph(weighted).toarray()
    frequencies, _ = step_frequencies(small_graph(weighted), 1)
    np.testing.assert_allclose(frequencies, dense / dense.sum(axis=1, keepdims=True), atol=0.01)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (4, 0.5), (2, 1)])
def test_node2vec_steps_follow_the_second_order_weights(weighted, p, q):
    dense = small_graph(weighted).toarray()
    bias = np.where(np.eye(5), 1 / p, np.where(dense > 0, 1, 1 / q))
    weights = bias[:, None, :] * dense[None, :, :]
    frequencies, seen = step_frequencies(small_graph(weighted), 2, p=p, q=q)
    assert np.array_equal(seen, dense > 0)
    np.testing.assert_allclose(frequencies[seen], (weights / weights.sum(2, keepdims=True))[seen], atol=0.02)


def test_walks_stop_at_dead_ends():
    chain = sparse.csr_array(np.eye(3, k=1, dtype=np.float32))
    walks = random_walks(chain, np.arange(3), 10, np.random.default_rng(0), q=0.5)
    assert walks.tokens.tolist() == [0, 1, 2, 1, 2, 2]
    assert walks.bounds.tolist() == [0, 3, 5, 6]


@pytest.mark.parametrize("window", [3, None])
def test_skip_gram_converges_to_the_shifted_pointwise_mutual_information(window):
    """Where the loss is least, z_c·y_o = log P(o | c) − log(negatives · noise(o))."""
    random, length = np.random.default_rng(0), 12
    topics = np.array([[0.6, 0.2, 0.1, 0.1], [0.1, 0.1, 0.3, 0.5]])
    tokens = np.vstack([random.choice(4, (4000, length), p=topic) for topic in topics]).astype(np.int32)
    tokens = random.permutation(tokens)
    together = topics.T @ topics
    noise = topics.sum(axis=0) ** 0.75
    expected = np.log(together / together.sum(axis=1, keepdims=True) / (5 * noise / noise.sum()))
    sequences = Sequences(tokens.ravel(), np.arange(len(tokens) + 1) * length)
    centres, contexts = skip_gram(sequences, 5, random, width=8, window=window, epochs=2, learning_rate=0.002)
    np.testing.assert_allclose((centres @ contexts.T)[:4, :4], expected, atol=0.1)
    assert not centres[4].any()


def test_pairs_never_span_two_sequences():
    singles = Sequences(np.arange(100, dtype=np.int32) % 4, np.arange(101))
    assert not skip_gram(singles, 4, np.random.default_rng(0), width=8, window=5)[1].any()


@pytest.mark.parametrize("nodes", [12, 300])
def test_the_spectrum_equals_a_dense_decomposition(nodes):
    links = make_problem(nodes=nodes, weighted=True).graph.links
    degree = links.sum(axis=1)
    scale = (degree + degree.mean()) ** -0.5
    values, vectors = (part[..., :-4:-1] for part in np.linalg.eigh(scale[:, None] * links.toarray() * scale))
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(3)])
    found_values, found_vectors = spectrum(links, 3)
    np.testing.assert_allclose(found_values, values, atol=1e-5)
    np.testing.assert_allclose(found_vectors, vectors, atol=1e-3)


def test_small_components_and_isolated_nodes_take_no_vectors():
    pairs = [np.array([[0, 1], [1, 0]])] * 50
    links = sparse.block_diag([make_problem().graph.links, *pairs, sparse.csr_array((9, 9))], format="csr")
    _, vectors = spectrum(sparse.csr_array(links, dtype=np.float32), 3)
    np.testing.assert_allclose(np.linalg.norm(vectors[:120], axis=0), 1, atol=1e-3)


@pytest.mark.parametrize("name", ["spectral", "deepwalk", "node2vec"])
@pytest.mark.parametrize("directed", [False, True])
def test_embeddings_find_communities_without_features(name, directed):
    problem = make_problem(nodes=600, numbers=0, indicators=0, directed=directed, weighted=directed)
    table = fit(problem, inputs=[name]).apply(problem.graph)[0].numbers
    probe = RidgeClassifier(alpha=30).fit(table[problem.train.rows], problem.train.values)
    assert probe.score(table[problem.validation.rows], problem.validation.values) > 0.9
