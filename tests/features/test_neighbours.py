from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

from sane.features.neighbours import summarise
from sane.features.reduction import fit_reduction, reduce
from sane.graph.graph import Features
from tests.features.problems import fit, make_problem


@pytest.mark.parametrize("directed", [False, True])
def test_statistics_equal_a_loop_over_neighbours(directed):
    graph = make_problem(degree=1, directed=directed, weighted=True).graph
    values, dense = graph.features.numbers - 2, graph.links.toarray()

    def statistics(weights):
        if not weights.any():
            return np.zeros(4 * values.shape[1])
        total, around = weights.astype(float) @ values, values[weights > 0]
        return np.concatenate([total / weights.sum(), total, around.max(axis=0), around.min(axis=0)])

    expected = np.hstack([[statistics(row) for row in side] for side in [dense, dense.T][: 1 + directed]])
    np.testing.assert_allclose(summarise(graph.links, directed, values), expected, rtol=1e-5)


def test_degree_counts_and_weighs_each_direction():
    problem = make_problem(numbers=0, directed=True, weighted=True)
    dense, rows = problem.graph.links.toarray(), problem.train.rows
    measures = [dense > 0, dense / np.median(dense[dense > 0])]
    expected = np.log1p([measure.sum(axis=axis) for axis in (1, 0) for measure in measures]).T
    result = fit(problem, inputs=["degree"]).apply(problem.graph)[0].numbers
    np.testing.assert_allclose(result[rows], stats.zscore(expected[rows]), atol=1e-4)


def test_wide_blocks_become_their_principal_components():
    random = np.random.default_rng(0)
    matrix = random.normal(size=(300, 3)) * [4, 2, 1] @ random.normal(size=(3, 40))
    matrix = (matrix + 0.1 * random.normal(size=matrix.shape)).astype(np.float32)
    features = Features(matrix, sparse.csr_array(matrix))
    standard, unit = stats.zscore(matrix), matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    expected = np.hstack([standard @ np.linalg.svd(standard)[2][:3].T, matrix @ np.linalg.svd(unit)[2][:3].T])
    np.testing.assert_allclose(
        abs(reduce(fit_reduction(features, np.arange(len(features.numbers)), 3), features)), abs(expected), atol=2e-3
    )


def test_heavy_tails_are_tamed():
    problem = make_problem(nodes=1000, indicators=0)
    raw = summarise(problem.graph.links, False, problem.graph.features.numbers)[:, :6]
    tamed = fit(problem, inputs=["neighbour_statistics"]).apply(problem.graph)[0].numbers[:, 3:9]
    assert stats.kurtosis(raw).min() > 10
    assert stats.kurtosis(tamed).max() < 3


def test_sums_past_the_range_of_float32_stay_finite():
    problem = make_problem()
    features = replace(problem.graph.features, numbers=np.minimum(problem.graph.features.numbers, 3) * 1e38)
    graph = replace(problem.graph, features=features)
    fitted = fit(replace(problem, graph=graph), "standard", ["neighbour_statistics"])
    assert np.isfinite(fitted.apply(graph)[0].numbers).all()
