"""The one training loop."""

import copy
import math
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from sane.nn.network import Network, Path
from sane.sampling.batch import Batch, NodeInputs
from sane.sampling.sampler import Sampler
from sane.space.architecture import Training as Settings
from sane.tasks.node import Score, Task
from sane.training.adam import Adam, clipped
from sane.training.inference import layer_by_layer
from sane.training.parallel import Alone, DataParallel

Built = TypeVar("Built")
_GLOBAL_GENERATOR = Lock()
# The running average covers about the last sixth of the steps, and at most the last 33.
_AVERAGING, _SLOWEST_AVERAGING = 6, 0.03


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

    sampler: Sampler
    inputs: NodeInputs
    values: np.ndarray
    targets: Tensor
    limit: int | None = None  # an epoch ends after about this many targets
    by_layers: bool = False  # its logits come from the graph, a layer at a time, and not from batches

    def logits(self, network: Network, path: Path | None = None) -> Tensor:
        """Of every row, from a network in evaluation mode."""
        if self.by_layers:
            return layer_by_layer(network, self.sampler.graph, self.inputs, self.sampler.rows, path)
        return infer(partial(network, path=path), self.sampler.batches(self.inputs, network.depth))


class Epoch(NamedTuple):
    number: int
    loss: float
    validation: float
    best_merit: float = math.nan  # so far


@torch.no_grad()
def infer(run: Callable[[Batch], Tensor], batches: Iterable[Batch]) -> Tensor:
    """`run` on every batch, with the rows in the sampler's order."""
    results = [(run(batch), batch.positions) for batch in batches]
    out = torch.cat([rows for rows, _ in results])
    positions = [each for _, each in results if each is not None]
    return torch.empty_like(out).index_copy_(0, torch.cat(positions), out) if positions else out


class Patience(NamedTuple):
    """How long to wait for a better epoch. Late improvements come more slowly, so the wait can grow."""

    epochs: int
    share: float = 0.0  # of the epochs up to the best one


