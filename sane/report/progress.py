"""Live progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import time
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from sane.report.wording import describe, format_duration, format_score, metric_name
from sane.searchers.listener import Listener
from sane.searchers.records import Trial
from sane.training.loop import Training

_SECONDS_BETWEEN_LINES = 10


class Progress(Listener):
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._started = self._last_line = time.perf_counter()
        self._stage, self._best, self._epoch, self._share = "Starting", "", "", 0.0
        self._began, self._is_steady = 0.0, False
        self._live = Live(console=self._console, get_renderable=self._bar, transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def note(self, line: str) -> None:
        self._console.print(Text(line))

    def stage(self, name: str) -> None:
        self._stage, self._epoch, self._began = name, "", self._began or time.perf_counter()
        self._line(name)

    def standing(self, best: Trial, trials: int, metric: str) -> None:
        assert best.outcome.validation is not None
        score = f"validation {metric_name(metric)} {format_score(best.outcome.validation, metric)}"
        if (line := f"Best so far: {score}, {describe(best.architecture)}") != self._best:
            self._best = line
            self._line(line)

    def advance(self, share_done: float, steady: bool = True) -> None:
        self._share, self._is_steady = share_done, steady

    def tick(self, training: Training) -> None:
        if training.course.curve:
            score = format_score(training.course.best.metric, training.task.metric)
            self._epoch = f"epoch {training.course.epoch}, validation {score}"
        if time.perf_counter() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._line(", ".join(filter(None, [self._stage, self._epoch, self._left()])))

    def _left(self) -> str:
        """At the pace since the work began, once that has been seen for a while."""
        if not self._is_steady or (seconds := time.perf_counter() - self._began) < 2 or not 0 < self._share < 1:
            return ""
        return f"about {format_duration(seconds * (1 - self._share) / self._share)} left"

    def _elapsed(self) -> str:
        return format_duration(time.perf_counter() - self._started)

    def _line(self, text: str) -> None:
        self._last_line = time.perf_counter()
        if not self._console.is_terminal:
            self.note(f"[{self._elapsed():>6}] {text}")

    def _bar(self) -> Group:
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(total=1, completed=self._share, width=24, pulse=not self._share)
        row.add_row(bar, Text(self._elapsed()), Text(self._stage, "bold"), Text(self._epoch, "dim"), Text(self._left()))
        return Group(row, Text(self._best, "green"))
