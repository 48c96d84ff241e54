"""The one training loop."""

import copy
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from sane.nn.network import Network, Path
from sane.sampling.batch import Batch, NodeInputs
from sane.sampling.full import FullSampler
from sane.space.architecture import Training as Settings
from sane.tasks.node import Score, Task
from sane.training.adam import Adam

Built = TypeVar("Built")
_GLOBAL_GENERATOR = Lock()


def seeded(seed: int, build: Callable[[], Built]) -> Built:
    """Build modules reproducibly. They initialise from torch's global generator, which threads share."""
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


class Diverged(ArithmeticError):
    """The loss or the logits stopped being finite."""


@dataclass(frozen=True, eq=False)
class Feed:
    """The batches of some rows of a graph, and those rows' labels."""

    sampler: FullSampler
    inputs: NodeInputs
    values: np.ndarray
    targets: Tensor


class Epoch(NamedTuple):
    number: int
    loss: float
    validation: float


@torch.no_grad()
def infer(run: Callable[[Batch], Tensor], batches: list[Batch]) -> Tensor:
    """`run` on every batch, with the rows in the sampler's order."""
    out = torch.cat([run(batch) for batch in batches])
    positions = [batch.positions for batch in batches if batch.positions is not None]
    return torch.empty_like(out).index_copy_(0, torch.cat(positions), out) if positions else out


class Training:
    """A network being fitted. It can be paused and taken further, with the same outcome as one long run."""

    def __init__(
        self, network: Network, task: Task, train: Feed, validation: Feed, settings: Settings, seed: int
    ) -> None:
        self.network, self.task, self.train, self.validation = network, task, train, validation
        self.rng = random.Random(seed)
        self.optimiser = Adam(network.parameters(), settings.learning_rate, settings.weight_decay)
        self.epoch = self.best_epoch = 0
        self.best = Score(-math.inf, math.nan)
        self.curve: list[Epoch] = []
        self._modules = list(network.modules())
        self._state = list(network.state_dict().values())
        self._best_state = [tensor.clone() for tensor in self._state]

    def batches(self, feed: Feed) -> list[Batch]:
        return feed.sampler.batches(feed.inputs, self.network.depth, self.rng)

    def loss(self, feed: Feed, batch: Batch, path: Path | None = None) -> Tensor:
        self._set_mode(training=True)
        logits = self.network(batch, partial(self.rng.getrandbits, 32), path)
        return self.task.loss(
            logits, feed.targets if batch.positions is None else feed.targets[batch.positions]
        )

    def step(self, batch: Batch, path: Path | None = None) -> float:
        loss = self.loss(self.train, batch, path)
        if not math.isfinite(value := loss.item()):
            raise Diverged(f"the loss became {value} in epoch {self.epoch + 1}")
        self.optimiser.descend(loss)
        return value

    def validation_logits(self, path: Path | None = None) -> Tensor:
        self._set_mode(training=False)
        batches = self.validation.sampler.batches(self.validation.inputs, self.network.depth)
        return infer(partial(self.network, path=path), batches)

    def validate(self, path: Path | None = None) -> Score:
        score = self.task.score(self.task.predictions(self.validation_logits(path)), self.validation.values)
        if not math.isfinite(score.merit):
            raise Diverged(f"the validation score became {score.merit} in epoch {self.epoch}")
        return score

    def is_stale(self, patience: int) -> bool:
        """Whether to stop early. The wait grows with the run, as late improvements come more slowly."""
        return patience > 0 and self.epoch - self.best_epoch >= max(patience, self.best_epoch // 4)

    def run(
        self, epochs: int, patience: int, stride: int = 1, go_on: Callable[[], bool] = lambda: True
    ) -> None:
        """Train up to epoch `epochs`, validating every `stride` epochs, until stale or `go_on` says no."""
        while self.epoch < epochs and not self.is_stale(patience):
            losses = [self.step(batch) for batch in self.batches(self.train)]
            self.epoch += 1
            last = not go_on() or self.epoch == epochs
            if last or self.epoch % stride == 0:
                self._keep_if_best(sum(losses) / len(losses))
            if last:
                return

    def _keep_if_best(self, loss: float) -> None:
        score = self.validate()
        self.curve.append(Epoch(self.epoch, loss, score.metric))
        if score.merit > self.best.merit:
            self.best, self.best_epoch = score, self.epoch
            for kept, current in zip(self._best_state, self._state, strict=True):
                kept.copy_(current)

    def best_network(self) -> Network:
        """A copy, in evaluation mode, with the weights of the best epoch."""
        network = copy.deepcopy(self.network).eval()
        network.load_state_dict(dict(zip(network.state_dict(), self._best_state, strict=True)))
        return network

    def _set_mode(self, training: bool) -> None:
        if self.network.training != training:
            for module in self._modules:  # nn.Module.train costs a tenth of a small epoch
                vars(module)["training"] = training
