"""GCN-Align (Wang et al. 2018), from structure alone: Z = Â·ReLU(Â·E), with unit rows in E and no weight matrices.

Gradients are written out, so that an epoch is four sparse products and a few passes over tables that it reuses.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from sane.data.dataset import Problem
from sane.graph import kernels
from sane.graph.keys import distinct, key_ends, pair_keys
from sane.graph.lanes import LANES
from sane.graph.schema import Schema
from sane.rivals.alignment_kernels import BLOCK, descend, hinge_gradient, negated_distances, zero_unless_positive
from sane.rivals.tuning import Knob, Model, Rival, Settings
from sane.tasks.scorers import Scorer

_CORRUPTIONS = 5  # of each side of a pair
_LEAST_WEIGHT = 0.3
# The published schedule: this many epochs at this rate, with new negatives every ten, for these pairs and nodes.
_EPOCHS, _RATE, _REDRAWS, _PAIRS, _NODES = 2000, 20.0, 200, 4500, 38_960


def functional_adjacency(schema: Schema) -> sparse.csr_array:
    """Â. An edge weighs its relation's distinct senders over its edges, and degrees count what a node receives."""
    count, kinds = schema.node_count, schema.kinds
    senders = np.bincount(key_ends(distinct(pair_keys(kinds, schema.senders)))[0])
    weights = np.maximum(senders[kinds] / np.bincount(kinds)[kinds], _LEAST_WEIGHT)
    edges = sparse.csr_array((weights, (schema.receivers, schema.senders)), (count, count)) + sparse.eye_array(count)
    scale = sparse.diags_array(edges.sum(axis=1) ** -0.5)
    return sparse.csr_array(scale @ edges @ scale, dtype=np.float32)


class Encoder:
    """Holds E as its unit rows and their lengths. Columns of zeros pad it to whole lanes, and stay zero."""

    def __init__(self, adjacency: sparse.csr_array, table: Array) -> None:
        self._forward, self._backward = (
            (each.indptr.astype(np.int64), each.indices.astype(np.int32), np.empty(0, np.int32), each.data[:, None])
            for each in (adjacency, adjacency.T.tocsr())
        )
        self.lengths = np.linalg.norm(table, axis=1)
        self.units = np.pad(table / self.lengths[:, None], ((0, 0), (0, -table.shape[1] % LANES)))
        self._hidden, self._out, self._spare = (np.empty_like(self.units) for _ in range(3))

    def encode(self) -> Array:
        kernels.weighted_sum(1, 0, *self._forward, self.units, self._hidden)
        zero_unless_positive(self._hidden, self._hidden)
        kernels.weighted_sum(1, 0, *self._forward, self._hidden, self._out)
        return self._out

    def step(self, pairs: Array, corruptions: Array, margin: float, rate: float) -> None:
        """SGD on the mean of max(0, L1(pair) + margin − L1(pair with one side replaced)).

        `corruptions[i, side]` are the nodes that replace that side of `pairs[i]`.
        """
        hinge_gradient(self.encode(), pairs, corruptions, np.float32(margin), self._spare)
        kernels.weighted_sum(1, 0, *self._backward, self._spare, self._out)
        zero_unless_positive(self._out, self._hidden)
        kernels.weighted_sum(1, 0, *self._backward, self._out, self._spare)
        descend(self.units, self.lengths, self._spare, np.float32(rate / corruptions.size))


@dataclass(frozen=True, eq=False)
class Manhattan(Scorer):
    """Minus the L1 distance of two float32 vectors."""

    sources: Array
    candidates: Array

    @cached_property
    def _blocks(self) -> Array:
        padded = np.pad(self.candidates, ((0, -len(self.candidates) % BLOCK), (0, 0)))
        return np.ascontiguousarray(padded.reshape(-1, BLOCK, padded.shape[1]).swapaxes(1, 2)).reshape(-1, BLOCK)

    def against_all(self, sources: Array) -> Array:
        return negated_distances(self.sources[sources], self._blocks)[:, : len(self.candidates)]

    def reversed(self) -> "Manhattan":
        return Manhattan(self.candidates, self.sources)


@dataclass(frozen=True)
class GcnAlign(Rival):
    """With fewer epochs, each step is longer, so that they add up to `travel` times the published schedule's."""

    effort: ClassVar = "epochs"
    problem: Problem

    def training_knobs(self) -> dict[str, Knob]:
        return {
            "epochs": Knob([15, 30, 60, 125, 250, 500, 1000, _EPOCHS], 250),
            "travel": Knob([0.03, 0.1, 0.3, 1.0, 3.0], 0.3),
            "margin": Knob([0.5, 1.0, 2.0, 3.0, 5.0], 3.0),
            "width": Knob([100, 200, 400], 200),
        }

    def fit_cost(self, settings: Settings) -> float:
        graph = self.problem.graph
        rows = 4 * graph.links.nnz + 24 * graph.node_count + 6 * _CORRUPTIONS * len(self.problem.train.rows)
        return 9e-11 * settings["epochs"] * settings["width"] * rows

    def score_cost(self, settings: Settings) -> float:
        return 2.5e-11 * settings["width"] * len(self.problem.graph.ends[1])

    def fit(self, settings: Settings, random: np.random.Generator) -> Model:
        graph, train, epochs = self.problem.graph, self.problem.train, settings["epochs"]
        assert graph.schema is not None
        table = random.standard_normal((graph.node_count, settings["width"]), np.float32) / np.float32(_NODES**0.5)
        encoder, pairs = Encoder(functional_adjacency(graph.schema), table), np.c_[train.rows, train.values]
        # The loss is a mean, so a rate in proportion to the pairs moves each of them equally far on any graph.
        rate = settings["travel"] * _RATE * _EPOCHS / epochs * len(pairs) / _PAIRS
        for epoch in range(epochs):
            if epoch % max(epochs // _REDRAWS, 1) == 0:
                corruptions = random.integers(graph.node_count, size=(len(pairs), 2, _CORRUPTIONS))
            encoder.step(pairs, corruptions, settings["margin"], rate)
        vectors = encoder.encode()[:, : settings["width"]]
        sources, candidates = (vectors[end.start : end.stop].copy() for end in graph.ends)
        return lambda _: Manhattan(sources, candidates)
