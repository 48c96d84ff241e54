"""Dense linear algebra whose results depend on neither the thread count nor chance."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

Operator = Callable[[np.ndarray], np.ndarray]
SPARE_VECTORS = 8  # iterating on a few more vectors than are wanted speeds up the last of them


class _BlasLimit:
    """BLAS has one thread count for the whole process, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(threadpool_limits(1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


one_blas_thread = _BlasLimit()


def leading_eigenvectors(
    operator: Operator,
    size: int,
    count: int,
    rounds: int,
    amplify: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues of a symmetric operator and their vectors, by subspace iteration.

    `amplify(vectors, values)` strengthens the wanted part of the current estimates. The work is fixed, so
    where eigenvalues lie very close the result is a mixture of their vectors. Each vector's largest entry
    is positive. Eigenvalues that are missing, negative or mere rounding come back as 0 with a zero vector.
    """
    vectors = np.random.default_rng(0).standard_normal((size, min(size, count + SPARE_VECTORS)), np.float32)
    values = np.zeros(vectors.shape[1], dtype=np.float32)
    with one_blas_thread():
        for _ in range(rounds):
            basis = np.ascontiguousarray(np.linalg.qr(amplify(vectors, values))[0])
            values, rotation = np.linalg.eigh(basis.T @ operator(basis))
            vectors = basis @ rotation
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    real = values > 1e-5 * np.abs(values).max()
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    missing = (0, count - len(values))
    return np.pad(values * real, missing), np.pad(vectors * (signs * real), ((0, 0), missing))
