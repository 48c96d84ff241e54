"""The seeded split of an edge task."""

from collections.abc import Iterable

import numpy as np

from sane.data.splits import Split, choose_split
from sane.data.targets import Answers
from sane.data.typed import EdgeSet
from sane.graph.keys import are_among, pair_keys


def split_edges(split: str | int | None, answers: Answers, edges: EdgeSet, columns: Iterable[np.ndarray]) -> Split:
    """Rows with the same ends and the same `columns` stay together, or one would tell the other's label."""
    rows, strata = answers.rows, answers.strata()
    ends = np.sort(edges.ends, axis=0) if _has_no_direction(edges) else edges.ends
    groups = _codes(pair_keys(*ends[:, rows]))
    for column in columns:
        if groups.max() + 1 < len(rows):
            groups = _codes(pair_keys(groups, _codes(column[rows])))
    firsts = np.unique(groups, return_index=True)[1]
    if len(firsts) == len(rows):
        return choose_split(split, rows, strata)
    chosen = choose_split(split, np.arange(len(firsts)), None if strata is None else strata[firsts])
    train, validation, test = (rows[np.isin(groups, part)] for part in (chosen.train, chosen.validation, chosen.test))
    description = f"{chosen.description}, with repeated edges kept together"
    return Split(train, validation, test, description)


def _has_no_direction(edges: EdgeSet) -> bool:
    if edges.source != edges.destination:
        return False
    return edges.undirected or bool(are_among(pair_keys(*edges.ends[::-1]), pair_keys(*edges.ends)).all())


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
