"""Inputs computed from the graph. Each has about zero mean and unit variance on the training rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from sane.data.dataset import Problem
from sane.features import spectral
from sane.features.block import Block, State
from sane.features.columns import SECONDS_PER_CELL, fit_standard, fit_tame, sample_memory, standardise, tame
from sane.features.labels import encode_labels, label_width, propagate_labels
from sane.features.linear import SPARE_VECTORS
from sane.features.neighbours import (
    SECONDS_PER_PRODUCT,
    STATISTICS,
    degrees,
    product_cost,
    summarise,
    transitions,
    uncached_share,
    waiting_cost,
)
from sane.features.reduction import fit_reduction, reduce, reduced_width, reduction_cost
from sane.features.skipgram import skip_gram
from sane.features.walks import meta_path_walks, random_walks, type_cycles, walk_origins
from sane.graph.graph import Graph, either_way
from sane.graph.schema import Schema
from sane.space.registry import INPUTS

Width = Annotated[int, Field(ge=1, le=512)]
Bias = Annotated[float, Field(ge=0.1, le=10)]


def _reversal_cost(graph: Graph) -> float:
    """Of grouping a directed graph's links by sender."""
    return graph.directed * (4e-9 * graph.links.nnz + waiting_cost(graph, 16))


def _flag(value: bool) -> np.ndarray:
    return np.array([value])


@INPUTS.register("degree")
class Degree(Block):
    """log(1 + degree), in and out if the graph is directed, and of the total weight too if it is weighted."""

    def column_count(self, problem: Problem) -> int:
        return (1 + problem.graph.directed) * (1 + problem.graph.weighted)

    def cost(self, problem: Problem) -> float:
        graph = problem.graph
        return (1e-9 * graph.links.nnz + 3e-8 * graph.node_count) * self.column_count(problem) + _reversal_cost(graph)

    def working_memory(self, problem: Problem) -> float:
        graph = problem.graph
        per_link = 4 + 8 * graph.directed + 4 * graph.weighted
        return per_link * graph.links.nnz + 32 * graph.node_count * self.column_count(problem)

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        graph = problem.graph
        typical = float(np.median(graph.links.data)) if graph.links.nnz else 1.0
        units = np.array(([1.0, typical] if graph.weighted else [1.0]) * (1 + graph.directed))
        state = {"directed": _flag(graph.directed), "weighted": _flag(graph.weighted), "units": units}
        standard, columns = fit_standard(self._logarithms(state, graph), problem.seen_nodes)
        return state | standard, columns

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return standardise(state, self._logarithms(state, graph))

    @staticmethod
    def _logarithms(state: State, graph: Graph) -> np.ndarray:
        counts = degrees(graph.links, state["directed"].item(), state["weighted"].item())
        return np.log1p(counts / state["units"]).astype(np.float32)


@INPUTS.register("neighbour_statistics")
@dataclass(frozen=True, kw_only=True)
class NeighbourStatistics(Block):
    """The mean, sum, max and min of the neighbours' features.

    Numbers and indicators are each first reduced to `width` principal components, if they are wider.
    """

    width: Width = 32

    def column_count(self, problem: Problem) -> int:
        graph = problem.graph
        return (1 + graph.directed) * len(STATISTICS) * reduced_width(graph.features, self.width)

    def cost(self, problem: Problem) -> float:
        graph = problem.graph
        waiting = (1 + graph.directed) * waiting_cost(graph, reduced_width(graph.features, self.width))
        summing = SECONDS_PER_PRODUCT * graph.links.nnz * self.column_count(problem) + waiting
        taming = 3 * SECONDS_PER_CELL * graph.node_count * self.column_count(problem)
        return reduction_cost(graph.features, self.width) + _reversal_cost(graph) + summing + taming

    def working_memory(self, problem: Problem) -> float:
        graph, columns = problem.graph, self.column_count(problem)
        reversal = graph.directed * (8 * graph.links.nnz + 4 * graph.node_count * columns)
        return 2 * graph.node_count * columns + reversal + sample_memory(graph.node_count, columns)

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        graph, rows = problem.graph, problem.seen_nodes
        state = fit_reduction(graph.features, rows, self.width) | {"directed": _flag(graph.directed)}
        taming, columns = fit_tame(self._summary(state, graph), rows)
        return state | taming, columns

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return tame(state, self._summary(state, graph))

    @staticmethod
    def _summary(state: State, graph: Graph) -> np.ndarray:
        return summarise(graph.links, state["directed"].item(), reduce(state, graph.features))


