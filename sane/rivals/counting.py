"""Baselines that only count."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sane.rivals.links import Links
from sane.rivals.tuning import Knob, Model, Rival, Settings
from sane.tasks.scorers import Factors, Scorer

_DISCOUNTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"none": np.ones_like, "log": np.log, "degree": np.positive}


@dataclass(frozen=True)
class Popularity(Rival):
    """Everyone is offered the candidates with the most training links."""

    links: Links

    def fit(self, settings: Settings, random: np.random.Generator) -> Model:
        return lambda _: Factors(np.ones((self.links.matrix.shape[0], 1), np.float32), self.links.counts[:, None])


@dataclass(frozen=True, eq=False)
class _SharedNeighbours(Scorer):
    edges: sparse.csr_array
    discounted: sparse.csr_array
    tie_breaks: np.ndarray

    def against_all(self, sources: np.ndarray) -> np.ndarray:
        scores = (self.edges[sources] @ self.discounted).toarray()
        scores += self.tie_breaks
        return scores


@dataclass(frozen=True)
class CommonNeighbours(Rival):
    """Σ 1/discount(degree) over the neighbours that two nodes share; popularity breaks ties.

    The logarithm gives Adamic-Adar, the degree itself resource allocation, and no discount the plain count.
    """

    links: Links

    def scoring_knobs(self) -> dict[str, Knob]:
        return {"discount": Knob(list(_DISCOUNTS), "log")}

    def score_cost(self, settings: Settings) -> float:
        degrees = np.diff(self.links.own_edges.indptr).astype(np.float64)
        return 1e-8 * (degrees @ degrees) / len(self.links.counts) + 1e-9 * len(self.links.counts)

    def fit(self, settings: Settings, random: np.random.Generator) -> Model:
        nodes, counts = self.links.sources, self.links.counts
        edges = self.links.own_edges[nodes, nodes]
        degrees = edges.sum(axis=1).clip(min=2)  # a node with one neighbour joins no two

        def scorer(chosen: Settings) -> Scorer:
            weights = 1 / _DISCOUNTS[chosen["discount"]](degrees)
            tie_breaks = 1e-3 * weights.min() * counts / counts.max(initial=1)
            return _SharedNeighbours(edges, sparse.diags_array(weights).tocsr() @ edges, tie_breaks)

        return scorer
