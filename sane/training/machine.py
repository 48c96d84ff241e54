"""The device, the cores and the memory that training runs on."""

import ctypes
import platform
from functools import cache

import torch

from sane.data.memory import machine_memory
from sane.errors import SaneError, unknown_name

# mallopt's parameters, from malloc.h
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def device_named(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if name not in ("cpu", "cuda"):
        raise unknown_name("device", name, ("auto", "cpu", "cuda"))
    if name == "cuda" and not torch.cuda.is_available():
        raise SaneError("This torch sees no CUDA device. Use --device cpu, or install a CUDA build of torch.")
    return torch.device(name)


def total_memory(device: torch.device) -> int:
    """Bytes, within a container's limit if there is one."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return machine_memory()


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors. It would return them to the system, and fault them in again every epoch."""
    _tune_allocator({_MMAP_THRESHOLD: 256 << 20, _TRIM_THRESHOLD: 512 << 20, _TOP_PAD: 64 << 20, _ARENA_MAX: 1})


def return_large_blocks() -> None:
    """For a large graph, whose few passing matrices with a row a node would otherwise leave holes of that size."""
    keep_freed_memory()
    _tune_allocator({_MMAP_THRESHOLD: 48 << 20, _TRIM_THRESHOLD: 192 << 20})


def return_freed_memory() -> None:
    """Give back the holes that earlier work left in the heap, before a step that needs much."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _tune_allocator(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        for parameter, value in settings.items():
            mallopt(parameter, value)
