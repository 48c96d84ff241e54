"""A factorisation machine (Rendle 2010) trained by BPR. With ids as its only features, it is matrix factorisation.

A pair with features x scores Σ w_f·x_f + Σ_{f<g} x_f·x_g·(v_f·v_g). Terms in the source's features alone change no
ranking. What is left is p·q + b, where p and q are Σ x_f·v_f over the source's and the candidate's features, and
b = Σ w_f·x_f + (|q|² − Σ |x_f·v_f|²)/2 over the candidate's.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from sane.features.neighbours import transitions, uncached_share
from sane.rivals.factorisation_kernels import Rows, descend, pull_together
from sane.rivals.links import Links
from sane.rivals.tuning import Knob, Model, Rival, Settings
from sane.tasks.scorers import Factors

_BATCH = 1 << 16  # links whose negatives are drawn at once


@dataclass(frozen=True, eq=False)
class Machine:
    sources: sparse.csr_array  # sources × features: x
    candidates: sparse.csr_array
    vectors: Array  # v
    weights: Array  # w

    def train(
        self, links: sparse.csr_array, neighbours: Array, settings: Settings, random: np.random.Generator
    ) -> None:
        """SGD, at a rate that falls linearly, on a link's softplus(negative's score − its own) + decay·|v, w|²/2.

        The negative is the highest scoring of `draws` candidates that the source lacks. Each row of `neighbours`
        names two features, and adds pull·|v_f − v_g|²/2.
        """
        sides, links = (Rows.of(self.sources), Rows.of(self.candidates)), links.sorted_indices()
        pairs, known = np.stack(links.nonzero(), axis=1).astype(np.uint32), Rows.of(links)
        for epoch in range(settings["epochs"]):
            rate = settings["learning_rate"] * (1 - epoch / settings["epochs"])
            steps, order = (np.float32(rate), np.float32(1 - rate * settings["decay"])), random.permutation(len(pairs))
            for start in range(0, len(pairs), _BATCH):
                batch = pairs.take(order[start : start + _BATCH], axis=0)
                draws = random.integers(links.shape[1], size=(len(batch), settings["draws"]), dtype=np.uint32)
                descend(batch, draws, known, *sides, self.vectors, self.weights, *steps)
            if settings.get("pull"):
                pull_together(neighbours, self.vectors, np.float32(min(rate * settings["pull"], 0.5)))

    def scorer(self) -> Factors:
        sources, candidates = self.sources @ self.vectors, self.candidates @ self.vectors
        squares = self.candidates.power(2) @ np.square(self.vectors).sum(axis=1)
        biases = self.candidates @ self.weights + (np.square(candidates).sum(axis=1) - squares) / 2
        return Factors(np.c_[sources, np.ones(len(sources), np.float32)], np.c_[candidates, biases])


@dataclass(frozen=True)
class MatrixFactorisation(Rival):
    """Every node has a vector, and side relations pull their ends together if `pull` is above zero."""

    effort: ClassVar = "epochs"
    links: Links

    def training_knobs(self) -> dict[str, Knob]:
        return {
            "decay": Knob([0.0003, 0.001, 0.003, 0.007, 0.015, 0.03, 0.06, 0.12, 0.25], 0.03),
            **self._side_knobs(),
            "draws": Knob([1, 2, 4, 8, 16, 32, 64], 16),
            "epochs": Knob([12, 20, 30, 45, 70, 100, 200, 400], 45),
            "learning_rate": Knob([0.01, 0.025, 0.05, 0.1, 0.2], 0.1),
            "width": Knob([16, 32, 64, 128, 256], 64),
        }

    def _side_knobs(self) -> dict[str, Knob]:
        return {"pull": Knob([0.0, 0.1, 0.3, 1.0, 3.0], 0.1)} if self.links.side_edges.nnz else {}

    def _features_per_link(self) -> float:
        return 1.0

    def fit_cost(self, settings: Settings) -> float:
        links, width = self.links, settings["width"]
        rows = links.matrix.nnz * (settings["draws"] + 5) * self._features_per_link()
        rows += bool(settings.get("pull")) * links.side_edges.nnz
        each = (1.5e-8 + 1e-10 * width) * (1 + 2 * uncached_share(links.graph, width))
        return settings["epochs"] * rows * each + 2e-8 * links.graph.node_count * width

    def _features(self, settings: Settings) -> tuple[sparse.csr_array, sparse.csr_array, Array]:
        """Of the sources and the candidates, and the pairs that are pulled together.

        Where links have a direction within one type, a node has one id as a source and another as a candidate.
        """
        links, count = self.links, self.links.graph.node_count
        shift = count * (links.sources == links.candidates and links.schema.relations[0].reverse != 0)
        ids = sparse.eye_array(count + shift, format="csr", dtype=np.float32)
        neighbours = np.stack(sparse.triu(links.side_edges).nonzero(), axis=1, dtype=np.int64)
        neighbours = np.r_[neighbours, neighbours + shift] if shift else neighbours
        return ids[links.sources], ids[shift:][links.candidates], neighbours

    def fit(self, settings: Settings, random: np.random.Generator) -> Model:
        sources, candidates, neighbours = self._features(settings)
        count, width = sources.shape[1], settings["width"]
        vectors = random.standard_normal((count, width), np.float32) * np.float32(0.1 / np.sqrt(width))
        machine = Machine(sources, candidates, vectors, np.zeros(count, np.float32))
        machine.train(self.links.matrix, neighbours, settings, random)
        scorer = machine.scorer()
        return lambda _: scorer


class FactorisationMachine(MatrixFactorisation):
    """An id has x = 1, and a node's side values share x = `side` between them."""

    def _side_knobs(self) -> dict[str, Knob]:
        return {"side": Knob([0.25, 0.5, 1.0, 2.0], 1.0)}

    def _features_per_link(self) -> float:
        links = self.links
        held = np.diff(links.source_values.indptr) @ np.diff(links.matrix.indptr) / 4
        return 1 + float(held + np.diff(links.candidate_values.indptr) @ links.counts) / links.matrix.nnz / 2

    def _features(self, settings: Settings) -> tuple[sparse.csr_array, sparse.csr_array, Array]:
        sources, candidates, neighbours = super()._features(settings)
        sides = [
            settings["side"] * transitions(each) for each in (self.links.source_values, self.links.candidate_values)
        ]
        features = sparse.block_array([[sources, sides[0], None], [candidates, None, sides[1]]], format="csr")
        features = features.astype(np.float32)
        return features[: sources.shape[0]], features[sources.shape[0] :], neighbours
