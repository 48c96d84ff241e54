"""From the answers as given to what a network predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sane.data.dataset import Labels, Target, TaskKind
from sane.errors import SaneError, unknown_name
from sane.graph.graph import RANKINGS, Level

MAX_CLASSES = 10_000
FEW_VALUES = 20  # this many different whole numbers, repeated, are classes whatever they are
REGRESSION_METRICS = ("mae", "rmse")
KINDS: tuple[TaskKind, ...] = ("classification", "multi-label", "regression")
LEVELS: tuple[Level, ...] = ("node", "link", "edge", "alignment", "graph")


@dataclass(frozen=True, eq=False)
class Answers:
    """The labelled rows. `values` is [rows] of numbers or booleans, or [rows, labels]."""

    rows: np.ndarray  # int64, ascending
    values: np.ndarray
    columns: tuple[Any, ...]  # the target's name, or each label's
    kind: TaskKind | None = None  # None: inferred
    classes: np.ndarray | None = None  # where `values` are codes, the name of each
    noun: str = "node"  # what a row is

    def __post_init__(self) -> None:
        if not len(self.rows):
            raise SaneError(f"No {self.noun} has a label.\nCheck the target: its empty rows count as unlabelled.")

    def kind_of(self, values: np.ndarray) -> TaskKind:
        return self.kind or infer_kind(values)

    def strata(self) -> np.ndarray | None:
        """Each row's class as a number, where there are classes."""
        if self.kind_of(self.values) != "classification":
            return None
        return np.unique(self.values, return_inverse=True)[1]

    def of(self, rows: np.ndarray) -> np.ndarray:
        return self.values[np.searchsorted(self.rows, rows)]

    def classes_of(self, rows: np.ndarray) -> tuple[list[Any], np.ndarray]:
        """The names of these rows' classes, and each row's place among them."""
        distinct, inverse = np.unique(self.of(rows), return_inverse=True)
        return (distinct if self.classes is None else self.classes[distinct]).tolist(), inverse


def requested_task(task: str | None, metric: str | None) -> tuple[Level | None, TaskKind | None]:
    """What the user named, as in `link`, `regression` or `edge:regression`, or implied with a metric."""
    words = [] if task is None else task.casefold().replace("_", "-").split(":")
    level = next((level for level in LEVELS if level in words), None)
    kind = next((kind for kind in KINDS if kind in words and level not in RANKINGS), None)
    if len(words) > bool(level) + bool(kind):
        raise unknown_name("task", task, [*KINDS, *LEVELS, "edge:classification", "edge:regression"])
    return level, kind or ("regression" if str(metric).casefold() in REGRESSION_METRICS else None)


def infer_kind(values: np.ndarray) -> TaskKind:
    """Numbers are classes if there are two, a few whole ones, or well-used codes from 0 or 1 with no gap."""
    if values.ndim == 2:
        return "multi-label"
    if values.dtype.kind not in "iuf":
        return "classification"
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return "classification"
    if (distinct % 1).any():
        return "regression"
    repeats = len(values) / len(distinct)
    few = len(distinct) <= FEW_VALUES and repeats >= 1.5
    codes = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1 and repeats >= 10
    return "classification" if few or codes else "regression"


def target_of(answers: Answers, seen: np.ndarray) -> Target:
    """The target as the rows outside the test split, `seen`, show it."""
    values = answers.of(seen)
    kind = answers.kind_of(values)
    if (kind == "multi-label") != (values.ndim == 2):
        shape = "several labels" if values.ndim == 2 else "one label"
        raise SaneError(f"The task is {kind}, but each {answers.noun} has {shape}.\nChange the task or the target.")
    if kind != "classification":
        return Target(kind, answers.columns)
    classes, _ = answers.classes_of(seen)
    if len(classes) < 2:
        raise SaneError(
            f"Every training and validation {answers.noun} has the class {classes[0]!r}.\n"
            f"Label {answers.noun}s of a second class, or choose another target."
        )
    if len(classes) > MAX_CLASSES:
        raise SaneError(
            f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}.\n"
            "Choose another target, merge rare classes, or use --task regression."
        )
    return Target(kind, tuple(classes))


def labels_of(answers: Answers, rows: np.ndarray, target: Target) -> Labels:
    if target.kind != "classification":
        return Labels(rows, answers.of(rows).astype(np.float32).reshape(len(rows), -1))
    names, inverse = answers.classes_of(rows)
    code_of = {name: code for code, name in enumerate(target.names)}
    codes = np.array([code_of.get(name, -1) for name in names], dtype=np.int64)
    return Labels(rows, codes[inverse])
