"""EASE (Steck 2019): each item is a ridge regression on all the others.

With P = (XᵀX + λI)⁻¹, the weights are B = I − P/diag(P), column by column, and the scores are XB. With fewer users
than items the dual is smaller: K = (XXᵀ + λI)⁻¹ gives XP = KX, and λ·P_jj = 1 − x_jᵀKx_j.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import lapack

from sane.features.linear import one_blas_thread
from sane.graph.compiling import compiled
from sane.rivals.links import Links
from sane.rivals.tuning import Knob, Model, Rival, Settings
from sane.tasks.scorers import Scorer, chunks

LARGEST = 16_000  # rows of the matrix that is inverted; two such matrices take 2 GB
_SIZES = [500, 1000, 1500, 2000, 3000, 4000, 5000, 6000, 8000, 10_000, 12_000, 14_000, LARGEST]
_PENALTIES = [round(2 ** (half / 2), 1) for half in range(33)]


@dataclass(frozen=True, eq=False)
class _Regressions(Scorer):
    matrix: sparse.csr_array  # X, without the items that are left out
    inverse: np.ndarray  # P or K
    members: np.ndarray  # the items of P, or the users of K, ascending
    holders: sparse.csr_array | None  # items × the users of K; None: the inverse is P
    gains: np.ndarray  # −1/diag(P)
    boosts: np.ndarray  # of each item's score

    def against_all(self, sources: np.ndarray) -> np.ndarray:
        own = self.matrix[sources]
        if self.holders is None:
            scores = np.zeros(own.shape, np.float32)
            scores[:, self.members] = own[:, self.members] @ self.inverse
        else:
            rows = self.inverse[self.members.searchsorted(sources).clip(max=len(self.members) - 1)]
            rows[np.diff(own.indptr) == 0] = 0
            scores = torch.from_numpy(self.holders @ rows.T).T.contiguous().numpy()  # NumPy transposes more slowly
        scores *= self.gains * self.boosts
        scores[own.nonzero()] += self.boosts[own.indices]
        return scores


@dataclass(frozen=True)
class Ease(Rival):
    """It keeps the commonest `items`: all of them, where the linked users or items are few enough.

    Scores are multiplied by the item's count to the power `popularity`.
    """

    effort: ClassVar = "items"
    fewest_fits: ClassVar = 3
    links: Links

    def training_knobs(self) -> dict[str, Knob]:
        guess = np.sqrt(self.links.matrix.nnz) / 4
        whole = min(self._linked_counts())
        items: list[int | str] = [size for size in _SIZES if size < whole]
        items += ["all"] * (whole <= LARGEST)
        penalty = Knob(_PENALTIES, min(_PENALTIES, key=lambda value: abs(value - guess)))
        return {"penalty": penalty, "items": Knob(items, items[-1])}

    def scoring_knobs(self) -> dict[str, Knob]:
        return {"popularity": Knob([tenths / 10 for tenths in range(-10, 11)], 0.0)}

    def _linked_counts(self) -> tuple[int, int]:
        return int(np.count_nonzero(np.diff(self.links.matrix.indptr))), int(np.count_nonzero(self.links.counts))

    def _is_dual(self, settings: Settings) -> bool:
        users, items = self._linked_counts()
        return settings["items"] == "all" and users < items

    def _size(self, settings: Settings) -> int:
        return min(self._linked_counts()) if settings["items"] == "all" else settings["items"]

    def fit_cost(self, settings: Settings) -> float:
        size, dual = self._size(settings), self._is_dual(settings)
        lengths = (self.links.counts if dual else np.diff(self.links.matrix.indptr)).clip(max=size).astype(np.float64)
        return 1.2e-11 * size**3 + 1e-8 * size**2 + 1e-9 * (1 + dual) * float(lengths @ lengths)

    def tuning_memory(self, settings: Settings) -> float:
        return 2 * 4 * self._size(settings) ** 2  # the best inverse so far, and the next

    def score_cost(self, settings: Settings) -> float:
        (users, items), links = self.links.matrix.shape, self.links.matrix.nnz
        products = links if self._is_dual(settings) else self._size(settings) * (10 + links / users)
        return 1.5e-9 * items + 2e-10 * products

    def fit(self, settings: Settings, random: np.random.Generator) -> Model:
        matrix, counts, penalty, holders = self.links.matrix, self.links.counts, settings["penalty"], None
        if self._is_dual(settings):
            members = np.flatnonzero(np.diff(matrix.indptr))
            holders = matrix[members].T.tocsr()
            inverse = _ridge_inverse(holders, penalty)
            diagonal = (1 - _quadratic_forms(holders.indptr, holders.indices, inverse)) / penalty
        else:
            members = np.sort(np.argsort(-counts, kind="stable")[: self._size(settings)])
            inverse, diagonal = _ridge_inverse(matrix[:, members], penalty), np.ones(len(counts))
            diagonal[members] = inverse.diagonal()
            matrix = matrix @ sparse.diags_array(np.isin(np.arange(len(counts)), members).astype(np.float32))
        gains = (-1 / diagonal).astype(np.float32)
        return lambda chosen: _Regressions(
            matrix, inverse, members, holders, gains, counts.clip(min=1) ** np.float32(chosen["popularity"])
        )


def _ridge_inverse(matrix: sparse.csr_array, penalty: float) -> np.ndarray:
    """(MᵀM + penalty·I)⁻¹ for M of 0 and 1, in the memory of the result. NaN if float32 cannot factorise it."""
    size, columns = matrix.shape[1], matrix.tocsc()
    gram = _gram(columns.indptr, columns.indices, matrix.indptr, matrix.indices)
    gram.flat[:: size + 1] += penalty
    with one_blas_thread():  # LAPACK sees the transpose, so its upper triangle is the lower one here
        factor, failure = lapack.spotrf(gram.T, overwrite_a=True)
        inverse = lapack.spotri(factor, overwrite_c=True)[0].T
    for part in chunks(size, size):
        inverse[part] += np.triu(inverse[:, part].T, part.start + 1)
    if failure:
        inverse.fill(np.nan)
    return inverse


@compiled
def _gram(column_starts: np.ndarray, rows: np.ndarray, row_starts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    size = len(column_starts) - 1
    gram = np.zeros((size, size), np.float32)
    for column in range(size):
        for row in rows[column_starts[column] : column_starts[column + 1]]:
            for other in columns[row_starts[row] : row_starts[row + 1]]:
                gram[column, other] += 1
    return gram


@compiled
def _quadratic_forms(starts: np.ndarray, members: np.ndarray, square: np.ndarray) -> np.ndarray:
    """xᵀ·square·x for each row x of a sparse matrix of 0 and 1."""
    totals = np.zeros(len(starts) - 1)
    for row in range(len(totals)):
        own, total = members[starts[row] : starts[row + 1]], 0.0
        for first in own:
            for second in own:
                total += square[first, second]
        totals[row] = total
    return totals
