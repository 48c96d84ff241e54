"""Scaling a typed graph's numbers type by type, so that the zeros of other types do not count."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sane.data.dataset import Labels, Problem
from sane.features.block import Block, State, state_under
from sane.graph.graph import Features, Graph


def _own_numbers(graph: Graph) -> dict[int, tuple[range, Graph]]:
    """For each type that has numbers, its nodes, and a graph of nothing but those numbers."""
    schema = graph.schema
    assert schema is not None
    found, stops = {}, np.cumsum(schema.number_counts)
    for node_type in np.flatnonzero(schema.number_counts).tolist():
        nodes, stop = schema.nodes_of(node_type), stops[node_type]
        numbers = graph.features.numbers[nodes.start : nodes.stop, stop - schema.number_counts[node_type] : stop]
        features = Features(numbers, sparse.csr_array((len(nodes), 0)))
        found[node_type] = nodes, Graph(features, sparse.coo_array((len(nodes),) * 2))
    return found


def _problems(problem: Problem) -> dict[int, Problem]:
    seen, found = problem.seen_nodes, {}
    for node_type, (nodes, graph) in _own_numbers(problem.graph).items():
        rows = seen[slice(*np.searchsorted(seen, [nodes.start, nodes.stop]))] - nodes.start
        found[node_type] = replace(problem, graph=graph, train=Labels(rows, rows))
    return found


@dataclass(frozen=True)
class PerType(Block):
    """On a graph without types, just the scaling."""

    scaling: Block

    def _each(self, problem: Problem) -> list[Problem]:
        return [problem] if problem.graph.schema is None else list(_problems(problem).values())

    def column_count(self, problem: Problem) -> int:
        return sum(map(self.scaling.column_count, self._each(problem)))

    def cost(self, problem: Problem) -> float:
        return sum(map(self.scaling.cost, self._each(problem)))

    def working_memory(self, problem: Problem) -> float:
        return sum(map(self.scaling.working_memory, self._each(problem)))

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        graph = problem.graph
        if graph.schema is None:
            return self.scaling.fit(problem)
        states = {node_type: self.scaling.fit(own)[0] for node_type, own in _problems(problem).items()}
        state = {f"{node_type}.{key}": array for node_type, own in states.items() for key, array in own.items()}
        return state, self.apply(state, graph, np.arange(graph.node_count))

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        if graph.schema is None:
            return self.scaling.apply(state, graph, known)
        blocks = []
        for node_type, (nodes, own) in _own_numbers(graph).items():
            fitted = state_under(state, f"{node_type}.")
            blocks.append((nodes, self.scaling.apply(fitted, own, known[nodes.start : nodes.stop])))
        out, column = np.zeros((graph.node_count, sum(block.shape[1] for _, block in blocks)), np.float32), 0
        for nodes, block in blocks:
            out[nodes.start : nodes.stop, column : (column := column + block.shape[1])] = block
        return out
