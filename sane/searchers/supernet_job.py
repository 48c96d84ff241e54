"""Running a supernet within a search: sized to the allowance, on a worker, and journalled."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from sane.errors import SaneError
from sane.searchers.lab import CANDIDATE_FAULTS
from sane.searchers.records import SlotHistory
from sane.searchers.search import Search
from sane.searchers.supernet import Supernet
from sane.training.loop import Training

# Trains a supernet for some epochs, or until told to stop, and returns paths, best first.
Method = Callable[[Supernet, Training, int, Callable[[], bool]], list[list[int]]]


class SupernetJob:
    def __init__(self, search: Search, supernet: Supernet, share_run: float) -> None:
        """`share_run` is an epoch's work, against one training step of every candidate."""
        self._search, self._supernet = search, supernet
        self._epoch_cost, self.obstacle = math.inf, ""  # the obstacle says why it cannot run, if it cannot
        try:
            cost = search.lab.costs.of(supernet.architecture, supernet.candidates)
        except SaneError as error:
            self.obstacle = str(error)
            return
        self._epoch_cost = cost.epoch * share_run
        if search.lab.trainer.sample:  # drawing and projecting a batch costs the same however few candidates run
            self._epoch_cost += search.lab.costs.of(supernet.architecture).epoch * (share_run < 1)
        if cost.memory * min(share_run, 1) > search.memory:
            self.obstacle = "It needs more memory than is allowed. Raise --memory."

    def run(self, method: Method, share: float, most_epochs: int) -> list[list[int]]:
        """Spends about `share` of the allowance, unless the user named the epochs."""
        search, lab = self._search, self._search.lab
        affordable = int(share * search.total / self._epoch_cost)
        epochs = search.supernet_epochs or max(
            min(affordable, search.epochs(most_epochs, self._supernet.architecture)), 1
        )
        seconds = search.limits((0.7 if search.supernet_epochs else 1.5 * share) * search.total).batch
        lab.listener.stage(f"Training the supernet for {epochs} epochs")
        found = lab.workers.submit(lab.journal.recall, "supernet", lambda: self._train(method, epochs, seconds))
        search.meanwhile()
        done = found.result()
        lab.allowance.charge(done["epochs"] * self._epoch_cost)
        search.slots = [SlotHistory(**slot) for slot in done["slots"]]
        return done["paths"]

    def _train(self, method: Method, epochs: int, seconds: float) -> dict[str, Any]:
        lab, supernet = self._search.lab, self._supernet
        training = lab.trainer.start(supernet.architecture, self._search.seed, supernet.candidates)
        try:
            paths = method(supernet, training, epochs, lab.bench.go_on_for(seconds, training))
        except CANDIDATE_FAULTS as fault:
            lab.listener.note(f"The supernet failed, so it proposes nothing: {fault}")
            paths = []
        return {
            "epochs": training.course.epoch,
            "paths": paths,
            "slots": [asdict(slot) for slot in supernet.history()],
        }
