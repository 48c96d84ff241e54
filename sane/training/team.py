"""The processes that torchrun starts. The first runs the command, and the others join in each of its trainings."""

import atexit
import hashlib
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

import numpy as np
import torch
from torch import distributed

from sane.training.runners import prepare_thread

_PATIENCE = timedelta(days=1)  # the others wait while the first predicts and writes


def team_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if distributed.is_torchelastic_launched() else 1


def processes_here() -> int:
    """How many of the team share this machine."""
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if team_size() > 1 else 1


def is_follower() -> bool:
    return team_size() > 1 and int(os.environ["RANK"]) > 0


def from_first(value: Any = None) -> Any:
    """The first process's value, in every process."""
    box = [value]
    distributed.broadcast_object_list(box)
    return box[0]


def check_identical(arrays: Iterable[np.ndarray]) -> None:
    digests = [None] * team_size()
    distributed.all_gather_object(digests, hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest())
    if len(set(digests)) > 1:
        raise RuntimeError("the processes' weights drifted apart")


def _disband() -> None:
    """A group's thread that outlives the interpreter aborts the process."""
    if distributed.is_initialized():
        distributed.destroy_process_group()


class Team:
    """A `Runner` whose every call runs in all the processes at once."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._take_device()
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
            atexit.register(_disband)

    def _take_device(self) -> None:
        """Each thread must choose its GPU anew."""
        if self._device.type == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))

    def hold(self, context: Any) -> None:
        self._context = context

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._take_device()
        from_first((function, arguments))
        return function(self._context, *arguments)

    def close(self) -> None:
        """If the first process fails, torchrun ends the others."""

    def dismiss(self, result: Any) -> None:
        from_first((None, result))

    def follow(self, faults: tuple[type[Exception], ...]) -> Any:
        """Join in every call, and return what the team is dismissed with. `faults` are the first one's to handle."""
        prepare_thread(torch.get_num_threads())
        while (order := from_first())[0] is not None:
            with suppress(*faults):
                order[0](self._context, *order[1])
        return order[1]
