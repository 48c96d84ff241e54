"""What every searcher works with: a space, a lab to train in, and the trials so far."""

import math
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from sane.errors import SaneError
from sane.features.member import is_portable
from sane.nn.network import essence
from sane.sampling.batch import subgraph_head
from sane.sampling.sampler import is_large
from sane.searchers.bench import Job, digest_of
from sane.searchers.ceilings import Ceilings, Stopwatch
from sane.searchers.cost import VALIDATION_STRIDE
from sane.searchers.lab import CANDIDATE_FAULTS, UNLIMITED, Lab, Limits
from sane.searchers.records import Outcome, SlotHistory, Trial
from sane.searchers.scale import USEFUL_EPOCHS, fits_the_whole, plain_network
from sane.searchers.trainer import inputs_key
from sane.space.architecture import NONE, Architecture
from sane.space.space import Decisions, Space
from sane.training.loop import Patience

MAX_EPOCHS = 2000
_MOST_ON_SAMPLES = 240  # enough to rank by; the finalists train for longer
PATIENCE = Patience(40, share=0.3)
_TRAINING_SHARE = 0.11  # of the whole allowance, for any one training
_PLAIN_MARGIN, _LARGEST_SHARE = 2, 0.3
_FINALS_SHARE = 0.6
_SUBGRAPHS_SHARE = 0.1  # for subgraph models, until one leads
_USEFUL_ON_BAGS = 40  # epochs: what only they can see, they learn soon
_NARROWEST = 32  # unless a ceiling asks for less
_HOPELESS = 36  # trials without one success

Design = tuple[Architecture, Decisions]


