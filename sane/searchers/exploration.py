"""Training a proposer's trials side by side, in a way that a journal can replay.

Trials are collected in the order they were proposed, and a fixed number are out at a time. So trial n is proposed
knowing exactly the trials up to n − lag, whichever worker happened to finish first.
"""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import count

from sane.searchers.bench import Job
from sane.searchers.proposer import Proposer
from sane.searchers.records import Outcome, Trial
from sane.searchers.search import Design, Search

_OUT_A_WORKER = 4  # trainings differ tenfold in length, and a long one must not leave the other workers idle
_REFUSALS = 20  # proposals in a row that are old or do not fit, before a random one is cut to fit
_TRIES = 60  # such random ones in a row, before the space counts as exhausted


@dataclass
class _Out:
    trial: Trial
    job: Job
    future: Future[Outcome]
    proposals: list[int]  # all that turned out to be this trial


class Exploration:
    def __init__(self, search: Search, proposer: Proposer, origin: str) -> None:
        self.search, self._proposer, self._origin = search, proposer, origin
        workers = search.lab.workers.count
        self._lag: int = search.lab.journal.recall("lag", lambda: 1 if workers == 1 else _OUT_A_WORKER * workers)
        self._out: deque[_Out] = deque()
        self._numbers, self._exhausted = count(), False

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """Train proposals until the trials or the allowance run out, or `until` says so."""
        while True:
            while len(self._out) < self._lag and self._has_room() and not until():
                self._propose()
            if not self._out:
                return
            self._collect(self._out.popleft())

    def begin(self, design: Design, origin: str | None = None, proposals: list[int] | None = None) -> None:
        search = self.search
        trial = search.add(design, origin or self._origin)
        job = self.job_for(trial)
        future = search.lab.start(job, search.limits(search.spare()).batch)
        self._out.append(_Out(trial, job, future, proposals or []))

    def job_for(self, trial: Trial) -> Job:
        return self.search.job(trial.architecture)

    def finished(self, trial: Trial, job: Job) -> None:
        self.search.keep_checkpoints([each.trial for each in self._out])

    def _has_room(self) -> bool:
        search = self.search
        if not search.trials:
            return True
        if self._exhausted or search.is_full or search.is_hopeless:
            return False
        owed = sum(search.full_cost(each.trial.architecture) for each in self._out)
        return search.is_bound_by_trials or search.spare() > owed

    def _propose(self) -> None:
        search = self.search
        for _ in range(_REFUSALS):
            number = next(self._numbers)
            design = search.space.build(self._proposer.propose(number))
            known = search.trial_of(design[0])
            if known is None and search.fits(design[0]):
                return self.begin(design, proposals=[number])
            if same := [each for each in self._out if each.trial is known]:
                same[0].proposals.append(number)
            else:
                self._proposer.learn(number, -math.inf if known is None else known.merit)
            if search.is_late:
                return None
        for _ in range(_TRIES):
            drawn = search.shrunk(search.space.sample(search.rng)[1])
            if drawn is not None and search.is_new(drawn[0]):
                return self.begin(drawn, "random")
            if search.is_late or search.lab.allowance.seconds_left() <= 0:
                break
        self._exhausted = True
        return None if search.trials else self.begin(search.last_resort(), "standard")

    def _collect(self, out: _Out) -> None:
        search = self.search
        search.record(out.trial, search.lab.finish(out.job, out.future))
        search.announce()
        for number in out.proposals:
            self._proposer.learn(number, out.trial.merit)
        self.finished(out.trial, out.job)
