"""One column of a table, gathered from its cells a chunk at a time."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sane.data.delimited import TEXT

BLANK = np.int32(-1)
PADDING = " \t\r\n\0\u00a0\u200b\u3000\ufeff"
MISSING = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "?", ".")
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|key|serial|code|zip)$|^unnamed\W+\d+$)|[a-z]I[dD]$")
NARROWING_ERROR = 1e-6  # of a chunk's range: the most that float32 may change a fraction by


@dataclass(frozen=True, eq=False)
class Column:
    """Each different value once, so that cleaning and parsing cost nothing for repeats.

    A large table's measurements seldom repeat. They keep a value a row, NaN for a blank, and share their codes.
    """

    name: str
    values: pa.Array  # text without stray spaces, or numbers or booleans
    codes: np.ndarray  # each row's place in `values`; -1 where it is blank
    categorical: bool = False  # the source says so
    measured: bool = False

    @cached_property
    def text(self) -> pa.Array:
        if pa.types.is_floating(self.values.type):  # pandas makes floats of whole numbers that have gaps
            with suppress(pa.ArrowInvalid):
                return self.values.cast(pa.int64()).cast(TEXT)
        return self.values.cast(TEXT)

    def cell(self, row: int) -> str:
        if self.codes[row] < 0:
            return ""
        if self.measured:
            return self.values[self.codes[row]].cast(TEXT).as_py()
        return self.text[self.codes[row]].as_py()

    def spread(self, per_value: np.ndarray, blank: Any) -> np.ndarray:
        """One entry a row, from one entry a value."""
        return np.append(per_value, np.array(blank, dtype=per_value.dtype))[self.codes]

    def filled(self) -> np.ndarray:
        return self.spread(~np.isnan(self.values.to_numpy()), False) if self.measured else self.codes >= 0

    def could_be_ids(self) -> bool:
        return not self.measured or not (self.values[:1000].to_numpy() % 1).any()

    def comparable(self) -> np.ndarray:
        """A number a row, equal where the cells are."""
        if not self.measured:
            return self.codes
        return self.spread(np.nan_to_num(self.values.to_numpy(), nan=np.inf), np.inf)


def folded(text: str) -> str:
    """One spelling for text that differs only in letter case or character width."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def respelled(text: pa.Array, respell: Callable[[str], str]) -> pa.Array:
    """Apply `respell` to the values that are not ASCII."""
    foreign = pc.invert(pc.string_is_ascii(text))
    if not foreign.true_count:
        return text
    return pc.replace_with_mask(text, foreign, pa.array(map(respell, text.filter(foreign).to_pylist()), TEXT))


def holds_numbers(cells: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))


def column_of(name: str, cells: pa.Array | pa.ChunkedArray) -> Column:
    categorical = pa.types.is_dictionary(cells.type)
    return _cleaned(name, *_distinct(_plain(cells)), categorical)


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """As numbers, booleans or text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_float16(cells.type):
        cells = cells.cast(pa.float32())
    if pa.types.is_duration(cells.type):
        cells = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
    return cells if holds_numbers(cells) or cells.type == pa.bool_() else cells.cast(TEXT)


def _cleaned(name: str, values: pa.Array, codes: np.ndarray, categorical: bool) -> Column:
    if values.type == TEXT:
        cleaned = respelled(pc.utf8_trim(values, PADDING), lambda text: unicodedata.normalize("NFC", text))
        cleaned = pc.if_else(pc.equal(cleaned, ""), None, cleaned)
    else:
        cleaned = pc.if_else(pc.is_null(values, nan_is_null=True), None, values)
    if not cleaned.equals(values):
        values, merged = _distinct(cleaned)
        codes = np.append(merged, BLANK)[codes]
    return Column(name, values, codes, categorical)


def _distinct(cells: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    if not len(cells):
        return pa.array([], cells.type), np.empty(0, dtype=np.int32)
    encoded = cells.dictionary_encode()
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]  # they share a dictionary
    return chunks[-1].dictionary, np.concatenate([chunk.indices.fill_null(-1).to_numpy() for chunk in chunks])


class Spellings:
    """Gathers any column, as `column_of` would give it, without holding its cells."""

    def __init__(self) -> None:
        from sane.data.vocabulary import Vocabulary

        self._vocabulary, self._codes = Vocabulary(), bytearray()  # which grows without a copy
        self._type, self._categorical = TEXT, False

    def add(self, cells: pa.Array) -> None:
        self._categorical = pa.types.is_dictionary(cells.type)
        cells = _plain(cells)
        self._type = cells.type
        self._codes.extend(self._vocabulary.add(cells.cast(TEXT).fill_null("")).data)

    def column(self, name: str) -> Column:
        values = self._vocabulary.values()
        if self._type != TEXT:
            values = pc.if_else(pc.equal(values, ""), None, values).cast(self._type)
        return _cleaned(name, values, np.frombuffer(self._codes, np.int32), self._categorical)


class Measurements:
    """Gathers a column of plain numbers and blanks, in float32 for as long as that is exact enough."""

    def __init__(self) -> None:
        self._numbers = bytearray()
        self._type: type[np.floating] = np.float32

    def add(self, cells: pa.Array) -> bool:
        """False if some cell is anything else, so that the column must be read by its spellings."""
        numbers = _measured(cells)
        if numbers is None:
            return False
        if self._type is np.float32 and not _fits_float32(numbers):
            self._numbers = bytearray(np.frombuffer(self._numbers, np.float32).astype(np.float64).data)
            self._type = np.float64
        self._numbers.extend(numbers.astype(self._type).data)
        return True

    def column(self, name: str, row_numbers: np.ndarray) -> Column:
        return Column(name, pa.array(np.frombuffer(self._numbers, self._type)), row_numbers, measured=True)


def _measured(cells: pa.Array) -> np.ndarray | None:
    is_text = cells.type == TEXT
    if not is_text and not holds_numbers(cells):
        return None
    for tidy in (lambda cells: cells, _without_blanks):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            numbers = tidy(cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
            break
    else:
        return None
    if (np.abs(numbers) > np.finfo(np.float32).max).any():
        return None
    if is_text and pc.match_substring_regex(cells.filter(numbers == np.rint(numbers)), r"^\s*0\d\d+\s*$").true_count:
        return None  # leading zeros mark codes
    return numbers


def _without_blanks(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim(text, PADDING)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(["", *MISSING], TEXT)), None, text)


def _fits_float32(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    error = np.abs(known.astype(np.float32) - known).max(initial=0)
    return bool(not error or error <= min(NARROWING_ERROR * np.ptp(known), 0.5))


def gathered(name: str, chunks: Callable[[], Iterable[pa.Array]], row_numbers: np.ndarray | None) -> Column:
    """A column that can be read by itself. With `row_numbers`, it may be measurements."""
    if row_numbers is not None and all(map((measurements := Measurements()).add, chunks())):
        return measurements.column(name, row_numbers)
    spellings = Spellings()
    for cells in chunks():
        spellings.add(cells)
    return spellings.column(name)
