"""Random walks, as DeepWalk, node2vec and metapath2vec take them."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba import njit
from scipy import sparse

from sane.features.neighbours import transitions
from sane.features.skipgram import Sequences
from sane.graph.schema import Schema


def random_walks(
    links: sparse.csr_array,
    origins: np.ndarray,
    length: int,
    random: np.random.Generator,
    *,
    p: float = 1.0,
    q: float = 1.0,
) -> Sequences:
    """One walk of at most `length` nodes from each origin. It steps from row to column until a dead end.

    After t → v, the neighbour x is drawn in proportion to its link's weight times 1/p if x is t, 1 if t
    links to x, and 1/q otherwise. Each row's columns must be sorted.
    """
    uniform = not links.nnz or links.data.min() == links.data.max()
    cumulative = np.empty(0) if uniform else np.concatenate([[0], np.cumsum(transitions(links).data)])
    biases = np.array([1 / p, 1, 1 / q])
    nodes = np.empty(len(origins) * length, dtype=np.int32)
    bounds = np.zeros(len(origins) + 1, dtype=np.int64)
    back, near, far = biases / biases.max()
    _walk(links.indptr, links.indices, cumulative, origins, length, back, near, far, random, nodes, bounds)
    return Sequences(nodes[: bounds[-1]], bounds)


def walk_origins(links: sparse.csr_array, walks: float, random: np.random.Generator) -> np.ndarray:
    """Every node that has a link, `walks` times over, in a new order each time."""
    linked = np.flatnonzero(np.diff(links.indptr))
    rounds = [random.permutation(linked) for _ in range(max(math.ceil(walks), 1))]
    return np.concatenate(rounds)[: round(walks * len(linked))]


def type_cycles(schema: Schema, start: int) -> list[tuple[int, ...]]:
    """Closed meta-paths, the shortest first: from type `start` to each other type by the shortest way, and back.

    (0, 1, 2, 1) stands for 0 → 1 → 2 → 1 → 0. A type with edges among its own nodes adds a path that takes one.
    """
    joined = {schema.relations[kind][1:3] for kind in np.flatnonzero(np.bincount(schema.kinds))}
    ways: list[tuple[int, ...]] = [(start,)]
    cycles = []
    for way in ways:  # grows, breadth first
        reached = {each[-1] for each in ways}
        further = [(*way, end) for end in range(len(schema.types)) if (way[-1], end) in joined and end not in reached]
        ways += further
        cycles += [way + way[:0:-1]] * ((way[-1], way[-1]) in joined) + [each + way[:0:-1] for each in further]
    return sorted(cycles, key=len)


def meta_path_walks(
    links: sparse.csr_array,
    type_starts: np.ndarray,
    cycles: Sequence[Sequence[int]],
    walks: float,
    length: int,
    random: np.random.Generator,
) -> Sequences:
    """About `walks` walks for each node on the cycles of types. Each follows one cycle until a dead end.

    They are plain walks on a graph that has a copy of a type's nodes for each place that it has in a cycle.
    """
    steps, originals, copies = [], [], 0
    for cycle in cycles:
        spans = [slice(*type_starts[kind : kind + 2]) for kind in cycle]
        starts = copies + np.cumsum([0, *(span.stop - span.start for span in spans)])
        for (here, there), shift in zip(pairwise([*spans, spans[0]]), np.roll(starts[:-1], -1), strict=True):
            steps.append((links[here, there], shift))
            originals.append(np.arange(here.start, here.stop, dtype=np.int32))
        copies = starts[-1]
    shifted = [
        sparse.csr_array((step.data, step.indices + shift, step.indptr), shape=(step.shape[0], copies))
        for step, shift in steps
    ]
    layered, nodes = sparse.vstack(shifted, format="csr"), np.concatenate(originals)
    linked = nodes[np.diff(layered.indptr) > 0]
    origins = walk_origins(layered, walks * len(np.unique(linked)) / max(len(linked), 1), random)
    tokens, bounds = random_walks(layered, origins, length, random)
    return Sequences(nodes[tokens], bounds)


@njit(nogil=True, cache=True)
def last_at_most(ordered: np.ndarray, start: int, stop: int, value: float) -> int:
    """The last position in [start, stop) that holds at most `value`, or else `start`."""
    size = stop - start
    while size > 1:
        half = size // 2
        start += half * (ordered[start + half] <= value)
        size -= half
    return start


@njit(nogil=True, cache=True)
def _walk(
    starts: np.ndarray,
    targets: np.ndarray,
    cumulative: np.ndarray,
    origins: np.ndarray,
    length: int,
    back: float,
    near: float,
    far: float,
    random: np.random.Generator,
    nodes: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Draws a neighbour by weight and accepts it with its bias, so that no table per link is needed."""
    end = 0
    for walk in range(len(origins)):
        previous, node = -1, origins[walk]
        nodes[end] = node
        end += 1
        while end - bounds[walk] < length and starts[node] < starts[node + 1]:
            first, last = starts[node], starts[node + 1]
            if len(cumulative):
                link = last_at_most(cumulative, first, last, cumulative[first] + random.random())
            else:
                link = first + int(random.random() * (last - first))
            candidate = targets[link]
            if previous >= 0 and last - first > 1 and min(back, near, far) < 1:
                draw, bias = random.random(), far
                if candidate == previous:
                    bias = back
                elif min(near, far) <= draw < max(near, far):  # only then does adjacency decide
                    found = last_at_most(targets, starts[previous], starts[previous + 1], candidate)
                    bias = near if targets[found] == candidate else far
                if draw >= bias:
                    continue
            previous, node = node, candidate
            nodes[end] = node
            end += 1
        bounds[walk + 1] = end
