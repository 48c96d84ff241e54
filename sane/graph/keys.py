"""Sets of edges, as one int64 an edge. numpy's own set functions hash these, which is far slower than sorting."""

import numpy as np


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equal where both ends are, and ordered by `first`."""
    return first.astype(np.int64) << 32 | second.astype(np.int64)


def key_ends(keys: np.ndarray) -> np.ndarray:
    return np.stack([keys >> 32, keys & (2**32 - 1)])


def distinct(keys: np.ndarray) -> np.ndarray:
    """Each once, ascending."""
    ordered = np.sort(keys)
    return ordered[np.diff(ordered, prepend=-1) != 0]


def are_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.append(np.sort(others), np.iinfo(np.int64).max)
    return ordered[np.searchsorted(ordered, keys)] == keys
