"""Auto-GNN (Zhou et al., 2019): keep the best architecture, and change one kind of decision at a time."""

import math
from collections import defaultdict

from sane.searchers.controller import Controller, Episode, Step
from sane.searchers.proposer import Proposer
from sane.searchers.rl import LEARNING_RATE, LearningRate
from sane.space.registry import SEARCHERS
from sane.space.space import Chooser

_FOUNDERS = 5  # scored trials that are drawn afresh, of which the best is the first parent
_SHARE = 0.5  # of the layers, whose decision of the chosen kind is drawn again
_STUCK = 8  # children in a row that are no better, for each kind of decision, before several may change at once


@SEARCHERS.register("evolution")
class Evolution(Proposer):
    """Auto-GNN's conservative mutation of the best so far, by a controller for each kind of decision."""

    def __init__(self, seed: int, *, learning_rate: LearningRate = LEARNING_RATE) -> None:
        super().__init__(seed)
        self._controllers: dict[str, Controller] = defaultdict(
            lambda: Controller(self.rng.getrandbits(31), learning_rate)
        )
        self._open: dict[int, tuple[Episode, str]] = {}
        self._baselines: dict[str, float] = {}
        self._best: Episode | None = None
        self._best_merit, self._scored, self._no_better = -math.inf, 0, 0

    def propose(self, number: int) -> Chooser:
        steps = self._best.steps if self._best and self._scored >= _FOUNDERS else {}
        kinds = self._kinds_to_change([*steps.values()]) if steps else [""]
        names = [name for name, step in steps.items() if step.kind in kinds]
        redrawn = [name for name in names if self.rng.random() < _SHARE] or self.rng.sample(names, len(names[:1]))
        kept = {name: step.pick for name, step in steps.items() if name not in redrawn}
        self._open[number] = Episode(self._controllers[kinds[0]], self.rng, kept), kinds[0]
        return self._open[number][0]

    def _kinds_to_change(self, steps: list[Step]) -> list[str]:
        """Usually one, picked in proportion to the most entropy that its decisions can have."""
        count, is_stuck = 1, self._no_better > _STUCK * len({step.kind for step in steps})
        while is_stuck and self.rng.random() < 0.5:
            count += 1
        return [step.kind for step in self.rng.choices(steps, [math.log(step.values) for step in steps], k=count)]

    def learn(self, number: int, merit: float) -> None:
        episode, kind = self._open.pop(number)
        self._no_better += 1
        if merit == -math.inf:
            return
        self._scored += 1
        if kind:
            gain, baseline = merit - self._best_merit, self._baselines.get(kind, 0.0)
            episode.reinforce(gain - baseline)
            self._baselines[kind] = 0.8 * baseline + 0.2 * gain
        if merit > self._best_merit:
            self._best, self._best_merit, self._no_better = episode, merit, 0