class _Embedding(Block):
    """A table with a row for each fitted node. A new node gets the mean of its known neighbours' rows."""

    transductive = True
    width: int

    @abstractmethod
    def embed(self, links: sparse.csr_array, schema: Schema | None) -> np.ndarray:
        """Float32 [nodes, width] from symmetric links."""

    def column_count(self, problem: Problem) -> int:
        return self.width

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        vectors = self.embed(either_way(problem.graph.links, problem.graph.directed), problem.graph.schema)
        # A row's length mostly repeats its degree. Rows near zero stay there, as they hold only noise.
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        _, table = fit_standard(vectors / (lengths + 0.01 * lengths.mean() + 1e-30), problem.seen_nodes)
        return {"table": table}, table

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        rows, old, new = state["table"][known], np.flatnonzero(known >= 0), np.flatnonzero(known < 0)
        if len(new):
            rows[new] = transitions(either_way(graph.links, graph.directed)[new][:, old]) @ rows[old]
        return rows


@INPUTS.register("spectral")
@dataclass(frozen=True, kw_only=True)
class Spectral(_Embedding):
    """The leading eigenvectors of the regularised, normalised adjacency."""

    width: Width = 32

    def cost(self, problem: Problem) -> float:
        graph, vectors = problem.graph, self.width + SPARE_VECTORS
        product = product_cost(graph, vectors) * (1 + graph.directed) + 2e-9 * graph.node_count * vectors
        orthogonalising = 4e-10 * graph.node_count * vectors**2
        return spectral.ROUNDS * ((spectral.FILTER_DEGREE + 1) * product + orthogonalising)

    def working_memory(self, problem: Problem) -> float:
        graph = problem.graph
        return (32 + 48 * graph.directed) * graph.links.nnz + 36 * graph.node_count * (self.width + SPARE_VECTORS)

    def embed(self, links: sparse.csr_array, schema: Schema | None) -> np.ndarray:
        values, vectors = spectral.spectrum(links, self.width)
        return vectors * values


@INPUTS.register("deepwalk")
@dataclass(frozen=True, kw_only=True)
class DeepWalk(_Embedding):
    """Skip-gram embeddings of `walks` random walks of `length` nodes from each node."""

    width: Width = 64
    walks: Annotated[int, Field(ge=1, le=100)] = 8
    length: Annotated[int, Field(ge=2, le=200)] = 20
    window: Annotated[int, Field(ge=1, le=20)] = 5

    def cost(self, problem: Problem) -> float:
        tokens = problem.graph.node_count * self.walks * self.length
        uncached = uncached_share(problem.graph, 2 * self.width)
        return tokens * (self.window + 6) * (1.5e-8 + 3e-10 * self.width) * (1 + 3 * uncached)

    def working_memory(self, problem: Problem) -> float:
        graph = problem.graph
        per_link = (24 * graph.weighted + 16 * graph.directed) * (1 + graph.directed)
        return per_link * graph.links.nnz + graph.node_count * (self.walks * (12 * self.length + 24) + 12 * self.width)

    def embed(self, links: sparse.csr_array, schema: Schema | None) -> np.ndarray:
        random = np.random.default_rng(0)
        walks = random_walks(links, walk_origins(links, self.walks, random), self.length, random, **self._biases())
        return skip_gram(walks, links.shape[0], random, width=self.width, window=self.window)[0]

    def _biases(self) -> dict[str, float]:
        return {}


@INPUTS.register("node2vec")
@dataclass(frozen=True, kw_only=True)
class Node2Vec(DeepWalk):
    """DeepWalk with walks that step back with weight 1/p, and away from where they came from with 1/q."""

    p: Bias = 1.0
    q: Bias = 0.5

    def _biases(self) -> dict[str, float]:
        return {"p": self.p, "q": self.q}


