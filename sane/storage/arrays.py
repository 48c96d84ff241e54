"""Named arrays as safetensors files, and arrays that are mapped from files."""

import json
import mmap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from sane.errors import SaneError
from sane.storage.atomic import replacing

CHUNK_BYTES = 1 << 23


def _mapping(array: np.ndarray) -> mmap.mmap | None:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array.base if isinstance(array.base, mmap.mmap) and getattr(array, "mode", None) == "r" else None


def is_mapped(array: np.ndarray) -> bool:
    """Whether it is a read-only view of a file, whose pages the system can take back at any time."""
    return _mapping(array) is not None


def row_chunks(array: np.ndarray) -> Iterator[np.ndarray]:
    """A few megabytes of rows at a time. A mapped file's pages do not stay resident."""
    step = max(CHUNK_BYTES // (array[:1].nbytes or 1), 1)
    for start in range(0, len(array), step):
        yield array[start : start + step]
        release_pages(array)


def release_pages(array: np.ndarray) -> None:
    """If it is a mapped file, what has been read of it stops counting as this process's memory."""
    if (mapping := _mapping(array)) is not None and hasattr(mapping, "madvise"):
        mapping.madvise(mmap.MADV_DONTNEED)


def byte_chunks(array: np.ndarray) -> Iterator[memoryview]:
    """The array's bytes, little-endian and in row order."""
    for chunk in row_chunks(np.atleast_1d(array)):
        yield np.ascontiguousarray(chunk, chunk.dtype.newbyteorder("<")).data


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    # The library's writers copy everything, or else make a private file and hide a full disk's OSError.
    aligned = sorted(((name, np.asarray(array)) for name, array in arrays.items()), key=lambda pair: -pair[1].itemsize)
    entries, end = {}, 0
    for name, array in aligned:
        dtype = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        entries[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [end, end := end + array.nbytes]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _, array in aligned:
            file.writelines(byte_chunks(array))


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    with _reading(path):
        return safetensors.numpy.load_file(path)


def map_arrays(path: Path) -> dict[str, np.ndarray]:
    """As `load_arrays`, but only the pages that are used are read."""
    from safetensors.torch import load_file

    with _reading(path):
        return {name: tensor.numpy() for name, tensor in load_file(path).items()}


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, safetensors.SafetensorError) as error:
        raise SaneError(
            f"Cannot read {path}: {error}.\nRestore it, or run the command again in a new folder."
        ) from None
