"""How kernels are compiled, cached, and spread over torch's threads."""

import types
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba

# Below this many inner steps, waking a second thread costs more than it saves.
_PARALLEL_WORK = 100_000

# For a kernel's helpers, which Python never calls.
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Any = numba.njit(forceinline=True, error_model="numpy", **_NO_WRAPPERS)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """`function` as machine code that releases the interpreter lock, cached on disk where that is possible."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in every process instead
        dispatcher.enable_caching()
    return dispatcher


class Kernel:
    """A function whose outer loop is a `prange` over independent rows, so any thread count gives one result.

    The threaded form is compiled only when first needed: searches run one thread a trial and never need it.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._serial = compiled(function)
        # Numba's cache is keyed on the function's name but not on its options.
        twin = types.FunctionType(function.__code__, function.__globals__, function.__name__)
        twin.__qualname__ = f"{function.__qualname__}_threaded"
        self._threaded = compiled(twin, parallel=True)

    def __call__(self, threads: int, work: int, *arguments: Any) -> None:
        if threads > 1 and work >= _PARALLEL_WORK and threads <= _openmp_threads():
            numba.set_num_threads(threads)
            self._threaded(*arguments)
        else:
            self._serial(*arguments)


@cache
def _openmp_threads() -> int:
    """Numba's other thread pools compete with torch's, and one of them aborts when two callers meet."""
    import torch

    torch_threads = torch.get_num_threads()
    available = numba.get_num_threads()
    torch.set_num_threads(torch_threads)  # starting Numba's pool resets it
    return available if numba.threading_layer() == "omp" else 1
