"""GraphNAS's controller: an LSTM that makes decisions one after another, and learns by the policy gradient."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from sane.space.space import Domain, Range, kind_of
from sane.training.adam import Adam

_UNITS = 100
_ENTROPY = 1e-4
_STEPS = 8  # values of a range that the controller chooses among

State = tuple[Tensor, Tensor, Tensor]  # the last choice's embedding, and the LSTM's hidden state and cell


class Step(NamedTuple):
    kind: str
    values: int  # how many there were to pick from
    pick: int
    free: bool = True  # False: it was given, and the controller only reads it


def values_of(domain: Domain) -> list[Any]:
    if not isinstance(domain, Range):
        return domain
    spaced = (np.geomspace if domain.log else np.linspace)(domain.low, domain.high, _STEPS)
    return sorted({domain.nearest(value) for value in spaced.tolist()})


class Controller:
    """Each kind of decision has its own embeddings and output head, made when it is first met."""

    def __init__(self, seed: int, learning_rate: float) -> None:
        self._generator, self._learning_rate = torch.Generator().manual_seed(seed), learning_rate
        self._optimisers: list[Adam] = []
        gates = 4 * _UNITS
        self._cell = self._new_parameters((gates, _UNITS), (gates, _UNITS), (gates,), (gates,))
        self._kinds: dict[tuple[str, int], list[Tensor]] = {}
        self.start: State = (torch.zeros(1, _UNITS),) * 3

    def _new_parameters(self, *shapes: tuple[int, ...]) -> list[Tensor]:
        made = [nn.Parameter(torch.empty(shape).uniform_(-0.1, 0.1, generator=self._generator)) for shape in shapes]
        self._optimisers.append(Adam(made, self._learning_rate, weight_decay=0))
        return list(made)

    def _of_kind(self, kind: str, count: int) -> list[Tensor]:
        if (kind, count) not in self._kinds:
            self._kinds[kind, count] = self._new_parameters((count, _UNITS), (count, _UNITS), (count,))
        return self._kinds[kind, count]

    @property
    def parameters(self) -> list[Tensor]:
        return [parameter for optimiser in self._optimisers for parameter in optimiser.parameters]

    def consider(self, state: State, kind: str, count: int) -> tuple[Tensor, Sequence[State]]:
        """The log-probability of each value, and the state that follows each."""
        embeddings, weight, bias = self._of_kind(kind, count)
        hidden, cell = torch.lstm_cell(state[0], state[1:], *self._cell)
        logits = 2.5 * torch.tanh(torch.addmv(bias, weight, hidden[0]) / 5)
        return logits.log_softmax(0), [(embedding, hidden, cell) for embedding in embeddings.split(1)]

    def loss(self, steps: Sequence[Step], advantage: float) -> Tensor:
        state, terms = self.start, []
        for step in steps:
            logs, following = self.consider(state, step.kind, step.values)
            if step.free:
                terms.append(-advantage * logs[step.pick] + _ENTROPY * (logs.exp() @ logs))
            state = following[step.pick]
        return torch.stack(terms).sum()

    def reinforce(self, steps: Sequence[Step], advantage: float) -> None:
        if any(step.free for step in steps):
            loss = self.loss(steps, advantage)
            gradients = iter(torch.autograd.grad(loss, self.parameters, allow_unused=True))
            for optimiser in self._optimisers:
                own = [next(gradients) for _ in optimiser.parameters]
                if any(gradient is not None for gradient in own):
                    optimiser.apply(own)


class Episode:
    """One pass of a controller through a space's decisions: a chooser that keeps its steps."""

    def __init__(self, controller: Controller, rng: random.Random, given: dict[str, int] | None = None) -> None:
        self.controller, self._rng, self._given, self._state = controller, rng, given or {}, controller.start
        self.steps: dict[str, Step] = {}

    @torch.no_grad()
    def __call__(self, name: str, domain: Domain) -> Any:
        if len(values := values_of(domain)) == 1:
            return values[0]
        logs, following = self.controller.consider(self._state, kind_of(name), len(values))
        free = name not in self._given
        pick = self._rng.choices(range(len(values)), logs.exp().tolist())[0] if free else self._given[name]
        self.steps[name], self._state = Step(kind_of(name), len(values), pick, free), following[pick]
        return values[pick]

    def reinforce(self, advantage: float) -> None:
        self.controller.reinforce(list(self.steps.values()), advantage)
