"""All that the page and the terminal summary show about a finished run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sane.data.dataset import Target
from sane.searchers.records import SlotHistory, Trial
from sane.space.architecture import Architecture
from sane.training.loop import Epoch


@dataclass(frozen=True, eq=False)
class Answers:
    """The ensemble's decisions beside the truth, on the test rows or, without test labels, the validation rows.

    Both are [rows, outputs]: boolean for classes (a row of an unseen class is all false) and labels, the
    user's units for regression.
    """

    split: str
    truth: np.ndarray
    decided: np.ndarray


@dataclass(frozen=True, eq=False)
class Findings:
    summary: tuple[str, ...]  # what was understood of the data
    target: Target
    architecture: Architecture
    result: dict[str, Any]  # result.json
    trials: list[Trial]  # empty for `sane train`
    slots: list[SlotHistory]  # empty where no supernet ran
    curves: list[list[Epoch]]  # one for each final training
    answers: Answers | None  # None without final trainings
