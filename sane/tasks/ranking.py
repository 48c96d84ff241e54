"""Link prediction and alignment: how embeddings become a scorer."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from sane.data.dataset import Labels
from sane.graph.graph import Graph
from sane.sampling.links import link_counts
from sane.tasks.objectives import Objective
from sane.tasks.scorers import Factors, best_candidates

_SHORTLIST, _ROUNDS = 24, 8
_SOFTNESS = 0.025  # of a typical best score
_MOST_WEIGHT = 1e3  # for an entity that is on no shortlist
MOST_BALANCED = 4e9  # pairs of entities


def end_nodes(graph: Graph) -> np.ndarray:
    """The sources, then the candidates."""
    return np.concatenate([np.arange(end.start, end.stop) for end in graph.ends])


def factors_of(embeddings: np.ndarray, objective: Objective, counts: np.ndarray) -> Factors:
    """From the embeddings of some sources and then of all candidates, which have those `counts` of links."""
    return Factors(embeddings[: -len(counts)], objective.lengthened(embeddings[-len(counts) :], counts))


def candidate_counts(graph: Graph) -> np.ndarray:
    candidates = graph.ends[1]
    return link_counts(graph)[candidates.start : candidates.stop]


def with_links(graph: Graph, pairs: Labels) -> Graph:
    """Those that it lacks get a typical weight. An alignment's pairs never carry messages."""
    if graph.level == "alignment":
        return graph
    assert graph.schema is not None
    sources, candidates = graph.ends
    own = graph.schema.block(0)
    new = pairs.take(own[pairs.values - candidates.start, pairs.rows - sources.start] == 0)
    return graph.with_schema(graph.schema.adding(0, new.rows, new.values, float(np.median(own.data))))


def unmatched(matched: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The sources and the candidates that have no pair."""
    return np.flatnonzero(matched.sum(axis=1) == 0), np.flatnonzero(matched.sum(axis=0) == 0)


def balanced(factors: Factors, matched: sparse.csr_array) -> Factors:
    """With an offset for each entity that has no pair in `matched`, so that each is wanted about once.

    Without them, a few central entities are the nearest to many. These are Sinkhorn's, on each source's shortlist.
    """
    rows, columns = unmatched(matched)
    if not 0 < len(rows) * len(columns) <= MOST_BALANCED:
        return factors
    free = replace(factors, candidates=factors.candidates[columns])
    _, listed, scores, ranks = map(np.concatenate, zip(*best_candidates(free, rows, _SHORTLIST), strict=True))
    starts = np.flatnonzero(ranks == 1)
    best, typical = scores[starts], float(np.abs(scores[starts]).mean())
    softness = _SOFTNESS * (typical or 1.0)
    affinities = np.exp((scores - np.repeat(best, np.diff(starts, append=len(scores)))) / np.float64(softness))
    kernel = sparse.csr_array((affinities, listed, np.r_[starts, len(scores)]), shape=(len(rows), len(columns)))
    of_columns = np.ones(len(columns))
    for _ in range(_ROUNDS):
        of_rows = 1 / (kernel @ of_columns)
        of_columns = 1 / np.maximum(kernel.T @ of_rows * len(columns) / len(rows), 1 / _MOST_WEIGHT)
    left, right = (np.ones((count, 2), np.float32) for count in matched.shape)
    left[:, 0] = right[:, 1] = 0
    left[rows, 0], right[columns, 1] = softness * np.log(of_rows) - best + typical, softness * np.log(of_columns)
    return Factors(np.hstack([factors.sources, left]), np.hstack([factors.candidates, right]))
