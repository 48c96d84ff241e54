"""Workers that train side by side. Small trainings cannot use two cores each, but two can use one each.

Every worker is a thread, and the first does its work in this process. The others may each hand theirs to a
process of their own, because small trainings in one process mostly wait for the interpreter lock.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count as counter
from typing import Any, Self, TypeVar

import torch

from sane.training.machine import keep_freed_memory
from sane.training.process import Process

Item = TypeVar("Item")
Result = TypeVar("Result")

_context: Any = None  # in a worker's own process


class Cancelled(Exception):
    """The workers are closing, so the job's result will never be read."""


class Workers:
    def __init__(self, count: int, threads_each: int = 1, *, processes: bool = False) -> None:
        self.count, self.process_count = count, count if processes else 1
        self.context: Any = None  # what delegated functions get first; each process is sent one copy
        self._threads_each, self._use_processes = threads_each, processes
        self._numbers, self._own, self._closing = counter(), threading.local(), threading.Event()
        self._processes: list[Process] = []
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
        for process in self._processes:
            process.close()
        self._pool.shutdown(cancel_futures=True)
        torch.set_num_threads(self._threads_before)

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Run on a worker's thread, in this process."""
        return self._pool.submit(function, *arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._pool.map(function, items))

    def delegate(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """From a worker's thread: `function(context, *arguments)`, in that worker's process if it has one."""
        if self._own.process is None:
            return function(self.context, *arguments)
        try:
            return self._own.process.call(_call, function, *arguments)
        except ChildProcessError:
            self.check()
            self._own.process = self._new_process()
            raise MemoryError("its process was killed, probably for lack of memory") from None

    def check(self) -> None:
        """Long jobs call this often, so that Ctrl-C does not wait for them."""
        if self._closing.is_set():
            raise Cancelled

    def _start_worker(self) -> None:
        _prepare_thread(self._threads_each)
        self._own.process = self._new_process() if next(self._numbers) and self._use_processes else None

    def _new_process(self) -> Process | None:
        """Waits until it is ready, so no job does. None if it cannot start: the thread then does the work."""
        with suppress(Exception):
            with self._opening:
                self.check()
                self._processes.append(process := Process(self._threads_each))
            process.call(_prepare_process, self.context, self._threads_each)
            return process
        return None


def _prepare_thread(threads: int) -> None:
    keep_freed_memory()
    torch.get_num_threads()  # a thread's first use of torch would undo the next line
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # weight decay breeds denormal numbers, which are slow


def _prepare_process(context: Any, threads: int) -> None:
    global _context
    _context = context
    _prepare_thread(threads)


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    return function(_context, *arguments)
