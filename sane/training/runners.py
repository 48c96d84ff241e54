"""Where a worker's trainings run, when that is not this process."""

from collections.abc import Callable
from typing import Any, Protocol

import torch

from sane.training.machine import keep_freed_memory
from sane.training.process import Process

_context: Any = None  # in a runner's own process


class Runner(Protocol):
    def hold(self, context: Any) -> None:
        """Send what every call will get first."""

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(context, *arguments)`. Raises what that raises, or ChildProcessError if its process dies."""

    def close(self) -> None:
        """May come from another thread, and ends any call."""


class ProcessRunner:
    """A process of its own, on this machine."""

    def __init__(self, threads: int) -> None:
        self._threads, self._process = threads, Process(threads)

    def hold(self, context: Any) -> None:
        self._process.call(hold_here, context, self._threads)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._process.call(call_here, function, *arguments)

    def close(self) -> None:
        self._process.close()


def prepare_thread(threads: int) -> None:
    keep_freed_memory()
    torch.get_num_threads()  # a thread's first use of torch would undo the next line
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # weight decay breeds denormal numbers, which are slow


def hold_here(context: Any, threads: int) -> None:
    global _context
    _context = context
    prepare_thread(threads)


def call_here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(_context, *arguments)
