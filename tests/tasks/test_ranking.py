import numpy as np
import pytest
from scipy import sparse

from sane.tasks.ranking import balanced
from sane.tasks.scorers import Factors, best_candidates


@pytest.mark.parametrize("top", [1, 5, 280, 1000])
def test_best_candidates_equal_a_stable_sort(top):
    rng = np.random.default_rng(top)
    factors = Factors(*(rng.integers(-3, 4, (count, 3)).astype(np.float32) for count in (6, 300)))
    taken, scores = rng.random((6, 300)) < 0.2, factors.sources @ factors.candidates.T
    (listed,) = best_candidates(factors, np.arange(6), top, sparse.csr_array(taken))
    for row in range(6):
        expected = sorted(np.flatnonzero(~taken[row]), key=lambda column: -scores[row, column])[:top]
        assert listed.candidates[listed.sources == row].tolist() == expected


def test_balancing_takes_a_hub_from_all_but_its_own_counterpart():
    scores = np.eye(5, dtype=np.float32) * 0.8
    scores[:, 0] = [1.0, 0.85, 0.85, 0.85, 0.85]
    factors = balanced(Factors(scores, np.eye(5, dtype=np.float32)), sparse.csr_array((5, 5), dtype=bool))
    assert factors.against_all(np.arange(5)).argmax(1).tolist() == [0, 1, 2, 3, 4]
