"""How the user's numbers are scaled or embedded. Every scaling is fitted on the training rows, or a sample."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from sane.data.dataset import Problem
from sane.features.block import Block, State
from sane.features.columns import (
    SECONDS_PER_CELL,
    by_chunks,
    fit_ranks,
    fit_standard,
    interpolate,
    sample_memory,
    sampled,
    standardise,
)
from sane.graph.graph import Graph
from sane.space.registry import SCALINGS

_SECONDS_PER_RANK = 3.5e-8


class _Scaling(Block):
    def working_memory(self, problem: Problem) -> float:
        return sample_memory(problem.graph.node_count, self.column_count(problem))


class _Columnwise(_Scaling):
    seconds_per_cell: float

    def column_count(self, problem: Problem) -> int:
        return problem.graph.features.numbers.shape[1]

    def cost(self, problem: Problem) -> float:
        return self.seconds_per_cell * problem.graph.features.numbers.size


@SCALINGS.register("none")
class Unscaled(_Columnwise):
    """The numbers as they are."""

    seconds_per_cell = 0.0

    def working_memory(self, problem: Problem) -> float:
        return 0.0

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        return {}, problem.graph.features.numbers

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return graph.features.numbers


@SCALINGS.register("standard")
class Standard(_Columnwise):
    """Zero mean and unit variance."""

    seconds_per_cell = SECONDS_PER_CELL

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        return fit_standard(problem.graph.features.numbers, problem.seen_nodes)

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return standardise(state, graph.features.numbers)


@SCALINGS.register("quantile")
class Quantile(_Columnwise):
    """Ranks, mapped to a normal distribution: for heavy tails."""

    seconds_per_cell = _SECONDS_PER_RANK + SECONDS_PER_CELL

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        numbers, rows = problem.graph.features.numbers, problem.seen_nodes
        state = fit_ranks(sampled(numbers, rows))
        state["levels"] = ndtri(state["levels"])
        standard, columns = fit_standard(interpolate(state, numbers), rows, overwrite=True)
        return state | standard, columns

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return standardise(state, interpolate(state, graph.features.numbers), overwrite=True)


@SCALINGS.register("bins")
@dataclass(frozen=True, kw_only=True)
class Bins(_Scaling):
    """A piecewise-linear embedding: one ramp for each quantile bin, clip(rank·bins − j, 0, 1).

    The ramps rise with the rank rather than the value, so that a heavy tail cannot flatten the last one.
    Columns get fewer bins, down to one, where all of them together would pass `max_width`.
    """

    bins: Annotated[int, Field(ge=2, le=64)] = 8
    max_width: Annotated[int, Field(ge=1, le=4096)] = 256

    def column_count(self, problem: Problem) -> int:
        return problem.graph.features.numbers.shape[1] * self._bins_each(problem)

    def cost(self, problem: Problem) -> float:
        cells = problem.graph.features.numbers.size
        return cells * (_SECONDS_PER_RANK + SECONDS_PER_CELL * self._bins_each(problem))

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        numbers, rows = problem.graph.features.numbers, problem.seen_nodes
        state = fit_ranks(sampled(numbers, rows)) | {"starts": np.arange(self._bins_each(problem), dtype=np.float32)}
        standard, columns = fit_standard(self._ramps(state, numbers), rows, overwrite=True)
        return state | standard, columns

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return standardise(state, self._ramps(state, graph.features.numbers), overwrite=True)

    def _bins_each(self, problem: Problem) -> int:
        affordable = self.max_width // max(problem.graph.features.numbers.shape[1], 1)
        return max(1, min(self.bins, affordable))

    @staticmethod
    def _ramps(state: State, numbers: np.ndarray) -> np.ndarray:
        starts = state["starts"]
        width = numbers.shape[1] * len(starts)

        def of(chunk: np.ndarray) -> np.ndarray:
            ramps = interpolate(state, chunk)[:, :, None] * len(starts) - starts
            return ramps.clip(0, 1, out=ramps).reshape(len(chunk), width)

        return by_chunks(of, numbers, width)
