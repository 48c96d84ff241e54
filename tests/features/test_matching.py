import numpy as np
import pytest

from sane.features.matching import grown_pairs
from tests.typed_graphs import alignment_task


@pytest.mark.parametrize("seed", range(3))
def test_grown_pairs_are_one_to_one_and_mostly_right(seed):
    dataset = alignment_task(entities=300, train_share=0.3, seed=seed)
    problem, test = dataset.problem, dataset.test
    known = np.stack([problem.train.rows, problem.train.values])
    first, later = (grown_pairs(problem.graph, known, rounds) for rounds in (1, 5))
    assert len(np.unique(later)) == later.size > first.size > known.size
    counterparts = dict(later.T)
    assert np.mean([counterparts.get(row) == value for row, value in zip(test.rows, test.values, strict=True)]) > 0.9
