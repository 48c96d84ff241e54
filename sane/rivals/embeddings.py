"""Baselines on the skip-gram trainer. They differ in their sequences, and all rank with frozen embeddings."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from sane.features.columns import reciprocal
from sane.features.neighbours import transitions, uncached_share
from sane.features.skipgram import Sequences, SideFields, skip_gram
from sane.features.walks import meta_path_walks, random_walks, type_cycles, walk_origins
from sane.rivals.links import Links
from sane.rivals.tuning import Knob, Model, Rival, Settings
from sane.tasks.scorers import Factors

LONGEST_BASKET = 64
_LENGTH = 40  # of a walk
_PASSES = [2, 3, 4, 6, 10, 15, 25, 40, 80]
_BIASES = [0.25, 0.5, 1.0, 2.0, 4.0]
Tables = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # the candidates' z and y, and the sources' z


@dataclass(frozen=True)
class _SkipGram(Rival):
    """A source's `query` is its own centre vector, or the mean of those of what it has. `similarity` is the cosine
    with a candidate's centre, or the dot product with its context. Both leave out how common a candidate is, so
    `popularity` adds its log count, in standard deviations of the similarity.
    """

    effort: ClassVar = "passes"
    links: Links

    @abstractmethod
    def tables(self, settings: Settings, random: np.random.Generator) -> Tables: ...

    @abstractmethod
    def rows_touched(self, settings: Settings) -> float:
        """In one pass."""

    def training_knobs(self) -> dict[str, Knob]:
        return {
            "learning_rate": Knob([0.006, 0.012, 0.025, 0.05, 0.1], 0.025),
            "passes": Knob(_PASSES, 6),
            "width": Knob([16, 32, 64, 128, 256], 32),
        }

    def scoring_knobs(self) -> dict[str, Knob]:
        return {
            "popularity": Knob([0.0, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0], 0.35),
            "similarity": Knob(["cosine", "context"], "context"),
        }

    def fit_cost(self, settings: Settings) -> float:
        width = settings["width"]
        each = (2e-8 + 3e-10 * width) * (1 + 2 * uncached_share(self.links.graph, 2 * width))
        return settings["passes"] * self.rows_touched(settings) * each

    def fit(self, settings: Settings, random: np.random.Generator) -> Model:
        centres, contexts, own = self.tables(settings, random)
        means, prior = transitions(self.links.matrix).astype(np.float32), np.log1p(self.links.counts)

        def scorer(chosen: Settings) -> Factors:
            scaled = _unit_rows if chosen["similarity"] == "cosine" else np.asarray
            sources = scaled(own if chosen.get("query") == "own" and own is not None else means @ scaled(centres))
            candidates = scaled(centres) if chosen["similarity"] == "cosine" else contexts
            spread = np.einsum("ik,jk->ij", *(each[:: 1 + len(each) // 128] for each in (sources, candidates))).std()
            weights = np.full(len(sources), chosen["popularity"] * spread, np.float32)
            return Factors(np.c_[sources, weights], np.c_[candidates, prior])

        return scorer


def _unit_rows(table: np.ndarray) -> np.ndarray:
    return table * reciprocal(np.sqrt(np.einsum("ij,ij->i", table, table)))[:, None]


def _trainer_options(settings: Settings) -> Settings:
    return {name: settings.get(name) for name in ("width", "window", "learning_rate")}


def baskets(matrix: sparse.csr_array, keep: np.ndarray, passes: int, random: np.random.Generator) -> Sequences:
    """Each row's columns, `passes` times over. Each time, column j is kept with chance `keep[j]`, the rows come in a
    new order, and one that is longer than LONGEST_BASKET is dealt at random into baskets that are not.
    """
    tokens, lengths = [], []
    for _ in range(passes):
        rows = matrix[random.permutation(matrix.shape[0])]
        items, bounds = Sequences(rows.indices, rows.indptr).keeping(random.random(rows.nnz) < keep[rows.indices])
        sizes = np.diff(bounds)
        tokens.append(items[np.argsort(np.repeat(np.arange(len(sizes)), sizes) + random.random(len(items)))])
        pieces = -(-sizes // LONGEST_BASKET)
        turn = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        lengths.append((np.repeat(sizes, pieces) + turn) // np.repeat(pieces, pieces))
    return Sequences(np.concatenate(tokens, dtype=np.int32), np.r_[0, np.cumsum(np.concatenate(lengths))])


class Item2Vec(_SkipGram):
    """Every two items of one source are a pair. One with f times the mean count is kept with chance √(threshold/f)."""

    def training_knobs(self) -> dict[str, Knob]:
        return super().training_knobs() | {"threshold": Knob([1, 4, 16, 64, 256], 256)}

    def rows_touched(self, settings: Settings) -> float:
        sizes = np.diff(self.links.matrix.indptr).astype(np.float64)
        return float(sizes @ (sizes.clip(max=LONGEST_BASKET) + 6))

    def tables(self, settings: Settings, random: np.random.Generator) -> Tables:
        matrix, counts = self.links.matrix, self.links.counts
        keep = np.sqrt(settings["threshold"] * counts[counts > 0].mean() / counts.clip(min=1))
        sequences = baskets(matrix, keep, settings["passes"], random)
        return *skip_gram(sequences, len(counts), random, **_trainer_options(settings)), None


class _Walking(_SkipGram):
    """A pass is a walk from each node."""

    def training_knobs(self) -> dict[str, Knob]:
        return super().training_knobs() | {"window": Knob([1, 2, 3, 5, 7, 10], 3)}


class Eges(_Walking):
    """Walks from item to item by way of a source that has both. An item's centre mixes its id and side values."""

    def rows_touched(self, settings: Settings) -> float:
        links = self.links
        fields = 1 + float(np.diff(links.candidate_values.indptr) @ links.counts) / links.matrix.nnz
        return np.count_nonzero(links.counts) * _LENGTH * (settings["window"] + 8 + 2 * fields)

    def tables(self, settings: Settings, random: np.random.Generator) -> Tables:
        matrix, count = self.links.matrix, len(self.links.counts)
        both = sparse.block_array([[None, matrix.T], [matrix, None]], format="csr")
        walks = random_walks(both, walk_origins(both[:count], settings["passes"], random), 2 * _LENGTH, random)
        side, options = SideFields.of(self.links.candidate_values), _trainer_options(settings)
        return *skip_gram(walks.keeping(walks.tokens < count), count, random, side=side, **options), None


