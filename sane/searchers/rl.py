"""GraphNAS (Gao et al., 2020): reinforcement learning of a controller, with the validation merit as reward."""

import math
from typing import Annotated

from pydantic import Field

from sane.searchers.controller import Controller, Episode
from sane.searchers.proposer import Proposer
from sane.space.registry import SEARCHERS
from sane.space.space import Chooser

LearningRate = Annotated[float, Field(gt=0)]
LEARNING_RATE = 2e-3  # GraphNAS's 3.5e-4 learns little in fewer than a thousand trials


@SEARCHERS.register("rl")
class Reinforce(Proposer):
    """GraphNAS's LSTM controller, trained by the policy gradient (option: learning_rate)."""

    def __init__(self, seed: int, *, learning_rate: LearningRate = LEARNING_RATE) -> None:
        super().__init__(seed)
        self._controller = Controller(seed, learning_rate)
        self._open: dict[int, Episode] = {}
        self._baseline: float | None = None

    def propose(self, number: int) -> Chooser:
        self._open[number] = Episode(self._controller, self.rng)
        return self._open[number]

    def learn(self, number: int, merit: float) -> None:
        episode = self._open.pop(number)
        if merit > -math.inf:
            baseline = merit if self._baseline is None else self._baseline
            episode.reinforce(merit - baseline)
            self._baseline = 0.95 * baseline + 0.05 * merit
