"""Auto-GNN (Zhou et al., 2019): keep the best architecture, and change one kind of decision at a time."""

import math
from collections import defaultdict

from sane.searchers.controller import Controller, Episode
from sane.searchers.proposer import Proposer
from sane.searchers.rl import LEARNING_RATE, LearningRate
from sane.space.registry import SEARCHERS
from sane.space.space import Chooser

_FOUNDERS = 5  # scored trials that are drawn afresh, of which the best is the first parent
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
        kinds = sorted({step.kind for step in steps.values()})
        count = 1
        while self._no_better > _STUCK * len(kinds) and self.rng.random() < 0.5:
            count += 1
        changed = self.rng.sample(kinds, min(count, len(kinds))) or [""]
        kept = {name: step.pick for name, step in steps.items() if step.kind not in changed}
        self._open[number] = Episode(self._controllers[changed[0]], self.rng, kept), changed[0]
        return self._open[number][0]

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
