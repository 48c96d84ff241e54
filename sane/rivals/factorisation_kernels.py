"""The CPU loops behind the factorisation machine. Its tables are C-ordered float32, and whole lanes wide."""

# Numba's vector type and intrinsics have their signatures only inside compiled code.
# mypy: disable-error-code="call-arg, var-annotated"

from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from scipy import sparse

from sane.features.walks import last_at_most
from sane.graph.compiling import compiled, inlined
from sane.graph.lanes import LANES, load, prefetch, store, store_head_sums, zeros

_SOURCE, _POSITIVE, _NEGATIVE = range(3)  # the rows of `sums`: p, and p + q for each candidate


class Rows(NamedTuple):
    """A CSR matrix, as kernels take it."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Rows":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))


@inlined
def _score(features: Rows, node: int, vectors: Array, weights: Array, sums: Array, slot: int, out: Array) -> float:
    """Adds the node's features to the source's, into `sums[slot]`. Each one pairs with all before it."""
    entries, paired = range(features.starts[node], features.starts[node + 1]), zeros(16)
    for column in range(0, vectors.shape[1], LANES):
        total = load(sums, _SOURCE, column, paired)
        for entry in entries:
            term = features.values[entry] * load(vectors, features.columns[entry], column, paired)
            paired, total = paired + term * total, total + term
        store(sums, slot, column, total)
    store_head_sums(out, 0, paired)
    score = out[0, 0]
    for entry in entries:
        score += features.values[entry] * weights[features.columns[entry]]
    return score


@inlined
def _raise(
    features: Rows, node: int, vectors: Array, weights: Array, sums: Array, slot: int, push: float, kept: float
) -> None:
    """Moves a candidate's parameters by `push` times the gradient of its score."""
    for entry in range(features.starts[node], features.starts[node + 1]):
        feature, value = features.columns[entry], features.values[entry]
        weights[feature] = kept * weights[feature] + push * value
        for column in range(0, vectors.shape[1], LANES):
            own = load(vectors, feature, column, zeros(16))
            store(vectors, feature, column, kept * own + push * value * (load(sums, slot, column, own) - value * own))


@inlined
def _has(rows: Rows, row: int, column: int) -> bool:
    place = last_at_most(rows.columns, rows.starts[row], rows.starts[row + 1], column)
    return rows.columns[place] == column


@compiled
def descend(
    pairs: Array,
    draws: Array,
    known: Rows,
    sources: Rows,
    candidates: Rows,
    vectors: Array,
    weights: Array,
    rate: np.float32,
    kept: np.float32,
) -> None:
    """A step for each pair, against the highest scoring of its `draws` that is not `known`."""
    sums, out = np.empty((3, vectors.shape[1]), np.float32), np.empty((1, 1), np.float32)
    for link in range(len(pairs)):
        source, positive, negative, highest = pairs[link, 0], pairs[link, 1], -1, np.float32(0)
        sums[_SOURCE] = 0
        _score(sources, source, vectors, weights, sums, _SOURCE, out)
        for turn in range(draws.shape[1]):
            coming = candidates.columns[candidates.starts[draws[min(link + 1, len(pairs) - 1), turn]]]
            for column in range(0, vectors.shape[1], LANES):
                prefetch(vectors, 4 * (coming * vectors.shape[1] + column))
            drawn = draws[link, turn]
            score = _score(candidates, drawn, vectors, weights, sums, _NEGATIVE, out)
            if (negative < 0 or score > highest) and not _has(known, source, drawn):
                negative, highest = drawn, score
        if negative < 0:
            continue
        lead = _score(candidates, positive, vectors, weights, sums, _POSITIVE, out)
        lead -= _score(candidates, negative, vectors, weights, sums, _NEGATIVE, out)
        push = rate / (np.float32(1) + np.exp(lead))
        _raise(candidates, positive, vectors, weights, sums, _POSITIVE, push, kept)
        _raise(candidates, negative, vectors, weights, sums, _NEGATIVE, -push, kept)
        for entry in range(sources.starts[source], sources.starts[source + 1]):
            feature, step = sources.columns[entry], push * sources.values[entry]
            for column in range(0, vectors.shape[1], LANES):
                gap = load(sums, _POSITIVE, column, zeros(16)) - load(sums, _NEGATIVE, column, zeros(16))
                store(vectors, feature, column, kept * load(vectors, feature, column, gap) + step * gap)


@compiled
def pull_together(neighbours: Array, vectors: Array, share: np.float32) -> None:
    for first, second in neighbours:
        for column in range(0, vectors.shape[1], LANES):
            one, other = load(vectors, first, column, zeros(16)), load(vectors, second, column, zeros(16))
            store(vectors, first, column, one + share * (other - one))
            store(vectors, second, column, other - share * (other - one))
