"""Workers that train side by side. Small trainings cannot use two cores each, but two can use one each.

Every worker is a thread, which may hand its work to a runner elsewhere: small trainings in one process mostly
wait for the interpreter lock.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count as counter
from typing import Any, Self, TypeVar

import torch

from sane.training.runners import ProcessRunner, Runner, prepare_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

_ATTEMPTS = 3  # a job whose process dies every time is taken to be the cause


class Cancelled(Exception):
    """The workers are closing, so the job's result will never be read."""


class Workers:
    def __init__(self, count: int, threads_each: int = 1, *, processes: int = 0, cluster: Runner | None = None) -> None:
        """The last `processes` of the workers each get a process; with a `cluster`, all work there."""
        self.count, self.threads_each = count, threads_each
        self.context: Any = None  # what delegated functions get first; each runner is sent one copy
        self._processes, self._cluster = processes, cluster
        self._numbers, self._own, self._closing = counter(), threading.local(), threading.Event()
        self._runners: list[Runner] = [] if cluster is None else [cluster]
        self._opening = threading.Lock()
        self._threads_before = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(count, "sane-worker", self._start_worker)
        # The caller only coordinates, and its idle threads would otherwise spin on the workers' cores.
        torch.set_num_threads(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._opening:
            self._closing.set()
        for runner in self._runners:
            runner.close()
        self._pool.shutdown(cancel_futures=True)
        torch.set_num_threads(self._threads_before)

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Run on a worker's thread, in this process."""
        return self._pool.submit(function, *arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._pool.map(function, items))

    def delegate(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """From a worker's thread: `function(context, *arguments)`, by that worker's runner if it has one."""
        for _ in range(_ATTEMPTS):
            if self._own.runner is None:
                return function(self.context, *arguments)
            try:
                return self._own.runner.call(function, *arguments)
            except ChildProcessError:
                self.check()
                self._own.runner = self._new_runner()
        raise MemoryError("its process was killed, probably for lack of memory")

    def check(self) -> None:
        """Long jobs call this often, so that Ctrl-C does not wait for them."""
        if self._closing.is_set():
            raise Cancelled

    def _start_worker(self) -> None:
        prepare_thread(self.threads_each)
        is_elsewhere = self._cluster is not None or next(self._numbers) >= self.count - self._processes
        self._own.runner = self._new_runner() if is_elsewhere else None

    def _new_runner(self) -> Runner | None:
        """Waits until it is ready, so no job does. None if a process cannot start: the thread then does the work."""
        if self._cluster is not None:
            self._cluster.hold(self.context)
            return self._cluster
        with suppress(Exception):
            with self._opening:
                self.check()
                self._runners.append(runner := ProcessRunner(self.threads_each))
            runner.hold(self.context)
            return runner
        return None
