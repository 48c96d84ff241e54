"""GraphNAS with weight sharing: children start from earlier children's weights, and train only briefly.

Such a score is not an architecture's own. So five times along the way, the best children not yet tried that way
are trained from scratch, and the winner is the best of those.
"""

import heapq
from dataclasses import replace
from statistics import fmean

import numpy as np

from sane.nn.layer import takes_heads
from sane.searchers.bench import Job
from sane.searchers.exploration import Exploration
from sane.searchers.records import Outcome, Trial
from sane.searchers.rl import LEARNING_RATE, LearningRate, Reinforce
from sane.searchers.search import Search
from sane.space.architecture import Architecture
from sane.space.registry import SEARCHERS

_CHILD_EPOCHS = 20
_ROUNDS = 5
_TOP = 10


def _owners(architecture: Architecture) -> dict[str, str]:
    """For each prefix of a weight's name, what must be the same in a network that inherits it."""
    layers = {
        f"layers.{index}.": f"{each['aggregator']} {each['width']} {each['heads'] * takes_heads(each['aggregator'])}"
        for index, each in enumerate(architecture.live_layers())
    }
    features = f"{architecture.scaling} {[*map(str, architecture.inputs)]} {architecture.width}"
    return {"projection.": features, **layers, "readout.": f"{architecture.layer_aggregator} {architecture.width}"}


class Sharing(Exploration):
    def __init__(self, search: Search, learning_rate: float) -> None:
        super().__init__(search, Reinforce(search.seed, learning_rate=learning_rate), "shared weights")
        self._shared: dict[tuple[str, str], dict[str, np.ndarray]] = {}
        self._merits: list[float] = []

    def job_for(self, trial: Trial) -> Job:
        owned = [self._shared.get(key, {}) for key in _owners(trial.architecture).items()]
        inherited = {name: array for weights in owned for name, array in weights.items()}
        job = self.search.job(trial.architecture, _CHILD_EPOCHS)
        return replace(job, inherited=inherited, lasting=True)

    def finished(self, trial: Trial, job: Job) -> None:
        """Only a child that beats the mean of the ten best before it overwrites the shared weights."""
        checkpoints, merit = self.search.lab.checkpoints, trial.outcome.merit
        overwrites = merit is not None and (not self._merits or merit > fmean(heapq.nlargest(_TOP, self._merits)))
        if overwrites and (reached := checkpoints.restored(job)) is not None:
            for prefix, owner in _owners(trial.architecture).items():
                own = {name: array for name, array in reached.best.items() if name.startswith(prefix)}
                self._shared[prefix, owner] = own
        checkpoints.drop(job, from_disk=not overwrites)
        if merit is not None:
            self._merits.append(merit)


@SEARCHERS.register("rl-shared")
def rl_shared(search: Search, *, learning_rate: LearningRate = LEARNING_RATE) -> Trial:
    """GraphNAS with weight sharing; the best children are then trained from scratch (option: learning_rate)."""
    search.meanwhile()
    search.lab.listener.stage("Training candidates from shared weights")
    sharing, retrained = Sharing(search, learning_rate), list[Trial]()
    whole = search.spare()

    def share_done() -> float:
        """Of the trials or of the allowance, with the next retraining counted in."""
        by_trials = len(search.trials) / search.trial_limit if search.trial_limit else 0.0
        if search.is_bound_by_trials or not search.trials:
            return by_trials
        retraining = sum(search.full_cost(trial.architecture) for trial in best_untried())
        return max(by_trials, 1 - (search.spare() - retraining) / max(whole, 1e-9))

    def best_untried() -> list[Trial]:
        return [trial for trial in search.ranked() if trial not in retrained][:at_once]

    at_once = search.lab.journal.recall("retrained at once", lambda: search.lab.workers.count)
    for done in range(1, _ROUNDS + 1):
        sharing.run(until=lambda: share_done() >= done / _ROUNDS)  # noqa: B023
        chosen = best_untried()
        inherited = [trial.outcome for trial in chosen]
        for trial in chosen:
            trial.outcome = Outcome(0)
        search.train(chosen, limits=search.limits(search.spare()))
        for trial, outcome in zip(chosen, inherited, strict=True):
            if trial.outcome.epochs or trial.outcome.error:
                trial.origin = "retrained"
                retrained.append(trial)
            else:
                trial.outcome = outcome  # the time was up
    return next((trial for trial in search.ranked() if trial in retrained), None) or search.winner()
