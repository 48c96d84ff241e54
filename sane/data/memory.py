"""Refusing a graph that cannot be read within the memory, before any of it is read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from sane.data.wording import format_size
from sane.errors import SaneError

Memory = float | str | None  # bytes, or the likes of "8GB"; None: all that the machine has

# Bytes at the peak of reading, rounded up from benchmarks/loading.py.
NODE_BYTES = 100  # its label, its place in the split, and the temporaries of both
EDGE_BYTES = 26  # the two ends, and the sorting of them into links


class TooLarge(SaneError):
    """The data is sound, but would not fit."""


@dataclass(frozen=True)
class Need:
    size: float  # bytes
    what: str
    mend: str = ""  # what would make it smaller


def machine_memory() -> int:
    """Bytes, within a container's limit if there is one."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def array_needs(nodes: int, edges: int, width: int, mend: str = "") -> list[Need]:
    """Of a graph that arrives as arrays, of which `width` float32 columns must be made."""
    return [
        Need(NODE_BYTES * nodes, f"{nodes:,} nodes", mend),
        Need(EDGE_BYTES * edges, f"{edges:,} edges", mend),
        Need(4 * nodes * width, f"{width:,} features", mend),
    ]


def refuse_past_memory(needs: Sequence[Need], memory: Memory, job: str = "Reading this graph") -> None:
    total, machine = sum(need.size for need in needs), machine_memory()
    allowed = machine if memory is None else _bytes(memory)
    if total <= allowed:
        return
    ranked = sorted(needs, key=lambda need: -need.size)
    parts = ", ".join(f"{format_size(need.size)} for {need.what}" for need in ranked if need.size > total / 20)
    limit = f"this machine has {format_size(allowed)}" if memory is None else f"--memory allows {format_size(allowed)}"
    more = f"Give --memory {format_size(1.1 * total).replace(' ', '')} or more"
    mends = [more if 1.1 * total < machine else "Use a machine with more memory", ranked[0].mend]
    mend = ", or ".join(filter(None, mends))
    raise TooLarge(f"{job} needs about {format_size(total)} ({parts}), and {limit}.\n{mend}.")


def _bytes(memory: float | str) -> float:
    try:
        return TypeAdapter(ByteSize).validate_python(memory) if isinstance(memory, str) else memory
    except ValidationError:
        raise SaneError(f"Cannot read {memory!r}. Write it like 500MB or 8GB.") from None
