"""One entry's search in a comparison: on one worker, from cold caches, against its own clock."""

import copy
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

from sane.searchers.allowance import Budget
from sane.searchers.bench import Bench, Job
from sane.searchers.ceilings import Ceilings
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.cost import CostModel
from sane.searchers.finals import Predictions, ensemble_from, ensemble_of, trained
from sane.searchers.hand_designed import tune_by_hand
from sane.searchers.lab import CANDIDATE_FAULTS, Lab
from sane.searchers.listener import Listener
from sane.searchers.running import run_searcher
from sane.searchers.scale import narrowed
from sane.searchers.search import Search
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.space.space import Space, name_of
from sane.storage.journal import Journal
from sane.tasks.metrics import sign_of
from sane.training.loop import Checkpoint, Training
from sane.training.workers import Workers


@dataclass(frozen=True)
class Entry:
    name: str
    space: Space
    searcher: Choice | None  # None: a hand-designed model, which is only tuned


@dataclass(frozen=True)
class Rules:
    seconds: float
    finals: int  # trainings of the winner, after the clock has stopped
    memory: float
    trials: int | None
    ceilings: Ceilings


class Lead(NamedTuple):
    """A model that had the best validation score so far."""

    seconds: float
    validation: float
    predictions: Predictions


@dataclass(frozen=True)
class Showing:
    leads: list[Lead]
    trials: int
    winner: Architecture
    final: Predictions  # of the winner's final trainings; without those, of the last lead


class _Recorder(Listener):
    """Keeps each model that leads, if it was trained from scratch on the problem's own split."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._sign = bench, sign_of(bench.trainer.task.metric)
        self.started, self.is_open = time.perf_counter(), True
        self.leads: list[tuple[float, Architecture, Checkpoint]] = []

    def reached(self, job: Job, checkpoint: Checkpoint) -> None:
        if not self.is_open or job.fold is not None or job.inherited is not None:
            return
        if not self.leads or self._sign * (checkpoint.course.best.metric - self.leads[-1][2].course.best.metric) > 0:
            self.leads.append((time.perf_counter() - self.started, job.architecture, checkpoint))

    def tick(self, training: Training) -> None:
        self._bench.watch(training, 0.0)


def compete(bench: Bench, entry: Entry, seed: int, rules: Rules) -> Showing:
    space = narrowed(entry.space, bench.trainer)
    _warm_up(bench.trainer, space)
    recorder, journal = _Recorder(bench), Journal()
    trainer = copy.copy(bench.trainer)  # a trainer is copied, as it is pickled, without its caches
    with Workers(1) as workers:
        allowance = Budget(rules.seconds, recorder.started + rules.seconds, 1, journal)
        lab = Lab(trainer, CostModel(trainer), workers, allowance, journal, recorder, recorder.started, Checkpoints())
        # One final training sets no time aside, but makes a one-shot searcher train what it derives.
        search = Search(space, lab, seed, rules.memory, 1, rules.trials, ceilings=rules.ceilings)
        winner = (tune_by_hand(search) if entry.searcher is None else run_searcher(entry.searcher, search)).architecture
        if not recorder.leads:
            trained(lab, [search.job(winner)], allowance.seconds_left())
        recorder.is_open = False
        leads = [
            Lead(seconds, reached.course.best.metric, ensemble_from(trainer, architecture, [reached]).predictions)
            for seconds, architecture, reached in recorder.leads
        ]
        if not rules.finals:
            return Showing(leads, len(search.trials), recorder.leads[-1][1], leads[-1].predictions)
        # From seeds that the search did not use, so that no luck of its own flatters the winner.
        jobs = [search.job(winner, repeat=1000 + repeat) for repeat in range(rules.finals)]
        return Showing(leads, len(search.trials), winner, ensemble_of(lab, trained(lab, jobs)).predictions)


def _warm_up(trainer: Trainer, space: Space) -> None:
    """Load libraries and kernels before the clock starts, or whichever entry went first would pay for them."""
    import_module("optuna")
    for aggregator in space.listed("aggregator"):
        architecture, _ = space.closest({"aggregator": name_of(aggregator), "depth": 1, "width": 16})
        with suppress(*CANDIDATE_FAULTS):
            trainer.start(architecture, 0).run(1, None)
