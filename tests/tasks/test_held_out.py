import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from sane.tasks.held_out import HeldOut
from sane.tasks.scorers import Factors, averaged


def by_sorting(scores, wanted, offered):
    """One source's metrics, from a list in which a wanted candidate stands behind its ties."""
    order = sorted(np.flatnonzero(offered | wanted), key=lambda each: (-scores[each], wanted[each]))
    ranks = np.flatnonzero(wanted[order]) + 1
    duels = np.sign(scores[wanted][:, None] - scores[offered & ~wanted])
    return {
        "recall@3": np.mean(ranks <= 3),
        "ndcg@5": sum(1 / np.log2(ranks[ranks <= 5] + 1)) / sum(1 / np.log2(np.arange(len(ranks))[:5] + 2)),
        "hits@2": ranks[0] <= 2,
        "mrr": 1 / ranks[0],
        "auc": (duels.mean() + 1) / 2 if duels.size else 0.5,
    }


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([2, 9, 40, 600]), st.booleans())
def test_metrics_equal_those_of_a_sorted_list(seed, width, closes):
    rng = np.random.default_rng(seed)
    scorer = Factors(*(rng.integers(-2, 3, (count, 2)).astype(np.float32) for count in (7, width)))
    kinds = rng.integers(4, size=(7, width))
    kinds[0, 0] = 0
    wanted, known, closed = kinds == 0, kinds == 1, np.arange(width) % 3 == (1 if closes else -1)
    held_out = HeldOut.of("mrr", sparse.csr_array(wanted), sparse.csr_array(known), np.flatnonzero(closed))
    scores, places = scorer.sources @ scorer.candidates.T, held_out.places(scorer)
    expected = [by_sorting(scores[row], wanted[row], ~known[row] & ~closed) for row in held_out.sources]
    for metric in expected[0]:
        assert places.by_source(metric) == pytest.approx([float(each[metric]) for each in expected])


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_constant_or_broken_embeddings_score_zero(value):
    pairs, same = sparse.eye_array(30, dtype=bool, format="csr"), np.full((30, 4), value, np.float32)
    assert HeldOut.of("hits@10", pairs, sparse.csr_array((30, 30), dtype=bool)).measure(Factors(same, same)) == 0


def test_an_ensemble_scores_given_pairs_by_the_mean_of_its_members():
    rng = np.random.default_rng(0)
    members = [Factors(*rng.normal(size=(2, 9, width)).astype(np.float32)) for width in (3, 5)]
    sources, candidates = rng.integers(9, size=(2, 20))
    expected = np.mean([each.against_all(sources)[np.arange(len(sources)), candidates] for each in members], axis=0)
    assert averaged(members).of_pairs(sources, candidates) == pytest.approx(expected, abs=1e-5)
