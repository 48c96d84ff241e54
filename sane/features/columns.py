"""Maps that bring each column to a scale that a network can learn from."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from sane.features.block import State
from sane.storage.arrays import row_chunks

Rowwise = Callable[[np.ndarray], np.ndarray]

LIMIT = 10.0  # in standard deviations: no outlier or unseen value lands further out
SECONDS_PER_CELL = 6e-9  # to fit and apply `standardise`
_KNOTS = 65
_MEDIAN_ROWS = 4096
_CHUNK_CELLS = 1 << 16
_SAMPLE_CELLS, _FEWEST_SAMPLED = 1 << 23, 20_000


def _sample_size(columns: int) -> int:
    return max(_SAMPLE_CELLS // max(columns, 1), _FEWEST_SAMPLED)


def sample_memory(rows: int, columns: int) -> float:
    """The bytes that fitting and applying one of these maps needs beside its result."""
    return 16 * (columns * min(rows, _sample_size(columns)) + _CHUNK_CELLS)


def sampled(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those rows or, where they are very many, a fixed sample of them."""
    most = _sample_size(values.shape[1])
    return values[rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))]


def by_chunks(function: Rowwise, values: np.ndarray, width: int) -> np.ndarray:
    """Float32 [rows, width] of a function that treats each row alone, with little memory beside the result."""
    out, start = np.empty((len(values), width), dtype=np.float32), 0
    for chunk in row_chunks(values):
        out[start : start + len(chunk)] = function(chunk)
        start += len(chunk)
    return out


def _in_float64(function: Rowwise, values: np.ndarray, overwrite: bool) -> np.ndarray:
    """Float32 results of float64 arithmetic, which cannot overflow, a cache-sized piece at a time."""
    result = values if overwrite else by_chunks(np.asarray, values, values.shape[1])
    step = 1 + _CHUNK_CELLS // max(values.shape[1], 1)
    for start in range(0, len(values), step):
        result[start : start + step] = function(result[start : start + step].astype(np.float64))
    return result


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


def fit_standard(values: np.ndarray, rows: np.ndarray, *, overwrite: bool = False) -> tuple[State, np.ndarray]:
    """Zero mean and unit variance on `rows`, for float32 values.

    A column that is constant there becomes 0 everywhere: the weights that read it are never trained.
    """
    sample = sampled(values, rows)
    spread = sample.std(axis=0, dtype=np.float64) * (sample.max(axis=0) > sample.min(axis=0))
    state = {"mean": sample.mean(axis=0, dtype=np.float64), "gain": reciprocal(spread)}
    return state, standardise(state, values, overwrite=overwrite)


def standardise(state: State, values: np.ndarray, *, overwrite: bool = False) -> np.ndarray:
    return _in_float64(lambda piece: ((piece - state["mean"]) * state["gain"]).clip(-LIMIT, LIMIT), values, overwrite)


def fit_tame(values: np.ndarray, rows: np.ndarray) -> tuple[State, np.ndarray]:
    """asinh((x − median) / spread), standardised: linear among typical values, logarithmic in the tails.

    Like `tame`, it overwrites the values.
    """
    sample = values[rows[:: 1 + len(rows) // _MEDIAN_ROWS]].astype(np.float64)
    median = np.median(sample, axis=0)
    deviations = np.abs(sample - median)
    # The median deviation alone is zero, or rounding noise, where most rows share one value.
    spread = np.maximum(np.median(deviations, axis=0), 0.05 * deviations.mean(axis=0))
    state = {"median": median, "spread": np.where(spread > 0, spread, 1.0)}
    standard, columns = fit_standard(_compress(state, values), rows, overwrite=True)
    return state | standard, columns


def tame(state: State, values: np.ndarray) -> np.ndarray:
    return standardise(state, _compress(state, values), overwrite=True)


def _compress(state: State, values: np.ndarray) -> np.ndarray:
    return _in_float64(lambda piece: np.arcsinh((piece - state["median"]) / state["spread"]), values, overwrite=True)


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

    def of(chunk: np.ndarray) -> np.ndarray:
        result = np.empty(chunk.shape[::-1], dtype=np.float32)
        for index, column in enumerate(np.ascontiguousarray(chunk.T)):
            result[index] = np.interp(column, state["knots"][index], state["levels"][index])
        return result.T

    return by_chunks(of, values, values.shape[1])
