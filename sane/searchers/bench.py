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
from sane.training.loop import Checkpoint, Patience, Training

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


@dataclass(frozen=True)
class Bench:
    trainer: Trainer
    watch: Callable[[Training], None] = lambda _: None  # after every epoch, in the first process only

    def __reduce__(self) -> tuple[Any, ...]:
        trainer = self.trainer
        return _bench_elsewhere, (registry.plugin_entries(), trainer.problem, trainer.task, trainer.device)

    def go_on_for(self, seconds: float, training: Training) -> Callable[[], bool]:
        deadline = time.perf_counter() + seconds

        def go_on() -> bool:
            self.watch(training)
            return time.perf_counter() < deadline

        return go_on


def _bench_elsewhere(plugins: registry.PluginEntries, *arguments: Any) -> Bench:
    registry.register_plugin_entries(plugins)
    return Bench(Trainer(*arguments))


def train(bench: Bench, job: Job, earlier: Checkpoint | None, seconds: float) -> tuple[Checkpoint, float]:
    """The checkpoint that the job ends on, and the seconds that its epochs took."""
    called = time.perf_counter()
    trainer = bench.trainer if job.fold is None else bench.trainer.refolded(job.fold)
    training = trainer.start(job.architecture, job.seed)
    if earlier is not None:
        training.resume(earlier)
    elif job.inherited:
        training.inherit(job.inherited)
    began = time.perf_counter()
    training.run(job.epochs, job.patience, job.stride, bench.go_on_for(seconds - (began - called), training))
    return training.checkpoint(), time.perf_counter() - began