@dataclass
class Course:
    """How a training has gone so far."""

    steps: int = 0
    epoch: int = 0
    best_epoch: int = 0
    best: Score = Score(-math.inf, math.nan)  # noqa: RUF009
    curve: list[Epoch] = field(default_factory=list)

    @property
    def recent_gain(self) -> float:
        """How much the best merit rose in the last third of the epochs."""
        return self.best.merit - self.curve[2 * (len(self.curve) - 1) // 3].best_merit

    def is_stale(self, patience: Patience | None) -> bool:
        """Whether to stop early; without a patience, never."""
        if patience is None:
            return False
        return self.epoch - self.best_epoch >= max(patience.epochs, patience.share * self.best_epoch)


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """All that changes in a training, as plain values."""

    course: Course
    best: dict[str, np.ndarray]  # the weights of the best epoch, by name
    arrays: list[np.ndarray]  # the latest weights, their average, and the optimiser's state
    random_state: tuple[Any, ...]
    parameter_count: int


class Training:
    """A network being fitted. Resumed from a checkpoint, it goes exactly as one long run would.

    What is validated and kept is a running average of the weights: it scores higher than the last step's, and
    leaves less luck in which epoch looks best.
    """

    def __init__(
        self, network: Network, task: Task, train: Feed, validation: Feed, settings: Settings, seed: int
    ) -> None:
        self.network, self.task, self.train, self.validation = network, task, train, validation
        self.rng, self.course = random.Random(seed), Course()
        self.optimiser = Adam(network.parameters(), settings.learning_rate, settings.weight_decay)
        self._averaged = copy.deepcopy(network).eval()
        self._state, self._averaged_state = (list(each.state_dict().values()) for each in (network, self._averaged))
        self._floats = [list(filter(torch.is_floating_point, each)) for each in (self._averaged_state, self._state)]
        self._best = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        self._team, self._clip = Alone(network), settings.gradient_clip

    def distribute(self) -> None:
        """Share every epoch with the other processes of torch's default group, which must have the same seed."""
        self._team = DataParallel(self.network)

    def batches(self, feed: Feed) -> Sequence[Batch]:
        return self._team.share(feed.sampler.batches(feed.inputs, self.network.depth, self.rng, feed.limit))

    def loss(self, feed: Feed, batch: Batch, path: Path | None = None) -> Tensor:
        logits = self._team.module(batch, partial(self.rng.getrandbits, 32), path)
        targets = feed.targets if batch.positions is None else feed.targets[batch.positions]
        return self.task.loss(logits, targets, batch.loss_weights)

    def step(self, batch: Batch, path: Path | None = None) -> float:
        value, gradients = self._team.differentiate(self.loss(self.train, batch, path), self.optimiser.parameters)
        if not math.isfinite(value):
            raise Diverged(f"the loss became {value} in epoch {self.course.epoch + 1}")
        self.optimiser.apply(gradients if self._clip is None else clipped(gradients, self._clip))
        self.course.steps += 1
        rate = max(_AVERAGING / (self.course.steps + _AVERAGING - 1), _SLOWEST_AVERAGING)
        torch._foreach_lerp_(self._floats[0], self._floats[1], rate)
        return value

    def validate(self, path: Path | None = None) -> Score:
        predictions = self.task.predictions(self.validation.logits(self._averaged, path))
        score = self.task.score(predictions, self.validation.values)
        if not math.isfinite(score.merit):
            raise Diverged(f"the predictions were not finite in epoch {self.course.epoch}")
        return score

    def run(
        self,
        epochs: int,
        patience: Patience | None,
        stride: int = 1,
        go_on: Callable[[], bool] = lambda: True,
        after_step: Callable[[int, int], bool] = lambda done, total: True,
    ) -> None:
        """Train up to epoch `epochs`, validating every `stride` epochs, until stale or a hook says no.

        `go_on` is asked after each epoch, and `after_step` within it. An epoch that is cut short counts as one.
        """
        course = self.course
        while course.epoch < epochs and not course.is_stale(patience):
            batches, losses, is_cut = self.batches(self.train), [], False
            for batch in batches:
                losses.append(self.step(batch))
                if is_cut := not after_step(len(losses), len(batches)):
                    break
            course.epoch += 1
            last = not go_on() or is_cut or course.epoch == epochs
            if last or course.epoch % stride == 0:
                self._keep_if_best(sum(losses) / len(losses))
            if last:
                return

    def _keep_if_best(self, loss: float) -> None:
        course, score = self.course, self.validate()
        course.curve.append(Epoch(course.epoch, loss, score.metric, max(score.merit, course.best.merit)))
        if score.merit > course.best.merit:
            course.best, course.best_epoch = score, course.epoch
            for kept, current in zip(self._best.values(), self._averaged_state, strict=True):
                kept.copy_(current)

    def best_network(self) -> Network:
        """A copy, in evaluation mode, with the weights of the best epoch."""
        network = copy.deepcopy(self._averaged)
        network.load_state_dict(self._best)
        return network

    def _tensors(self) -> list[Tensor]:
        return [*self._state, *self._averaged_state, *self.optimiser.state]

    def checkpoint(self) -> Checkpoint:
        """It shares memory with this training, which must then stop."""
        best = {name: tensor.numpy(force=True) for name, tensor in self._best.items()}
        arrays = [tensor.numpy(force=True) for tensor in self._tensors()]
        parameters = sum(parameter.numel() for parameter in self.optimiser.parameters)
        return Checkpoint(self.course, best, arrays, self.rng.getstate(), parameters)

    def resume(self, checkpoint: Checkpoint) -> None:
        self.course = replace(checkpoint.course, curve=list(checkpoint.course.curve))
        self.rng.setstate(checkpoint.random_state)
        for tensor, array in zip(self._tensors(), checkpoint.arrays, strict=True):
            tensor.copy_(torch.from_numpy(array))
        for name, tensor in self._best.items():
            tensor.copy_(torch.from_numpy(checkpoint.best[name]))

    def inherit(self, weights: Mapping[str, np.ndarray]) -> None:
        """Start from other networks' weights, where those have the same name and shape."""
        for name, tensor in self.network.state_dict().items():
            if name in weights and weights[name].shape == tensor.shape:
                tensor.copy_(torch.from_numpy(weights[name]))
