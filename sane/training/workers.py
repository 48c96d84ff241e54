"""Threads that train side by side. Small trainings cannot use two cores each, but two can use one each.

Threads share the graph and any plugins, and start at once; torch and the kernels release the interpreter lock.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Any, Self, TypeVar

import torch

from sane.training.machine import keep_freed_memory

Item = TypeVar("Item")
Result = TypeVar("Result")


class Cancelled(Exception):
    """The workers are closing, so the job's result will never be read."""


class Workers:
    def __init__(self, count: int, threads_each: int = 1) -> None:
        keep_freed_memory()
        self.count = count
        self._closing = Event()
        self._threads_before = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(count, "sane-worker", _prepare, (threads_each,))
        # The caller only coordinates, and its idle threads would otherwise spin on the workers' cores.
        torch.set_num_threads(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)
        torch.set_num_threads(self._threads_before)

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        return self._pool.submit(function, *arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self._pool.map(function, items))

    def check(self) -> None:
        """Long jobs call this often, so that Ctrl-C does not wait for them."""
        if self._closing.is_set():
            raise Cancelled


def _prepare(threads: int) -> None:
    torch.get_num_threads()  # a thread's first use of torch would undo the next line
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # weight decay breeds denormal numbers, which are slow
