"""The SANE paper's differentiable search: α descends the validation loss, and the weights the training loss.

Relations are searched as in DiffMG: a link runs only one candidate, and α's gradient comes through that one's weight.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle

import torch
from torch import Tensor

from sane.nn.network import Path
from sane.sampling.batch import Batch
from sane.searchers.supernet import Supernet
from sane.training.adam import Adam
from sane.training.loop import Feed, Training

Gradients = Sequence[Tensor]
Overrides = list[int | None]  # for each slot, the one candidate that runs instead of the mixture
_EXPLORING, _EXPLORING_DECAY = 0.3, 0.9  # how often the links' candidates are drawn uniformly, and by epoch


class Bilevel:
    def __init__(self, supernet: Supernet, training: Training, order: int = 1, epsilon: float = 0.0) -> None:
        self.supernet, self.training, self.order, self.epsilon = supernet, training, order, epsilon
        self.weights = training.optimiser.parameters
        self.optimiser = Adam(supernet.alphas, learning_rate=3e-3, weight_decay=1e-3, momentum=0.5)

    def epoch(self) -> None:
        training = self.training
        for train, validation in zip(training.batches(training.train), cycle(training.batches(training.validation))):
            self.optimiser.apply(self.alpha_gradients(train, validation, self._overrides()))
            with torch.no_grad():
                path = self._path(self._overrides())
            training.step(train, path)
        training.course.epoch += 1
        self.supernet.note(training.course.epoch)

    def alpha_gradients(self, train: Batch, validation: Batch, overrides: Overrides) -> Gradients:
        """∇α L_val(w) in first order; in second, ∇α L_val(w − ξ·∇w L_train(w)), ξ being the learning rate."""
        training, alphas = self.training, self.supernet.alphas
        if self.order == 1:
            return self._of_alphas(training.validation, validation, overrides)
        rate = training.optimiser.learning_rate
        with self._moved(_gradients(training.loss(training.train, train, self._path(overrides)), self.weights), -rate):
            both = _gradients(
                training.loss(training.validation, validation, self._path(overrides)), alphas + self.weights
            )
        direct, direction = both[: len(alphas)], both[len(alphas) :]
        # The mixed second derivative times `direction`, by central differences under one set of dropout masks.
        radius = 0.01 / (float(torch.stack([part.norm() for part in direction]).norm()) or 1.0)
        masks, sides = training.rng.getstate(), []
        for distance in (radius, -radius):
            training.rng.setstate(masks)
            with self._moved(direction, distance):
                sides.append(self._of_alphas(training.train, train, overrides))
        return [own - rate * (ahead - behind) / (2 * radius) for own, ahead, behind in zip(direct, *sides, strict=True)]

    def _overrides(self) -> Overrides:
        rng, supernet = self.training.rng, self.supernet
        overrides = [rng.randrange(len(alpha)) if rng.random() < self.epsilon else None for alpha in supernet.alphas]
        explores = supernet.links and rng.random() < _EXPLORING * _EXPLORING_DECAY**self.training.course.epoch
        for slot in supernet.links:
            overrides[slot] = rng.randrange(2) if explores else int(supernet.alphas[slot].argmax())
        return overrides

    def _path(self, overrides: Overrides) -> Path:
        weights = self.supernet.mixture()
        picks = [mixed if override is None else override for mixed, override in zip(weights, overrides, strict=True)]
        for slot in self.supernet.links:
            if overrides[slot] == 0:  # taken: a factor of exactly 1, with the gradient of its weight's logarithm
                picks[slot] = weights[slot] / weights[slot].detach()
        return self.supernet.path(picks)

    def _of_alphas(self, feed: Feed, batch: Batch, overrides: Overrides) -> Gradients:
        # Frozen weights let autograd skip their gradients and everything below the first mixture.
        for weight in self.weights:
            weight.requires_grad_(False)
        loss = self.training.loss(feed, batch, self._path(overrides))
        for weight in self.weights:
            weight.requires_grad_(True)
        return _gradients(loss, self.supernet.alphas)

    @contextmanager
    def _moved(self, direction: Gradients, distance: float) -> Iterator[None]:
        originals = [weight.data for weight in self.weights]
        for weight, original, part in zip(self.weights, originals, direction, strict=True):
            weight.data = original.add(part, alpha=distance)
        yield
        for weight, original in zip(self.weights, originals, strict=True):
            weight.data = original


def _gradients(loss: Tensor, inputs: Sequence[Tensor]) -> Gradients:
    """Zero for whatever ε left off the path."""
    if not loss.requires_grad:
        return [torch.zeros_like(tensor) for tensor in inputs]
    return torch.autograd.grad(loss, inputs, materialize_grads=True)
