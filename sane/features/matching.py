"""Likely pairs of an alignment, grown from the known ones by the neighbours that they share."""

import numpy as np
from scipy import sparse

from sane.graph.graph import Graph

_COMMONEST = 150  # entities of one graph that may have a clue; a commoner one says little, and costs its square
_RARITY = 0.1  # a clue weighs the number that have it to minus this power
_SOFTNESS, _BALANCINGS = 0.025, 10
_DOUBT = 3.0  # each entity's affinity for having no counterpart
_SURE = 0.51  # of a row or column. Above a half, no entity is in two pairs, and no tie is broken by numbering


def grown_pairs(graph: Graph, pairs: np.ndarray, rounds: int) -> np.ndarray:
    """`pairs` ([2, count] of nodes), and then the guesses. Each round guesses anew from the last one's pairs."""
    guessed = pairs[:, :0]
    is_free = np.ones(graph.node_count, bool)
    is_free[pairs.ravel()] = False
    for _ in range(rounds):
        clues = sparse.diags_array(is_free, dtype=np.float32) @ _clues(graph, np.hstack([pairs, guessed]))
        left, right = (clues[end.start : end.stop] for end in graph.ends)
        guessed = _sure_pairs(sparse.csr_array(left @ right.T)) + np.array([[end.start] for end in graph.ends])
    return np.hstack([pairs, guessed])


def _clues(graph: Graph, pairs: np.ndarray) -> sparse.csr_array:
    """A row of nearly unit length for each node. A clue is a pair beside the node, with or without the relation."""
    schema = graph.schema
    assert schema is not None
    anchor_of = np.full(graph.node_count, -1)
    anchor_of[pairs] = np.arange(pairs.shape[1])
    anchored = anchor_of[schema.senders] >= 0
    nodes, anchors, kinds = schema.receivers[anchored], anchor_of[schema.senders[anchored]], schema.kinds[anchored]
    is_left = nodes < graph.ends[0].stop
    relation_count = len(schema.relations)
    translation = _translation(anchor_of[nodes], anchors, kinds, is_left, relation_count)
    # An edge of the left graph keeps its relation, and one of the right becomes those that it translates to.
    spoken = sparse.vstack([sparse.eye_array(relation_count), translation], format="csr")[
        kinds + relation_count * ~is_left
    ].tocoo()
    keys = np.r_[anchors[spoken.row] * (relation_count + 1) + spoken.col + 1, anchors * (relation_count + 1)]
    columns = np.unique(keys, return_inverse=True)[1]
    entries = np.r_[spoken.data, np.ones(len(nodes))], (np.r_[nodes[spoken.row], nodes], columns)
    clues = sparse.csr_array(entries, shape=(graph.node_count, columns.max(initial=0) + 1)).minimum(1)
    counts = np.array([(clues[end.start : end.stop] > 0).sum(0) for end in graph.ends])
    usable = (counts.min(0) > 0) & (counts.max(0) <= _COMMONEST)
    clues = clues @ sparse.diags_array(usable * np.maximum(counts.max(0), 1) ** -_RARITY)
    lengths = np.sqrt(clues.power(2).sum(1) + 1)
    return sparse.csr_array(sparse.diags_array(1 / lengths) @ clues)


def _translation(
    heads: np.ndarray, tails: np.ndarray, kinds: np.ndarray, is_left: np.ndarray, count: int
) -> sparse.csr_array:
    """Right relations × left ones: how alike they are, by the edges that join the same two pairs in both graphs."""
    both = heads >= 0
    edges = np.unique(heads[both] << 32 | tails[both], return_inverse=True)[1]
    left, right = (
        sparse.csr_array((np.ones(side.sum()), (edges[side], kinds[both][side])), shape=(len(edges), count))
        for side in (is_left[both], ~is_left[both])
    )
    shared = (right.T @ left).tocoo()
    shares = shared.data / (shared.sum(1)[shared.row] + 1)
    kept = shares > 0.1
    return sparse.csr_array((np.sqrt(shares[kept]), (shared.row[kept], shared.col[kept])), shape=(count, count))


def _sure_pairs(likeness: sparse.csr_array) -> np.ndarray:
    """Those that hold most of their row and of their column, once the rows and columns are balanced."""
    likeness.data = np.expm1(likeness.data / _SOFTNESS)
    columns = np.ones(likeness.shape[1])
    for _ in range(_BALANCINGS):
        rows = 1 / (likeness @ columns + _DOUBT)
        columns = 1 / (likeness.T @ rows + _DOUBT)
    shares = likeness.tocoo()
    rows = np.minimum(rows, 1 / (likeness @ columns + _DOUBT))
    sure = shares.data * rows[shares.row] * columns[shares.col] > _SURE
    return np.stack([shares.row[sure], shares.col[sure]]).astype(np.int64)
