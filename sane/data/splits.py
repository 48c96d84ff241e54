"""Dividing the labelled rows into training, validation and test rows."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sane.errors import SaneError, unknown_name

BOUNDS = (0.6, 0.8)  # the shares of the labelled nodes at which validation and test begin
TEST_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """Three disjoint, ascending int64 sets of rows."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    description: str
    random: bool = False  # the nodes were dealt out by chance


def _fold_of(text: str) -> tuple[int, ...]:
    """K and N of `fold:K/N`, or of `fold:K` among ten; nothing for any other text."""
    found = re.fullmatch(r"fold:(\d{1,9})(?:/(\d{1,9}))?", text)
    fold, count = (int(found[1]), int(found[2] or TEST_FOLDS)) if found else (0, 0)
    return (fold, count) if fold < count and count > 1 else ()


def parse_split(split: str | int | None) -> str | int | None:
    """`paper`, `public`, `fold:K`, a number or None, from what a user typed."""
    if split is None:
        return None
    text = str(split).strip().casefold()
    if text in ("paper", "public") or _fold_of(text):
        return text
    if text.isdecimal() and len(text) < 20:
        return int(text)
    raise unknown_name("split", split, ["paper", "public", "0", "1", "2", "…", "fold:0", "…", "fold:9", "fold:K/N"])


def seed_of(split: str | int | None) -> int:
    """For a task that has only seeded splits."""
    if isinstance(seed := parse_split(split) or 0, str):
        raise SaneError(f"Pairs of nodes have no split {seed!r}.\nUse --split N for a seeded one.")
    return seed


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
    if isinstance(choice, str) and choice != "public":
        return fold_split(rows, strata, *_fold_of(choice))
    if isinstance(choice, str):
        if not published:
            raise SaneError("This graph has no public split.\nUse --split N for a seeded 60/20/20 one.")
        choice = 0
    if len(published) == 1 and not len(published[0].validation):
        return _carved(published[0], rows, strata, 0.2, choice)
    if choice < len(published):
        given = published[choice]
        return given if len(given.validation) else _carved(given, rows, strata, 0.2, choice)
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
        raise SaneError("The paper's split needs one class a label, and a class of at least 10.\nUse --split N.")
    folds = np.empty(len(rows))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # classes with under ten nodes
        for fold, (_, members) in enumerate(StratifiedKFold(10, shuffle=True, random_state=12345).split(rows, strata)):
            folds[members] = fold
    return replace(split_at(rows, folds / 10, "the paper's stratified 60/20/20"), random=True)


def random_split(rows: np.ndarray, strata: np.ndarray | None, seed: int) -> Split:
    """60/20/20 within every class. A class's first node trains, however small the class is."""
    kind = "random" if strata is None else "stratified"
    ranks, sizes = ranks_within(_classes(rows, strata), np.random.default_rng(seed))
    # Classes of up to three nodes fill training, validation and test in turn.
    position = np.where(sizes <= 3, 0.4 + 0.25 * ranks, (ranks + 0.5) / sizes)
    return replace(split_at(rows, position, f"{kind} 60/20/20, seed {seed}"), random=True)


def fold_split(rows: np.ndarray, strata: np.ndarray | None, fold: int, count: int = TEST_FOLDS) -> Split:
    """One of `count` stratified folds tests, and a tenth of the rest validates."""
    classes = _classes(rows, strata)
    order = np.lexsort((ranks_within(classes, np.random.default_rng(0))[0], classes))
    test = np.sort(rows[order[fold::count]])
    rest = Split(rows[~np.isin(rows, test)], rows[:0], test, f"test fold {fold} of {count}")
    return replace(_carved(rest, rows, strata, 0.1, fold), description=rest.description)


def _carved(split: Split, rows: np.ndarray, strata: np.ndarray | None, share: float, seed: int) -> Split:
    """With that share of each class's training rows as validation."""
    trains = np.isin(rows, split.train)
    ranks, sizes = ranks_within(_classes(rows, strata)[trains], np.random.default_rng(seed))
    held, known = (ranks + 0.5) / sizes >= 1 - share, rows[trains]
    description = f"{split.description}, with {share:.0%} of training as validation (seed {seed})"
    return Split(known[~held], known[held], split.test, description, random=True)


def _classes(rows: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    return np.zeros(len(rows), dtype=np.int64) if strata is None else strata


def ranks_within(groups: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its place in a random order of its group, and that group's size."""
    shuffled = generator.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups))
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks, sizes[groups]


def ordered_split(rows: np.ndarray, keys: np.ndarray, description: str, bounds: Sequence[float] = BOUNDS) -> Split:
    """About at the `bounds`, in the order of `keys`; rows with equal keys stay together."""
    _, key_of_row, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    if len(sizes) < 3:
        raise SaneError(
            f"A split {description} needs 3 different values among the labelled rows, "
            f"and there are {len(sizes)}.\nSplit by another column."
        )
    middles = (np.cumsum(sizes) - sizes / 2) / len(rows)
    validation_start, test_start = np.searchsorted(middles, bounds)
    validation_start = np.clip(validation_start, 1, len(sizes) - 2)
    test_start = np.clip(test_start, validation_start + 1, len(sizes) - 1)
    return split_at(rows, key_of_row, description, (validation_start, test_start))


def group_split(rows: np.ndarray, groups: np.ndarray, seed: int, name: str, bounds: Sequence[float] = BOUNDS) -> Split:
    """Whole groups, in a seeded order."""
    distinct, group_of_row = np.unique(groups, return_inverse=True)
    keys = np.random.default_rng(seed).permutation(len(distinct))[group_of_row]
    return ordered_split(rows, keys, f"by {name} (whole groups, seed {seed})", bounds)


def split_at(rows: np.ndarray, position: np.ndarray, description: str, bounds: Sequence[float] = BOUNDS) -> Split:
    part = np.searchsorted(bounds, position, side="right")
    return Split(rows[part == 0], rows[part == 1], rows[part == 2], description)