class DeepWalk(_Walking):
    """Uniform walks over the training links and, with `side_edges`, the other relations."""

    def training_knobs(self) -> dict[str, Knob]:
        side = {"side_edges": Knob([False, True], False)} if self.links.side_edges.nnz else {}
        return super().training_knobs() | side

    def scoring_knobs(self) -> dict[str, Knob]:
        return super().scoring_knobs() | {"query": Knob(["own", "history"], "own")}

    def edges(self, settings: Settings) -> sparse.csr_array:
        links = self.links
        return links.own_edges.maximum(links.side_edges) if settings.get("side_edges") else links.own_edges

    def rows_touched(self, settings: Settings) -> float:
        return np.count_nonzero(np.diff(self.edges(settings).indptr)) * _LENGTH * (settings["window"] + 6)

    def tables(self, settings: Settings, random: np.random.Generator) -> Tables:
        edges, biases = self.edges(settings), {name: settings.get(name, 1.0) for name in ("p", "q")}
        walks = random_walks(edges, walk_origins(edges, settings["passes"], random), _LENGTH, random, **biases)
        return self.trained(walks, settings, random)

    def trained(
        self, walks: Sequences, settings: Settings, random: np.random.Generator, starts: np.ndarray | None = None
    ) -> Tables:
        links, options = self.links, _trainer_options(settings)
        centres, contexts = skip_gram(walks, links.graph.node_count, random, type_starts=starts, **options)
        return centres[links.candidates], contexts[links.candidates], centres[links.sources]


class Node2Vec(DeepWalk):
    def training_knobs(self) -> dict[str, Knob]:
        return {"p": Knob(_BIASES, 2.0), "q": Knob(_BIASES, 1.0)} | super().training_knobs()


class MetaPath2Vec(DeepWalk):
    """Walks along the `paths` shortest meta-paths from the sources' type, with negatives of the context's type."""

    def _cycles(self) -> list[tuple[int, ...]]:
        """The one that takes the training links comes first."""
        _, source, destination, _ = self.links.schema.relations[0]
        return sorted(type_cycles(self.links.schema, source), key=lambda cycle: cycle[-1] != destination)

    def training_knobs(self) -> dict[str, Knob]:
        return {"paths": Knob(range(1, len(self._cycles()) + 1), 1)} | _Walking.training_knobs(self)

    def edges(self, settings: Settings) -> sparse.csr_array:
        return super().edges({"side_edges": settings["paths"] > 1})

    def tables(self, settings: Settings, random: np.random.Generator) -> Tables:
        starts, cycles = self.links.schema.starts, self._cycles()[: settings["paths"]]
        walks = meta_path_walks(self.edges(settings), starts, cycles, settings["passes"], _LENGTH, random)
        return self.trained(walks, settings, random, starts)
