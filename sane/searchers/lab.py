"""Runs trainings on the workers, keeps their outcomes in the journal, and charges them to the allowance."""

import math
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache

from sane.errors import SaneError
from sane.searchers import bench
from sane.searchers.allowance import Plan
from sane.searchers.bench import Bench, Identity, Job
from sane.searchers.checkpoints import Checkpoints
from sane.searchers.cost import CostModel
from sane.searchers.listener import Listener
from sane.searchers.records import Outcome
from sane.searchers.trainer import Trainer, inputs_key
from sane.space.architecture import NONE, Architecture
from sane.storage.journal import Journal
from sane.training.loop import Checkpoint, Diverged, Training
from sane.training.machine import return_freed_memory
from sane.training.workers import Workers

# Divergence, exhausted memory (a RuntimeError in torch), and choices that do not fit together.
CANDIDATE_FAULTS = (ArithmeticError, MemoryError, RuntimeError, SaneError)


@dataclass(frozen=True)
class Limits:
    """Wall-clock seconds for a batch of jobs and for each of them."""

    batch: float = math.inf
    each: float = math.inf


UNLIMITED = Limits()


class Lab:
    def __init__(
        self,
        trainer: Trainer,
        costs: CostModel,
        workers: Workers,
        allowance: Plan,
        journal: Journal,
        listener: Listener,
        started: float,
        checkpoints: Checkpoints,
    ) -> None:
        self.trainer, self.costs, self.workers, self.allowance = trainer, costs, workers, allowance
        self.journal, self.listener, self._started = journal, listener, started
        self.bench = workers.context = Bench(trainer, self._watch)
        self.checkpoints = checkpoints
        self._charged_epochs: dict[Identity, int] = {}
        self._charged_once: set[Hashable] = set()

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def run(self, jobs: Sequence[Job], limits: Limits = UNLIMITED, *, needed: bool = False) -> list[Outcome]:
        """Jobs that are `needed` get an epoch however late it is, and have a `checkpoint` afterwards.

        Any other job that the time limit leaves unstarted has an outcome of no epochs.
        """
        # The clock starts with the first job, which may have to wait behind the supernet.
        deadline = cache(lambda: time.perf_counter() + limits.batch)
        # The longest go first, so that all end together, unless time is short: the order is then the priority.
        pressed = sum(map(self.counted, jobs)) > limits.batch * self.workers.count / 2
        order = jobs if pressed else sorted(jobs, key=self.counted, reverse=True)
        futures = {job: self.workers.submit(self._outcome, job, deadline, limits.each, needed) for job in order}
        return [self.finish(job, futures[job]) for job in jobs]

    def start(self, job: Job, seconds: float) -> Future[Outcome]:
        """Queue one job, to end within `seconds` from now. Its future goes to `finish`."""
        deadline = time.perf_counter() + seconds
        return self.workers.submit(self._outcome, job, lambda: deadline, math.inf, False)

    def finish(self, job: Job, future: Future[Outcome]) -> Outcome:
        """Wait for a job, and charge it."""
        outcome = future.result()
        self.allowance.charge(self.counted(replace(job, epochs=outcome.epochs)))
        self._charged_epochs[job.identity] = max(outcome.epochs, self._charged_epochs.get(job.identity, 0))
        self._charged_once.update(self._one_off_costs(job.architecture))
        return outcome

    def extend(self, jobs: Sequence[Job], limits: Limits) -> None:
        """Train finished jobs on until the time is up. Only a better epoch can change them."""
        deadline = time.perf_counter() + limits.batch

        def go_on(job: Job) -> None:
            with suppress(*CANDIDATE_FAULTS):
                seconds = min(deadline - time.perf_counter(), limits.each)
                self._train(replace(job, epochs=sys.maxsize, patience=None, lasting=True), seconds)

        self.workers.map(go_on, jobs)

    def is_done(self, job: Job) -> bool:
        reached = self.checkpoints.get(job)
        return reached is not None and (reached.course.epoch == job.epochs or reached.course.is_stale(job.patience))

    def counted(self, job: Job) -> float:
        """What the job would add to the work done so far, if it ran all its epochs."""
        epochs = max(job.epochs - self._charged_epochs.get(job.identity, 0), 0)
        if not epochs:
            return 0.0
        once = sum(cost for key, cost in self._one_off_costs(job.architecture).items() if key not in self._charged_once)
        return epochs * self.costs.of(job.architecture).epoch + once

    def _one_off_costs(self, architecture: Architecture) -> dict[Hashable, float]:
        """Of the choices whose work all trainings share."""
        costs: dict[Hashable, float] = {choice: self.costs.of_input(choice) for choice in architecture.inputs}
        if (key := inputs_key(architecture))[-1] != NONE:
            costs[key] = self.costs.of_inputs(architecture).seconds - sum(costs.values())
        return costs | {architecture.sampler: self.costs.of_sampler(architecture).seconds}

    def checkpoint(self, job: Job) -> Checkpoint:
        reached = self.checkpoints.get(job)
        assert reached is not None
        return reached

    def _watch(self, training: Training, part_of_epoch: float) -> None:
        self.workers.check()
        self.listener.advance(self.allowance.share_done(training, part_of_epoch), self.allowance.is_steady)
        self.listener.tick(training)

    def _outcome(self, job: Job, deadline: Callable[[], float], each: float, needed: bool) -> Outcome:
        if job.key in self.journal.entries and not needed:
            return Outcome(**self.journal.entries[job.key])
        seconds = min(deadline() - time.perf_counter(), each)
        if seconds <= 0 and not needed:
            return Outcome(0)
        try:
            reached = self._train(replace(job, lasting=True) if needed else job, seconds)
            course, stale = reached.course, reached.course.is_stale(job.patience)
            outcome = Outcome(
                course.epoch, course.best_epoch, *course.best, reached.parameter_count, stale, course.recent_gain
            )
        except CANDIDATE_FAULTS as fault:
            self.workers.check()  # a job that Ctrl-C ended has not failed
            if self.bench.in_team and not isinstance(fault, Diverged):
                raise  # the other processes did not fail with it, and would wait for it
            outcome = Outcome(0, error=str(fault).partition("\n")[0] or repr(fault))
        if self.trainer.sample:
            return_freed_memory()
        outcome = replace(outcome, seconds=round(self.elapsed(), 3))
        self.journal.record(job.key, asdict(outcome))
        return outcome

    def _train(self, job: Job, seconds: float) -> Checkpoint:
        earlier = self.checkpoints.restored(job)
        if earlier is not None and earlier.course.epoch > job.epochs:
            if self.allowance.is_timed:
                return earlier  # a budget has no use for an exact replay, and no time for one
            earlier = None
        if earlier is not None and (seconds <= 0 or self.is_done(job)):
            return earlier
        deadline = time.perf_counter() + seconds
        while True:
            reached, measured = self.workers.delegate(bench.train, job, earlier, deadline - time.perf_counter())
            epochs = reached.course.epoch - (earlier.course.epoch if earlier else 0)
            self.allowance.observe(epochs * self.costs.of(job.architecture).epoch, measured)
            self.checkpoints.put(job, earlier := reached)
            if self.is_done(job) or time.perf_counter() >= deadline:
                self.listener.reached(job, reached)
                return reached
