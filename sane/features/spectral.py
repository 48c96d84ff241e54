"""Where each node lies in the graph, from the leading eigenvectors of its adjacency."""

import numpy as np
from scipy import sparse

from sane.features.linear import leading_eigenvectors
from sane.features.neighbours import strengths

ROUNDS = 4
FILTER_DEGREE = 8  # higher, and the first eigenvector drowns the others in float32


def spectrum(links: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues and vectors of (D + τ)^-1/2 · A · (D + τ)^-1/2, for symmetric links.

    τ is the mean degree. Without it every component has the eigenvalue 1, and the smallest components and
    dangling chains take all the vectors.
    """
    if not links.nnz:
        return np.zeros(count, dtype=np.float32), np.zeros((links.shape[0], count), dtype=np.float32)
    degree = strengths(links)
    padded = degree + degree.mean()
    scale = sparse.diags_array(padded**-0.5)
    matrix = sparse.csr_array(scale @ links @ scale, dtype=np.float32)
    radius = float((degree / padded).max())  # no eigenvalue is further from zero

    def chebyshev(vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The polynomial that grows fastest above the least estimate while staying within ±1 below it."""
        cut = max(float(values.min()), 0.0)
        middle, reach = (cut - radius) / 2, (cut + radius) / 2
        previous, current = vectors, (matrix @ vectors - middle * vectors) / reach
        for _ in range(FILTER_DEGREE - 1):
            previous, current = current, (matrix @ current - middle * current) * (2 / reach) - previous
        return current

    return leading_eigenvectors(matrix.dot, links.shape[0], count, ROUNDS, chebyshev)
