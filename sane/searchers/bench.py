"""A worker's side of a search: functions of a bench and plain values, which can run in any process."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sane.searchers.cost import VALIDATION_STRIDE
from sane.searchers.trainer import Trainer
from sane.space import registry
from sane.space.architecture import Architecture
from sane.training import team
from sane.training.loop import Checkpoint, Patience, Training

SECONDS_BETWEEN_SAVES = 5.0

Identity = tuple[Architecture, int, int | None, bool]  # jobs that share one are stages of one training


def digest_of(architecture: Architecture) -> str:
    return hashlib.sha256(architecture.model_dump_json().encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Job:
    """Train up to `epochs`. The outcome is the same from scratch as from an earlier job's checkpoint."""

    architecture: Architecture
    seed: int
    epochs: int
    patience: Patience | None
    stride: int = VALIDATION_STRIDE
    fold: int | None = None  # of `Problem.refolded`; None is the problem's own split
    inherited: Mapping[str, np.ndarray] | None = field(default=None, compare=False)  # weights to start from
    lasting: bool = field(default=False, compare=False)  # whether its checkpoint outlasts a kill

    @property
    def identity(self) -> Identity:
        return self.architecture, self.seed, self.fold, self.inherited is not None

    @property
    def key(self) -> str:
        start = "" if self.inherited is None else " inherited"
        return f"{digest_of(self.architecture)} seed {self.seed} fold {self.fold} epochs {self.epochs}{start}"


@dataclass
class Bench:
    trainer: Trainer
    # Told of every step, and of how much of its epoch is done, in the first process only.
    watch: Callable[[Training, float], None] = lambda training, part_of_epoch: None
    in_team: bool = False  # every training is shared with torchrun's other processes

    def __reduce__(self) -> tuple[Any, ...]:
        return _bench_elsewhere, (registry.plugin_entries(), self.trainer)

    def go_on_for(self, seconds: float, training: Training) -> Callable[[], bool]:
        deadline = time.perf_counter() + seconds

        def go_on() -> bool:
            self.watch(training, 0.0)
            return time.perf_counter() < deadline

        return go_on


def _bench_elsewhere(plugins: registry.PluginEntries, trainer: Trainer) -> Bench:
    registry.register_plugin_entries(plugins)
    return Bench(trainer)


def train(bench: Bench, job: Job, earlier: Checkpoint | None, seconds: float) -> tuple[Checkpoint, float]:
    """The checkpoint that the job ends on, and the seconds that its epochs took.

    A lasting job comes back early now and then, at an epoch that it would have validated anyway, to be saved.
    """
    called = time.perf_counter()
    trainer = bench.trainer if job.fold is None else bench.trainer.refolded(job.fold)
    training = trainer.start(job.architecture, job.seed)
    if earlier is not None:
        training.resume(earlier)
    elif job.inherited:
        training.inherit(job.inherited)
    if bench.in_team:
        training.distribute()
    began, course = time.perf_counter(), training.course

    def after_step(done: int, total: int) -> bool:
        bench.watch(training, done / total)
        return time.perf_counter() - called < seconds

    def go_on() -> bool:
        now = time.perf_counter()
        pause = job.lasting and course.epoch % job.stride == 0 and now - began > SECONDS_BETWEEN_SAVES
        going = now - called < seconds and not pause
        return team.from_first(going) if bench.in_team else going

    training.run(job.epochs, job.patience, job.stride, go_on, after_step)
    reached = training.checkpoint()
    if bench.in_team:
        team.check_identical(reached.arrays)
    return reached, time.perf_counter() - began
