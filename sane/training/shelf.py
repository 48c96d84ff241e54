"""Somewhere to keep the chunks of a state that is too large to hold twice."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple
from weakref import finalize

import numpy as np
import torch
from torch import Tensor

from sane.errors import SaneError

RESIDENT_BYTES = 1 << 27


class Chunk(NamedTuple):
    nodes: np.ndarray  # ascending
    tensors: list[Tensor]


class Shelf:
    """Chunks that can be read again and again. Past `RESIDENT_BYTES` they wait in a nameless temporary file."""

    def __init__(self, chunks: Iterable[Chunk], device: torch.device) -> None:
        self._device = device
        self._resident: list[Chunk] = []
        self.nodes: list[np.ndarray] = []  # of each chunk
        self._file: IO[bytes] | None = None
        size = 0
        for chunk in chunks:
            self.nodes.append(chunk.nodes)
            self._tensors_each = len(chunk.tensors)
            size += sum(tensor.nbytes for tensor in chunk.tensors)
            if size <= RESIDENT_BYTES:
                self._resident.append(chunk)
            else:
                self._write(chunk)

    def _write(self, chunk: Chunk) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                finalize(self, self._file.close)
            for tensor in chunk.tensors:
                np.save(self._file, tensor.numpy(force=True), allow_pickle=False)
            self._file.flush()
        except OSError as error:
            raise SaneError(
                f"Predicting on a graph this large keeps each layer's states in {tempfile.gettempdir()}, "
                f"which failed: {error}.\nSet TMPDIR to a folder on a disk with more room."
            ) from None

    def __iter__(self) -> Iterator[Chunk]:
        """One reading at a time."""
        yield from self._resident
        if self._file is not None:
            self._file.seek(0)
            for nodes in self.nodes[len(self._resident) :]:
                arrays = [np.load(self._file) for _ in range(self._tensors_each)]
                yield Chunk(nodes, [torch.from_numpy(array).to(self._device) for array in arrays])
