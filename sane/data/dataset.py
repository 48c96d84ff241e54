"""A graph with its labels, divided so that a search cannot reach the test labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sane.graph.graph import Graph

if TYPE_CHECKING:
    import pyarrow as pa

TaskKind = Literal["classification", "multi-label", "regression", "ranking"]
FOLDS = 3


@dataclass(frozen=True)
class Target:
    """What is predicted. `names` has one entry per network output, spelled as the user spelled it:
    the classes seen outside the test split, the labels of a multi-label task, or the regressed column.
    """

    kind: TaskKind
    names: tuple[str | int | float | bool, ...]


@dataclass(frozen=True, eq=False)
class Labels:
    """Some nodes and their answers.

    `values` is int64 [rows] for classification (-1 for a class that only the test split has), float32
    [rows, labels] of 0 and 1 for multi-label, and float32 [rows, 1] in the user's units for regression.
    A ranking's labels are pairs of nodes: `rows` are the sources, which repeat, and `values` the destinations.
    """

    rows: np.ndarray  # int64, ascending
    values: np.ndarray

    def take(self, chosen: np.ndarray) -> "Labels":
        return Labels(self.rows[chosen], self.values[chosen])


def joined_labels(*parts: Labels) -> Labels:
    rows = np.concatenate([part.rows for part in parts])
    return Labels(rows, np.concatenate([part.values for part in parts])).take(np.argsort(rows))


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a search may see."""

    graph: Graph
    target: Target
    train: Labels
    validation: Labels
    test_rows: np.ndarray
    metric: str | None = None  # None: inferred from the training labels
    inductive: bool = False  # held-out nodes are cut from the graph while training
    random_split: bool = False  # so training and validation rows may trade places

    @property
    def held_out_rows(self) -> np.ndarray:
        """The validation rows, then the test rows."""
        return np.r_[self.validation.rows, self.test_rows]

    @cached_property
    def seen_nodes(self) -> np.ndarray:
        """Those that scalings and inputs are fitted on: all but the held-out ones, and their like."""
        graph = self.graph
        if graph.level == "node":
            return np.r_[self.train.rows, graph.row_count : graph.node_count]
        if graph.level == "graph":
            return np.flatnonzero(np.isin(np.asarray(graph.parts), self.train.rows))
        return np.arange(graph.node_count)

    def refolded(self, fold: int) -> "Problem":
        """With one of FOLDS disjoint parts of the training rows as validation, and all other rows to train on."""
        size = min(len(self.validation.rows), len(self.train.rows) // FOLDS)
        known = joined_labels(self.train, self.validation)
        held = np.random.default_rng(0).permutation(self.train.rows)[fold * size : (fold + 1) * size]
        is_held = np.isin(known.rows, held)
        return replace(self, train=known.take(~is_held), validation=known.take(is_held))


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    problem: Problem
    test: Labels | None  # only the final scoring reads these
    split: str  # how the nodes were divided, in a few words
    ids: "pa.Array | None" = None  # as text: of all nodes, type by type, or of a graph task's graphs; None: numbers
    id_column: str = "id"
    summary: tuple[str, ...] = ()  # what was understood of the input, a line a fact
    encoding: dict[str, Any] = field(default_factory=dict)  # JSON that encodes new tables the same way
    # What gives these nodes' features again, as arguments of `Run.predict`; empty if they came from memory.
    origin: dict[str, str] = field(default_factory=dict)
    unscored: Labels | None = None  # held-out links that an earlier link gives away: known, but not judged

    @property
    def known_labels(self) -> Labels:
        return joined_labels(*self.labelled_parts, *filter(None, [self.unscored]))

    @property
    def labelled_parts(self) -> list[Labels]:
        """Training, validation and any test: for what follows the final scoring, and for planning by their sizes."""
        return [part for part in (self.problem.train, self.problem.validation, self.test) if part is not None]
