"""Random walks, as DeepWalk and node2vec take them."""

import numpy as np
from numba import njit
from scipy import sparse

from sane.features.neighbours import transitions
from sane.features.skipgram import Sequences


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


@njit(nogil=True, cache=True)
def _last_at_most(ordered: np.ndarray, start: int, stop: int, value: float) -> int:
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
                link = _last_at_most(cumulative, first, last, cumulative[first] + random.random())
            else:
                link = first + int(random.random() * (last - first))
            candidate = targets[link]
            if previous >= 0 and last - first > 1 and min(back, near, far) < 1:
                draw, bias = random.random(), far
                if candidate == previous:
                    bias = back
                elif min(near, far) <= draw < max(near, far):  # only then does adjacency decide
                    found = _last_at_most(targets, starts[previous], starts[previous + 1], candidate)
                    bias = near if targets[found] == candidate else far
                if draw >= bias:
                    continue
            previous, node = node, candidate
            nodes[end] = node
            end += 1
        bounds[walk + 1] = end
