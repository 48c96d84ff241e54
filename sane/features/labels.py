"""Training labels, averaged over each node's surroundings without its own."""

import numpy as np
from scipy import sparse

from sane.data.dataset import Problem
from sane.features.neighbours import directions, transitions
from sane.graph.graph import either_way

FAINTEST = 1e-6  # labels that arrive with less probability than this fade to the training mean


def label_width(problem: Problem) -> int:
    names = len(problem.target.names)
    if problem.target.kind == "regression":
        return 2
    return 1 if problem.target.kind == "classification" and names == 2 else names


def encode_labels(problem: Problem) -> np.ndarray:
    """Float32 [training rows, `label_width`], less the mean, so that 0 says nothing either way."""
    values = problem.train.values
    if problem.target.kind == "classification":
        values = values[:, None] == np.arange(len(problem.target.names))[-label_width(problem) :]
    elif problem.target.kind == "regression":
        values = np.hstack([values, np.arcsinh(values)])  # a few large values would rule a plain mean
    return (values - values.mean(axis=0, dtype=np.float64)).astype(np.float32)


def propagate_labels(
    links: sparse.csr_array,
    directed: bool,
    labels: np.ndarray,
    labelled: np.ndarray,
    folds: np.ndarray,
    hops: int,
) -> np.ndarray:
    """Means of the `labelled` nodes' `labels`, weighted by each of these operators in turn.

    - P, for each direction. It has no diagonal.
    - P² less its diagonal, if `hops` ≥ 2.
    - P³ + … + P^hops less every entry that joins two nodes of one fold. That removes the diagonal too,
      which could not be computed in linear time.

    Labelled or not, every node is treated alike. Beyond one hop, directions are forgotten.
    """
    seeds = np.column_stack([labels, np.ones(len(labels))]) * labelled[:, None]  # the last column: weight
    sums = [transitions(side) @ seeds for side in directions(links, directed)]
    walk = transitions(either_way(links, directed))
    if hops >= 2:
        returning = walk.multiply(walk.T).sum(axis=1)
        sums.append(walk @ (walk @ seeds) - returning[:, None] * seeds)
    if hops >= 3:
        sums.append(_from_other_folds(walk.astype(np.float32), seeds.astype(np.float32), folds, hops))
    return np.hstack([total[:, :-1] / (total[:, -1:] + FAINTEST) for total in sums], dtype=np.float32)


def _from_other_folds(walk: sparse.csr_array, seeds: np.ndarray, folds: np.ndarray, hops: int) -> np.ndarray:
    total = np.zeros_like(seeds)
    for fold in np.unique(folds):
        inside = folds == fold
        reached = walk @ (walk @ (seeds * ~inside[:, None]))
        for _ in range(2, hops):
            reached = walk @ reached
            total[inside] += reached[inside]
    return total
