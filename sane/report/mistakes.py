"""Where the predictions go wrong, as tables of a readable size however many classes there are."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sane.data.dataset import Target
from sane.report.findings import Answers

MAX_CLASSES = 20
MAX_LABELS = 200
MAX_MIXUPS = 8


class Mixup(NamedTuple):
    truth: str
    decided: str
    nodes: int
    share: float  # of the true class


@dataclass(frozen=True)
class Confusion:
    """Rows are true classes and columns decided ones. Cell (i, i) is right for i below `named`."""

    rows: list[str]
    columns: list[str]
    counts: list[list[int]]
    named: int  # how many classes have a row of their own; the rarer ones share one
    mixups: list[Mixup]  # the commonest mistakes among all the classes


class LabelScore(NamedTuple):
    name: str
    nodes: int
    precision: float | None
    recall: float | None
    f1: float | None


def confusion(answers: Answers, target: Target) -> Confusion:
    names = [*map(str, target.names), "(not seen in training)"]
    classes = len(target.names)
    truth = np.where(answers.truth.any(1), answers.truth.argmax(1), classes)
    decided = answers.decided.argmax(1)
    sizes = np.bincount(truth, minlength=classes + 1)

    named = classes if classes <= MAX_CLASSES else MAX_CLASSES - 1
    shown = np.sort(np.argsort(-sizes[:classes], kind="stable")[:named])
    columns = [names[index] for index in shown] + [f"({classes - named:,} others)"] * (classes > named)
    rows = columns + names[-1:] * bool(sizes[-1])
    places = np.full(classes + 1, named)
    places[shown], places[-1] = np.arange(named), len(columns)
    counts = np.zeros((len(rows), len(columns)), dtype=int)
    np.add.at(counts, (places[truth], places[decided]), 1)

    pairs, repeats = np.unique((truth * classes + decided)[truth != decided], return_counts=True)
    mixups = []
    for index in np.argsort(-repeats, kind="stable")[:MAX_MIXUPS]:
        actual, chosen = divmod(pairs[index], classes)
        mixups.append(Mixup(names[actual], names[chosen], int(repeats[index]), repeats[index] / sizes[actual]))
    return Confusion(rows, columns, counts.tolist(), named, mixups)


def label_scores(answers: Answers, target: Target) -> list[LabelScore]:
    """The commonest labels first. A score that would divide by zero is None."""
    actual, claimed = answers.truth.sum(0), answers.decided.sum(0)
    hits = (answers.truth & answers.decided).sum(0)
    return [
        LabelScore(
            str(target.names[label]),
            int(actual[label]),
            _ratio(hits[label], claimed[label]),
            _ratio(hits[label], actual[label]),
            _ratio(2 * hits[label], actual[label] + claimed[label]),
        )
        for label in np.argsort(-actual, kind="stable")[:MAX_LABELS]
    ]


def _ratio(top: int, bottom: int) -> float | None:
    return float(top / bottom) if bottom else None
