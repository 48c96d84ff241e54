"""Full ranking: where a scorer puts held-out pairs among all the candidates that a source is not known to have."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from sane.data.dataset import Labels, Problem
from sane.errors import SaneError
from sane.graph.compiling import compiled
from sane.graph.graph import Graph
from sane.tasks.scorers import Scorer, chunks

DEFAULT_METRICS = {"link": "recall@20", "alignment": "hits@1"}
_METRIC = re.compile(r"(recall|ndcg|hits)@[1-9]\d{0,8}|mrr|auc")
_QUICK_CELLS, _QUICK_SOURCES = 50_000_000, 500  # scores in one validation, unless that leaves fewer sources
_SORTED_FROM = 128  # pairs of one source: fewer are placed faster by counting


def metric_of(problem: Problem) -> str:
    metric = (problem.metric or DEFAULT_METRICS[problem.graph.level]).lower()
    if not _METRIC.fullmatch(metric):
        raise SaneError(f"{metric!r} is no ranking metric.\nUse recall@K, ndcg@K or hits@K with any K, mrr or auc.")
    return metric


def pair_matrix(graph: Graph, *parts: Labels) -> sparse.csr_array:
    """Boolean sources × candidates. An undirected link within one type counts from both its ends."""
    sources, candidates = graph.ends
    rows = np.concatenate([part.rows for part in parts]) - sources.start
    columns = np.concatenate([part.values for part in parts]) - candidates.start
    if graph.level == "link" and graph.schema is not None and graph.schema.relations[0].reverse == 0:
        rows, columns = np.r_[rows, columns], np.r_[columns, rows]
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(sources), len(candidates)))


def ruled_out(graph: Graph, *known: Labels) -> sparse.csr_array:
    """What is never offered to a source: what it already has, and itself."""
    pairs, (sources, candidates) = pair_matrix(graph, *known), graph.ends
    return pairs + sparse.eye_array(len(sources), dtype=bool, format="csr") if sources == candidates else pairs


@compiled
def _count_beaten(
    scores: np.ndarray, offsets: np.ndarray, own: np.ndarray, below: np.ndarray, tied: np.ndarray
) -> None:
    """For each of a row's `own` scores, how many of the row are lower, and how many equal. NaN is neither."""
    for row in range(len(scores)):
        others, first, last = scores[row], offsets[row], offsets[row + 1]
        if last - first >= _SORTED_FROM:
            others = np.sort(others[~np.isnan(others)])
        for pair in range(first, last):
            score, lower, equal = own[pair], np.int32(0), np.int32(0)
            if last - first < _SORTED_FROM:
                for column in range(len(others)):
                    lower = np.int32(lower + np.int32(others[column] < score))
                    equal = np.int32(equal + np.int32(others[column] == score))
            elif not np.isnan(score):
                lower = np.int32(np.searchsorted(others, score))
                equal = np.int32(np.searchsorted(others, score, side="right") - lower)
            below[pair], tied[pair] = lower, equal


@dataclass(frozen=True, eq=False)
class Places:
    """Of each source's held-out pairs in turn, best first."""

    offsets: np.ndarray  # [sources + 1]
    ranks: np.ndarray  # from 1, behind every tie
    beaten: np.ndarray  # the share of the other candidates that score lower; a tie counts half

    def by_source(self, metric: str) -> np.ndarray:
        """MRR and Hits go by a source's best-placed pair."""
        name, _, cut = metric.partition("@")
        starts, counts = self.offsets[:-1], np.diff(self.offsets)
        if name == "auc":
            return np.add.reduceat(self.beaten, starts) / counts
        if name == "mrr":
            return 1 / self.ranks[starts]
        found = (self.ranks <= int(cut)).astype(np.float64)
        if name == "hits":
            return found[starts]
        if name == "recall":
            return np.add.reduceat(found, starts) / counts
        ideal = np.cumsum(1 / np.log2(np.arange(counts.max()) + 2))[np.minimum(counts, int(cut)) - 1]
        return np.add.reduceat(found / np.log2(self.ranks + 1), starts) / ideal


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Pairs to find. The matrices are sources × candidates."""

    metric: str
    wanted: sparse.csr_array
    known: sparse.csr_array  # left out of the ranking
    sources: np.ndarray  # those that are judged
    closed: np.ndarray  # the candidates that no source is offered

    @classmethod
    def of(cls, metric: str, wanted: sparse.csr_array, known: sparse.csr_array, closed: ArrayLike = ()) -> "HeldOut":
        return cls(metric, wanted, known, np.flatnonzero(np.diff(wanted.indptr)), np.asarray(closed, np.int64))

    def sampled(self, cells: int = _QUICK_CELLS) -> "HeldOut":
        """With always the same sources: by default, few enough to judge every few epochs."""
        count = max(cells // self.wanted.shape[1], _QUICK_SOURCES)
        return replace(self, sources=np.sort(np.random.default_rng(0).permutation(self.sources)[:count]))

    def places(self, scorer: Scorer) -> Places:
        wanted, width = self.wanted[self.sources], self.wanted.shape[1]
        below, tied, others = (np.empty(count, np.int64) for count in (wanted.nnz, wanted.nnz, len(self.sources)))
        is_open = np.ones(width, np.int64)
        is_open[self.closed] = 0
        blanks = np.where(is_open, 0, np.nan).astype(np.float32)
        for part in chunks(len(self.sources), width):
            scores = np.ascontiguousarray(scorer.against_all(self.sources[part]), np.float32)
            own, pairs = wanted[part], slice(*wanted.indptr[part.start : part.stop + 1][[0, -1]])
            found, taken = scores[own.nonzero()], own + self.known[self.sources[part]]
            scores[taken.nonzero()] = np.nan
            if len(self.closed):
                scores += blanks
            others[part] = is_open.sum() - taken @ is_open
            _count_beaten(scores, own.indptr.astype(np.int64), found, below[pairs], tied[pairs])
        owners = np.repeat(np.arange(len(others)), np.diff(wanted.indptr))
        order = np.lexsort((-below, owners))
        rivals, own_ahead = others[owners], np.arange(wanted.nnz) - wanted.indptr[owners]
        beaten = np.where(rivals, (below + tied / 2)[order] / np.maximum(rivals, 1), 0.5)
        return Places(wanted.indptr, rivals - below[order] + own_ahead + 1, beaten)

    def measure(self, scorer: Scorer) -> float:
        return float(self.places(scorer).by_source(self.metric).mean())


def validation_of(problem: Problem) -> HeldOut:
    """An alignment's are ranked among all entities that have no training pair."""
    known = ruled_out(problem.graph, problem.train)
    closed = known.indices if problem.graph.level == "alignment" else ()
    return HeldOut.of(metric_of(problem), pair_matrix(problem.graph, problem.validation), known, closed)
