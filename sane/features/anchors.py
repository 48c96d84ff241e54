"""The input that ties the two graphs of an alignment together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.block import Block, State
from sane.graph.graph import Graph
from sane.space.registry import INPUTS


@INPUTS.register("anchors")
@dataclass(frozen=True, kw_only=True)
class Anchors(Block):
    """An indicator for each training pair, which both its entities have: one learned embedding for the two."""

    transductive = True
    is_sparse = True

    def column_count(self, problem: Problem) -> int:
        return len(problem.train.rows) if problem.graph.level == "alignment" else 0

    def entry_count(self, problem: Problem) -> float:
        return 2 * self.column_count(problem)

    def cost(self, problem: Problem) -> float:
        return 2e-8 * problem.graph.node_count

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        count, train = self.column_count(problem), problem.train
        columns = np.full(problem.graph.node_count, -1)
        if count:
            columns[train.rows] = columns[train.values] = np.arange(count)
        state = {"columns": columns, "count": np.array([count])}
        return state, self.apply(state, problem.graph, np.arange(problem.graph.node_count))

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        columns = np.where(known >= 0, state["columns"][known], -1)
        rows = np.flatnonzero(columns >= 0)
        entries = np.ones(len(rows), np.float32), (rows.astype(np.int32), columns[rows].astype(np.int32))
        return sparse.csr_array(entries, shape=(len(known), int(state["count"][0])))