@INPUTS.register("metapath2vec")
@dataclass(frozen=True, kw_only=True)
class MetaPath2Vec(DeepWalk):
    """DeepWalk along the `paths` shortest meta-paths from the first type and back, with negatives of the context's
    type. A graph without types has one such path, which makes this DeepWalk.
    """

    window: Annotated[int, Field(ge=1, le=20)] = 7
    paths: Annotated[int, Field(ge=1, le=32)] = 6

    def working_memory(self, problem: Problem) -> float:
        graph = problem.graph
        return super().working_memory(problem) + (graph.schema is not None) * 24 * self.paths * graph.links.nnz

    def embed(self, links: sparse.csr_array, schema: Schema | None) -> np.ndarray:
        if schema is None or not (cycles := type_cycles(schema, 0)):
            return super().embed(links, schema)
        random, starts = np.random.default_rng(0), schema.starts
        walks = meta_path_walks(links, starts, cycles[: self.paths], self.walks, self.length, random)
        return skip_gram(walks, links.shape[0], random, width=self.width, window=self.window, type_starts=starts)[0]


@INPUTS.register("labels")
@dataclass(frozen=True, kw_only=True)
class PropagatedLabels(Block):
    """The mean training label one hop away, two hops away, and from three to `hops` away.

    A node's row never holds its own label, but its neighbours' rows do. Message passing would carry it
    back, so this block is late.
    """

    transductive = True
    late = True

    hops: Annotated[int, Field(ge=1, le=32)] = 6

    def column_count(self, problem: Problem) -> int:
        return (problem.graph.directed + min(self.hops, 3)) * label_width(problem)

    def cost(self, problem: Problem) -> float:
        far = self._fold_count(problem) * self.hops if self.hops >= 3 else 0
        graph = problem.graph
        waiting = waiting_cost(graph, label_width(problem) + 1) * (1 + graph.directed)
        return (8 + far) * (self._hop_cost(problem) + waiting) + 2e-8 * graph.links.nnz

    def working_memory(self, problem: Problem) -> float:
        graph = problem.graph
        return (48 + 64 * graph.directed) * graph.links.nnz + 72 * graph.node_count * (label_width(problem) + 2)

    def fit(self, problem: Problem) -> tuple[State, np.ndarray]:
        graph, rows = problem.graph, problem.train.rows
        random, fold_count = np.random.default_rng(0), self._fold_count(problem)
        folds = random.integers(fold_count, size=graph.node_count)
        folds[rows] = random.permutation(len(rows)) % fold_count
        state = {
            "rows": rows,
            "labels": encode_labels(problem),
            "folds": folds,
            "hops": np.array([self.hops]),
            "directed": _flag(graph.directed),
        }
        standard, columns = fit_standard(self._means(state, graph, np.arange(graph.node_count)), rows)
        return state | standard, columns

    def apply(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        return standardise(state, self._means(state, graph, known))

    def _means(self, state: State, graph: Graph, known: np.ndarray) -> np.ndarray:
        fitted_folds = state["folds"]
        label_of = np.full(len(fitted_folds) + 1, -1)  # the extra entry serves the new nodes' -1
        label_of[state["rows"]] = np.arange(len(state["rows"]))
        found = label_of[known]
        folds = np.where(known >= 0, fitted_folds[known], np.arange(len(known)) % (fitted_folds.max() + 1))
        labels = state["labels"][found]
        return propagate_labels(graph.links, state["directed"].item(), labels, found >= 0, folds, self.hops)

    def _hop_cost(self, problem: Problem) -> float:
        graph = problem.graph
        entries = graph.links.nnz * (1 + graph.directed) + 8 * graph.node_count
        return SECONDS_PER_PRODUCT * entries * (label_width(problem) + 8)

    def _fold_count(self, problem: Problem) -> int:
        """More folds hide fewer labels from each node, and cost more: as many as about a second allows."""
        return int(np.clip(1 / (self.hops * self._hop_cost(problem)), 3, 10))
