"""What ranks: a score for each pair of a source and a candidate, both numbered from 0 within their type."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sane.graph.primitives import linear

_CELLS = 1 << 22  # scores held at once
_FEWEST_ROWS = 16  # or else reading the candidates takes longer than scoring them


def chunks(rows: int, columns: int) -> Iterator[slice]:
    step = max(_CELLS // max(columns, 1), _FEWEST_ROWS)
    return (slice(start, start + step) for start in range(0, rows, step))


class Scorer(ABC):
    """A higher score means a likelier pair."""

    @abstractmethod
    def against_all(self, sources: np.ndarray) -> np.ndarray:
        """Float32 [sources, candidates], which the caller may overwrite. It is asked for a chunk at a time."""

    def of_pairs(self, sources: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        scores = np.empty(len(sources), np.float32)
        for part in chunks(len(sources), self.against_all(sources[:1]).size):
            scores[part] = np.take_along_axis(self.against_all(sources[part]), candidates[part, None], axis=1)[:, 0]
        return scores

    def reversed(self) -> "Scorer":
        """With the candidates as sources. An alignment is judged both ways, so its scorers must have this."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Factors(Scorer):
    """The dot product of two float32 vectors."""

    sources: np.ndarray
    candidates: np.ndarray

    def against_all(self, sources: np.ndarray) -> np.ndarray:
        return linear(torch.from_numpy(self.sources[sources]), torch.from_numpy(self.candidates)).numpy()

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
