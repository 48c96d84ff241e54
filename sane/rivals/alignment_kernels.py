"""The CPU loops behind GCN-Align. Tables are C-ordered float32, and those that train are whole lanes wide."""

# Numba's vector type and intrinsics have their signatures only inside compiled code.
# mypy: disable-error-code="call-arg, var-annotated"

from functools import partial

import numpy as np
from numpy import ndarray as Array

from sane.graph.compiling import compiled
from sane.graph.lanes import LANES, if_greater, load, maximum, store, zeros

BLOCK = 64  # candidates scored at once
_kernel = partial(compiled, fastmath=True)


@_kernel
def zero_unless_positive(values: Array, gates: Array) -> None:
    for row in range(len(values)):
        for column in range(0, values.shape[1], LANES):
            kept, gate = load(values, row, column, zeros(16)), load(gates, row, column, zeros(16))
            store(values, row, column, if_greater(gate, 0, kept, 0))


@_kernel
def _distance(vectors: Array, first: int, second: int) -> np.float32:
    total = np.float32(0)
    for column in range(vectors.shape[1]):
        total += abs(vectors[first, column] - vectors[second, column])
    return total


@_kernel
def _add_distance_gradient(vectors: Array, first: int, second: int, weight: int, gradient: Array) -> None:
    for column in range(0, vectors.shape[1], LANES):
        gap = load(vectors, first, column, zeros(16)) - load(vectors, second, column, zeros(16))
        slope = if_greater(gap, 0, weight, 0) - if_greater(0 - gap, 0, weight, 0)
        store(gradient, first, column, load(gradient, first, column, gap) + slope)
        store(gradient, second, column, load(gradient, second, column, gap) - slope)


@_kernel
def hinge_gradient(vectors: Array, pairs: Array, corruptions: Array, margin: np.float32, gradient: Array) -> None:
    """Of the sum of the hinges."""
    gradient[:] = 0
    for pair in range(len(pairs)):
        reach, violations = _distance(vectors, pairs[pair, 0], pairs[pair, 1]) + margin, 0
        for side in range(2):
            for stranger in corruptions[pair, side]:
                if _distance(vectors, pairs[pair, 1 - side], stranger) < reach:
                    _add_distance_gradient(vectors, pairs[pair, 1 - side], stranger, -1, gradient)
                    violations += 1
        if violations:
            _add_distance_gradient(vectors, pairs[pair, 0], pairs[pair, 1], violations, gradient)


@_kernel
def descend(units: Array, lengths: Array, gradient: Array, rate: np.float32) -> None:
    """A step of E = lengths·units, from the gradient of its unit rows."""
    for row in range(len(units)):
        along, square, step = np.float32(0), np.float32(0), rate / lengths[row] ** 2
        for column in range(units.shape[1]):
            along += units[row, column] * gradient[row, column]
        for column in range(units.shape[1]):
            units[row, column] -= step * (gradient[row, column] - along * units[row, column])
            square += units[row, column] ** 2
        growth = np.sqrt(square)
        lengths[row] *= growth
        for column in range(units.shape[1]):
            units[row, column] /= growth


@compiled
def negated_distances(sources: Array, blocks: Array) -> Array:
    """Row b·width + c of `blocks` has column c of the b-th BLOCK candidates."""
    width = sources.shape[1]
    out = np.empty((len(sources), len(blocks) // width * BLOCK), np.float32)
    for block in range(len(blocks) // width):
        for row in range(len(sources)):
            total = zeros(64)
            for column in range(width):
                gap = load(blocks, block * width + column, 0, total) - sources[row, column]
                total = total - maximum(gap, 0 - gap)
            store(out, row, block * BLOCK, total)
    return out
