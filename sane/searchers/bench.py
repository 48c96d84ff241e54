"""A worker's side of a search: functions of a bench and plain values, which can run in any process."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sane.searchers.cost import VALIDATION_STRIDE
from sane.searchers.trainer import Trainer
from sane.space import registry
from sane.space.architecture import Architecture
from sane.training.loop import Checkpoint, Patience, Training

Identity = tuple[Architecture, int, int | None]  # jobs that share one are stages of one training


@dataclass(frozen=True)
class Job:
    """Train up to `epochs`. The outcome is the same from scratch as from an earlier job's checkpoint."""

    architecture: Architecture
    seed: int
    epochs: int
    patience: Patience | None
    stride: int = VALIDATION_STRIDE
    fold: int | None = None  # of `Problem.refolded`; None is the problem's own split

    @property
    def identity(self) -> Identity:
        return self.architecture, self.seed, self.fold

    @property
    def key(self) -> str:
        digest = hashlib.sha256(self.architecture.model_dump_json().encode()).hexdigest()[:16]
        return f"{digest} seed {self.seed} fold {self.fold} epochs {self.epochs}"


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
    began = time.perf_counter()
    training.run(job.epochs, job.patience, job.stride, bench.go_on_for(seconds - (began - called), training))
    return training.checkpoint(), time.perf_counter() - began
