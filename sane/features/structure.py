"""Inputs that describe the shape of a node's surroundings, and mean the same in every graph."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.block import Block, State
from sane.features.columns import fit_standard, reciprocal, standardise
from sane.features.neighbours import strengths
from sane.graph.graph import Graph, either_way
from sane.graph.keys import are_among
from sane.space.registry import INPUTS

_CHUNK_ENTRIES = 1 << 23
_FEWEST_USES = 4  # a rarer colour would be learned by heart
_NODES_A_COLOUR = 16


def _within_their_graphs(graph: Graph, counts: np.ndarray | float) -> np.ndarray:
    """A count of nodes for each node, cut to the size of the graph that it is in."""
    parts = np.zeros(graph.node_count, np.int8) if graph.parts is None else graph.parts
    return np.minimum(np.bincount(parts)[parts], counts)


def _chunks(graph: Graph, links: sparse.csr_array, steps: int) -> list[np.ndarray]:
    """Runs of nodes whose rows of the power `steps` fit in memory together: a row has no more entries than walks."""
    pattern, walks = links.astype(bool), np.ones(graph.node_count)
    for _ in range(steps):
        walks = _within_their_graphs(graph, pattern @ walks)
    return np.split(np.arange(graph.node_count), np.flatnonzero(np.diff(walks.cumsum() // _CHUNK_ENTRIES)) + 1)


def return_probabilities(graph: Graph, steps: int) -> np.ndarray:
    """Float32 [nodes, steps - 1]: the diagonals of P² to P^steps, along links in either direction.

    They are those of the symmetric S = D^-½·A·D^-½, where diag(S^(a+b)) sums the rows of S^a ⊙ S^b: half the powers do.
    """
    links = either_way(graph.links, graph.directed)
    scale = sparse.diags_array(np.sqrt(reciprocal(strengths(links))))
    walk, out = sparse.csr_array(scale @ links @ scale), np.empty((graph.node_count, steps - 1), np.float32)
    for rows in _chunks(graph, links, (steps + 1) // 2):
        near = far = walk[rows]
        for column in range(steps - 1):
            near, far = (near, far @ walk) if column % 2 else (far, far)
            out[rows, column] = near.multiply(far).sum(axis=1)
    return out


@INPUTS.register("returns")
@dataclass(frozen=True, kw_only=True)
class Returns(Block):
    """The chance that a random walk is back at its start after 2 to `steps` steps, which tells of nearby cycles."""

    steps: Annotated[int, Field(ge=2, le=64)] = 10

    def column_count(self, problem: Problem) -> int:
        return self.steps - 1

    def _entries(self, graph: Graph) -> float:
        """A guess, for the highest power."""
        branches = 1 + (1 + graph.directed) * graph.links.nnz / graph.node_count
        return float(_within_their_graphs(graph, branches ** (self.steps / 2)).sum())

    def cost(self, problem: Problem) -> float:
        graph = problem.graph
        return 1e-9 * self.steps * self._entries(graph) * (4 + graph.links.nnz / graph.node_count / 2)

    def working_memory(self, problem: Problem) -> float:
        return 48 * (problem.graph.links.nnz + min(self._entries(problem.graph), _CHUNK_ENTRIES))

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        return fit_standard(return_probabilities(problem.graph, self.steps), problem.seen_nodes, overwrite=True)

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return standardise(state, return_probabilities(graph, self.steps), overwrite=True)


def _mixed(bits: np.ndarray) -> np.ndarray:
    """MurmurHash3's last step, on uint64, moved so that zero is not a fixed point."""
    bits = bits + np.uint64(1)
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(33))


def _row_totals(offsets: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """A hash of each row's entries, in whatever order."""
    return np.diff(np.r_[np.uint64(0), np.cumsum(_mixed(hashes))][offsets])


def _categories(matrix: sparse.csr_array) -> np.ndarray:
    """A hash of the columns in which each row has a one."""
    ones = sparse.csr_array(matrix == 1)
    return _row_totals(ones.indptr, ones.indices.astype(np.uint64))


def refined_colours(graph: Graph, rounds: int) -> np.ndarray:
    """Int64 [nodes, rounds] of Weisfeiler-Leman colours, from the indicators of nodes and of incoming edges."""
    links, colours = graph.links, [_categories(graph.features.indicators)]
    of_edges = np.uint64(0) if graph.edge_features is None else _categories(sparse.csr_array(graph.edge_features))
    for _ in range(rounds):
        heard = _row_totals(links.indptr, _mixed(colours[-1])[links.indices] + of_edges)
        colours.append(_mixed(_mixed(heard) + colours[-1]))
    return np.stack(colours[1:], axis=1).view(np.int64)


@INPUTS.register("colours")
@dataclass(frozen=True, kw_only=True)
class Colours(Block):
    """Indicators of a node's colour after each round of Weisfeiler-Leman refinement: the `most` commonest ones.

    Two nodes share a colour if the same tree of categories unfolds around them, as around one functional group.
    """

    is_sparse = True

    rounds: Annotated[int, Field(ge=1, le=8)] = 3
    most: Annotated[int, Field(ge=1, le=1 << 20)] = 4096

    def column_count(self, problem: Problem) -> int:
        return min(self.most, 1 + problem.graph.node_count // _NODES_A_COLOUR)

    def entry_count(self, problem: Problem) -> float:
        return problem.graph.node_count * self.rounds

    def cost(self, problem: Problem) -> float:
        return self.rounds * (2e-8 * problem.graph.links.nnz + 1.5e-7 * problem.graph.node_count)

    def working_memory(self, problem: Problem) -> float:
        return 40 * (problem.graph.links.nnz + self.entry_count(problem))

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        colours, width = refined_colours(problem.graph, self.rounds), self.column_count(problem)
        seen, uses = np.unique(colours[problem.seen_nodes], return_counts=True)
        commonest = np.argsort(-uses, kind="stable")[:width]
        state = {"colours": np.sort(seen[commonest[uses[commonest] >= _FEWEST_USES]]), "width": np.array([width])}
        return state, self._indicators(state, colours)

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return self._indicators(state, refined_colours(graph, self.rounds))

    @staticmethod
    def _indicators(state: State, colours: np.ndarray) -> np.ndarray:
        is_known = are_among(colours, state["colours"])
        columns = np.searchsorted(state["colours"], colours[is_known]).astype(np.int32)
        offsets = np.r_[0, np.cumsum(is_known.sum(axis=1))].astype(np.int32)
        shape = len(colours), state["width"].item()
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, offsets), shape=shape)
