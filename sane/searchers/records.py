"""What a search leaves behind, as plain values that go into the journal, the run folder and the report."""

import math
from dataclasses import dataclass, field
from typing import Literal

from sane.space.architecture import Architecture
from sane.space.space import Decisions

Origin = Literal["standard", "supernet", "mutation", "tuning"]


@dataclass(frozen=True)
class Outcome:
    """How far one training got. A failed one has an `error` and no scores."""

    epochs: int
    best_epoch: int = 0
    merit: float | None = None
    validation: float | None = None
    parameters: int = 0
    converged: bool = False  # it stopped early, so more epochs would change nothing
    error: str | None = None
    seconds: float = 0.0  # when it ended, since the command began


@dataclass
class Trial:
    """One candidate, with the outcome of its longest training."""

    number: int
    origin: Origin
    architecture: Architecture
    decisions: Decisions
    outcome: Outcome = Outcome(0)
    repeats: list[Outcome] = field(default_factory=list)  # further trainings, from other seeds
    seconds: float = 0.0  # when its longest training ended, since the command began

    @property
    def merit(self) -> float:
        """The mean over its trainings; minus infinity if any failed or none has run."""
        merits = [outcome.merit for outcome in (self.outcome, *self.repeats)]
        return sum(-math.inf if merit is None else merit for merit in merits) / len(merits)


@dataclass(frozen=True)
class SlotHistory:
    """softmax(α) of one supernet slot over time."""

    name: str  # "layer 1", "skip 1" or "layer aggregator"
    candidates: list[str]
    epochs: list[int]
    weights: list[list[float]]  # [epochs, candidates]
