"""How much a search may still do, in counted one-core seconds (see `cost`)."""

import math
import time
from itertools import count
from statistics import median

from sane.storage.journal import Journal
from sane.training.loop import Training


class Plan:
    """A fixed amount of counted work. No clock is read, so a seed reproduces the search."""

    is_timed = False
    is_steady = False  # whether `share_done` grows evenly enough to tell the time left

    def __init__(self, total: float) -> None:
        self._total, self._spent = total, 0.0

    @property
    def total(self) -> float:
        return self._total

    def left(self) -> float:
        return self._total - self._spent

    def charge(self, counted: float) -> None:
        self._spent += counted

    def observe(self, counted: float, measured: float) -> None:
        """Told how long some counted work really took."""

    def seconds_left(self) -> float:
        return math.inf

    def share_done(self, training: Training, part_of_epoch: float) -> float:
        return min(self._spent / self._total, 1)


class Budget(Plan):
    """Whatever fits before a deadline, at the pace seen so far. Readings are journalled for an exact replay."""

    is_timed = is_steady = True
    _BUSY = 0.9  # workers idle a little while the last of a round finishes

    def __init__(self, seconds: float, deadline: float, workers: int, journal: Journal) -> None:
        super().__init__(seconds * workers * self._BUSY)
        self._seconds, self._deadline, self._workers, self._journal = seconds, deadline, workers, journal
        self._paces = [1.0]
        self._pace = 1.0
        self._readings = count()

    @property
    def total(self) -> float:
        return self._total * self._pace

    def left(self) -> float:
        def read() -> tuple[float, float]:
            return self.seconds_left(), median(self._paces[-25:])

        seconds, self._pace = self._journal.recall(f"clock {next(self._readings)}", read)
        return seconds * self._workers * self._BUSY * self._pace

    def observe(self, counted: float, measured: float) -> None:
        self._paces.append(counted / measured)

    def seconds_left(self) -> float:
        return self._deadline - time.perf_counter()

    def share_done(self, training: Training, part_of_epoch: float) -> float:
        return min(max(1 - self.seconds_left() / self._seconds, 0), 1)
