"""The input that ties the two graphs of an alignment together."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.block import Block, State
from sane.features.matching import grown_pairs
from sane.graph.graph import Graph
from sane.space.registry import INPUTS


@INPUTS.register("anchors")
@dataclass(frozen=True, kw_only=True)
class Anchors(Block):
    """An indicator for each training pair, which both its entities have: one learned embedding for the two.

    With `rounds`, pairs that the graphs' structure makes likely get one too.
    """

    transductive = True
    is_sparse = True

    rounds: Annotated[int, Field(ge=0, le=100)] = 0

    def column_count(self, problem: Problem) -> int:
        if problem.graph.level != "alignment":
            return 0
        return len(problem.graph.ends[0]) if self.rounds else len(problem.train.rows)

    def entry_count(self, problem: Problem) -> float:
        return 2 * self.column_count(problem)

    def cost(self, problem: Problem) -> float:
        return 2e-8 * problem.graph.node_count + 5e-7 * self.rounds * problem.graph.links.nnz

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        count, train = self.column_count(problem), problem.train
        columns = np.full(problem.graph.node_count, -1)
        if count:
            pairs = grown_pairs(problem.graph, np.stack([train.rows, train.values]), self.rounds)
            columns[pairs] = np.unique(pairs[0], return_inverse=True)[1]
        state = {"columns": columns, "count": np.array([count])}
        return state, self.apply(state, problem.graph, np.arange(problem.graph.node_count))

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        columns = np.where(known >= 0, state["columns"][known], -1)
        rows = np.flatnonzero(columns >= 0)
        entries = np.ones(len(rows), np.float32), (rows.astype(np.int32), columns[rows].astype(np.int32))
        return sparse.csr_array(entries, shape=(len(known), int(state["count"][0])))
