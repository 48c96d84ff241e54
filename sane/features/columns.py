"""Maps that bring each column to a scale that a network can learn from."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from sane.features.block import State

LIMIT = 10.0  # in standard deviations: no outlier or unseen value lands further out
SECONDS_PER_CELL = 6e-9  # to fit and apply `standardise`
_KNOTS = 65
_MEDIAN_ROWS = 4096
_CHUNK_CELLS = 1 << 16


def _in_float64(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Float32 results of float64 arithmetic, which cannot overflow, a cache-sized piece at a time."""
    result = np.empty(values.shape, dtype=np.float32)
    step = 1 + _CHUNK_CELLS // max(values.shape[1], 1)
    for start in range(0, len(values), step):
        result[start : start + step] = function(values[start : start + step].astype(np.float64))
    return result


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


def fit_standard(values: np.ndarray, rows: np.ndarray) -> tuple[State, np.ndarray]:
    """Zero mean and unit variance on `rows`.

    A column that is constant there becomes 0 everywhere: the weights that read it are never trained.
    """
    sample = values[rows]
    spread = sample.std(axis=0, dtype=np.float64) * (sample.max(axis=0) > sample.min(axis=0))
    state = {"mean": sample.mean(axis=0, dtype=np.float64), "gain": reciprocal(spread)}
    return state, standardise(state, values)


def standardise(state: State, values: np.ndarray) -> np.ndarray:
    return _in_float64(lambda piece: ((piece - state["mean"]) * state["gain"]).clip(-LIMIT, LIMIT), values)


def fit_tame(values: np.ndarray, rows: np.ndarray) -> tuple[State, np.ndarray]:
    """asinh((x − median) / spread), standardised: linear among typical values, logarithmic in the tails."""
    sample = values[rows[:: 1 + len(rows) // _MEDIAN_ROWS]].astype(np.float64)
    median = np.median(sample, axis=0)
    deviations = np.abs(sample - median)
    # The median deviation alone is zero, or rounding noise, where most rows share one value.
    spread = np.maximum(np.median(deviations, axis=0), 0.05 * deviations.mean(axis=0))
    state = {"median": median, "spread": np.where(spread > 0, spread, 1.0)}
    standard, columns = fit_standard(_compress(state, values), rows)
    return state | standard, columns


def tame(state: State, values: np.ndarray) -> np.ndarray:
    return standardise(state, _compress(state, values))


def _compress(state: State, values: np.ndarray) -> np.ndarray:
    return _in_float64(lambda piece: np.arcsinh((piece - state["median"]) / state["spread"]), values)


def fit_ranks(sample: np.ndarray) -> State:
    """Each column's distribution function at some of its own values, closer together in the tails.

    Equal values share their middle rank. Both arrays are [columns, knots].
    """
    ordered = np.sort(np.ascontiguousarray(sample.T), axis=1)
    positions = np.rint(ndtr(np.linspace(-3, 3, _KNOTS)) * (len(sample) - 1)).astype(np.int64)
    positions[[0, -1]] = 0, len(sample) - 1
    knots = ordered[:, positions]
    ranks = np.empty(knots.shape)
    for index, (column, at) in enumerate(zip(ordered, knots, strict=True)):
        ranks[index] = (column.searchsorted(at, "left") + column.searchsorted(at, "right")) / (2 * len(sample))
    return {"knots": knots.astype(np.float64), "levels": ranks}


def interpolate(state: State, values: np.ndarray) -> np.ndarray:
    """Each column's levels, joined by lines between its knots and flat beyond them."""
    result = np.empty(values.shape[::-1], dtype=np.float32)
    for index, column in enumerate(np.ascontiguousarray(values.T)):
        result[index] = np.interp(column, state["knots"][index], state["levels"][index])
    return np.ascontiguousarray(result.T)
