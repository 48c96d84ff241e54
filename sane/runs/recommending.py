"""What a ranking's run predicts: each source's best candidates, or the scores of given pairs."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sane.data.dataset import Labels, joined_labels
from sane.errors import SaneError
from sane.features.member import Member, outputs
from sane.features.rankers import scorers_of
from sane.graph.graph import Graph
from sane.report.wording import format_duration
from sane.runs.folder import PAIRS
from sane.runs.given_pairs import read_pairs
from sane.runs.tables import embedding_rows, node_names
from sane.storage.arrays import load_arrays, save_arrays
from sane.tasks.held_out import pair_matrix, ruled_out
from sane.tasks.ranking import end_nodes, unmatched
from sane.tasks.scorers import Factors, averaged, best_candidates, ranking_cost

TOP = 20
MOST_LISTED = 20_000_000_000  # sources × candidates, about a minute's work: more are listed only on request


def save_pairs(folder: Path, fitted: Labels, known: Labels) -> None:
    """Those that the members were trained on, and all that the user gave."""
    parts = {"fitted": fitted, "known": known}
    save_arrays(folder / PAIRS, {name: np.stack([each.rows, each.values]) for name, each in parts.items()})


def load_pairs(folder: Path) -> tuple[Labels, Labels]:
    arrays = load_arrays(folder / PAIRS)
    return Labels(*arrays["fitted"]), Labels(*arrays["known"])


def renumbered(pairs: Labels, known: np.ndarray | None, node_count: int) -> Labels:
    """In a new graph whose node i was node known[i] of `node_count`. A pair that lost an end is dropped."""
    new = np.full(node_count, -1)
    if known is not None:
        new[known[known >= 0]] = np.flatnonzero(known >= 0)
    moved = Labels(new[pairs.rows], new[pairs.values])
    return moved.take((moved.rows >= 0) & (moved.values >= 0))


def listed_ends(graph: Graph, *taken: Labels) -> tuple[np.ndarray, np.ndarray]:
    """The sources that get a list, and the candidates for it. In an alignment, those that have no pair."""
    if graph.level == "alignment":
        return unmatched(pair_matrix(graph, *taken))
    return np.arange(len(graph.ends[0])), np.arange(len(graph.ends[1]))


def is_listed_unasked(graph: Graph, *taken: Labels) -> bool:
    return listed_pairs(graph, *taken) <= MOST_LISTED


def listed_pairs(graph: Graph, *taken: Labels) -> int:
    """How many scores the lists take."""
    return math.prod(map(len, listed_ends(graph, *taken)))


@dataclass(frozen=True, eq=False)
class Recommender:
    members: Sequence[Member]
    graph: Graph  # whose links carry messages
    ids: pa.Array | None
    fitted: Labels
    taken: Labels  # never offered, like the graph's own links
    known: np.ndarray | None = None  # as `outputs` takes it
    end_names: Sequence[str] = ()  # as `read_pairs` takes them

    @cached_property
    def _factors(self) -> Factors:
        return averaged(scorers_of(self.members, self.graph, pair_matrix(self.graph, self.fitted), self.known))

    def rows(
        self, top: int | None = None, pairs: object = None, embeddings: bool = False, header: bool = True
    ) -> Iterator[pa.Table]:
        if (top is not None) + (pairs is not None) + embeddings > 1:
            raise SaneError("--top, --pairs and --embeddings each ask for a different table.\nGive one of them.")
        if top is not None and (isinstance(top, bool) or not isinstance(top, int | np.integer) or top < 1):
            raise SaneError(f"--top is a number of candidates, not {top!r}.\nGive 1 or more.")
        if embeddings:
            return self._embeddings()
        if pairs is not None:
            return self._scored(pairs, header)
        if caveat := self.caveat():
            warnings.warn(caveat, stacklevel=4)
        return self.lists(top or TOP)

    def caveat(self) -> str | None:
        """What a user should know before the lists are made."""
        if not (count := listed_pairs(self.graph, self.taken)):
            return "Every entity of one graph has a known pair, so there is nothing to list."
        if is_listed_unasked(self.graph, self.taken):
            return None
        duration = format_duration(ranking_cost(count, 1, sum(each.network.out_channels for each in self.members)))
        return f"Listing the best candidates scores {count:,} pairs, which takes about {duration} on one core."

    def _table(self, sources: np.ndarray, candidates: np.ndarray, **columns: Any) -> pa.Table:
        spelled, (own, theirs) = node_names(self.graph, self.ids), self.graph.ends
        return pa.table(
            {"source": spelled(own.start + sources), "destination": spelled(theirs.start + candidates), **columns}
        )

    def lists(self, top: int = TOP) -> Iterator[pa.Table]:
        graph, factors, taken = self.graph, self._factors, self.taken
        sources, candidates = listed_ends(graph, taken)
        if graph.level == "alignment":
            factors, without = Factors(factors.sources, factors.candidates[candidates]), None
        else:
            assert graph.schema is not None
            linked = graph.schema.kinds == 0
            own = Labels(graph.schema.senders[linked], graph.schema.receivers[linked])
            without = ruled_out(graph, joined_labels(taken, own))
        yield self._table(sources[:0], candidates[:0], score=np.empty(0, np.float32), rank=sources[:0])
        for listed in best_candidates(factors, sources if len(candidates) else sources[:0], top, without):
            yield self._table(listed.sources, candidates[listed.candidates], score=listed.scores, rank=listed.ranks)

    def _scored(self, pairs: object, header: bool) -> Iterator[pa.Table]:
        sources, candidates = read_pairs(pairs, self.graph, self.ids, header, self.end_names)
        return iter([self._table(sources, candidates, score=self._factors.of_pairs(sources, candidates))])

    def _embeddings(self) -> Iterator[pa.Table]:
        """The first member's, of the sources and the candidates."""
        schema, nodes, spelled = self.graph.schema, np.unique(end_nodes(self.graph)), node_names(self.graph, self.ids)
        assert schema is not None
        (states,), types = outputs(self.members[:1], self.graph, self.known, rows=nodes), pa.array(schema.types)
        return embedding_rows(
            [states.numpy(force=True)],
            lambda rows: {"id": spelled(nodes[rows]), "type": types.take(schema.node_types[nodes[rows]])},
        )