@dataclass
class Search:
    """A searcher is a function of this: it adds and trains trials, and returns the one that wins."""

    space: Space
    lab: Lab
    seed: int
    memory: float  # bytes for one training, and what it keeps
    final_trainings: int
    trial_limit: int | None = None
    supernet_epochs: int | None = None
    ceilings: Ceilings = field(default_factory=Ceilings)
    set_aside: float = 0.0  # the share of the allowance for what follows the search, beside the final trainings
    chores: list[Callable[[], object]] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    slots: list[SlotHistory] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._plain = plain_network(self.lab.trainer)
        self.plain_epoch = self.epoch_cost(self._plain)
        self.rng = random.Random(self.seed)
        self._by_essence: dict[Hashable, Trial] = {}
        self._stopwatch = Stopwatch(self.lab.trainer)

    @property
    def total(self) -> float:
        """Counted seconds that the shares of the search are taken from."""
        return (1 - self.set_aside) * self.lab.allowance.total

    def meanwhile(self) -> None:
        """Do the work that needs no result of the search. A searcher calls this when it leaves workers idle."""
        while self.chores:
            self.chores.pop(0)()

    def epochs(self, nominal: float, architecture: Architecture) -> int:
        """A searcher counts in nominal epochs, which are full-batch ones. An epoch of many steps is worth several."""
        return VALIDATION_STRIDE * math.ceil(nominal / self.lab.trainer.stretch(architecture) / VALIDATION_STRIDE)

    def nominal(self, epochs: int, architecture: Architecture) -> float:
        return epochs * self.lab.trainer.stretch(architecture)

    def epoch_cost(self, architecture: Architecture) -> float:
        """Counted seconds of a nominal epoch."""
        return self.lab.costs.of(architecture).epoch / self.lab.trainer.stretch(architecture)

    def affordable_epochs(self, architecture: Architecture) -> int:
        total = self.total
        # Where time is short, a few trainings that tell something are worth more than many that do not.
        plain = min(_PLAIN_MARGIN * self.plain_epoch * USEFUL_EPOCHS / total, _LARGEST_SHARE)
        share = min(max(_TRAINING_SHARE, plain), _FINALS_SHARE / max(self.final_trainings, 1))
        most = min(MAX_EPOCHS, _MOST_ON_SAMPLES) if self.lab.trainer.sample else MAX_EPOCHS
        epochs = share * total / self.lab.costs.of(architecture).epoch
        return min(VALIDATION_STRIDE * math.ceil(epochs / VALIDATION_STRIDE), self.epochs(most, architecture))

    def fits(self, architecture: Architecture) -> bool:
        """Whether it can be built, held in memory and trained for long enough to be judged, within the ceilings."""
        costs, share = self.lab.costs, _TRAINING_SHARE * self.lab.allowance.total
        has_bags = architecture.subgraphs != NONE
        if self.lab.trainer.playbook.refusal(architecture) or (has_bags and self._subgraphs_had_their_chance()):
            return False
        try:
            memory = costs.of(architecture).memory
            if inputs_key(architecture)[-1] != NONE and not self.lab.trainer.sample:
                memory += costs.of_inputs(architecture).memory  # its propagated features are dense
            if memory > self.memory:
                return False
        except SaneError:
            return False
        once = sum(map(costs.of_input, architecture.inputs)) + costs.of_sampler(architecture).seconds
        useful = self.epochs(_USEFUL_ON_BAGS if has_bags else USEFUL_EPOCHS, architecture)
        if once > share or self.affordable_epochs(architecture) < useful:
            return False
        if self.lab.trainer.sample:
            earlier, memory = [trial.architecture for trial in self.trials], self.memory * self.lab.workers.count
            if not fits_the_whole(costs, self.lab.trainer, architecture, earlier, share, memory):
                return False
        return self.allows(architecture)

    def _subgraphs_had_their_chance(self) -> bool:
        """Whether a plain model still leads, after subgraph models have spent their share."""
        dear = [trial for trial in self.trials if trial.architecture.subgraphs != NONE and trial.outcome.epochs]
        spent = sum(trial.outcome.epochs * self.lab.costs.of(trial.architecture).epoch for trial in dear)
        return spent > _SUBGRAPHS_SHARE * self.total and any(best not in dear for best in self.ranked()[:1])

    def allows(self, architecture: Architecture) -> bool:
        """Whether it is within the user's ceilings."""
        parameters, seconds = self.ceilings.parameters, self.ceilings.inference_seconds
        try:
            if parameters is not None and self.lab.costs.of(architecture).parameters > parameters:
                return False
            return seconds is None or self._inference_seconds(architecture) <= seconds
        except CANDIDATE_FAULTS:
            return False

    def _inference_seconds(self, architecture: Architecture) -> float:
        # These take too long to time for every candidate, or need their inputs or their own batches made first.
        is_plain = architecture.propagation == NONE and not subgraph_head(architecture.sampler)
        graph = self.lab.trainer.problem.graph
        if is_large(graph) or graph.schema or graph.level != "node" or not is_plain:
            return self.lab.costs.of_inference(architecture).seconds
        key = f"{digest_of(architecture)} inference"
        return self.lab.journal.recall(key, lambda: self._stopwatch.seconds(architecture))

    def shrunk(self, wishes: Decisions) -> Design | None:
        """The space's closest design that fits."""
        return next((design for design in self._ever_smaller(wishes) if self.fits(design[0])), None)

    def cut_to_fit(self, wishes: Decisions) -> Design:
        """For a design that must be trained, whether or not it fits."""
        return self.shrunk(wishes) or self.narrowest(wishes)

    def narrowest(self, wishes: Decisions) -> Design:
        """For when something must be trained although nothing fits: as narrow as is usual, or as the ceilings ask."""
        for design in self._ever_smaller(wishes | {"width": _NARROWEST}):
            if self.allows(design[0]):
                return design
        raise SaneError(
            f"Even a network of {self.lab.costs.of(design[0]).parameters:,} parameters is over --max-parameters or "
            "--max-inference-time.\nRaise the limit, or add narrower widths to the space."
        )

    def last_resort(self) -> Design:
        self.lab.listener.note(
            "No network of this space can be trained fully in the time. A larger --budget would help."
        )
        return self.narrowest(self.lab.trainer.playbook.plain)

    def _ever_smaller(self, wishes: Decisions) -> Iterator[Design]:
        """The closest design, then narrower ones, then shallower ones; under a ceiling, on down to the least."""
        architecture, decisions = self.space.closest(wishes)
        yield architecture, decisions
        widths = {name: value for name, value in decisions.items() if name.endswith("width")}
        depth = len(architecture.layers)
        for least_width, least_depth in [(_NARROWEST, 2)] + [(1, 1)] * (self.ceilings != Ceilings()):
            while (wide := max(widths.values()) > least_width) or depth > least_depth:
                if wide:
                    widths = {name: value // 2 if value > least_width else value for name, value in widths.items()}
                else:
                    depth = max(2 * depth // 3, least_depth)
                yield self.space.closest(wishes | widths | {"depth": depth})

    def is_new(self, architecture: Architecture) -> bool:
        return self.trial_of(architecture) is None

    def trial_of(self, architecture: Architecture) -> Trial | None:
        return self._by_essence.get(essence(architecture))

    @property
    def is_hopeless(self) -> bool:
        return sum(trial.outcome.error is not None for trial in self.trials) >= _HOPELESS and not self.ranked()

    @property
    def is_late(self) -> bool:
        """Whether a budget has no time left for looking at further candidates."""
        return self.lab.allowance.is_timed and bool(self.trials) and self.spare() <= 0

    @property
    def is_full(self) -> bool:
        return self.trial_limit is not None and len(self.trials) >= self.trial_limit

    @property
    def is_bound_by_trials(self) -> bool:
        """A trial limit takes the place of a plan, but not of a budget."""
        return self.trial_limit is not None and not self.lab.allowance.is_timed

    def add(self, design: Design, origin: str) -> Trial:
        trial = self._by_essence[essence(design[0])] = Trial(len(self.trials), origin, *design)
        self.trials.append(trial)
        if refusal := self.lab.trainer.playbook.refusal(trial.architecture):
            trial.outcome = Outcome(0, error=refusal.partition("\n")[0])
        elif not self.allows(trial.architecture):
            trial.outcome = Outcome(0, error="it is over --max-parameters or --max-inference-time")
        elif self.ceilings.inference_seconds is not None:
            trial.inference_seconds = self._inference_seconds(trial.architecture)
        return trial

    def job(self, architecture: Architecture, nominal: float = MAX_EPOCHS, repeat: int = 0) -> Job:
        epochs = min(self.epochs(nominal, architecture), self.affordable_epochs(architecture))
        patience = PATIENCE._replace(epochs=self.epochs(PATIENCE.epochs, architecture))
        return Job(architecture, self.seed + repeat, epochs, patience)

    def train(self, trials: Sequence[Trial], epochs: int = MAX_EPOCHS, limits: Limits = UNLIMITED) -> None:
        """Take each trial to `epochs` nominal ones, or as far as early stopping and the allowance let it go."""
        trials = [trial for trial in trials if not trial.outcome.converged and trial.outcome.error is None]
        jobs = [self.job(trial.architecture, epochs) for trial in trials]
        for trial, outcome in zip(trials, self.lab.run(jobs, limits), strict=True):
            self.record(trial, outcome)
        self.announce()

    def record(self, trial: Trial, outcome: Outcome) -> None:
        if outcome.error is not None or outcome.epochs > trial.outcome.epochs:
            trial.outcome, trial.seconds = outcome, outcome.seconds
        self._handicap_subgraphs()

    def _handicap_subgraphs(self) -> None:
        """A subgraph model costs many times more, so it must lead the best plain one by over a standard error."""
        dear = [trial for trial in self.trials if trial.architecture.subgraphs != NONE]
        best = max((trial.merit for trial in self.trials if trial.architecture.subgraphs == NONE), default=-math.inf)
        if dear and best > -math.inf:
            # A row's merit lies within ±1, which bounds its variance; errors vary about as much as their mean.
            trainer = self.lab.trainer
            variance = best**2 if trainer.task.kind == "regression" else max(1 - best**2, 0)
            for trial in dear:
                trial.handicap = math.sqrt(variance / len(trainer.validation.rows))

    def announce(self) -> None:
        if ranked := self.ranked():
            self.lab.listener.standing(ranked[0], len(self.trials), self.lab.trainer.task.metric)

    def keep_checkpoints(self, trials: Sequence[Trial]) -> None:
        """Free every checkpoint but these trials', and those that the final models may start from."""
        ranked = self.ranked()
        portable = [trial for trial in ranked if is_portable(trial.architecture)]
        self.lab.checkpoints.keep_only(trial.architecture for trial in [*trials, *ranked[:4], *portable[:1]])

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
        expected = max(self.nominal(best[0].outcome.epochs, best[0].architecture) if best else 0, USEFUL_EPOCHS)
        return self.job(architecture, expected).epochs * self.lab.costs.of(architecture).epoch

    def spare(self) -> float:
        """Counted seconds left for searching, once the final trainings of the best trial are set aside."""
        allowance, best = self.lab.allowance, self.ranked()[:1]
        left = allowance.left() - self.set_aside * allowance.total
        each = self.full_cost(best[0].architecture) if best else _TRAINING_SHARE * self.total
        reserve = max(self.final_trainings - 1, 0) * each
        return left - (reserve if best else min(reserve, left / 2))  # something must be tried

    def limits(self, counted: float) -> Limits:
        """Under a budget, the time in which `counted` seconds of work must be done."""
        allowance = self.lab.allowance
        if not allowance.is_timed:
            return UNLIMITED
        return Limits(allowance.seconds_left() * min(max(counted, 0) / max(allowance.left(), 1e-9), 1))
