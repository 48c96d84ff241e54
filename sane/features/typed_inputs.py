"""Inputs for typed graphs, whose nodes often have nothing but an id."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.block import Block, State
from sane.graph.graph import Graph
from sane.space.registry import INPUTS


@INPUTS.register("identity")
@dataclass(frozen=True, kw_only=True)
class Identity(Block):
    """An indicator for each node, which the projection turns into a learned embedding. A new node has none."""

    transductive = True
    is_sparse = True

    of: Literal["featureless", "all"] = "featureless"  # the types whose nodes get one

    def _chosen(self, graph: Graph) -> np.ndarray:
        if self.of == "all" or graph.schema is None:
            return np.full(graph.node_count, self.of == "all" or not graph.features.width)
        return np.repeat(graph.schema.featureless, np.diff(graph.schema.starts))

    def column_count(self, problem: Problem) -> int:
        return int(np.count_nonzero(self._chosen(problem.graph)))

    def entry_count(self, problem: Problem) -> float:
        return self.column_count(problem)

    def cost(self, problem: Problem) -> float:
        return 2e-8 * problem.graph.node_count

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        state = {"chosen": self._chosen(problem.graph)}
        return state, self.apply(state, problem.graph, np.arange(problem.graph.node_count))

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        chosen = state["chosen"]
        has_one = (known >= 0) & chosen[known]
        columns = (np.cumsum(chosen, dtype=np.int32) - 1)[known[has_one]]
        offsets = np.r_[0, np.cumsum(has_one)].astype(np.int32)
        shape = len(known), int(np.count_nonzero(chosen))
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=shape)


@INPUTS.register("relations")
class RelationShares(Block):
    """The share of a node's edges that each relation has, which the projection turns into their mean embedding."""

    is_sparse = True

    def column_count(self, problem: Problem) -> int:
        return len(schema.relations) if (schema := problem.graph.schema) else 0

    def entry_count(self, problem: Problem) -> float:
        return min(problem.graph.links.nnz, super().entry_count(problem))

    def cost(self, problem: Problem) -> float:
        return 2e-8 * problem.graph.links.nnz

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        return {}, self.apply({}, problem.graph, np.arange(0))

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        if (schema := graph.schema) is None:
            return sparse.csr_array((graph.node_count, 0), dtype=np.float32)
        shares = (1 / np.diff(schema.offsets)[schema.receivers]).astype(np.float32)
        return sparse.csr_array((shares, (schema.receivers, schema.kinds)), (graph.node_count, len(schema.relations)))
