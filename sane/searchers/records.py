"""What a search leaves behind, as plain values that go into the journal, the run folder and the report."""

import math
from dataclasses import dataclass

from sane.space.architecture import Architecture
from sane.space.space import Decisions


@dataclass(frozen=True)
class Outcome:
    """How far one training got. A failed one has an `error` and no scores."""

    epochs: int
    best_epoch: int = 0
    merit: float | None = None
    validation: float | None = None
    parameters: int = 0
    converged: bool = False  # it stopped early, so more epochs would change nothing
    recent_gain: float = 0.0  # in merit, over the last third of the epochs
    error: str | None = None
    seconds: float = 0.0  # when it ended, since the command began

    @property
    def rank(self) -> float:
        """The merit, or minus infinity without one."""
        return -math.inf if self.merit is None else self.merit


@dataclass(eq=False)
class Trial:
    """One candidate, with the outcome of its longest training."""

    number: int
    origin: str  # how the searcher came by it
    architecture: Architecture
    decisions: Decisions
    outcome: Outcome = Outcome(0)
    seconds: float = 0.0  # when its longest training ended, since the command began
    confirmed_merit: float | None = None  # for the closest rivals: the mean over further trainings
    inference_seconds: float | None = None  # measured only under a limit on it
    handicap: float = 0.0  # in merit: the lead that would make up for its cost

    @property
    def merit(self) -> float:
        return self.outcome.rank - self.handicap


@dataclass(frozen=True)
class SlotHistory:
    """softmax(α) of one supernet slot over time."""

    name: str  # "layer 1", "skip 1" or "layer aggregator"
    candidates: list[str]
    epochs: list[int]
    weights: list[list[float]]  # [epochs, candidates]
