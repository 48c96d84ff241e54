"""The CPU loops that sum runs of rows into some columns of a wider matrix. Arrays are as in `kernels`."""

from numpy import ndarray as Array

from sane.graph.compiling import compiled
from sane.graph.lanes import LANES, load, store, zeros


@compiled
def sum_runs(bounds: Array, x: Array, sums: Array, left: int) -> None:
    for run in range(len(sums)):
        for column in range(0, x.shape[1], LANES):
            total = zeros(LANES)
            for row in range(bounds[run], bounds[run + 1]):
                total = total + load(x, row, column, total)
            store(sums, run, left + column, total)


@compiled
def spread_runs(bounds: Array, x: Array, sums: Array, left: int) -> None:
    """The transpose: each row of x gets its run's row of `sums`."""
    for run in range(len(sums)):
        for row in range(bounds[run], bounds[run + 1]):
            for column in range(0, x.shape[1], LANES):
                store(x, row, column, load(sums, run, left + column, zeros(LANES)))
