"""Opening users' files, within the limits on their size."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from sane.errors import SaneError

MAX_FILE_BYTES = 200 * 10**9
MAX_COLUMNS = 20_000
MAX_ROWS = 2_000_000_000
READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    csv.Error,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise SaneError(f"{path} holds {len(names)} files.\nUnpack it, and give the one that is meant.")
        return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda path: pa.CompressedInputStream(str(path), "zstd"),
}


def existing_file(given: str | os.PathLike[str], max_bytes: int = MAX_FILE_BYTES) -> Path:
    path = Path(given).expanduser()
    with reading(path):
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise SaneError(f"{path} {problem}.\nGive the path of a file.")
        refuse_past(path.stat().st_size, max_bytes, "bytes", path)
    return path


def refuse_past(count: int, limit: int, unit: str, where: object) -> None:
    if count > limit:
        raise SaneError(f"{where} has more than the limit of {limit:,} {unit}.\nGive a smaller part of it.")


def format_of(path: Path) -> str:
    """The suffix in lower case, under any compression."""
    return (Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()


def estimated_lines(path: Path, start: str) -> int:
    """From pieces all over the file, or supposing that all of a compressed one is like its `start`."""
    size = path.stat().st_size
    if path.suffix.lower() in DECOMPRESSORS:
        return size * start.count("\n") // len(zlib.compress(start.encode()))
    with reading(path), path.open("rb") as file:
        pieces = b"".join(file.read(1 << 14) for _ in map(file.seek, range(0, size, 1 + size // 64)))
    return size * max(pieces.count(b"\n"), pieces.count(b"\r")) // len(pieces)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into a user's error."""
    try:
        yield
    except SaneError:
        raise
    except UnicodeError as error:
        raise SaneError(f"{path} is not UTF-8 text.\nSave it as UTF-8 (in Excel: CSV UTF-8).") from error
    except READ_ERRORS as error:
        raise SaneError(
            f"Cannot read {path}: {str(error)[:200]}\nCheck that it is whole, and is what its name says."
        ) from error


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The decompressed text: UTF-8, or the Unicode encoding that its byte-order mark names."""
    opener = DECOMPRESSORS.get(path.suffix.lower(), lambda plain: plain.open("rb"))
    with reading(path):
        with opener(path) as stream:
            encoding = json.detect_encoding(stream.read(4))
        with io.TextIOWrapper(opener(path), encoding) as text:
            yield text


def is_same_file(one: object, other: object) -> bool:
    """Of two paths. A table in memory is the same only as itself."""
    if isinstance(one, str | Path) and isinstance(other, str | Path):
        return Path(one).expanduser().resolve() == Path(other).expanduser().resolve()
    return one is other is not None
