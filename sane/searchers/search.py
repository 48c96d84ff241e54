"""What every searcher works with: a space, a lab to train in, and the trials so far."""

import math
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from sane.errors import SaneError
from sane.features.pipeline import is_transductive
from sane.nn.network import essence
from sane.searchers.bench import Job
from sane.searchers.cost import VALIDATION_STRIDE, CostModel
from sane.searchers.lab import UNLIMITED, Lab, Limits
from sane.searchers.records import Origin, SlotHistory, Trial
from sane.searchers.standards import baseline_settings
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.space import Decisions, Space, load_space, name_of
from sane.training.loop import Patience

MAX_EPOCHS = 2000
PATIENCE = Patience(40, share=0.3)
USEFUL_EPOCHS = 120  # a candidate that cannot be given this many is too large for the allowance
_TRAINING_SHARE = 0.11  # of the whole allowance, for any one training
_FINALS_SHARE = 0.6
_NARROWEST = 32

Design = tuple[Architecture, Decisions]


def narrowed(space: Space, trainer: Trainer) -> Space:
    """Without the decisions that cannot matter on this problem, or cannot be used on it."""
    problem = trainer.problem
    if not problem.graph.directed:
        space = space.fixing({"directions": "incoming"})
    if not problem.graph.features.numbers.shape[1]:
        space = space.fixing({"scaling": "none"})
    if problem.inductive:
        usable = [entry for entry in space.inputs if not is_transductive(Choice(name=name_of(entry)))]
        space = replace(space, inputs=tuple(usable))
    return space


def plain_epoch(costs: CostModel, trainer: Trainer) -> float:
    """Counted seconds of a plain GCN's epoch: the yardstick for how large a graph is."""
    gcn, _ = narrowed(load_space("default"), trainer).closest(baseline_settings("gcn")[0])
    return costs.of(gcn).epoch


