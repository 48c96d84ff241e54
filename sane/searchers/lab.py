"""Runs trainings on the workers, keeps their outcomes in the journal, and charges them to the allowance."""

import hashlib
import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from sane.errors import SaneError
from sane.searchers.allowance import Plan
from sane.searchers.cost import VALIDATION_STRIDE, CostModel
from sane.searchers.listener import Listener
from sane.searchers.records import Outcome
from sane.searchers.trainer import Trainer
from sane.space.architecture import Architecture
from sane.space.choice import Choice
from sane.storage.journal import Journal
from sane.training.loop import Training
from sane.training.workers import Workers

# Divergence, exhausted memory (a RuntimeError in torch), and choices that do not fit together.
CANDIDATE_FAULTS = (ArithmeticError, MemoryError, RuntimeError, SaneError)


@dataclass(frozen=True)
class Job:
    """Train up to `epochs`. The outcome is the same whether or not an earlier job's training is still at hand."""

    architecture: Architecture
    seed: int
    epochs: int
    patience: int
    stride: int = VALIDATION_STRIDE

    @property
    def identity(self) -> tuple[Architecture, int]:
        return self.architecture, self.seed

    @property
    def key(self) -> str:
        digest = hashlib.sha256(self.architecture.model_dump_json().encode()).hexdigest()[:16]
        return f"{digest} seed {self.seed} epochs {self.epochs} patience {self.patience}"


class Limits(NamedTuple):
    """Wall-clock seconds for a batch of jobs and for each of them. Both are infinite under a plan."""

    batch: float = math.inf
    each: float = math.inf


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
    ) -> None:
        self.trainer, self.costs, self.workers, self.allowance = trainer, costs, workers, allowance
        self.journal, self.listener, self._started = journal, listener, started
        self._paused: dict[tuple[Architecture, int], Training] = {}
        self._charged_epochs: dict[tuple[Architecture, int], int] = {}
        self._charged_inputs: set[Choice] = set()

    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    def run(self, jobs: Sequence[Job], limits: Limits = Limits(), *, needed: bool = False) -> list[Outcome]:
        """Jobs that are `needed` get an epoch however late it is, and their `training` is at hand afterwards.

        Any other job that the time limit leaves unstarted has an outcome of no epochs.
        """
        deadline = time.perf_counter() + limits.batch
        # Under a plan the longest go first, to end together. Under a clock the order is the priority.
        order = jobs if limits.batch < math.inf else sorted(jobs, key=self.counted, reverse=True)
        futures = {
            job: self.workers.submit(self._outcome, job, deadline, limits.each, needed) for job in order
        }
        outcomes = [futures[job].result() for job in jobs]
        for job, outcome in zip(jobs, outcomes, strict=True):
            self.allowance.charge(self.counted(replace(job, epochs=outcome.epochs)))
            self._charged_epochs[job.identity] = max(
                outcome.epochs, self._charged_epochs.get(job.identity, 0)
            )
            self._charged_inputs.update(job.architecture.inputs)
        return outcomes

    def extend(self, jobs: Sequence[Job], limits: Limits) -> None:
        """Train finished jobs on until the time is up. Only a better epoch can change them."""
        deadline = time.perf_counter() + limits.batch

        def go_on(job: Job) -> None:
            with suppress(*CANDIDATE_FAULTS):
                self._train(
                    replace(job, epochs=sys.maxsize, patience=0),
                    min(deadline, time.perf_counter() + limits.each),
                )

        self.workers.map(go_on, jobs)

    def is_done(self, job: Job) -> bool:
        training = self._paused.get(job.identity)
        return training is not None and (training.epoch == job.epochs or training.is_stale(job.patience))

    def counted(self, job: Job) -> float:
        """What the job would add to the work done so far, if it ran all its epochs."""
        epochs = max(job.epochs - self._charged_epochs.get(job.identity, 0), 0)
        if not epochs:
            return 0.0
        new_inputs = [choice for choice in job.architecture.inputs if choice not in self._charged_inputs]
        return epochs * self.costs.of(job.architecture).epoch + sum(map(self.costs.of_input, new_inputs))

    def training(self, job: Job) -> Training:
        return self._paused[job.identity]

    def keep_only(self, architectures: Iterable[Architecture]) -> None:
        kept = set(architectures)
        self._paused = {
            identity: training for identity, training in self._paused.items() if identity[0] in kept
        }

    def go_on_until(self, deadline: float, training: Training) -> Callable[[], bool]:
        """What a training calls after each epoch: it shows progress, and notices Ctrl-C and the deadline."""

        def go_on() -> bool:
            self.workers.check()
            self.listener.tick(self.allowance.share_done(), training)
            return time.perf_counter() < deadline

        return go_on

    def _outcome(self, job: Job, deadline: float, each: float, needed: bool) -> Outcome:
        if job.key in self.journal.entries and not needed:
            return Outcome(**self.journal.entries[job.key])
        if time.perf_counter() >= deadline and not needed:
            return Outcome(0)
        try:
            outcome = self._train(job, min(deadline, time.perf_counter() + each))
        except CANDIDATE_FAULTS as fault:
            failed = self._paused.pop(job.identity, None)
            outcome = Outcome(
                failed.epoch if failed else 0, error=str(fault).partition("\n")[0] or repr(fault)
            )
        outcome = replace(outcome, seconds=round(self.elapsed(), 3))
        self.journal.record(job.key, asdict(outcome))
        return outcome

    def _train(self, job: Job, deadline: float) -> Outcome:
        training = self._paused.get(job.identity)
        if training is None or training.epoch > job.epochs:
            training = self._paused[job.identity] = self.trainer.start(job.architecture, job.seed)
        first_epoch, began = training.epoch, time.perf_counter()
        if not first_epoch or began < deadline:
            training.run(job.epochs, job.patience, job.stride, self.go_on_until(deadline, training))
        if epochs := training.epoch - first_epoch:
            self.allowance.observe(
                epochs * self.costs.of(job.architecture).epoch, time.perf_counter() - began
            )
        parameters = sum(parameter.numel() for parameter in training.optimiser.parameters)
        return Outcome(
            training.epoch, training.best_epoch, *training.best, parameters, training.is_stale(job.patience)
        )
