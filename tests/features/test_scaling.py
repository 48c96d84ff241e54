from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.preprocessing import StandardScaler

from sane.features import columns
from sane.features.columns import LIMIT
from sane.graph.graph import Features
from sane.storage import arrays
from tests.features.problems import fit, make_problem

FITTED = ["standard", "quantile", "bins"]
PROBLEM = make_problem(nodes=2000, degree=0)
TRAIN, HELD_OUT = PROBLEM.train.rows, PROBLEM.validation.rows
NUMBERS = PROBLEM.graph.features.numbers


def scaled(numbers, scaling):
    features = Features(np.asarray(numbers, dtype=np.float32), PROBLEM.graph.features.indicators)
    graph = replace(PROBLEM.graph, features=features)
    return fit(replace(PROBLEM, graph=graph), scaling).apply(graph)[0].numbers


def test_none_changes_nothing():
    assert np.array_equal(scaled(NUMBERS, "none"), NUMBERS)


def test_standard_equals_scikit_learn():
    expected = StandardScaler().fit(NUMBERS[TRAIN]).transform(NUMBERS).clip(-LIMIT, LIMIT)
    np.testing.assert_allclose(scaled(NUMBERS, "standard"), expected, atol=1e-5)


def test_quantile_gives_the_normal_scores_of_a_heavy_tail():
    expected = stats.norm.ppf((stats.rankdata(NUMBERS[TRAIN], axis=0) - 0.5) / len(TRAIN))
    assert np.abs(scaled(NUMBERS, "quantile")[TRAIN] - expected).mean() < 0.01


def test_bins_of_an_even_column_are_its_piecewise_linear_encoding():
    column = np.zeros((len(NUMBERS), 1))
    column[TRAIN, 0] = np.linspace(0, 4, len(TRAIN))
    expected = stats.zscore((column[TRAIN] - np.arange(4)).clip(0, 1))
    np.testing.assert_allclose(scaled(column, {"name": "bins", "bins": 4})[TRAIN], expected, atol=0.02)


@pytest.mark.parametrize(("count", "width"), [(3, 24), (100, 200), (300, 300)])
def test_many_columns_get_fewer_bins(count, width):
    assert scaled(np.tile(NUMBERS[:, :1], count), "bins").shape[1] == width


@pytest.mark.parametrize("scaling", FITTED)
def test_a_column_that_is_constant_in_training_becomes_zero(scaling):
    numbers = np.full(NUMBERS.shape, [0, 0.1, 7])
    numbers[HELD_OUT, 2] = 9
    assert not scaled(numbers, scaling).any()


@pytest.mark.parametrize("scaling", FITTED)
@pytest.mark.parametrize("ones", [1, 500])
def test_a_binary_column_keeps_its_two_values(scaling, ones):
    column = np.isin(np.arange(len(NUMBERS)), TRAIN[:ones])
    result = scaled(column[:, None], scaling).sum(axis=1)
    assert len(np.unique(result)) == 2
    assert result[column].min() > result[~column].max() + 1


@pytest.mark.parametrize("scaling", FITTED)
def test_extreme_held_out_values_stay_bounded_and_change_no_training_row(scaling):
    numbers = NUMBERS.copy()
    numbers[HELD_OUT] = [3e38, -3e38, 1e-38]
    result = scaled(numbers, scaling)
    assert np.abs(result).max() <= LIMIT
    assert np.array_equal(result[TRAIN], scaled(NUMBERS, scaling)[TRAIN])


@pytest.mark.parametrize("scaling", FITTED)
def test_a_large_mapped_matrix_is_fitted_on_a_sample_and_scaled_in_chunks(scaling, monkeypatch, tmp_path):
    whole = scaled(np.log(NUMBERS), scaling)
    np.save(tmp_path / "x.npy", np.log(NUMBERS))
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 1000)
    assert np.array_equal(scaled(np.load(tmp_path / "x.npy", mmap_mode="r"), scaling), whole)
    monkeypatch.setattr(columns, "_sample_size", lambda columns: 500)
    assert 0 < np.abs(scaled(np.log(NUMBERS), scaling) - whole).mean() < 0.1