@dataclass
class Search:
    """A searcher is a function of this: it adds and trains trials, and returns the one that wins."""

    space: Space
    lab: Lab
    seed: int
    memory: float  # bytes for one training
    final_trainings: int
    trial_limit: int | None = None
    supernet_epochs: int | None = None
    chores: list[Callable[[], object]] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    slots: list[SlotHistory] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.plain_epoch = plain_epoch(self.lab.costs, self.lab.trainer)
        self.rng = random.Random(self.seed)
        self._essences: set[Hashable] = set()

    def meanwhile(self) -> None:
        """Do the work that needs no result of the search. A searcher calls this when it leaves workers idle."""
        while self.chores:
            self.chores.pop(0)()

    def epochs(self, nominal: float) -> int:
        """So many full-batch epochs are worth fewer where an epoch takes several steps."""
        steps = self.lab.trainer.steps_an_epoch
        return VALIDATION_STRIDE * math.ceil(nominal / math.sqrt(steps) / VALIDATION_STRIDE)

    def affordable_epochs(self, architecture: Architecture) -> int:
        share = min(_TRAINING_SHARE, _FINALS_SHARE / max(self.final_trainings, 1))
        epochs = share * self.lab.allowance.total / self.lab.costs.of(architecture).epoch
        return min(VALIDATION_STRIDE * math.ceil(epochs / VALIDATION_STRIDE), self.epochs(MAX_EPOCHS))

    def fits(self, architecture: Architecture) -> bool:
        """Whether it can be built, held in memory, and trained for long enough to be judged."""
        try:
            if self.lab.costs.of(architecture).memory > self.memory:
                return False
        except SaneError:
            return False
        inputs = sum(map(self.lab.costs.of_input, architecture.inputs))
        affordable = self.affordable_epochs(architecture) >= self.epochs(USEFUL_EPOCHS)
        return affordable and inputs <= _TRAINING_SHARE * self.lab.allowance.total

    def shrunk(self, wishes: Decisions) -> Design | None:
        """The space's closest design that fits, by narrowing it, then cutting its depth."""
        wishes = dict(wishes)
        architecture, decisions = self.space.closest(wishes)
        wishes |= {"width": architecture.width, "depth": len(architecture.layers)}
        while not self.fits(architecture):
            if wishes["width"] > _NARROWEST:
                wishes["width"] //= 2
            elif wishes["depth"] > 2:
                wishes["depth"] = max(2 * wishes["depth"] // 3, 2)
            else:
                return None
            architecture, decisions = self.space.closest(wishes)
        return architecture, decisions

    def narrowest(self, wishes: Decisions) -> Design:
        """As small as `shrunk` would go, for when something must be trained although nothing fits."""
        return self.space.closest(wishes | {"width": _NARROWEST})

    def is_new(self, architecture: Architecture) -> bool:
        return essence(architecture) not in self._essences

    @property
    def is_full(self) -> bool:
        return self.trial_limit is not None and len(self.trials) >= self.trial_limit

    @property
    def is_bound_by_trials(self) -> bool:
        """A trial limit takes the place of a plan, but not of a budget."""
        return self.trial_limit is not None and self.lab.allowance.seconds_left() == math.inf

    def add(self, design: Design, origin: Origin) -> Trial:
        self._essences.add(essence(design[0]))
        self.trials.append(Trial(len(self.trials), origin, *design))
        return self.trials[-1]

    def job(self, architecture: Architecture, epochs: int = MAX_EPOCHS, repeat: int = 0) -> Job:
        epochs = min(epochs, self.affordable_epochs(architecture))
        return Job(architecture, self.seed + repeat, epochs, PATIENCE._replace(epochs=self.epochs(PATIENCE.epochs)))

    def train(self, trials: Sequence[Trial], epochs: int = MAX_EPOCHS, limits: Limits = UNLIMITED) -> None:
        """Take each trial to `epochs`, or as far as early stopping and the allowance let it go."""
        trials = [trial for trial in trials if not trial.outcome.converged and trial.outcome.error is None]
        jobs = [self.job(trial.architecture, epochs) for trial in trials]
        for trial, outcome in zip(trials, self.lab.run(jobs, limits), strict=True):
            if outcome.error is not None or outcome.epochs > trial.outcome.epochs:
                trial.outcome, trial.seconds = outcome, outcome.seconds
        if ranked := self.ranked():
            self.lab.listener.standing(ranked[0], len(self.trials), self.lab.trainer.task.metric)

    def ranked(self) -> list[Trial]:
        """The trials that have a score, best first."""
        return sorted((trial for trial in self.trials if trial.merit > -math.inf), key=lambda trial: -trial.merit)

    def winner(self) -> Trial:
        """The best trial; the first that has not failed, if time ran out before any had a score."""
        for trial in self.ranked() + [trial for trial in self.trials if trial.outcome.error is None]:
            return trial
        cause = self.trials[0].outcome.error if self.trials else "none fits in the memory given"
        raise SaneError(f"No candidate could be trained: {cause}\nCheck the space, or raise --memory.")

    def full_cost(self, architecture: Architecture) -> float:
        """Counted seconds of a whole training, if it stops about when the best one so far did."""
        best = self.ranked()[:1]
        expected = max(best[0].outcome.epochs if best else 0, self.epochs(USEFUL_EPOCHS))
        return min(expected, self.affordable_epochs(architecture)) * self.lab.costs.of(architecture).epoch

    def spare(self) -> float:
        """Counted seconds left for searching, once the final trainings of the best trial are set aside."""
        left, best = self.lab.allowance.left(), self.ranked()[:1]
        each = self.full_cost(best[0].architecture) if best else _TRAINING_SHARE * self.lab.allowance.total
        reserve = max(self.final_trainings - 1, 0) * each
        return left - (reserve if best else min(reserve, left / 2))  # something must be tried

    def limits(self, counted: float) -> Limits:
        """Under a budget, the time in which `counted` seconds of work must be done."""
        allowance = self.lab.allowance
        if allowance.seconds_left() == math.inf:
            return UNLIMITED
        return Limits(allowance.seconds_left() * min(max(counted, 0) / max(allowance.left(), 1e-9), 1))
