"""What every scaling and every input is: some columns, fitted once and then computed on any graph."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from sane.data.dataset import Problem
from sane.graph.graph import Graph

State = dict[str, np.ndarray]


def state_under(state: State, prefix: str) -> State:
    """One part's own state, out of a joint one."""
    return {key.removeprefix(prefix): array for key, array in state.items() if key.startswith(prefix)}


class Block(ABC):
    """Holds only its options. All that it learns goes into a `State`, which is what a run saves."""

    transductive: ClassVar[bool] = False  # its state describes particular nodes
    late: ClassVar[bool] = False  # it must not pass through message passing
    is_sparse: ClassVar[bool] = False  # its columns are a CSR matrix, and follow the graph's own indicators

    @abstractmethod
    def column_count(self, problem: Problem) -> int:
        """The width of the columns, without computing them."""

    @abstractmethod
    def cost(self, problem: Problem) -> float:
        """Rough one-core seconds of `fit`, from counted sizes."""

    def entry_count(self, problem: Problem) -> float:
        """How many values its columns store."""
        return problem.graph.node_count * self.column_count(problem)

    def working_memory(self, problem: Problem) -> float:
        """Rough bytes that `fit` needs at its peak, beside the columns that it returns."""
        return 16 * self.entry_count(problem)

    @abstractmethod
    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        """The state, and exactly what `apply` makes of it on the problem's own graph."""

    @abstractmethod
    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        """Float32 [nodes, columns]. `known[i]` is node i's row in the fitted graph, or -1 for a new node."""
