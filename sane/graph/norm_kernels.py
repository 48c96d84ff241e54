"""The CPU loops behind batch normalisation. Matrices are C-ordered float32, and a multiple of LANES wide.

`fitted` has four rows: each column's mean, inverse deviation, gain and bias. Rows are summed in float32 a slab at a
time, and each slab has its own rows of `sums`, so the thread count cannot change a result.
"""

from typing import Any

import numpy as np
from numba import prange
from numpy import ndarray as Array

from sane.graph.compiling import Kernel, inlined
from sane.graph.lanes import LANES, if_greater, load, store, zeros

_SLAB = 128
_MEAN, _INVERSE, _GAIN, _BIAS = range(4)


@inlined
def _slab_count(x: Array) -> int:
    return (len(x) + _SLAB - 1) // _SLAB


@inlined
def _centred(x: Array, row: int, column: int, fitted: Array) -> Any:
    return load(x, row, column, zeros(LANES)) - load(fitted, _MEAN, column, zeros(LANES))


@inlined
def _affine(centred: Any, column: int, fitted: Array) -> Any:
    return centred * load(fitted, _GAIN, column, centred) + load(fitted, _BIAS, column, centred)


@inlined
def _moments(x: Array, sums: Array, column: int) -> tuple[float, float]:
    """A column's mean and variance, from sums that were taken around each slab's first row."""
    total, squares = 0.0, 0.0
    for slab in range(_slab_count(x)):
        count, shift = min(_SLAB, len(x) - slab * _SLAB), np.float64(x[slab * _SLAB, column])
        total += sums[2 * slab, column] + count * shift
        squares += sums[2 * slab + 1, column] + shift * (2 * sums[2 * slab, column] + count * shift)
    return total / len(x), max(squares / len(x) - (total / len(x)) ** 2, 0.0)


@Kernel
def normalise(
    x: Array,
    weight: Array,
    bias: Array,
    means: Array,
    variances: Array,
    momentum: float,
    epsilon: float,
    slope: float,
    fitted: Array,
    out: Array,
) -> None:
    """Fills `fitted` and `out`, and moves the running `means` and `variances`."""
    sums = np.empty((2 * _slab_count(x), x.shape[1]), np.float32)
    for slab in prange(_slab_count(x)):
        top = np.int64(slab) * _SLAB
        for column in range(0, x.shape[1], LANES):
            total, squares, shift = zeros(LANES), zeros(LANES), load(x, top, column, zeros(LANES))
            for row in range(top, min(top + _SLAB, len(x))):
                value = load(x, row, column, shift) - shift
                total, squares = total + value, squares + value * value
            store(sums, 2 * slab, column, total)
            store(sums, 2 * slab + 1, column, squares)
    for column in range(x.shape[1]):
        mean, variance = _moments(x, sums, column)
        inverse = 1 / np.sqrt(variance + epsilon)
        fitted[_MEAN, column], fitted[_INVERSE, column] = mean, inverse
        fitted[_GAIN, column], fitted[_BIAS, column] = inverse * weight[column], bias[column]
        means[column] += momentum * (mean - means[column])
        variances[column] += momentum * (variance * len(x) / (len(x) - 1) - variances[column])
    for row in prange(len(x)):
        for column in range(0, x.shape[1], LANES):
            value = _affine(_centred(x, row, column, fitted), column, fitted)
            store(out, row, column, if_greater(value, 0, value, value * slope))


@Kernel
def normalise_gradient(x: Array, fitted: Array, slope: float, gradient: Array, of_x: Array, of_affine: Array) -> None:
    """`of_affine` gets the gradients of the weight and of the bias."""
    sums = np.empty((2 * _slab_count(x), x.shape[1]), np.float32)
    for slab in prange(_slab_count(x)):
        top = np.int64(slab) * _SLAB
        for column in range(0, x.shape[1], LANES):
            total, products = zeros(LANES), zeros(LANES)
            for row in range(top, min(top + _SLAB, len(x))):
                centred, passed = _centred(x, row, column, fitted), load(gradient, row, column, total)
                passed = if_greater(_affine(centred, column, fitted), 0, passed, passed * slope)
                store(of_x, row, column, passed)
                total, products = total + passed, products + passed * centred
            store(sums, 2 * slab, column, total)
            store(sums, 2 * slab + 1, column, products)
    trend = np.empty((2, x.shape[1]), np.float32)  # the part of the gradient that the normalisation undoes
    for column in range(x.shape[1]):
        of_bias, of_gain, inverse = 0.0, 0.0, fitted[_INVERSE, column]
        for earlier in range(_slab_count(x)):
            of_bias, of_gain = of_bias + sums[2 * earlier, column], of_gain + sums[2 * earlier + 1, column]
        of_affine[0, column], of_affine[1, column] = of_gain * inverse, of_bias
        trend[0, column], trend[1, column] = of_bias / len(x), of_gain * inverse * inverse / len(x)
    for row in prange(len(x)):
        for column in range(0, x.shape[1], LANES):
            centred = _centred(x, row, column, fitted)
            undone = load(trend, 0, column, centred) + centred * load(trend, 1, column, centred)
            kept = load(of_x, row, column, centred) - undone
            store(of_x, row, column, kept * load(fitted, _GAIN, column, centred))
