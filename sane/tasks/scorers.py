"""What ranks: a score for each pair of a source and a candidate, both numbered from 0 within their type."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from sane.graph.compiling import compiled
from sane.graph.primitives import linear

_CELLS = 1 << 22  # scores held at once
_FEWEST_ROWS = 16  # or else reading the candidates takes longer than scoring them
_LONGEST_INSERTION = 256  # a longer list is sorted


def chunks(rows: int, columns: int) -> Iterator[slice]:
    step = max(_CELLS // max(columns, 1), _FEWEST_ROWS)
    return (slice(start, start + step) for start in range(0, rows, step))


class Scorer(ABC):
    """A higher score means a likelier pair."""

    @abstractmethod
    def against_all(self, sources: np.ndarray) -> np.ndarray:
        """Float32 [sources, candidates], which the caller may overwrite. It is asked for a chunk at a time."""

    def reversed(self) -> "Scorer":
        """With the candidates as sources. An alignment is judged both ways, so its scorers must have this."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Factors(Scorer):
    """The dot product of two float32 vectors."""

    sources: np.ndarray
    candidates: np.ndarray

    @cached_property
    def _by_channel(self) -> np.ndarray:
        """The layout that the product reads."""
        return np.ascontiguousarray(self.candidates.T)

    def against_all(self, sources: np.ndarray) -> np.ndarray:
        return linear(torch.from_numpy(self.sources[sources]), torch.from_numpy(self._by_channel).T).numpy()

    def of_pairs(self, sources: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        scores = np.empty(len(sources), np.float32)
        for part in chunks(len(sources), self.sources.shape[1]):
            scores[part] = np.einsum("ij,ij->i", self.sources[sources[part]], self.candidates[candidates[part]])
        return scores

    def reversed(self) -> "Factors":
        return Factors(self.candidates, self.sources)


def averaged(members: Sequence[Factors]) -> Factors:
    """The mean of their scores."""
    sources, candidates = np.hstack([each.sources for each in members]), [each.candidates for each in members]
    return Factors(sources / np.float32(len(members)), np.hstack(candidates))


def ranking_cost(sources: int, candidates: int, width: int) -> float:
    """Counted seconds of scoring every pair by `Factors`, and of placing or listing the results."""
    return sources * candidates * (1e-9 + 1.3e-11 * width)


@compiled
def _keep_best(scores: np.ndarray, best: np.ndarray, columns: np.ndarray) -> None:
    """Each row's highest scores, in order, into `best`, which starts at −∞. Of equals the first wins."""
    top = best.shape[1]
    for row in range(len(scores)):
        own, kept, places = scores[row], best[row], columns[row]
        least = kept[top - 1]
        for column in range(len(own)):
            if own[column] > least:
                place = top - 1
                while place > 0 and kept[place - 1] < own[column]:
                    kept[place], places[place] = kept[place - 1], places[place - 1]
                    place -= 1
                kept[place], places[place] = own[column], column
                least = kept[top - 1]


class Listed(NamedTuple):
    """Each source's best candidates in turn, best first."""

    sources: np.ndarray
    candidates: np.ndarray
    scores: np.ndarray
    ranks: np.ndarray  # from 1


def best_candidates(
    factors: Factors, sources: np.ndarray, top: int, without: sparse.csr_array | None = None
) -> Iterator[Listed]:
    """A source gets fewer than `top` if `without`, which is sources × candidates, leaves it fewer."""
    top = min(top, len(factors.candidates))
    for part in chunks(len(sources), len(factors.candidates)):
        scores = factors.against_all(sources[part])
        if without is not None:
            scores[without[sources[part]].nonzero()] = -np.inf
        if 0 < top <= _LONGEST_INSERTION:
            best, columns = np.full((len(scores), top), -np.inf, np.float32), np.zeros((len(scores), top), np.int64)
            _keep_best(scores, best, columns)
        else:
            columns = np.argsort(-scores, kind="stable")[:, :top]
            best = np.take_along_axis(scores, columns, axis=1)
        rows, places = np.nonzero(best > -np.inf)
        yield Listed(sources[part][rows], columns[rows, places], best[rows, places], places + 1)
