"""Dividing the labelled nodes into training, validation and test rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sane.errors import SaneError, unknown_name

BOUNDS = (0.6, 0.8)  # the shares of the labelled nodes at which validation and test begin


@dataclass(frozen=True, eq=False)
class Split:
    """Three disjoint, ascending int64 sets of rows."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    description: str
    random: bool = False  # the nodes were dealt out by chance


def parse_split(split: str | int | None) -> str | int | None:
    """`paper`, `public`, a number or None, from what a user typed."""
    if split is None:
        return None
    text = str(split).strip().casefold()
    if text in ("paper", "public"):
        return text
    if text.isdecimal() and len(text) < 20:
        return int(text)
    raise unknown_name("split", split, ["paper", "public", "0", "1", "2", "…"])


def choose_split(
    split: str | int | None,
    rows: np.ndarray,
    strata: np.ndarray | None,
    published: Sequence[Split] = (),
    parts: np.ndarray | None = None,
) -> Split:
    """The split that `--split` names, of the labelled `rows` whose classes, if any, are `strata`."""
    choice = parse_split(split) or 0
    if choice == "paper":
        return paper_split(rows, strata)
    if isinstance(choice, str):
        if not published:
            raise SaneError("This graph has no public split.\nUse --split N for a seeded 60/20/20 one.")
        return published[0]
    if choice < len(published):
        return published[choice]
    if len(published) > 1:
        raise SaneError(f"There is no split {choice}.\nChoose from 0 to {len(published) - 1}.")
    if parts is not None:
        return group_split(rows, parts[rows], choice, "graph")
    return random_split(rows, strata, choice)


def mask_splits(
    train: np.ndarray, validation: np.ndarray, test: np.ndarray, what: str, random: bool = False
) -> list[Split]:
    """The splits that three boolean [splits, nodes] masks describe."""
    splits = []
    for number, masks in enumerate(zip(train, validation, test, strict=True)):
        description = f"{what} {number}" if len(train) > 1 else what
        shared = np.flatnonzero(np.count_nonzero(masks, axis=0) > 1)
        if len(shared):
            raise SaneError(
                f"Node {shared[0]} is in two of the training, validation and test masks ({description}).\n"
                "Put each node in at most one."
            )
        splits.append(
            Split(
                np.flatnonzero(masks[0]),
                np.flatnonzero(masks[1]),
                np.flatnonzero(masks[2]),
                description,
                random,
            )
        )
    return splits


def paper_split(rows: np.ndarray, strata: np.ndarray | None) -> Split:
    """SANE's split: of ten stratified folds, six train, two validate and two test."""
    from sklearn.model_selection import StratifiedKFold

    if strata is None or np.bincount(strata).max() < 10:
        raise SaneError("The paper's split needs one class a node, and a class of at least 10 nodes.\nUse --split N.")
    folds = np.empty(len(rows))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # classes with under ten nodes
        for fold, (_, members) in enumerate(StratifiedKFold(10, shuffle=True, random_state=12345).split(rows, strata)):
            folds[members] = fold
    return replace(_cut(rows, folds / 10, "the paper's stratified 60/20/20"), random=True)


def random_split(rows: np.ndarray, strata: np.ndarray | None, seed: int) -> Split:
    """60/20/20 within every class. A class's first node trains, however small the class is."""
    kind = "random" if strata is None else "stratified"
    classes = np.zeros(len(rows), dtype=np.int64) if strata is None else strata
    generator = np.random.default_rng(seed)
    shuffled = generator.permutation(len(rows))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    sizes = np.bincount(classes)
    rank = np.empty(len(rows))
    rank[order] = np.arange(len(rows)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # Classes of up to three nodes fill training, validation and test in turn.
    position = np.where(sizes[classes] <= 3, 0.4 + 0.25 * rank, (rank + 0.5) / sizes[classes])
    return replace(_cut(rows, position, f"{kind} 60/20/20, seed {seed}"), random=True)


def ordered_split(rows: np.ndarray, keys: np.ndarray, description: str) -> Split:
    """About 60/20/20 in the order of `keys`; rows with equal keys stay together."""
    _, key_of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        raise SaneError(
            f"A split {description} needs 3 different values among the labelled nodes, "
            f"and there are {len(sizes)}.\nSplit by another column."
        )
    middles = (np.cumsum(sizes) - sizes / 2) / len(rows)
    validation_start, test_start = np.searchsorted(middles, BOUNDS)
    validation_start = np.clip(validation_start, 1, len(sizes) - 2)
    test_start = np.clip(test_start, validation_start + 1, len(sizes) - 1)
    return _cut(rows, key_of_row, description, (validation_start, test_start))


def group_split(rows: np.ndarray, groups: np.ndarray, seed: int, name: str) -> Split:
    """Whole groups, in a seeded order."""
    distinct, group_of_row = np.unique(groups, return_inverse=True)
    keys = np.random.default_rng(seed).permutation(len(distinct))[group_of_row]
    return ordered_split(rows, keys, f"by {name} (whole groups, seed {seed})")


def _cut(rows: np.ndarray, position: np.ndarray, description: str, bounds: Sequence[float] = BOUNDS) -> Split:
    part = np.searchsorted(bounds, position, side="right")
    return Split(rows[part == 0], rows[part == 1], rows[part == 2], description)
